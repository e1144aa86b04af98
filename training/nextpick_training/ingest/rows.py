"""One table's rows as events. A row that is left out is counted under its first reason."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints, Mask
from nextpick.data.events import CANCELLED, NO_ID, is_user, plain
from nextpick.data.tables import unguarded
from nextpick.data.trackers import visitor_name
from nextpick.options import MAX_ID_LENGTH
from nextpick_training.data.interactions import Clock
from nextpick_training.data.split import DAY
from nextpick_training.ingest.arrange import inherit
from nextpick_training.ingest.cells import ROUNDED_ID, clean_ids, clean_text
from nextpick_training.ingest.files.table import Coded
from nextpick_training.ingest.signals import Signals
from nextpick_training.ingest.tally import Tally
from nextpick_training.ingest.times import read_times


class Events(NamedTuple):
    """Columns of equal length. Ids are numbers from `Codebook`, or -1 for none."""

    user: Ints
    item: Ints
    order: Ints
    signal: Ints
    time: Floats
    key: Ints
    """What tells one of the store's events from its copies. -1 in any other log."""

    def where(self, keep: Mask) -> Events:
        columns: Iterable[Any] = self if keep.all() else (column[keep] for column in self)
        return Events(*columns)

    def pairs(self) -> Ints:
        """A number for each event's user and item. A guest's order stands for its user."""
        owner = np.where(self.user >= 0, self.user, -1 - self.order)
        return owner.astype(np.int64) << 32 | self.item


class Codebook:
    """Numbers for the ids of each role, shared by all files."""

    def __init__(self) -> None:
        self.ids: dict[str, dict[str, int]] = defaultdict(dict)

    def number(self, role: str, ids: list[str]) -> Ints:
        """An empty id is -1."""
        known = self.ids[role]
        if not known:  # A first file's millions of orders all differ, which one call can show.
            known.update(zip(ids, count()))
            if len(known) == len(ids) and "" not in known:
                return np.arange(len(ids), dtype=np.int32)
            known.clear()
        return np.array([known.setdefault(i, len(known)) if i else -1 for i in ids], np.int32)


class RowReader:
    """Reads a loaded table."""

    def __init__(self, tally: Tally, book: Codebook, signals: Signals) -> None:
        self.columns, self.table = tally.columns, tally.table
        self.tally, self.book, self.signals = tally, book, signals

    def read(self, date_order: str) -> tuple[Events, Clock]:
        tally = self.tally
        user, item, order, key = map(self._numbers, ("user", "item", "order", "id"))
        timed = read_times(self.table, date_order) if "time" in self.columns else None
        times, clock = timed or (np.zeros(tally.rows), "none")
        self._skip_pasted_headers(user if "user" in self.columns else order, item)
        if "order" in self.columns and not self.columns.ours:
            if "user" in self.columns:
                inherit(user, user < 0, order)
            inherit(times, np.isnan(times), order)
        if "visitor" in self.columns:
            user = self._or_visitor(user)
        if self.table.separator:
            tally.skip((item < 0) & (user < 0) & (order < 0), "blank row")
        tally.reject(item < 0, "no item")
        tally.skip((user < 0) & (order < 0), "no user or order")
        tally.reject(np.isnan(times), "no readable time")
        if clock == "dates" and not self.columns.ours:
            self._reject_misdated(times)
        self._skip_cancelled(order)
        signal = self.signals.read(tally, order >= 0)
        return Events(user, item, order, signal, times, key).where(tally.kept), clock

    def _numbers(self, role: str) -> Ints:
        if role not in self.columns:
            return np.broadcast_to(np.int32(-1), self.tally.rows)
        codes, ids = self._ids(role)
        return self.book.number(role, ids)[codes]

    def _ids(self, role: str) -> Coded:
        """A column's ids. One that stands for nobody or nothing is empty."""
        codes, ids = self.table.coded(role)
        if not self.columns.ours:
            self._check_ids(role, Coded(codes, ids := clean_ids(ids)))
        elif self.table.separator:
            ids = list(map(unguarded, ids))
        if role in ("user", "visitor"):
            guest = "0" if self.columns.shop else ""
            ids = [i if i != guest and is_user(i) else "" for i in ids]
        elif placeholders := NO_ID.intersection(ids) - {""}:
            if role == "item":
                self.tally.skip(Coded(codes, ids).where(placeholders.__contains__), "about no item")
            ids = ["" if i in placeholders else i for i in ids]
        return Coded(codes, ids)

    def _or_visitor(self, user: Ints) -> Ints:
        """Rows with no user go by their session or anonymous id."""
        codes, ids = self._ids("visitor")
        named = list(map(visitor_name, ids))
        return np.where(user >= 0, user, self.book.number("user", named)[codes])

    def _reject_misdated(self, times: Floats) -> None:
        """Tomorrow is still today somewhere. A log that is mostly later keeps its own calendar."""
        future = times > time.time() + DAY
        if np.count_nonzero(future) < len(times) / 2:
            self.tally.reject(future, "a time in the future")
        self.tally.reject((times > -DAY) & (times < DAY), "1970-01-01 for a time")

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
            nested = ids.where(lambda i: i[:1] + i[-1:] in ("[]", "{}") and i not in NO_ID)
            self.tally.reject(nested, f"a list or an object for its {role}")
        if "E+" in "".join(ids.labels):
            self.tally.reject(
                ids.where(ROUNDED_ID.fullmatch), f"{role} id rounded by a spreadsheet"
            )

    def _skip_cancelled(self, order: Ints) -> None:
        if "status" in self.columns:
            status = self.table.coded("status")
            cancelled = status.where(lambda cell: CANCELLED.match(plain(cell)))
            inherit(cancelled, ~status.where(clean_text), order)
            self.tally.skip(cancelled, "cancelled or refunded")
        if "cancelled" in self.columns:
            cancelled = self.table.coded("cancelled").where(re.compile("[1-9]").search)
            inherit(cancelled, ~cancelled, order)
            self.tally.skip(cancelled, "cancelled or refunded")
