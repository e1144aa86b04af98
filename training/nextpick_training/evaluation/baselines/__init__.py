"""The baselines, each with its hyperparameter grid."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

from nextpick.scorers.base import Scorer
from nextpick.scorers.simple import Fixed
from nextpick_training.data.interactions import Clock, Interactions
from nextpick_training.data.split import DAY
from nextpick_training.evaluation.baselines import libraries, linear
from nextpick_training.evaluation.report import Chosen

CHEAP_PAIRS = 150_000_000


class Baseline(NamedTuple):
    name: str
    fit: Callable[..., Scorer]
    """A function of a log and, as keywords, one of `grid`."""
    grid: Sequence[Chosen] = ({},)
    """The settings to search. The first is used where there is nothing to validate on."""
    library: str | None = None

    @property
    def installed(self) -> bool:
        return self.library is None or find_spec(self.library) is not None


def popularity(log: Interactions) -> Fixed:
    return Fixed.of(log.popularity.users())


def trending(log: Interactions, half_life_days: float = 0) -> Fixed:
    """The list for unknown visitors, which has the half-life that suits the log, or another."""
    return Fixed.of(log.popularity.trending(half_life_days * DAY))


def _grid(**choices: Sequence[float]) -> list[Chosen]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _cheap_knn(log: Interactions, neighbours: int, shrink: float) -> Scorer:
    return linear.item_knn(log, neighbours, shrink, CHEAP_PAIRS)


def _unpersonal(clock: Clock) -> list[Baseline]:
    half_lives = _grid(half_life_days=(1, 3, 30, 365) if clock == "dates" else ())
    return [Baseline("popularity", popularity), Baseline("trending", trending, [{}, *half_lives])]


CHEAP = (
    *_unpersonal("none"),
    Baseline("item kNN", _cheap_knn, _grid(neighbours=[100], shrink=[10])),
)


def for_users(clock: Clock) -> list[Baseline]:
    als: list[Chosen] = [
        {"factors": factors, "l2": l2, "confidence": confidence}
        for factors in (64, 16, 256)
        for l2, confidence in ((30, 4), (5, 2), (80, 4), (80, 20))
    ]
    bpr = _grid(factors=(128, 32), l2=(0.01, 0.002), learning_rate=[0.02])
    timed = _grid(l2=[200], half_life_events=(3, 1, 10, 50))
    if clock == "dates":
        timed = _grid(l2=(200, 50), half_life_days=(150, 30, 5)) + timed
    return [
        *_unpersonal(clock),
        Baseline(
            "item kNN", linear.item_knn, _grid(neighbours=(100, 5, 20, 500), shrink=(10, 100))
        ),
        Baseline("EASE", linear.ease, _grid(l2=(200, 10, 50, 500, 2000))),
        *([] if clock == "none" else [Baseline("timed EASE", linear.timed_ease, timed)]),
        Baseline("ALS", libraries.als, als, "implicit"),
        Baseline("BPR", libraries.bpr, bpr, "implicit"),
        Baseline("SLIM", libraries.slim, _grid(l1=[1], l2=(200, 5, 40, 1000)), "sklearn"),
    ]


def for_repeats(_: Clock) -> list[Baseline]:
    """Those that make sense only where repeats are allowed."""
    return [Baseline("own history", linear.OwnHistory, _grid(popularity=(1, 3, 10)))]


def for_carts(clock: Clock) -> list[Baseline]:
    days = (60, 15) if clock == "dates" else (60,)
    pairs = _grid(half_life_days=days, damping=(0, 0.25, 0.5))
    return [
        *_unpersonal(clock),
        Baseline("co-occurrence", linear.co_occurrence, pairs),
        Baseline("order EASE", linear.order_ease, _grid(half_life_days=days, l2=(30, 5, 150))),
    ]
