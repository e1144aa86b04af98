"""Event records: what the store's log holds of each accepted event."""

import math
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from hashlib import blake2b
from random import Random
from typing import NamedTuple
from zlib import crc32

import orjson

from nextpick.data.events import NewEvent, Weights, is_user
from nextpick.data.owners import Merge
from nextpick_service.storage.base import Append, to_json

_random_bits = Random().getrandbits  # An id need only be unique, and this costs no system call.


class EventRecord(NamedTuple):
    """An event as it was sent. A guest's order line has an empty user."""

    user: str
    item: str
    time: float
    type: str | None
    order: str | None
    value: float | None
    id: str


def now() -> float:
    """Epoch seconds, to the millisecond, like every time in the store."""
    return time.time_ns() // 1_000_000 / 1000


def iso(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat("T", "milliseconds").replace("+00:00", "Z")


def event_appends(
    events: Iterable[NewEvent],
    arrival: float,
    weights: Weights,
    outcome: Callable[[NewEvent, float, str], bytes] | None = None,
) -> list[Append]:
    """What to store of the events that count. A guest's line or an impression is only logged.

    `outcome` is given each with its time and id, and returns what the ledger needs of it.
    """
    appends = []
    for event in events:
        if not event.counts:
            continue
        user, item, kind = event.user, event.item, event.type
        order, value = event.order, event.value
        if order is not None and not is_user(user):
            user = ""
        key = ""
        if identity := event.identity:
            key = blake2b(orjson.dumps((user, item, identity)), digest_size=12).hexdigest()
        name = event.id or key or _random_bits(96).to_bytes(12).hex()
        when = min(round(event.time.timestamp() * 1000) / 1000, arrival) if event.time else arrival
        packed = b""
        if user and not math.isnan(weights.of(kind, value, order is not None)):
            fields = when, item, kind, value, crc32(name.encode())
            packed = orjson.dumps(fields if order is None else (*fields, 1)) + b","
        record = to_json((item, when, kind, order, value, name))
        measured = outcome(event, when, name) if outcome else b""
        appends.append(Append(user, packed, record, key, measured))
    return appends


def decode_event(user: str, record: bytes) -> EventRecord:
    return EventRecord(user, *orjson.loads(record))


def decode_old_merges(logged: list[tuple[str, bytes]]) -> list[Merge]:
    """Format 1 kept merges in the log, each as a user and a JSON object. It allowed guests too."""
    merges = [Merge(user, **orjson.loads(record)) for user, record in logged]
    return [merge for merge in merges if is_user(merge.user) and is_user(merge.visitor)]
