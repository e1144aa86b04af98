"""Our own models, fitted for an evaluation just as `nextpick train` fits them."""

from dataclasses import replace

from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split, hold_out
from nextpick_training.evaluation.questions import known_items
from nextpick_training.settings import Settings


def sealed(split: Split) -> Split:
    """Blank the descriptions of items with no past event, which may have come from later lines."""
    described = zip(split.past.catalogue, known_items(split.past).mask, strict=True)
    catalogue = [item if known else {} for item, known in described]
    return replace(split, past=replace(split.past, catalogue=catalogue))


def fit_as_train(settings: Settings, log: Interactions) -> dict[str, Scorer]:
    """Choose the stopping point and the blend on a part of `log`, then learn from all of it."""
    from nextpick_training.engine.trainer import Trainer
    from nextpick_training.models import create_model

    with Trainer(settings) as trainer:
        model = create_model(settings, trainer)
        model.fit(hold_out(log, settings.seed))
        return model.refit(log)
