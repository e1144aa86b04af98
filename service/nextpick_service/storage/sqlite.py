"""The store in one SQLite file, which the workers of one machine share.

A transaction is quicker than a hand-over to a thread, so it runs on the event loop. Only a write
that finds the file locked for `SHORT_WAIT` seconds goes to a thread, to wait there.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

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

T = TypeVar("T")

SHORT_WAIT = 0.01
APPLICATION_ID = int.from_bytes(b"nxpk")
SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trails (user TEXT PRIMARY KEY, trail BLOB, expires REAL);
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, expires REAL);
CREATE TABLE IF NOT EXISTS changes (revision INTEGER PRIMARY KEY, key TEXT UNIQUE, value BLOB);
CREATE TABLE IF NOT EXISTS log (place INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, entry BLOB);
CREATE TABLE IF NOT EXISTS log_size AS SELECT 0 AS entries;
CREATE INDEX IF NOT EXISTS trails_by_expiry ON trails (expires);
CREATE INDEX IF NOT EXISTS keys_by_expiry ON keys (expires);
CREATE INDEX IF NOT EXISTS log_by_user ON log (user);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
RECENT = "SELECT trail FROM trails WHERE user = ? AND expires > ?"
REVISION = "SELECT coalesce(max(revision), 0) FROM changes"
LOG_SIZE = "SELECT entries FROM log_size"


class SqliteStore(Store):
    def __init__(self, path: Path, limits: Limits) -> None:
        self._limits = limits
        self._path = path
        self._thread = ThreadPoolExecutor(1)
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._attempt():
            with closing(sqlite3.connect(path, TIMEOUT)) as db:
                _prepare(db, path)
            self._db, self._patient = _connect(path, SHORT_WAIT), _connect(path, TIMEOUT)

    async def exchange(self, users: Sequence[str], appends: Sequence[Append] = ()) -> Reply:
        sizes: list[int] = []
        refusal = None
        if appends:
            try:
                sizes = await self._write(lambda db: self._append(db, appends))
            except StoreError as error:
                refusal = str(error)
        now = time.time()
        with self._attempt():
            recents = [_value(self._db, RECENT, user, now) or b"" for user in users]
            return Reply(_value(self._db, REVISION), recents, sizes, refusal)

    async def rewrite(self, user: str, old: bytes, new: bytes) -> bool:
        def rewrite(db: sqlite3.Connection) -> bool:
            packed = _value(db, RECENT, user, time.time()) or b""
            if not packed.startswith(old):
                return False
            if packed := new + packed[len(old) :]:
                db.execute("UPDATE trails SET trail = ? WHERE user = ?", (packed, user))
            else:
                db.execute("DELETE FROM trails WHERE user = ?", (user,))
            return True

        return await self._write(rewrite)

    async def users(self) -> set[str]:
        return {u for (u,) in self._read("SELECT user FROM trails WHERE expires > ?", time.time())}

    async def changes(self, since: int) -> list[Change]:
        query = "SELECT * FROM changes WHERE revision > ? ORDER BY revision LIMIT ?"
        return [Change(*row) for row in self._read(query, since, PAGE)]

    async def change(self, since: int, changes: Sequence[Change]) -> bool:
        def change(db: sqlite3.Connection) -> bool:
            if _value(db, REVISION) > since:
                return False
            db.executemany("REPLACE INTO changes VALUES (?, ?, ?)", changes)
            return True

        return await self._write(change)

    async def log(self, user: str | None = None) -> AsyncIterator[list[Entry]]:
        whose = "user = ?" if user else "? IS NULL"
        query = f"SELECT * FROM log WHERE {whose} AND place > ? ORDER BY place LIMIT ?"
        after = 0
        while rows := self._read(query, user, after, PAGE):
            after = rows[-1][0]
            yield [Entry(*row) for row in rows]

    async def drop(self, entries: Sequence[Entry]) -> None:
        def drop(db: sqlite3.Connection) -> None:
            places = [(entry.place,) for entry in entries]
            dropped = db.executemany("DELETE FROM log WHERE place = ?", places).rowcount
            db.execute("UPDATE log_size SET entries = entries - ?", (dropped,))

        await self._write(drop)

    async def log_size(self) -> int:
        return int(self._read(LOG_SIZE)[0][0])

    async def close(self) -> None:
        self._thread.shutdown()
        self._db.close()
        self._patient.close()

    def _append(self, db: sqlite3.Connection, appends: Sequence[Append]) -> list[int]:
        if _value(db, LOG_SIZE) >= self._limits.max_log_entries:
            raise StoreError(LOG_FULL)
        now = time.time()
        for table in ("trails", "keys"):
            expired = f"SELECT rowid FROM {table} WHERE expires <= ? LIMIT ?"
            db.execute(f"DELETE FROM {table} WHERE rowid IN ({expired})", (now, 10 * len(appends)))
        recents: dict[str, bytearray] = {}
        sizes, entries = [], []
        for user, packed, entry, key in appends:
            if key and not _claim(db, key, now):
                sizes.append(0)
                continue
            if user not in recents:
                recents[user] = bytearray(_value(db, RECENT, user, now) or b"")
            recents[user] += packed
            sizes.append(len(recents[user]))
            entries.append((user, entry))
        rows = [(user, packed, now + self._limits.idle_seconds) for user, packed in recents.items()]
        db.executemany("REPLACE INTO trails VALUES (?, ?, ?)", rows)
        db.executemany("INSERT INTO log (user, entry) VALUES (?, ?)", entries)
        db.execute("UPDATE log_size SET entries = entries + ?", (len(entries),))
        return sizes

    def _read(self, query: str, *values: Any) -> list[Any]:
        with self._attempt():
            return self._db.execute(query, values).fetchall()

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._attempt():
            try:
                return _transaction(self._db, work)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, _transaction, self._patient, work)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(
                f"Cannot use the SQLite store {self._path}: {error}. Check the file and its disk."
            ) from None


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    if not _value(db, "SELECT count(*) FROM sqlite_master"):
        db.executescript(SCHEMA)
    if _value(db, "PRAGMA application_id") != APPLICATION_ID:
        raise NextpickError(f"{path} is another program's database. Give --store another name.")
    check_format(str(path), _value(db, "PRAGMA user_version"))


def _connect(path: Path, wait: float) -> sqlite3.Connection:
    db = sqlite3.connect(path, TIMEOUT, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA secure_delete = ON")
    db.execute(f"PRAGMA busy_timeout = {wait * 1000:.0f}")
    return db


def _transaction(db: sqlite3.Connection, work: Callable[[sqlite3.Connection], T]) -> T:
    with db:
        db.execute("BEGIN IMMEDIATE")
        return work(db)


def _value(db: sqlite3.Connection, query: str, *values: Any) -> Any:
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def _claim(db: sqlite3.Connection, key: str, now: float) -> bool:
    query = """INSERT INTO keys VALUES (?, ?)
        ON CONFLICT (key) DO UPDATE SET expires = excluded.expires WHERE expires <= ?"""
    return db.execute(query, (key, now + KEY_SECONDS, now)).rowcount == 1
