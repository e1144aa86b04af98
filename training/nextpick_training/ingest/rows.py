"""One table's rows as events. A row that is left out is counted under its first reason."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask
from nextpick.data.events import PURCHASE, RATING_TYPES, Weights
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.data.interactions import Clock
from nextpick_training.ingest import names
from nextpick_training.ingest.arrange import inherit
from nextpick_training.ingest.cells import (
    ROUNDED_ID,
    clean_ids,
    clean_text,
    number_parser,
    unguarded,
)
from nextpick_training.ingest.columns import Columns
from nextpick_training.ingest.files.table import Coded, rows_with
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.tally import Tally
from nextpick_training.ingest.times import read_times

RATING_SCALES = (1.0, 5.0, 10.0, 20.0, 100.0)

_CANCELLED = re.compile(
    "(?!no|.*(partial|partly|rejected|denied|refund(declined|failed)))"
    ".*(cancel|refund|return(ed)?$|void|fail|trash|declined)"
)
_NOBODY = frozenset({"guest", "anonymous", "(not set)", "undefined", "-"})

Signal = tuple[str, float | None]
"""An event's type and value, which together give its weight."""


class Events(NamedTuple):
    """Columns of equal length. Ids are numbers from `Codebook`, or -1 for none."""

    user: Ints
    item: Ints
    order: Ints
    signal: Ints
    time: Floats
    key: Ints
    """What tells one of the store's events from its copies. -1 in any other log."""

    def where(self, keep: Mask) -> "Events":
        columns: Iterable[Any] = self if keep.all() else (column[keep] for column in self)
        return Events(*columns)


@dataclass
class Codebook:
    """Numbers for ids and signals, shared by all files."""

    ids: dict[str, dict[str, int]] = field(default_factory=dict)
    signals: dict[Signal, int] = field(default_factory=dict)

    def weigh(self, signal: Ints, in_log: Mask) -> tuple[Floats, Floats, float | None]:
        """Each signal's weight and rating, and the top rating, which the store has no say in."""
        ratings = np.array(
            [v if k in RATING_TYPES or not k else None for k, v in self.signals], "f4"
        )
        top = None
        if (rated := rows_with(signal, ~np.isnan(ratings)) & in_log).any():
            high = np.quantile(ratings[signal[rated]], 0.99, method="higher")
            top = next((scale for scale in RATING_SCALES if high <= scale), float(high))
        weights = np.array([Weights(top).of(*pair) for pair in self.signals], np.float32)
        weights = np.nan_to_num(weights).clip(0)
        return weights, ratings, top

    def number(self, role: str, ids: list[str]) -> Ints:
        """An empty id is -1."""
        known = self.ids.setdefault(role, {})
        if not known:  # A first file's millions of orders all differ, which one call can show.
            known.update(zip(ids, count()))
            if len(known) == len(ids) and "" not in known:
                return np.arange(len(ids), dtype=np.int32)
            known.clear()
        return np.array([known.setdefault(i, len(known)) if i else -1 for i in ids], np.int32)


class RowReader:
    """Reads a loaded table."""

    def __init__(self, columns: Columns, tally: Tally, book: Codebook, options: ReadOptions):
        self.columns, self.table = columns, columns.table
        self.tally, self.book, self.options = tally, book, options
        self._counted = columns.is_named("value", names.QUANTITIES)

    def read(self, date_order: str) -> tuple[Events, Clock]:
        tally = self.tally
        user, item, order, key = map(self._ids, ("user", "item", "order", "id"))
        timed = read_times(self.table, date_order) if "time" in self.columns else None
        time, clock = timed or (np.zeros(tally.rows), "none")
        self._skip_pasted_headers(user if "user" in self.columns else order, item)
        if self.table.separator:
            tally.skip((item < 0) & (user < 0) & (order < 0), "blank row")
        tally.reject(item < 0, "no item")
        if "order" in self.columns and not self.columns.ours:
            if "user" in self.columns:
                inherit(user, user < 0, order)
            inherit(time, np.isnan(time), order)
        tally.skip((user < 0) & (order < 0), "no user or order")
        tally.reject(np.isnan(time), "no readable time")
        self._skip_cancelled(order)
        return Events(user, item, order, self._signals(), time, key).where(tally.kept), clock

    def _coded(self, role: str) -> Coded:
        if role in self.columns:
            return self.table.coded(role)
        return Coded(np.zeros(self.tally.rows, np.int8), [""])

    def _ids(self, role: str) -> Ints:
        if role not in self.columns:
            return np.broadcast_to(np.int32(-1), self.tally.rows)
        column = self.table.coded(role)
        if self.columns.ours:
            ids = list(map(unguarded, column.labels)) if self.table.separator else column.labels
        else:
            ids = clean_ids(column.labels)
            self._check_ids(role, Coded(column.codes, ids))
            if role == "user":
                nobody = _NOBODY | {"0"} if self.columns.shop else _NOBODY
                ids = ["" if i.lower() in nobody else i for i in ids]
        return self.book.number(role, ids)[column.codes]

    def _skip_pasted_headers(self, owner: Ints, item: Ints) -> None:
        choices, ids = self.columns.choices, self.book.ids
        role = "user" if "user" in choices else "order"
        header = ids[role].get(choices[role].column), ids["item"].get(choices["item"].column)
        if None not in header and self.table.separator and not self.columns.ours:
            self.tally.skip((owner == header[0]) & (item == header[1]), "repeated header")

    def _check_ids(self, role: str, ids: Coded) -> None:
        if max(map(len, ids.labels), default=0) > MAX_ID_LENGTH:
            too_long = ids.where(lambda i: len(i) > MAX_ID_LENGTH)
            self.tally.reject(too_long, f"{role} id over {MAX_ID_LENGTH} characters")
        if not self.table.separator and role != "id":
            nested = ids.where(lambda i: i[:1] + i[-1:] in ("[]", "{}"))
            self.tally.reject(nested, f"a list or an object for its {role}")
        if "E+" in "".join(ids.labels):
            self.tally.reject(
                ids.where(ROUNDED_ID.fullmatch), f"{role} id rounded by a spreadsheet"
            )

    def _skip_cancelled(self, order: Ints) -> None:
        if "status" in self.columns:
            status = self.table.coded("status")
            cancelled = status.where(lambda cell: _CANCELLED.match(names.plain(cell)))
            inherit(cancelled, ~status.where(clean_text), order)
            self.tally.skip(cancelled, "cancelled or refunded")
        if "cancelled" in self.columns:
            cancelled = self.table.coded("cancelled").where(re.compile("[1-9]").search)
            inherit(cancelled, ~cancelled, order)
            self.tally.skip(cancelled, "cancelled or refunded")

    def _signals(self) -> Ints:
        kinds, values = self._coded("type"), self._coded("value")
        numbers = list(map(number_parser(self.table, values.labels, self.options), values.labels))
        rated = self._holds_ratings(numbers, values.codes)
        if "type" in self.columns:
            joint = kinds.codes.astype(np.int64) * len(numbers) + values.codes
            found, codes = np.unique(joint, return_inverse=True)
        else:
            found, codes = np.arange(len(numbers)), values.codes
        signals = [
            self._signal(kinds.labels[kind], numbers[value], rated)
            for kind, value in (divmod(pair, len(numbers)) for pair in found.tolist())
        ]
        return self._judge(signals, codes)

    def _signal(self, kind: str, value: float | None, rated: bool) -> Signal:
        """In a log, the type also says whether the value is a rating or an amount."""
        kind = names.plain(clean_text(kind))
        if self.columns.ours or value is None:
            return kind, value
        purchase = Weights().of(kind) == PURCHASE
        if value == 0 and kind not in ("", *RATING_TYPES) and not (purchase and self._counted):
            return kind, None
        if (rated and Weights().of(kind) > 0) or kind in RATING_TYPES:
            return "rating", value
        return kind or "amount", value

    def _judge(self, signals: list[Signal], codes: Ints) -> Ints:
        """Leave out the rows whose signal is no purchase, and number the signals."""
        values = np.array([1.0 if value is None else value for _, value in signals])
        amount = np.array([kind not in RATING_TYPES for kind, _ in signals], np.bool_)
        undone = [bool(_CANCELLED.match(k)) and Weights().of(k) <= 0 for k, _ in signals]
        self.tally.reject(rows_with(codes, np.isnan(values)), "unreadable value")
        self.tally.skip(rows_with(codes, undone), "cancelled or refunded")
        self.tally.skip(rows_with(codes, amount & (values < 0)), "negative quantity")
        self.tally.skip(rows_with(codes, self._counted & (values == 0)), "zero quantity")
        known = self.book.signals
        numbers = [known.setdefault(signal, len(known)) for signal in signals]
        return np.array(numbers, np.min_scalar_type(-len(known) - 1))[codes]

    def _holds_ratings(self, numbers: list[float | None], codes: Ints) -> bool:
        """Unnamed numbers are ratings if they are few and small, and not mostly 1 as counts are."""
        if "value" not in self.columns or self.columns.ours:
            return False
        if self.options.value_kind:
            rated = self.options.value_kind == "rating"
        elif self.table.named and not self.columns.is_named("value", names.RATINGS):
            rated = False
        else:
            counts = np.bincount(codes[self.tally.kept], minlength=len(numbers))
            found = {n: c for n, c in zip(numbers, counts, strict=True) if c and n and n > 0}
            top, few_ones = max(found, default=0.0), found.get(1.0, 0) < sum(found.values()) / 2
            rated = top <= RATING_SCALES[-1] if self.table.named else 1 < top <= 10 and few_ones
        self.columns.choices["value"].why += ", as ratings" if rated else ", as amounts"
        return rated
