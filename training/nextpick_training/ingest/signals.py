"""What each row says of a user's taste: its type and value, read by the rules of live events."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask
from nextpick.data.events import PURCHASE, Weights, plain
from nextpick_training.ingest import names
from nextpick_training.ingest.cells import clean_text, number_parser
from nextpick_training.ingest.files.table import Coded, code_numbers, rows_with
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import EventType
from nextpick_training.ingest.shapes import NO
from nextpick_training.ingest.tally import Tally

RATING_SCALES = (1.0, 5.0, 10.0, 20.0, 100.0)
TYPES_SHOWN = 50


class Signal(NamedTuple):
    """All that an event's weight depends on. A log has few distinct ones."""

    name: str
    """The type as the file writes it or, lacking one, what the event is taken for."""
    kind: str
    """The type that it is weighed as."""
    value: float | None
    ordered: bool
    stored: bool
    """Whether it is a live event, whose value is a rating if it has no type in a log of ratings."""


class Weighed(NamedTuple):
    """One entry for each distinct signal."""

    weights: Floats
    usual: Floats
    """The weight that its type has without an amount, or 1 for a rating."""
    ratings: Floats
    untyped: Mask
    returned: Mask
    """Whether it is a log's line with a negative quantity."""
    top_rating: float | None


class Signals:
    """Numbers the signals of all files, and then weighs each once."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._weights = options, Weights(None, options.custom_weights())
        self._numbers: dict[Signal, int] = {}

    def read(self, tally: Tally, ordered: Mask) -> Ints:
        """The number of each row's signal. Rows that cannot be weighed are left out in `tally`."""
        columns = tally.columns
        types, values = self._types(tally), _coded(tally, "value")
        parse = number_parser(tally.table, values.labels, self._options)
        numbers = list(map(parse, values.labels))
        rated = self._holds_ratings(tally, numbers, values.codes)
        counted = columns.is_named("value", names.QUANTITIES)
        shape = len(types.labels), 2, len(numbers)
        found, codes = _combinations(types.codes, ordered, values.codes, shape)
        signals = [
            Signal(types.labels[t], types.labels[t], numbers[v], bool(o), columns.ours)
            for t, o, v in zip(*np.unravel_index(found, shape), strict=True)
        ]
        signals = [self._explicit(signal, rated, counted) for signal in signals]
        unreadable = [s.value is not None and math.isnan(s.value) for s in signals]
        tally.reject(rows_with(codes, unreadable), "unreadable value")
        none = [counted and s.value == 0 and self._is_purchase(s) for s in signals]
        tally.skip(rows_with(codes, none), "zero quantity")
        numbered = [self._numbers.setdefault(signal, len(self._numbers)) for signal in signals]
        return np.array(numbered, np.min_scalar_type(-len(self._numbers) - 1))[codes]

    def weigh(self, signal: Ints) -> Weighed:
        """`signal` has every event's number, which shows the rating scale."""
        signals, unrated = list(self._numbers), self._weights
        top = self._options.top_rating or self._top_rating(signal)
        rated = Weights(top, unrated.custom)
        weights, usual, ratings = np.empty((3, len(signals)), np.float32)
        for i, (_, kind, value, ordered, stored) in enumerate(signals):
            rules = rated if kind or stored else unrated
            weights[i], ratings[i] = rules.of(kind, value, ordered), rules.rating(kind, value)
            usual[i] = rules.of(kind, None, ordered) if np.isnan(ratings[i]) else 1
        untyped = np.array([not s.kind and not s.ordered for s in signals])
        logged = np.array([not s.stored for s in signals])
        returned = logged & (usual == PURCHASE) & (weights < 0)
        return Weighed(weights, usual, ratings, untyped, returned, top)

    def types(self, signal: Ints, weighed: Weighed) -> dict[str, EventType]:
        """The commonest types among some events. That of ratings has their mean weight."""
        shown = np.where(np.isnan(weighed.ratings), weighed.usual, weighed.weights)
        counts, sums = Counter[str](), Counter[str]()
        for (name, *_), count, weight in zip(
            self._numbers, np.bincount(signal).tolist(), np.fmax(shown, 0).tolist(), strict=False
        ):
            counts[name] += count
            sums[name] += count * weight
        return {
            name: EventType(events=count, weight=round(sums[name] / count, 3))
            for name, count in (+counts).most_common(TYPES_SHOWN)
        }

    def _types(self, tally: Tally) -> Coded:
        """A `clicked` flag says whether a row is an impression, whatever its type."""
        codes, cells = _coded(tally, "type")
        if "clicked" in tally.columns:
            shown = tally.table.coded("clicked").where(lambda cell: NO.fullmatch(cell.strip()))
            cells = ["click" if np.isnan(self._weights.of(cell)) else cell for cell in cells]
            codes, cells = np.where(shown, len(cells), codes), [*cells, "impression"]
        return Coded(codes, list(map(clean_text, cells)))

    def _explicit(self, signal: Signal, rated: bool, counted: bool) -> Signal:
        """Put into the type what a log says through its columns' names."""
        kind, value = plain(signal.kind), signal.value
        if rated and value is not None and not (kind and value == 0):
            kind = "rating" if self._weights.of(kind) > 0 else kind
        elif counted and not kind:
            kind = "purchase"
        name = signal.name or kind or ("purchase" if signal.ordered else "click")
        return signal._replace(name=name, kind=kind)

    def _is_purchase(self, signal: Signal) -> bool:
        return self._weights.of(signal.kind, None, signal.ordered) == PURCHASE

    def _top_rating(self, signal: Ints) -> float | None:
        """The first usual scale that holds nearly all ratings in the shop's own logs."""
        values = [
            None if s.stored else self._weights.rating(s.kind, s.value) for s in self._numbers
        ]
        ratings = np.array(values, np.float32)
        if not (rated := rows_with(signal, ~np.isnan(ratings))).any():
            return None
        high = np.quantile(ratings[signal[rated]], 0.99, method="higher")
        return next((scale for scale in RATING_SCALES if high <= scale), float(high))

    def _holds_ratings(self, tally: Tally, numbers: list[float | None], codes: Ints) -> bool:
        """Unnamed numbers are ratings if they are few and small, and not mostly 1 as counts are."""
        columns, named = tally.columns, tally.table.named
        if "value" not in columns or columns.ours:
            return False
        if self._options.value_kind:
            rated = self._options.value_kind == "rating"
        elif named and not columns.is_named("value", names.RATINGS):
            rated = False
        else:
            counts = np.bincount(codes[tally.kept], minlength=len(numbers))
            found = {
                n: c for n, c in zip(numbers, counts.tolist(), strict=True) if c and n and n > 0
            }
            top, few_ones = max(found, default=0.0), found.get(1.0, 0) < sum(found.values()) / 2
            rated = top <= RATING_SCALES[-1] if named else 1 < top <= 10 and few_ones
        columns.choices["value"].why += ", as ratings" if rated else ", as amounts"
        return rated


def _coded(tally: Tally, role: str) -> Coded:
    if role in tally.columns:
        return tally.table.coded(role)
    return Coded(np.zeros(tally.rows, np.int8), [""])


def _combinations(
    types: Ints, ordered: Mask, values: Ints, shape: tuple[int, ...]
) -> tuple[Ints, Ints]:
    """The distinct flat indexes into `shape`, and each row's place among them."""
    flat = (types.astype(np.min_scalar_type(-np.prod(shape))) * 2 + ordered) * shape[2] + values
    return code_numbers(flat, 0)
