"""The SQLite store's tables, and the migration to them."""

import sqlite3
from pathlib import Path

from nextpick.errors import NextpickError
from nextpick_service.storage.base import FORMAT, check_format
from nextpick_service.storage.records import decode_old_merges

APPLICATION_ID = int.from_bytes(b"nxpk")
STREAM = "(place INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT, record BLOB, kind TEXT)"
TABLES = f"""
CREATE TABLE IF NOT EXISTS recent (user TEXT PRIMARY KEY, events BLOB, expires REAL);
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, expires REAL);
CREATE TABLE IF NOT EXISTS log {STREAM};
CREATE TABLE changes (
    revision INTEGER PRIMARY KEY, kind TEXT, key TEXT, value BLOB, UNIQUE (kind, key));
CREATE TABLE merges (
    user TEXT, visitor TEXT, time REAL, PRIMARY KEY (user, visitor, time)) WITHOUT ROWID;
CREATE TABLE stream_inbox {STREAM};
CREATE TABLE ledger (key TEXT PRIMARY KEY, value BLOB, expires REAL);
CREATE TABLE state AS SELECT 0 AS log_size, 0 AS fence, NULL AS probe;
CREATE INDEX IF NOT EXISTS keys_by_expiry ON keys (expires);
CREATE INDEX IF NOT EXISTS log_by_user ON log (user);
CREATE INDEX recent_by_expiry ON recent (expires);
CREATE INDEX ledger_by_expiry ON ledger (expires);
CREATE INDEX merges_by_visitor ON merges (visitor);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT}
"""
# A column's default costs nothing for the rows that are there, so the log is not rewritten.
FROM_FORMAT_1 = f"""
ALTER TABLE trails RENAME TO recent;
ALTER TABLE recent RENAME trail TO events;
DROP INDEX trails_by_expiry;
ALTER TABLE log RENAME entry TO record;
ALTER TABLE log ADD kind TEXT DEFAULT 'event';
ALTER TABLE changes RENAME TO old_changes;
{TABLES};
INSERT INTO changes
    SELECT revision, substr(key, 1, colon - 1), substr(CAST(key AS BLOB), colon + 1) || '', value
    FROM (SELECT *, instr(key, ':') AS colon FROM old_changes);
UPDATE state SET log_size = (SELECT entries FROM log_size);
DROP TABLE old_changes;
DROP TABLE log_size
"""
OLD_MERGES = "FROM log WHERE substr(record, 1, 1) = CAST('{' AS BLOB)"


def stored_format(db: sqlite3.Connection, path: Path) -> int:
    """Of a nextpick store, or 0 for an empty file."""
    tables, application, found = db.execute(
        """SELECT (SELECT count(*) FROM sqlite_master), application_id, user_version
        FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise NextpickError(f"{path} is another program's database. Give --store another name.")
    check_format(str(path), found)
    return int(found)


def migrate(db: sqlite3.Connection, path: Path) -> None:
    """Create or upgrade the tables, unless another process just has. It needs a transaction."""
    if (found := stored_format(db, path)) == FORMAT:
        return
    for statement in (FROM_FORMAT_1 if found else TABLES).split(";"):
        db.execute(statement)
    logged = db.execute(f"SELECT place, user, record {OLD_MERGES}").fetchall()
    merges = decode_old_merges([row[1:] for row in logged])
    db.executemany("REPLACE INTO merges VALUES (?, ?, ?)", merges)
    db.executemany("DELETE FROM log WHERE place = ?", [row[:1] for row in logged])
    db.execute("UPDATE state SET log_size = log_size - ?", (len(logged),))
