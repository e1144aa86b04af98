"""The store on Redis or Redis Cluster.

Users are spread over shards: one on a single server, `CLUSTER_SHARDS` on a cluster. A shard's
keys share a hash tag, so one script can write a user's recent events and the log together. Changes are in shard 0.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain
from typing import Any, Self
from urllib.parse import urlsplit
from zlib import crc32

import hiredis
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException, RedisError

from nextpick.errors import NextpickError
from nextpick_service.storage.base import (
    FORMAT,
    KEY_SECONDS,
    LOG_FULL,
    PAGE,
    TIMEOUT,
    Append,
    Change,
    Entry,
    Limits,
    Reply,
    Store,
    StoreError,
    check_format,
)

CLUSTER_SHARDS = 16
STALE = 0.9
"""After this many idle seconds, Redis may have closed a connection."""
FAILURES = (RedisError, RedisClusterException, OSError)

# KEYS: the revision, a user's recent events for each read, the log, then a user's recent events and a key for each append.
# ARGV: the number of reads, the log's limit, two lifetimes, then the four fields of each append.
EXCHANGE = """
local reads, sizes, recents = tonumber(ARGV[1]), {}, {}
local log = KEYS[reads + 2]
local stored, refusal = pcall(function()
  if redis.call('XLEN', log) >= tonumber(ARGV[2]) then error('full', 0) end
  for i = 1, #ARGV / 4 - 1 do
    local packed, key, at = KEYS[reads + 2 * i + 1], KEYS[reads + 2 * i + 2], 4 * i
    sizes[i] = 0
    if ARGV[at + 4] == '' or redis.call('SET', key, '', 'NX', 'EX', ARGV[4]) then
      redis.call('XADD', log, '*', 'user', ARGV[at + 1], 'entry', ARGV[at + 3])
      sizes[i] = redis.call('APPEND', packed, ARGV[at + 2])
      redis.call('PEXPIRE', packed, ARGV[3])
    end
  end
end)
for i = 1, reads do recents[i] = redis.call('GET', KEYS[i + 1]) or '' end
return {redis.call('GET', KEYS[1]) or '0', recents, sizes, stored and '' or refusal.err or refusal}
"""
REWRITE = """
local packed = redis.call('GET', KEYS[1]) or ''
if packed:sub(1, #ARGV[1]) ~= ARGV[1] then return 0 end
packed = ARGV[2] .. packed:sub(#ARGV[1] + 1)
if packed == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], packed, 'KEEPTTL') end
return 1
"""
# KEYS of these two: the revision, each change's revision, and each change's value.
CHANGES = """
local found = redis.call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[1], 'inf', 'LIMIT', 0, ARGV[2])
for i, key in ipairs(found) do
  found[i] = {redis.call('ZSCORE', KEYS[2], key), key, redis.call('HGET', KEYS[3], key)}
end
return found
"""
CHANGE = """
if tonumber(redis.call('GET', KEYS[1]) or 0) > tonumber(ARGV[1]) then return 0 end
for i = 2, #ARGV, 3 do
  redis.call('SET', KEYS[1], ARGV[i])
  redis.call('ZADD', KEYS[2], ARGV[i], ARGV[i + 1])
  redis.call('HSET', KEYS[3], ARGV[i + 1], ARGV[i + 2])
end
return 1
"""
# The place of the page's last entry, and its entries: all, or those of the user in ARGV[3].
LOG_PAGE = """
local page, found = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', ARGV[2]), {}
for _, entry in ipairs(page) do
  if ARGV[3] == '' or ARGV[3] == entry[2][2] then
    found[#found + 1] = {entry[1], entry[2][2], entry[2][4]}
  end
end
return {#page == tonumber(ARGV[2]) and page[#page][1] or '', found}
"""


def _key(shard: int, name: str) -> str:
    return f"nextpick:{{{shard}}}:{name}"


def _name(url: str) -> str:
    """The server's address, without the password."""
    parts = urlsplit(url)
    if url.count("@") != parts.netloc.count("@"):
        raise ValueError("part of the password would be taken for the address")
    return parts.netloc.rpartition("@")[2] or parts.path


CHANGE_KEYS = [_key(0, name) for name in ("revision", "revisions", "changes")]


class RedisStore(Store):
    def __init__(self, client: Any, name: str, limits: Limits) -> None:
        self._limits = limits
        self._client = client
        self._name = name
        self._shards = CLUSTER_SHARDS if isinstance(client, RedisCluster) else 1
        self._line = client.connection_pool.make_connection() if self._shards == 1 else None
        self._line_used = 0.0

    @classmethod
    async def open(cls, url: str, limits: Limits) -> Self:
        """The client never retries: whether to repeat a write is for its sender to decide."""
        options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "max_connections": 10_000}
        try:
            name = _name(url)
            store = cls(Redis.from_url(url, socket_timeout=None, **options), name, limits)
        except ValueError:
            raise NextpickError(
                "The store is not a valid Redis URL. Write redis://[:PASSWORD@]HOST:PORT, with "
                "the password percent-encoded, or give the path of an SQLite file."
            ) from None
        try:
            async with asyncio.timeout(TIMEOUT):
                if (await store._client.info("cluster")).get("cluster_enabled"):
                    await store.close()
                    # A node's own timeout is what makes the client look for its successor.
                    options |= {
                        "socket_timeout": TIMEOUT / 2,
                        "socket_connect_timeout": TIMEOUT / 4,
                    }
                    store = cls(RedisCluster.from_url(url, **options), name, limits)
                if not (found := await store._client.get(_key(0, "format"))):
                    await store._client.set(_key(0, "format"), FORMAT, nx=True)
            check_format(name, int(found or FORMAT))
        except (NextpickError, *FAILURES) as error:
            await store.close()
            raise error if isinstance(error, NextpickError) else store._failure(error) from None
        return store

    async def exchange(self, users: Sequence[str], appends: Sequence[Append] = ()) -> Reply:
        if self._shards == 1:
            return await self._exchange(0, users, appends)
        reads = self._by_shard(users)
        writes = self._by_shard(append.user for append in appends)
        shards = sorted({0, *reads, *writes})
        replies = await asyncio.gather(
            *(
                self._exchange(s, [users[i] for i in reads[s]], [appends[i] for i in writes[s]])
                for s in shards
            )
        )
        recents, sizes = [b""] * len(users), [0] * len(appends)
        for shard, reply in zip(shards, replies, strict=True):
            for place, packed in zip(reads[shard], reply.recent, strict=True):
                recents[place] = packed
            for place, size in zip(writes[shard], reply.sizes, strict=False):
                sizes[place] = size
        refusal = next((reply.refusal for reply in replies if reply.refusal), None)
        return Reply(replies[0].revision, recents, sizes, refusal)

    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        return bool(await self._run(REWRITE, [_key(self._shard(user), f"trail:{user}")], old, new))

    async def users(self) -> set[str]:
        keys = self._client.scan_iter("nextpick:{[0-9]*}:trail:*", count=PAGE)
        try:
            return {key.decode().partition(":trail:")[2] async for key in keys}
        except FAILURES as error:
            raise self._failure(error) from None

    async def changes(self, since: int) -> list[Change]:
        found = await self._run(CHANGES, CHANGE_KEYS, since, PAGE)
        return [Change(int(float(revision)), key.decode(), value) for revision, key, value in found]

    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        return bool(await self._run(CHANGE, CHANGE_KEYS, since, *chain(*changes)))

    async def log(self, user: str | None = None) -> AsyncIterator[list[Entry]]:
        for shard in [self._shard(user)] if user else range(self._shards):
            after = b"0-0"
            while after:
                after, found = await self._run(
                    LOG_PAGE, [_key(shard, "log")], after, PAGE, user or ""
                )
                yield [Entry(place, owner.decode(), entry) for place, owner, entry in found]

    async def drop(self, entries: Sequence[Entry]) -> None:
        for shard, places in self._by_shard(entry.user for entry in entries).items():
            await self._command("XDEL", _key(shard, "log"), *(entries[i].place for i in places))

    async def log_size(self) -> int:
        return sum([await self._command("XLEN", _key(s, "log")) for s in range(self._shards)])

    async def close(self) -> None:
        if self._line:
            await self._line.disconnect()
        await self._client.aclose()

    async def _exchange(self, shard: int, users: Sequence[str], appends: Sequence[Append]) -> Reply:
        packed, once = _key(shard, "trail:"), _key(shard, "once:")
        keys = [_key(shard, "revision"), *[packed + user for user in users]]
        if not appends:
            revision, *recents = await self._command("MGET", *keys)
            return Reply(int(revision or 0), [packed or b"" for packed in recents], [])
        keys.append(_key(shard, "log"))
        for append in appends:
            keys += packed + append.user, once + append.key
        room = math.ceil(self._limits.max_log_entries / self._shards)
        lifetimes = math.ceil(self._limits.idle_seconds * 1000), KEY_SECONDS
        revision, recents, sizes, refusal = await self._run(
            EXCHANGE, keys, len(users), room, *lifetimes, *chain(*appends)
        )
        if refusal:
            refusal = (
                LOG_FULL if refusal == b"full" else f"Redis refuses writes: {refusal.decode()}"
            )
        return Reply(int(revision), recents, sizes, refusal or None)

    async def _run(self, script: str, keys: Sequence[str], *args: Any) -> Any:
        """The script's text is sent each time, so a restart or a failover has nothing to forget."""
        return await self._command("EVAL", script, len(keys), *keys, *args)

    async def _command(self, *words: Any) -> Any:
        """A connection of our own, while it is free, costs half as much as the client's pool."""
        line, self._line = self._line, None
        try:
            async with asyncio.timeout(TIMEOUT):
                if not line:
                    return await self._client.execute_command(*words)
                if time.monotonic() - self._line_used > STALE:
                    await line.disconnect(nowait=True)
                self._line_used = time.monotonic()
                await line.send_packed_command(hiredis.pack_command(words))
                return await line.read_response()
        except FAILURES as error:
            raise self._failure(error) from None
        finally:
            self._line = line or self._line

    def _failure(self, error: Exception) -> StoreError:
        why = str(error).rstrip(".") or "it does not answer"
        return StoreError(
            f"Cannot use Redis at {self._name}: {why}. Check that it is running, and its URL."
        )

    def _shard(self, user: str) -> int:
        return crc32(user.encode()) % self._shards

    def _by_shard(self, users: Iterable[str]) -> defaultdict[int, list[int]]:
        """The places in `users` of each shard's users."""
        places = defaultdict(list)
        for place, user in enumerate(users):
            places[self._shard(user)].append(place)
        return places
