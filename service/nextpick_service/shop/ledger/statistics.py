"""An experiment's statistics: lifts whose intervals hold however often they are looked at.

The asymptotic confidence sequence of Waudby-Smith et al. (arXiv 2103.06476) puts a mean of n users
within z(n) standard errors of the truth, at every n at once:

    z(n)^2 = (1 + 1/t) log((1 + t) / alpha^2),   t = n rho^2

An arm's ratio r to the control is in its interval if the mean of `arm - r * control` could be 0 by
that rule (Fieller's method). So the interval leaves out a lift of 0 just when the two differ.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple, TypedDict

ALPHA = 0.05
"""The chance of ever telling apart two arms that are alike, for all of an experiment's pairs."""
TIGHTEST_AT = 5000
"""The number of users for which rho is chosen."""
FEWEST_USERS = 30
"""In each of two arms, before they are compared."""
CAPPED_SHARE = 0.01
"""Of the users whose metric is above 0. So a huge order neither makes a winner nor hides one."""
SKEW_ALPHA = 0.001
STEPS = 4
"""A histogram's buckets for each doubling."""


class Lift(TypedDict):
    """An arm's mean over the control's, less 1, and its interval. None is unknown, or unbounded."""

    mean: float | None
    low: float | None
    high: float | None


class Sample(NamedTuple):
    """An arm's users, and the sum and the sum of squares of their capped metric."""

    users: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / max(self.users, 1)

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0) / max(self.users - 1, 1)


class Verdict(NamedTuple):
    """Arms go by their places. The control's lift is unknown."""

    means: list[float]
    lifts: list[Lift]
    beaten: list[set[int]]
    """For each arm, those that it has been shown to beat."""
    skewed: bool
    cap: float | None

    @property
    def winner(self) -> int | None:
        """The arm that beats every other, unless the split cannot be trusted."""
        best = (arm for arm, beaten in enumerate(self.beaten) if len(beaten) == len(self.lifts) - 1)
        return None if self.skewed else next(best, None)


def histogram(values: Iterable[int]) -> Counter[str]:
    """The sums of the powers 0 to 2 of each bucket's values. Histograms add and subtract."""
    sums = Counter[str]()
    for value in values:
        if value > 0:
            bucket = math.ceil(STEPS * math.log2(value))
            for power in range(3):
                sums[f"{bucket}^{power}"] += value**power
    return sums


def judge(
    shares: Sequence[float], users: Sequence[int], spreads: Sequence[Counter[str]]
) -> Verdict:
    """From each arm's planned share, its number of users and the `histogram` of their metric."""
    top = _top_bucket(spreads)
    samples = [_capped(count, spread, top) for count, spread in zip(users, spreads, strict=True)]
    alpha = ALPHA / math.comb(len(samples), 2)
    beaten = [{i for i, b in enumerate(samples) if _beats(a, b, alpha)} for a in samples]
    lifts = [
        Lift(mean=None, low=None, high=None),
        *(_lift(s, samples[0], alpha) for s in samples[1:]),
    ]
    means, cap = [sample.mean for sample in samples], None if top is None else _edge(top)
    return Verdict(means, lifts, beaten, _is_skewed(shares, users), cap)


def _edge(bucket: int) -> float:
    return math.exp2(bucket / STEPS)


def _buckets(spread: Counter[str]) -> list[int]:
    return [int(field[:-2]) for field in spread if field.endswith("^0")]


def _top_bucket(spreads: Sequence[Counter[str]]) -> int | None:
    """The highest that is not capped. It is the same for all arms."""
    pooled = sum(spreads, Counter[str]())
    sizes = {bucket: pooled[f"{bucket}^0"] for bucket in sorted(_buckets(pooled), reverse=True)}
    above = math.ceil(CAPPED_SHARE * sum(sizes.values()))
    for bucket, size in sizes.items():
        if (above := above - size) < 0:
            return bucket
    return None


def _capped(users: int, spread: Counter[str], top: int | None) -> Sample:
    def powers(bucket: int, power: int) -> float:
        if top is None or bucket <= top:
            return spread[f"{bucket}^{power}"]
        return spread[f"{bucket}^0"] * _edge(top) ** power

    return Sample(users, *(sum(powers(b, power) for b in _buckets(spread)) for power in (1, 2)))


def _margins(a: Sample, b: Sample, alpha: float) -> tuple[float, float]:
    """The square of z(n) standard errors of each mean.

    A small arm in which nobody has bought yet only seems to have no variance. So the arms get the
    variance that they would have if they were alike, unless their own make the margin wider.
    """
    both = Sample(a.users + b.users, a.total + b.total, a.squares + b.squares)
    t = both.users * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / TIGHTEST_AT
    z2 = (1 + 1 / t) * math.log((1 + t) / alpha**2)
    own = z2 * a.variance / a.users, z2 * b.variance / b.users
    return max(own, (z2 * both.variance / a.users, z2 * both.variance / b.users), key=sum)


def _beats(a: Sample, b: Sample, alpha: float) -> bool:
    enough = min(a.users, b.users) >= FEWEST_USERS
    return enough and a.mean - b.mean > math.sqrt(sum(_margins(a, b, alpha)))


def _lift(arm: Sample, control: Sample, alpha: float) -> Lift:
    """The bounds solve (m - r c)^2 = u + r^2 v for r, where u and v are the margins."""
    m, c = arm.mean, control.mean
    lift = Lift(mean=m / c - 1 if c and arm.users else None, low=None, high=None)
    if min(arm.users, control.users) >= FEWEST_USERS and (m or c):
        u, v = _margins(arm, control, alpha)
        root = math.sqrt(max(m * m * v + c * c * u - u * v, 0))
        lift["low"] = ((m * m - u) / (m * c + root) if m * m > u and m * c + root else 0) - 1
        lift["high"] = (m * c + root) / (c * c - v) - 1 if c * c > v else None
    return lift


def _is_skewed(shares: Sequence[float], users: Sequence[int]) -> bool:
    """Whether some arm is too far from its share. With two arms, it is the chi-squared test."""
    tests, n = len(shares) if len(shares) > 2 else 1, sum(users)
    z = NormalDist().inv_cdf(1 - SKEW_ALPHA / 2 / tests)
    return any(
        abs(count - n * share) > z * math.sqrt(n * share * (1 - share)) + 0.5
        for share, count in zip(shares, users, strict=True)
    )
