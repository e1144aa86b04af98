"""The store's queries in SQLite."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import Any

import orjson

from nextpick.data.owners import Merge
from nextpick_service.storage import base
from nextpick_service.storage.base import LOG, PAGE, Append, Change, Place, Record, Reply
from nextpick_service.storage.sqlite.database import Database
from nextpick_service.storage.sqlite.schema import STREAM

AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes a JSON array. One query for many ids is ten times as quick as one for each."""
RECENT = "SELECT events FROM recent WHERE user = ? AND expires > ?"
ALL_RECENT = "SELECT user, events FROM recent WHERE expires > ?"
SET_RECENT = """INSERT INTO recent VALUES (?, ?, ?)
    ON CONFLICT (user) DO UPDATE SET events = excluded.events, expires = excluded.expires"""
LEDGER = "SELECT value FROM ledger WHERE key = ? AND expires > ?"
REVISION = "SELECT coalesce(max(revision), 0) FROM changes"


class SqliteStore(base.Store):
    def __init__(self, path: Path, limits: base.Limits, timeout: float) -> None:
        self._database = Database(path, timeout)
        self._read, self._write = self._database.read, self._database.write
        self._limits = limits

    async def exchange(
        self, users: Sequence[str], appends: Sequence[Append] = (), known: int = 0
    ) -> Reply:
        sizes: list[int] = []
        refusal, fence = None, 0
        if appends:
            try:
                sizes, fence = await self._write(lambda db: self._append(db, appends, known))
            except base.StoreError as error:
                refusal = str(error)
        found: dict[str, bytes] = {}
        with self._database.reading() as db:
            # Not as JSON, which older versions of SQLite cut short at the NUL of `NOTES`.
            for some in batched(users, PAGE, strict=False):
                query = f"{ALL_RECENT} AND user IN ({'?,' * (len(some) - 1)}?)"
                found.update(db.execute(query, (time.time(), *some)))
            recent = [found.get(user, b"") for user in users]
            return Reply(_value(db, REVISION), recent, sizes, refusal, fence)

    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        def rewrite(db: sqlite3.Connection) -> bool:
            packed = _value(db, RECENT, user, time.time()) or b""
            if not packed.startswith(old):
                return False
            if packed := new + packed[len(old) :]:
                db.execute("UPDATE recent SET events = ? WHERE user = ?", (packed, user))
            else:
                db.execute("DELETE FROM recent WHERE user = ?", (user,))
            return True

        return await self._write(rewrite)

    async def users(self) -> set[str]:
        names = self._read("SELECT user FROM recent WHERE expires > ?", time.time())
        return {name for (name,) in names if not name.startswith(base.NOTES)}

    async def changes(self, since: int) -> list[Change]:
        query = "SELECT * FROM changes WHERE revision > ? ORDER BY revision LIMIT ?"
        found, size = [], 0
        with self._database.reading() as db, closing(db.execute(query, (since, PAGE))) as rows:
            for row in rows:
                found.append(Change(*row))
                if (size := size + len(row[3])) >= base.PAGE_BYTES:
                    break
        return found

    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        def change(db: sqlite3.Connection) -> bool:
            if _value(db, REVISION) != since:
                return False
            db.executemany("REPLACE INTO changes VALUES (?, ?, ?, ?)", changes)
            return True

        return await self._write(change)

    async def fence(self, revision: int) -> None:
        query = "UPDATE state SET fence = max(fence, ?)"
        await self._write(lambda db: db.execute(query, (revision,)))

    async def merges(
        self, party: base.Party = "user", ids: Collection[str] | None = None
    ) -> AsyncIterator[Merge]:
        query = "SELECT * FROM merges" + ("" if ids is None else f" WHERE {party} {AMONG}")
        with self._database.reading() as db:
            for row in db.execute(query, () if ids is None else (_array(ids),)):
                yield Merge(*row)

    async def add_merge(self, merge: Merge, known: int) -> bool:
        query = "REPLACE INTO merges SELECT ?, ?, ? FROM state WHERE fence <= ?"
        return bool(await self._write(lambda db: db.execute(query, (*merge, known)).rowcount))

    async def drop_merges(self, merges: Sequence[Merge]) -> None:
        query = "DELETE FROM merges WHERE (user, visitor, time) = (?, ?, ?)"
        await self._write(lambda db: db.executemany(query, merges))

    async def log(
        self,
        stream: str = LOG,
        after: base.Position | None = None,
        users: Collection[str] | None = None,
    ) -> AsyncIterator[list[Record]]:
        if not self._read("SELECT 1 FROM sqlite_master WHERE name = ?", _table(stream)):
            return
        whose = "? IS NULL" if users is None else f"user {AMONG}"
        query = f"""SELECT kind, user, record, place FROM "{_table(stream)}"
            WHERE {whose} AND place > ? ORDER BY place LIMIT ?"""
        wanted, start = None if users is None else _array(users), (after or {}).get(0, 0)
        while rows := self._read(query, wanted, start, PAGE):
            start = rows[-1][3]
            yield [Record(kind, user, value, (0, place)) for kind, user, value, place in rows]

    async def ends(self, streams: Sequence[str]) -> base.Ends:
        last = dict(self._read("SELECT name, seq FROM sqlite_sequence"))
        return {(stream, 0): base.End(*[last.get(_table(stream), 0)] * 2) for stream in streams}

    async def backwards(
        self, stream: str, shard: int, kind: str, after: int, until: int
    ) -> AsyncIterator[list[base.Row]]:
        query = f"""SELECT user, record, place FROM "{_table(stream)}"
            WHERE kind = ? AND place > ? AND place <= ? ORDER BY place DESC LIMIT ?"""
        while rows := self._read(query, kind, after, until, PAGE):
            until = rows[-1][2] - 1
            yield [row[:2] for row in rows]
            await asyncio.sleep(0)  # These reads never wait, so requests would get no turn.

    async def push(self, stream: str, records: Sequence[Record], cap: int) -> None:
        def push(db: sqlite3.Connection) -> None:
            table = f'"{_table(stream)}"'
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} {STREAM}")
            if stream != base.LISTS:  # It would be most of the cost of recording a list.
                index = f'"{_table(stream)}_by_user"'
                db.execute(f"CREATE INDEX IF NOT EXISTS {index} ON {table} (user)")
            _insert(db, stream, [record[:3] for record in records])
            latest = f"SELECT max(place) FROM {table}"
            db.execute(f"DELETE FROM {table} WHERE place <= ({latest}) - ?", (cap,))

        await self._write(push)

    async def drop(self, places: Sequence[Place], stream: str = LOG) -> None:
        def drop(db: sqlite3.Connection) -> None:
            query = f'DELETE FROM "{_table(stream)}" WHERE place = ?'
            dropped = db.executemany(query, [place[1:] for place in places]).rowcount
            if stream == LOG:
                db.execute("UPDATE state SET log_size = log_size - ?", (dropped,))

        await self._write(drop)

    async def ledger(self, keys: Sequence[str]) -> list[bytes]:
        query = """SELECT coalesce(ledger.value, x'') FROM json_each(?) AS wanted
            LEFT JOIN ledger ON ledger.key = wanted.value AND expires > ? ORDER BY wanted.key"""
        return [value for (value,) in self._read(query, _array(keys), time.time())]

    async def post(self, entries: Sequence[base.Entry], old: bytes) -> bool:
        def post(db: sqlite3.Connection) -> bool:
            now = time.time()
            if (_value(db, LEDGER, entries[0].key, now) or b"") != old:
                return False
            rows = [(key, value, now + seconds) for key, value, seconds in entries if value]
            db.executemany("REPLACE INTO ledger VALUES (?, ?, ?)", rows)
            db.executemany("DELETE FROM ledger WHERE key = ?", [e[:1] for e in entries if not e[1]])
            _expire(db, "ledger", now, len(entries))
            return True

        return await self._write(post)

    async def status(self) -> base.Status:
        ((size,),) = self._read("SELECT log_size FROM state")
        full = size >= self._limits.max_log_entries
        return base.Status(size, base.LOG_FULL if full else await self._database.problem())

    async def close(self) -> None:
        self._database.close()

    def _append(
        self, db: sqlite3.Connection, appends: Sequence[Append], known: int
    ) -> tuple[list[int], int]:
        log_size, fence = db.execute("SELECT log_size, fence FROM state").fetchone()
        if fence > known:
            return [base.STALE] * len(appends), fence
        if log_size >= self._limits.max_log_entries:
            raise base.StoreError(base.LOG_FULL)
        now = time.time()
        for table in ("recent", "keys"):
            _expire(db, table, now, len(appends))
        recent: dict[str, bytearray] = {}
        sizes, records, outcomes = [], [], []
        for user, packed, record, key, outcome in appends:
            if key and not _claim(db, key, now):
                sizes.append(base.REPEAT)
                continue
            if packed:
                if user not in recent:
                    recent[user] = bytearray(_value(db, RECENT, user, now) or b"")
                recent[user] += packed
            sizes.append(len(recent[user]) if packed else 0)
            if record:
                records.append((base.EVENT, user, record))
            if outcome:
                outcomes.append((base.OUTCOME, user, outcome))
        expires = now + self._limits.idle_seconds
        rows = [(user, events, expires) for user, events in recent.items()]
        db.executemany(SET_RECENT, rows)
        _insert(db, LOG, records)
        _insert(db, base.INBOX, outcomes)
        db.execute("UPDATE state SET log_size = log_size + ?", (len(records),))
        return sizes, fence


def _table(stream: str) -> str:
    return LOG if stream == LOG else f"stream_{stream}"


def _array(ids: Collection[str]) -> str:
    return orjson.dumps(list(ids)).decode()


def _value(db: sqlite3.Connection, query: str, *values: Any) -> Any:
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def _insert(db: sqlite3.Connection, stream: str, rows: list[tuple[str, str, bytes]]) -> None:
    if rows:
        query = f'INSERT INTO "{_table(stream)}" (kind, user, record) VALUES (?, ?, ?)'
        db.executemany(query, rows)


def _expire(db: sqlite3.Connection, table: str, now: float, writes: int) -> None:
    """Delete expired rows, faster than `writes` add them."""
    expired = f"SELECT rowid FROM {table} WHERE expires <= ? LIMIT ?"
    db.execute(f"DELETE FROM {table} WHERE rowid IN ({expired})", (now, 10 * writes))


def _claim(db: sqlite3.Connection, key: str, now: float) -> bool:
    query = """INSERT INTO keys VALUES (?, ?)
        ON CONFLICT (key) DO UPDATE SET expires = excluded.expires WHERE expires <= ?"""
    return db.execute(query, (key, now + base.KEY_SECONDS, now)).rowcount == 1
