"""The default model: one ensemble for personal lists and, if there are orders, one for carts."""

from dataclasses import replace

import numpy as np

from nextpick.arrays import Arrays
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.evaluation.sets import held_out_carts, held_out_users
from nextpick_training.evaluation.visits import held_out_visits
from nextpick_training.models.base import Model
from nextpick_training.models.default.best_sellers import corrected
from nextpick_training.models.default.ensemble import Ensemble, ValidationSets
from nextpick_training.models.default.hyperparameters import (
    Hyperparameters,
    cart_hparams,
    personal_hparams,
)
from nextpick_training.models.default.similarity import similarity
from nextpick_training.warm import ColdStart, WarmStart

FEWEST_CARTS = 20
SCORED_CELLS = 200_000_000
"""A cap on a validation set: its queries, times the catalogue's size."""


class DefaultModel(Model):
    _carts: Ensemble | None = None

    def fit(self, split: Split) -> Scorer:
        self._trend = _is_recent(split)
        self._personal = self._new_personal(split.past)
        self._personal.fit(split.past.by_visitor(), _personal_validation(split))
        return self._personal.scorer()

    def retune(self, split: Split) -> None:
        self._personal.tune(_personal_validation(split))
        if carts := self._new_carts(split.past):
            carts.fit(split.past.by_order(), _cart_validation(split))
        self._carts = carts

    def resume(self, start: WarmStart, log: Interactions) -> None:
        """Take over a served model, in place of `fit` and `retune`."""
        personal = start.scorer("personal")
        self._trend = personal["blend.trend"].shape[-1] > 1
        self._personal, self._carts = self._new_personal(log), self._new_carts(log)
        if bool(self._carts) != ("together" in start.served.manifest.scorers):
            raise ColdStart("the log is of another kind than the served model's")
        self._personal.resume(personal, start.lineage.end)
        if self._carts:
            self._carts.resume(_uncorrected(start.scorer("together")), start.lineage.end)

    def refit(self, log: Interactions) -> dict[str, Scorer]:
        personal = self._personal.refit(log.by_visitor())
        similar = similarity(personal.items[:, : self._personal.hparams.dim], log)
        scorers: dict[str, Scorer] = {"personal": personal, "similar": similar}
        if self._carts:
            scorers["together"] = corrected(self._carts.refit(orders := log.by_order()), orders)
        return scorers

    def _new_personal(self, log: Interactions) -> Ensemble:
        hparams = self._overridden(personal_hparams(log, self._trend))
        return Ensemble("NPE", log.catalogue, hparams, self.trainer)

    def _new_carts(self, log: Interactions) -> Ensemble | None:
        lines = (log.order >= 0) & (log.weight > 0)
        if np.count_nonzero(np.bincount(log.order[lines]) > 1) < FEWEST_CARTS:
            return None
        hparams = self._overridden(cart_hparams(log.weight[lines], self._trend))
        return Ensemble("Carts", log.catalogue, hparams, self.trainer)

    def _overridden(self, hparams: Hyperparameters) -> Hyperparameters:
        chosen = self.settings.model_dump(
            include={"dim", "epochs", "batch_size"}, exclude_none=True
        )
        return replace(hparams, **chosen)


def _uncorrected(together: Arrays) -> Arrays:
    """The scorer of carts without the columns that `corrected` adds."""
    narrowed = {name: together[name][..., :-1] for name in ("context", "gates", "blend.trend")}
    dim = narrowed["context"].shape[1]
    return {**together, **narrowed, "items": np.delete(together["items"], [dim, -1], axis=1)}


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
    most = _most(split.past) // 2
    return {
        (False, False): [held_out_carts(split, 1, most, draws=2)],
        (False, True): [held_out_carts(split, size, most) for size in (3, 6)],
    }


def _most(log: Interactions) -> int:
    return int(np.clip(SCORED_CELLS // log.n_items, 200, 3000))
