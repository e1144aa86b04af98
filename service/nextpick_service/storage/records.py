"""What the store's log holds: every accepted event, and every merge of a visitor into a user."""

import time
from datetime import UTC, datetime
from hashlib import blake2b
from os import urandom
from typing import NamedTuple
from zlib import crc32

import orjson

from nextpick.data.events import NewEvent
from nextpick_service.storage import recent
from nextpick_service.storage.base import Append, Entry


class EventRecord(NamedTuple):
    user: str
    item: str
    time: float
    type: str | None
    order: str | None
    value: float | None
    id: str


class Merge(NamedTuple):
    """Whatever `visitor` did up to `time`, `user` did."""

    user: str
    visitor: str
    time: float


def now() -> float:
    """Epoch seconds, to the millisecond, like every time in the store."""
    return time.time_ns() // 1_000_000 / 1000


def iso(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat("T", "milliseconds").replace("+00:00", "Z")


def event_append(event: NewEvent, arrival: float) -> Append:
    """A repeat is known by its id or, lacking one, by its time and all else that it says."""
    user, item, kind, order, value = event.user, event.item, event.type, event.order, event.value
    key = ""
    if identity := event.identity:
        key = blake2b(orjson.dumps((user, item, identity)), digest_size=12).hexdigest()
    name = event.id or key or urandom(12).hex()
    when = min(round(event.time.timestamp(), 3), arrival) if event.time else arrival
    record = recent.pack((when, item, kind, value, crc32(name.encode())))
    return Append(user, record, orjson.dumps((item, when, kind, order, value, name)), key)


def merge_append(merge: Merge, packed: bytes) -> Append:
    return Append(merge.user, packed, orjson.dumps({"visitor": merge.visitor, "time": merge.time}))


def decode(entry: Entry) -> EventRecord | Merge:
    fields = orjson.loads(entry.entry)
    return (
        Merge(entry.user, **fields)
        if isinstance(fields, dict)
        else EventRecord(entry.user, *fields)
    )
