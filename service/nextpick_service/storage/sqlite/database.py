"""Connections to the SQLite file: transactions, checkpoints and backups.

A transaction is quicker than a hand-over to a thread, so it runs on the event loop. Only a write
that finds the file locked for `SHORT_WAIT` seconds goes to a thread, to wait there.
"""

import asyncio
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from operator import methodcaller
from pathlib import Path
from typing import Any

from nextpick.disk import flush, scratch_folder
from nextpick.errors import NextpickError
from nextpick_service.storage.base import FORMAT, TIMEOUT, StoreError
from nextpick_service.storage.sqlite import schema

type Work[T] = Callable[[sqlite3.Connection], T]

SHORT_WAIT = 0.01
LONG_WAIT = 600.0
"""For a migration or a backup."""
WAL_BYTES = 4 << 20
"""The write-ahead log is checkpointed when it is longer than this."""
HEADROOM = 1 << 20
"""The bytes that a disk must take for it not to count as full."""


class Database:
    """One process's connections to the file. Their failures are `StoreError`s."""

    def __init__(self, path: Path, timeout: float) -> None:
        self._path = path
        self._wal = Path(f"{path.resolve()}-wal")
        self._refused = Path(f"{path.resolve()}-refused")
        """Left by a process whose write failed, so that the others look closer."""
        self._thread = ThreadPoolExecutor(1)
        path.parent.mkdir(parents=True, exist_ok=True)
        with _attempt(path):
            _prepare(path)
            self._db, self._patient = _connect(path, SHORT_WAIT), _connect(path, timeout)
            self._checkpointer = _connect(path, SHORT_WAIT)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with _attempt(self._path):
            yield self._db

    def read(self, query: str, *values: Any) -> list[Any]:
        with self.reading() as db:
            return db.execute(query, values).fetchall()

    async def write[T](self, work: Work[T]) -> T:
        with _attempt(self._path):
            return await self._write(work)

    async def problem(self) -> str | None:
        """Why a write would now fail, if it would."""
        if shutil.disk_usage(self._wal.parent).free < HEADROOM:
            return "The disk of the SQLite store is full."
        try:
            await self._write(lambda db: db.execute("DELETE FROM state WHERE 0"))
            if self._refused.exists():
                for size in (HEADROOM, 0):
                    query = f"UPDATE state SET probe = zeroblob({size})"
                    await self._write(methodcaller("execute", query))
                self._refused.unlink(missing_ok=True)
        except sqlite3.Error as error:
            return f"SQLite refuses writes: {error}. Check the store's file and its disk."
        return None

    def close(self) -> None:
        self._thread.shutdown()
        for db in (self._db, self._patient, self._checkpointer):
            db.close()

    async def _write[T](self, work: Work[T]) -> T:
        try:
            return self._transaction(self._db, work)
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._transaction, self._patient, work)

    def _transaction[T](self, db: sqlite3.Connection, work: Work[T]) -> T:
        try:
            with _write_lock(db):
                result = work(db)
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                with suppress(OSError):
                    self._refused.touch()
            raise
        self._checkpoint(db)
        return result

    def _checkpoint(self, db: sqlite3.Connection) -> None:
        """Copy a long write-ahead log into the file, while `db` keeps every writer out.

        Before 3.51.3, SQLite can corrupt the file if a commit restarts the write-ahead log as a
        checkpoint begins. Its own checkpoints do not hold the write lock, so they are turned off.
        """
        with suppress(sqlite3.Error, OSError):  # The next write tries again.
            if self._wal.stat().st_size > WAL_BYTES:
                with _write_lock(db):
                    self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def back_up(path: Path, copy: Path) -> None:
    """Write the store as it is at one moment to a new file. The service may go on writing."""
    if not path.is_file():
        raise NextpickError(f"There is no store at {path}. Give the SQLite file that `serve` uses.")
    if copy.exists():
        raise NextpickError(f"{copy} exists. Give the backup a new name.")
    copy.parent.mkdir(parents=True, exist_ok=True)
    with _attempt(path), scratch_folder(copy.parent) as folder:
        draft = folder / "store.db"
        with closing(_connect(path, LONG_WAIT)) as db, closing(sqlite3.connect(draft)) as target:
            schema.stored_format(db, path)
            db.backup(target)
        flush(draft)
        draft.replace(copy)
    flush(copy.parent)


def _prepare(path: Path) -> None:
    with closing(_connect(path, LONG_WAIT)) as db:
        if schema.stored_format(db, path) < FORMAT:
            with _write_lock(db):
                schema.migrate(db, path)
        while True:  # SQLite does not wait for the lock that this needs the first time.
            try:
                db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise


def _connect(path: Path, wait: float) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=TIMEOUT, isolation_level=None, check_same_thread=False)
    try:
        db.executescript(f"""PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
            PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {WAL_BYTES};
            PRAGMA busy_timeout = {wait * 1000:.0f}""")
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def _write_lock(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorname.startswith("SQLITE_BUSY")


@contextmanager
def _attempt(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(
            f"Cannot use the SQLite store {path}: {error}. Check the file and its disk."
        ) from None
