"""The scorers that serve trained models, by the name that a manifest gives each."""

from nextpick.scorers.base import Scorer
from nextpick.scorers.content import Content
from nextpick.scorers.default import DefaultScorer
from nextpick.scorers.ncf import NcfScorer
from nextpick.scorers.npe import NpeScorer
from nextpick.scorers.simple import Cosine, Fixed

SCORERS: dict[str, type[Scorer]] = {
    Content.kind: Content,
    Cosine.kind: Cosine,
    Fixed.kind: Fixed,
    NcfScorer.kind: NcfScorer,
    NpeScorer.kind: NpeScorer,
    DefaultScorer.kind: DefaultScorer,
}
