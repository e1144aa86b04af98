"""The default model: one ensemble for personal lists and, if there are orders, one for carts."""

from dataclasses import replace

import numpy as np

from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation.sets import held_out_carts, held_out_users
from nextpick_training.evaluation.visits import held_out_visits
from nextpick_training.models.base import Model
from nextpick_training.models.default.ensemble import Ensemble, ValidationSets
from nextpick_training.models.default.hyperparameters import (
    Hyperparameters,
    cart_hparams,
    personal_hparams,
)
from nextpick_training.models.default.similarity import similarity

FEWEST_CARTS = 20
SCORED_CELLS = 200_000_000
"""A cap on a validation set: its queries, times the catalogue's size."""


class DefaultModel(Model):
    def fit(self, split: Split) -> Scorer:
        self._split, self._trend = split, _is_recent(split)
        hparams = self._overridden(personal_hparams(split.past, self._trend))
        self._personal = Ensemble("NPE", split.past.by_visitor(), hparams, self.trainer)
        self._personal.fit(_personal_validation(split))
        return self._personal.scorer()

    def retune(self, split: Split) -> None:
        self._split = split
        self._personal.tune(_personal_validation(split))

    def refit(self, log: Interactions) -> dict[str, Scorer]:
        self._personal.refit(log.by_visitor())
        personal = self._personal.scorer()
        similar = similarity(personal.items[:, : self._personal.hparams.dim], log)
        return {"personal": personal, "similar": similar} | self._together(log)

    def _together(self, log: Interactions) -> dict[str, Scorer]:
        orders = self._split.past.by_order()
        if np.count_nonzero(np.diff(orders.histories.starts) > 1) < FEWEST_CARTS:
            return {}
        hparams = self._overridden(cart_hparams(orders, self._trend))
        carts = Ensemble("Carts", orders, hparams, self.trainer)
        carts.fit(_cart_validation(self._split))
        carts.refit(log.by_order())
        return {"together": carts.scorer()}

    def _overridden(self, hparams: Hyperparameters) -> Hyperparameters:
        chosen = self.settings.model_dump(
            include={"dim", "epochs", "batch_size"}, exclude_none=True
        )
        return replace(hparams, **chosen)


def _is_recent(split: Split) -> bool:
    """Whether the held-out events are late enough to show what trend is worth."""
    past, future = split.past, split.future
    if past.clock != "dates" or not len(future):
        return False
    return bool(np.median(future.time) >= np.quantile(past.time, 0.8))


def _personal_validation(split: Split) -> ValidationSets:
    most, validation = _most(split.past), {}
    has_repeats = split.targets(repeats=True).nnz > split.targets(repeats=False).nnz
    for repeats in (False, True)[: 1 + has_repeats]:
        validation[repeats, False] = [held_out_users(split, repeats, most)]
        validation[repeats, True] = (
            [held_out_visits(split, repeats, most)] if split.method != "random" else []
        )
    return validation


def _cart_validation(split: Split) -> ValidationSets:
    """The validation sets of the two cart blends: for one item, and for a whole cart."""
    most = _most(split.past)
    return {
        (False, False): [held_out_carts(split, 1, most, draws=2)],
        (False, True): [held_out_carts(split, size, most) for size in (3, 6)],
    }


def _most(log: Interactions) -> int:
    return int(np.clip(SCORED_CELLS // log.n_items, 200, 3000))
