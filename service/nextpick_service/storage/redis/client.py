"""A connection to one Redis server or to a cluster, whose failures are `StoreError`s."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

import hiredis
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import URL_QUERY_ARGUMENT_PARSERS
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ReadOnlyError, RedisClusterException, RedisError, ResponseError

from nextpick.errors import NextpickError
from nextpick_service.storage.base import PAGE, StoreError

FAILURES = (RedisError, RedisClusterException, OSError)
OWN_CONNECTIONS = 3
"""For the requests' batches, and for the jobs that run beside them."""
IDLE = 0.9
"""After this many idle seconds, Redis may have closed a connection."""
URL_OPTIONS = {*URL_QUERY_ARGUMENT_PARSERS, "username", "password", "client_name", "protocol"}
TLS_OPTIONS = {"ssl_ca_certs", "ssl_ca_data", "ssl_ca_path", "ssl_cert_reqs", "ssl_certfile"}
TLS_OPTIONS |= {"ssl_ciphers", "ssl_keyfile", "ssl_password"}


class RefusedError(StoreError):
    """Redis answered a command with an error."""


class Client:
    """It never retries: whether to repeat a write is for its sender to decide."""

    def __init__(self, library: Any, name: str, timeout: float) -> None:
        self.name = name
        self._timeout = timeout
        self.is_cluster = isinstance(library, RedisCluster)
        self._library = library
        library.set_response_callback("XREVRANGE", lambda reply, **_: reply)  # As ours give it.
        own = range(0 if self.is_cluster else OWN_CONNECTIONS)
        self._used = {library.connection_pool.make_connection(): 0.0 for _ in own}
        """Connections of our own, and when each was last used. They connect when first used."""
        self._free = list(self._used)

    @classmethod
    async def connect(cls, url: str, timeout: float) -> Self:
        options: dict[str, Any] = {"retry": Retry(NoBackoff(), 0), "max_connections": 10_000}
        try:
            name = _checked_name(url)
            single = cls(Redis.from_url(url, socket_timeout=None, **options), name, timeout)
        except ValueError, RedisError:
            raise NextpickError(
                "The store is not a valid Redis URL. Write redis://[:PASSWORD@]HOST:PORT, with "
                "the password percent-encoded, or give the path of an SQLite file."
            ) from None
        except TypeError as error:  # An option that this kind of connection does not take.
            raise _unknown_option(str(error).rpartition(" ")[2]) from None
        try:
            await single.command("CLUSTER", "SLOTS")  # INFO would need the ACL's @dangerous.
        except RefusedError:
            return single
        except StoreError:
            await single.close()
            raise
        await single.close()
        # A node's own timeout is what makes the library look for its successor.
        options |= {"socket_timeout": timeout / 2, "socket_connect_timeout": timeout / 4}
        with single._attempt():
            return cls(RedisCluster.from_url(url, **options), name, timeout)

    async def run(self, script: str, keys: Sequence[str], *args: Any) -> Any:
        """The script's text is sent each time, so a restart or a failover has nothing to forget."""
        return await self.command("EVAL", script, len(keys), *keys, *args)

    async def command(self, *words: Any) -> Any:
        """A connection of our own, while one is free, costs half as much as the library's pool."""
        own = self._free.pop() if self._free else None
        try:
            async with asyncio.timeout(self._timeout):
                if not own:
                    return await self._library.execute_command(*words)
                if time.monotonic() - self._used[own] > IDLE:
                    await own.disconnect(nowait=True)
                self._used[own] = time.monotonic()
                await own.send_packed_command(hiredis.pack_command(words))
                return await own.read_response()
        except FAILURES as error:
            if isinstance(error, ReadOnlyError):
                await self.reconnect()
            raise self._failure(error) from None
        finally:
            if own:
                self._free.append(own)

    async def reconnect(self) -> None:
        """Leave a server that has become a replica: its address may now lead to its successor."""
        self._used = dict.fromkeys(self._used, 0.0)
        if not self.is_cluster:
            with suppress(*FAILURES):
                await self._library.connection_pool.disconnect(inuse_connections=False)

    async def scan(self, pattern: str) -> list[bytes]:
        with self._attempt():
            return [key async for key in self._library.scan_iter(pattern, count=PAGE)]

    async def settings(self) -> dict[str, dict[str, Any]]:
        """For each primary's address, as much of INFO and `appendfsync` as it will tell."""
        targets: dict[str, dict[str, Any]] = {self.name: {}}
        if self.is_cluster:
            targets = {node.name: {"target_nodes": node} for node in self._library.get_primaries()}
        found: dict[str, dict[str, Any]] = {name: {} for name in targets}
        for name, target in targets.items():
            with suppress(*FAILURES):
                async with asyncio.timeout(self._timeout):
                    found[name] |= await self._library.info(**target)
                    found[name] |= await self._library.config_get("appendfsync", **target)
        return found

    async def close(self) -> None:
        for own in self._used:
            await own.disconnect()
        await self._library.aclose()

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StoreError:
        why = str(error).rstrip(".") or "it does not answer"
        if isinstance(error, ResponseError):
            return RefusedError(f"Redis at {self.name} refuses a command: {why}.")
        return StoreError(
            f"Cannot use Redis at {self.name}: {why}. Check that it is running, and its URL."
        )


def _checked_name(url: str) -> str:
    """The server's address, without the password."""
    parts = urlsplit(url)
    if url.count("@") != parts.netloc.count("@"):
        raise ValueError("part of the password would be taken for the address")
    if unknown := parse_qs(parts.query).keys() - URL_OPTIONS - TLS_OPTIONS:
        raise _unknown_option(repr(min(unknown)))
    return parts.netloc.rpartition("@")[2] or parts.path


def _unknown_option(name: str) -> NextpickError:
    return NextpickError(
        f"The Redis URL cannot have the option {name}. Remove it, or for TLS, start the URL with "
        "rediss:// in place of ?ssl=true."
    )
