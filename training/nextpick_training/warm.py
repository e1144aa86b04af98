"""Warm starts: whether a training may carry on from the served model, and what it takes over.

The served model has learned the log up to its lineage's `end`. So it is measured, and the new one
is judged, only on the events after that.
"""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Arrays, Ints, part
from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import FORMAT
from nextpick.data.owners import Owners
from nextpick.data.strings import Keys, Strings
from nextpick_training.data.interactions import Interactions
from nextpick_training.settings import Settings

MOST_ROUNDS = 6
"""The warm trainings in a row. They leave the blend and the reranker's weights as they are."""
MOST_GROWTH = 2
"""How many times as long the log may become meanwhile."""


class ColdStart(Exception):
    """Why a training must start from scratch."""


class Lineage(NamedTuple):
    """How a model descends from the last training from scratch."""

    rounds: int
    """The warm trainings since."""
    events: int
    """The size of that training's log."""
    erasures: int
    """How many erasures it knew of."""
    end: float
    """The time of the latest event that the model has learned."""

    @classmethod
    def start(cls, log: Interactions, owners: Owners) -> Lineage:
        return cls(0, len(log), sum(map(len, owners.erasures.values())), float(log.time.max()))

    def continued(self, log: Interactions) -> Lineage:
        return self._replace(rounds=self.rounds + 1, end=max(self.end, float(log.time.max())))


class WarmStart:
    """A served model, seen from a later log. Making one raises `ColdStart` if they do not fit."""

    def __init__(
        self, served: Bundle, log: Interactions, settings: Settings, owners: Owners
    ) -> None:
        if served.manifest.format != FORMAT or set(served.manifest.card.lineage) != {
            *Lineage._fields
        }:
            raise ColdStart("the served model is from another release")
        self.served, self.lineage = served, Lineage(**served.manifest.card.lineage)
        self._check(log, settings, owners)
        ids = Keys(part("catalogue.ids", served.arrays))
        self._rows: Ints = np.array([ids.find(item) for item in log.item_ids])
        """[items]: each one's row in the served model, or -1."""

    def scorer(self, name: str) -> Arrays:
        """The arrays of one of the default model's scorers, with its items as in the log.

        An item that it lacks has zeros, and one that the log lacks is nobody's neighbour.
        """
        arrays, known = dict(part(name, self.served.arrays)), self._rows >= 0
        renumbered = np.full(len(arrays["items"]), -1, np.int32)
        renumbered[self._rows[known]] = np.flatnonzero(known)
        for table in ("items", "context", "neighbours", "neighbour_weights", "training.lengths"):
            arrays[table] = arrays[table][self._rows]
            arrays[table][~known] = 0
        neighbours = renumbered[arrays["neighbours"]]
        arrays["neighbour_weights"][neighbours < 0] = 0
        return arrays | {"neighbours": neighbours.clip(0)}

    def _check(self, log: Interactions, settings: Settings, owners: Owners) -> None:
        card, lineage, now = self.served.manifest.card, self.lineage, Lineage.start(log, owners)
        if not settings.is_default_model:
            raise ColdStart("only the default model starts warm")
        if settings.model_copy(update={"device": "auto"}) != Settings(
            **card.settings | {"device": "auto"}
        ):
            raise ColdStart("the settings differ from the served model's")
        if not (card.dated and log.clock == "dates"):
            raise ColdStart("the log has no dates to tell the new events by")
        # Every vector holds a trace of the events that shaped it, and nothing takes that out.
        if now.erasures != lineage.erasures:
            raise ColdStart("a user has been erased")
        users = set(log.user_ids)
        if not all(u in users or u in owners for u in Strings(part("users", self.served.arrays))):
            raise ColdStart("the log lacks users that the served model learned from")
        if lineage.rounds >= MOST_ROUNDS:
            raise ColdStart(f"the last {lineage.rounds} trainings were warm")
        if now.events > MOST_GROWTH * lineage.events:
            raise ColdStart("the log has doubled since the last such training")
