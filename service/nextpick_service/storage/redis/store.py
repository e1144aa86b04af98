"""The store's keys in Redis.

Users are spread over shards: one on a single server, `CLUSTER_SHARDS` on a cluster. A shard's keys
share a hash tag, so one script can write recent events and the log together. Changes, merges
and the ledger are in shard 0.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from itertools import chain
from typing import Self
from zlib import crc32

import orjson

from nextpick.data.owners import Merge
from nextpick_service.storage import base
from nextpick_service.storage.base import LOG, PAGE, Append, Change, Place, Record, Reply
from nextpick_service.storage.records import decode_old_merges
from nextpick_service.storage.redis import durability, scripts
from nextpick_service.storage.redis.client import Client

CLUSTER_SHARDS = 16
RECENT = "trail:"
"""What the key of a user's recent events starts with, in every format."""


def _key(shard: int, name: str) -> str:
    return f"nextpick:{{{shard}}}:{name}"


CHANGE_KEYS = [_key(0, name) for name in ("revision", "revisions", "changes")]
LEDGER = _key(0, "ledger:")
MERGE_KEYS = [_key(0, name) for name in ("merges:user", "merges:visitor", "fence")]


class RedisStore(base.Store):
    def __init__(self, client: Client, limits: base.Limits) -> None:
        self._client = client
        self._run = client.run
        self._shards = CLUSTER_SHARDS if client.is_cluster else 1
        self._room = math.ceil(limits.max_log_entries / self._shards)
        self._lifetimes = math.ceil(limits.idle_seconds * 1000), base.KEY_SECONDS

    @classmethod
    async def open(cls, url: str, limits: base.Limits, timeout: float) -> Self:
        store = cls(await Client.connect(url, timeout), limits)
        try:
            await store._migrate()
        except BaseException:
            await store.close()
            raise
        return store

    async def exchange(
        self, users: Sequence[str], appends: Sequence[Append] = (), known: int = 0
    ) -> Reply:
        if self._shards == 1:
            return await self._exchange(0, users, appends, known)
        reads = self._by_shard(users)
        # Guests' lines are spread by their keys, so that they do not all fill one shard.
        writes = self._by_shard(a.user or a.key or a.record.decode() for a in appends)
        shards = sorted({0, *reads, *writes})
        replies = await asyncio.gather(
            *(
                self._exchange(
                    s, [users[i] for i in reads[s]], [appends[i] for i in writes[s]], known
                )
                for s in shards
            )
        )
        recent, sizes = [b""] * len(users), [0] * len(appends)
        for shard, reply in zip(shards, replies, strict=True):
            for index, packed in zip(reads[shard], reply.recent, strict=True):
                recent[index] = packed
            for index, size in zip(writes[shard], reply.sizes, strict=False):
                sizes[index] = size
        refusal = next((reply.refusal for reply in replies if reply.refusal), None)
        return Reply(replies[0].revision, recent, sizes, refusal, max(r.fence for r in replies))

    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        key = _key(self._shard(user), RECENT + user)
        return bool(await self._run(scripts.REWRITE, [key], old, new))

    async def users(self) -> set[str]:
        keys = await self._client.scan(f"nextpick:{{[0-9]*}}:{RECENT}*")
        names = (key.decode().partition(RECENT)[2] for key in keys)
        return {name for name in names if not name.startswith(base.NOTES)}

    async def changes(self, since: int) -> list[Change]:
        found = await self._run(scripts.CHANGES, CHANGE_KEYS, since, PAGE, base.PAGE_BYTES)
        named = ((int(float(at)), key.decode().split(":", 1), value) for at, key, value in found)
        return [Change(revision, kind, key, value) for revision, (kind, key), value in named]

    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        fields = ((revision, f"{kind}:{key}", value) for revision, kind, key, value in changes)
        return bool(await self._run(scripts.CHANGE, CHANGE_KEYS, since, *chain(*fields)))

    async def fence(self, revision: int) -> None:
        for shard in range(self._shards):
            await self._run(scripts.RAISE_TO, [_key(shard, "fence")], revision)

    async def merges(
        self, party: base.Party = "user", ids: Collection[str] | None = None
    ) -> AsyncIterator[Merge]:
        async for member in self._find(_key(0, f"merges:{party}"), ids):
            one, other, time = orjson.loads(member)
            yield Merge(one, other, time) if party == "user" else Merge(other, one, time)

    async def add_merge(self, merge: Merge, known: int) -> bool:
        return bool(await self._run(scripts.ADD_MERGES, MERGE_KEYS, known, *_members([merge])))

    async def drop_merges(self, merges: Sequence[Merge]) -> None:
        await self._run(scripts.DROP_MERGES, MERGE_KEYS, *_members(merges))

    def log(
        self,
        stream: str = LOG,
        after: base.Position | None = None,
        users: Collection[str] | None = None,
    ) -> AsyncIterator[list[Record]]:
        return self._pages(stream, after or {}, "", users)

    async def ends(self, streams: Sequence[str]) -> base.Ends:
        keys = ([_stream(shard, stream) for stream in streams] for shard in range(self._shards))
        found = await asyncio.gather(*(self._run(scripts.ENDS, own) for own in keys))
        return {
            (stream, shard): base.End(_number(name), added)
            for shard, ends in enumerate(found)
            for stream, (name, added) in zip(streams, ends, strict=True)
        }

    async def backwards(
        self, stream: str, shard: int, kind: str, after: int, until: int
    ) -> AsyncIterator[list[base.Row]]:
        """Not a script, which would cost Redis several times as much for every worker."""
        key, kinds = _stream(shard, stream), (kind.encode(), b"entry")
        while after < until and (
            page := await self._client.command(
                "XREVRANGE", key, _id(until), _id(after + 1), "COUNT", PAGE
            )
        ):
            until = _number(page[-1][0]) - 1 if len(page) == PAGE else after
            yield [(fields[1].decode(), fields[3]) for _, fields in page if fields[2] in kinds]

    async def push(self, stream: str, records: Sequence[Record], cap: int) -> None:
        room = math.ceil(cap / self._shards)
        for shard, indexes in self._by_shard(record.user for record in records).items():
            fields = chain(*(records[i][:3] for i in indexes))
            await self._run(scripts.PUSH, [_stream(shard, stream)], room, *fields)

    async def drop(self, places: Sequence[Place], stream: str = LOG) -> None:
        for shard in {shard for shard, _ in places}:
            ids = [name for other, name in places if other == shard]
            await self._client.command("XDEL", _stream(shard, stream), *ids)

    async def ledger(self, keys: Sequence[str]) -> list[bytes]:
        found = await self._client.command("MGET", *(LEDGER + key for key in keys)) if keys else []
        return [value or b"" for value in found]

    async def post(self, entries: Sequence[base.Entry], old: bytes) -> bool:
        keys, fields = [LEDGER + e.key for e in entries], chain(*(e[1:] for e in entries))
        return bool(await self._run(scripts.POST, keys, old, *fields))

    async def status(self) -> base.Status:
        keys = ([_key(shard, LOG), _key(shard, "nothing")] for shard in range(self._shards))
        found = await asyncio.gather(*(self._run(scripts.STATUS, pair) for pair in keys))
        sizes, errors = zip(*found, strict=True)
        error = b"full" if max(sizes) >= self._room else max(errors)
        return base.Status(sum(sizes), await self._refusal(error))

    async def check_durability(self) -> list[str]:
        return durability.check(await self._client.settings())

    async def close(self) -> None:
        await self._client.close()

    async def _migrate(self) -> None:
        """Move format 1's merges out of the log. Each step can be repeated, and run by several."""
        key = _key(0, "format")
        found = int(await self._client.command("GET", key) or 0)
        base.check_format(self._client.name, found)
        if found == 1:
            add = scripts.EVEN_IF_FULL + scripts.ADD_MERGES
            async for page in self._pages(LOG, {}, "merge", None):
                merges = decode_old_merges([(record.user, record.value) for record in page])
                await self._run(add, MERGE_KEYS, 2**53, *_members(merges))
                await self.drop([record.place for record in page])
        if found < base.FORMAT:
            await self._run(scripts.RAISE_TO, [key], base.FORMAT)

    async def _exchange(
        self, shard: int, users: Sequence[str], appends: Sequence[Append], known: int
    ) -> Reply:
        events, once = _key(shard, RECENT), _key(shard, "once:")
        keys = [_key(shard, "revision"), *[events + user for user in users]]
        if not appends:
            revision, *recent = await self._client.command("MGET", *keys)
            return Reply(int(revision or 0), [packed or b"" for packed in recent], [])
        keys += _key(shard, "fence"), _key(shard, LOG), _stream(shard, base.INBOX)
        fields: list[bytes] = []
        for user, packed, record, key, outcome in appends:
            keys += (events + user, once + key) if key else (events + user,)
            fields += packed, record, (b"1" if key else b"0") + outcome
        limits = self._room, *self._lifetimes
        revision, recent, sizes, error, fence = await self._run(
            scripts.EXCHANGE, keys, len(users), *limits, known, len(events) + 1, *fields
        )
        if int(fence) > known:
            sizes = [base.STALE] * len(appends)
        return Reply(int(revision), recent, sizes, await self._refusal(error), int(fence))

    async def _refusal(self, error: bytes) -> str | None:
        """Explain the error that a script's write met, if it met one."""
        if b"READONLY" in error:
            await self._client.reconnect()
        if error == b"full":
            return base.LOG_FULL
        return f"Redis refuses writes: {error.decode()}" if error else None

    async def _pages(
        self, stream: str, after: base.Position, kind: str, users: Collection[str] | None
    ) -> AsyncIterator[list[Record]]:
        """Each call sends all of `users`, so it reads at least as many entries."""
        wanted = max(PAGE, len(users or ())), kind, *(users or ())
        for shard in range(self._shards) if users is None else self._by_shard(users):
            start = after.get(shard, "0-0")
            while start:
                start, found = await self._run(
                    scripts.PAGE, [_stream(shard, stream)], start, *wanted
                )
                if found:
                    yield [
                        Record(kind.decode(), user.decode(), value, (shard, name.decode()))
                        for kind, user, value, name in found
                    ]

    async def _find(self, key: str, ids: Collection[str] | None) -> AsyncIterator[bytes]:
        """Of a sorted set of JSON arrays: all, or those that start with one of `ids`."""
        if ids is None:
            after = b"-"
            while page := await self._client.command(
                "ZRANGEBYLEX", key, after, "+", "LIMIT", 0, PAGE
            ):
                after = b"(" + page[-1]
                for member in page:
                    yield member
        else:
            starts = [b"[%b," % orjson.dumps(name) for name in ids]
            for member in chain(*await self._run(scripts.FIND_MERGES, [key], *starts)):
                yield member

    def _shard(self, user: str) -> int:
        return crc32(user.encode()) % self._shards

    def _by_shard(self, users: Iterable[str]) -> defaultdict[int, list[int]]:
        """The indexes in `users` of each shard's users."""
        indexes = defaultdict(list)
        for index, user in enumerate(users):
            indexes[self._shard(user)].append(index)
        return indexes


def _stream(shard: int, name: str) -> str:
    return _key(shard, LOG if name == LOG else f"stream:{name}")


def _number(name: bytes) -> int:
    """An entry's id is two numbers of 64 bits."""
    milliseconds, sequence = map(int, name.split(b"-"))
    return milliseconds << 64 | sequence


def _id(number: int) -> str:
    return "{}-{}".format(*divmod(number, 1 << 64))


def _members(merges: Iterable[Merge]) -> list[bytes]:
    """Each merge as the sets by user and by visitor hold it."""
    pairs = (((user, visitor, time), (visitor, user, time)) for user, visitor, time in merges)
    return [base.to_json(fields) for fields in chain(*pairs)]
