"""Arranging a placement's list: sinking what the user tires of, and fixing items at positions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, cast

from nextpick.data.catalogue import Catalogue
from nextpick.queries import Pick

type Why = Literal["pin", "trial", "fallback"]

MOST_DOUBLINGS = 10


class Placed(Pick):
    """One item of a placement's list. `placed` says what put it there, if not its own rank."""

    placed: NotRequired[Why]


def mark(pick: Pick, why: Why) -> Placed:
    return cast("Placed", {**pick, "placed": why})


def sunk(picks: Sequence[Placed], tired: Mapping[str, int]) -> list[Placed]:
    """Each showing too many doubles an item's position. At the same position, it goes behind."""

    def position(place: int) -> float:
        excess = min(tired.get(picks[place]["item"], 0), MOST_DOUBLINGS)
        return ((place + 1) << excess) + excess / (MOST_DOUBLINGS + 1)

    return [picks[place] for place in sorted(range(len(picks)), key=position)]


def capped(
    fixed: Mapping[int, Placed], picks: Sequence[Placed], catalogue: Catalogue, cap: int
) -> tuple[dict[int, Placed], list[Placed]]:
    """Those that are within their category's cap, the fixed ones first. Category -1 has none."""
    counts = Counter[int]()

    def fits(pick: Placed) -> bool:
        row = catalogue.row(pick["item"])
        counts[own := int(catalogue.primary_categories[row]) if row >= 0 else -1] += 1
        return own < 0 or counts[own] <= cap

    return {at: pick for at, pick in fixed.items() if fits(pick)}, list(filter(fits, picks))


def with_fixed(fixed: Mapping[int, Placed], picks: Sequence[Placed]) -> list[Placed]:
    """Each at its position from 1, or at the end of a short list, with its neighbour's score."""
    arranged = list(picks)
    for position, pick in sorted(fixed.items()):
        if arranged:
            pick["score"] = arranged[min(position, len(arranged)) - 1]["score"]
        arranged.insert(position - 1, pick)
    return arranged
