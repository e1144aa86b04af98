"""A PostgreSQL table or query, streamed to a CSV file by COPY."""

import os
import re
from pathlib import Path
from typing import Any, BinaryIO

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nextpick.errors import NextpickError
from nextpick.remote.url import Url

CONNECTION = {"fallback_application_name": "nextpick", "keepalives_idle": "60"}
SESSION = """SET TRANSACTION READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC;
    SET LOCAL client_encoding = UTF8; SET LOCAL synchronize_seqscans = off"""
"""Whatever the server's defaults, the same rows give the same file, and nothing is changed."""


def download(url: Url, folder: Path) -> Path:
    settings = url.settings()
    table, query = settings.pop("table", ""), settings.pop("query", "")
    if bool(table) == bool(query):
        raise NextpickError(f"{url}: end the URL with ?table=NAME or with ?query=SELECT ...")
    file = folder / (re.sub(r'[/"\0]|^\.+', "", table)[-60:] or "query")
    try:
        with _connect(url, settings) as db, file.open("wb") as out:
            db.execute(SESSION)
            rows = f"SELECT * FROM {_quoted(db, table)}" if table else query.rstrip("; \t\r\n")
            _copy(db, _with_json_lists(db, rows), out)
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        advice = " Put the password in PGPASSWORD or ~/.pgpass." * ("no password" in cause)
        raise NextpickError(f"Cannot read {url}: {cause.rstrip('.')}.{advice}") from None
    return file


def _connect(url: Url, settings: dict[str, str]) -> psycopg.Connection:
    """libpq quotes a URL that it cannot parse, so it gets the login apart."""
    given: dict[str, Any] = CONNECTION | {"connect_timeout": os.getenv("PGCONNECT_TIMEOUT", "20")}
    given |= conninfo_to_dict(f"postgresql://{url.host}{url.path}")
    given |= {name: v for name, v in (("user", url.user), ("password", url.password)) if v}
    return psycopg.connect(psycopg.conninfo.make_conninfo(**given | settings))


def _quoted(db: psycopg.Connection, table: str) -> str:
    """The server reads the name, by SQL's rules for schemas, quotes and letter case."""
    [(name,)] = db.execute("SELECT %s::text::regclass::text", [table])
    return str(name)


def _with_json_lists(db: psycopg.Connection, rows: str) -> str:
    """The same query, with arrays written as JSON and not as `{a,b}`."""
    columns = db.execute(f"SELECT * FROM ({rows}\n) AS q LIMIT 0".encode()).description or []
    arrays = {oid for (oid,) in db.execute("SELECT oid FROM pg_type WHERE typcategory = 'A'")}
    cells = ", ".join(
        f"{f'to_json(c{n})' if column.type_code in arrays else f'c{n}'} AS "
        + psycopg.sql.Identifier(column.name).as_string(db)
        for n, column in enumerate(columns)
    )
    return f"SELECT {cells} FROM ({rows}\n) AS q({', '.join(f'c{n}' for n in range(len(columns)))})"


def _copy(db: psycopg.Connection, rows: str, out: BinaryIO) -> None:
    with db.cursor().copy(f"COPY ({rows}) TO STDOUT (FORMAT csv, HEADER)".encode()) as copy:
        out.writelines(copy)
