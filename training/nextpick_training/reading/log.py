"""Read logs into one table."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np

from nextpick.events import event_weight
from nextpick_training.interactions import Interactions
from nextpick_training.reading.options import ReadOptions
from nextpick_training.reading.report import Choice, FileReading, Reading

NAMES = {
    "user": "user userid customer customerid column0",
    "item": "item itemid stockcode movieid column1",
    "time": "time timestamp invoicedate date column3",
    "order": "order orderid invoiceno",
    "type": "type",
    "value": "value quantity rating column2",
    "title": "title description",
    "categories": "categories category genres",
    "price": "price unitprice",
}


def _select(db, path, layout="events"):
    if layout == "users":
        source = f"""(select w[1] as user, unnest(w[2:]) item from (select string_split(trim(l), ' ')
            w from read_csv('{path}', columns={{l: 'text'}}, header=false, delim='|')))"""
    elif path.suffix == ".parquet":
        source = f"'{path}'"
    else:
        source = f"read_csv('{path}', all_varchar=true)"
    header = {re.sub("[^a-z0-9]", "", c.lower()): c for c in db.sql(f"from {source}").columns}
    found = {r: header[n] for r, names in NAMES.items() for n in names.split() if n in header}
    cells = [
        f"""nullif(nullif(trim("{found[r]}"::text), 'NA'), '') as "{r}" """
        if r in found
        else f'null::text as "{r}"'
        for r in NAMES
    ]
    return f"select {', '.join(cells)} from {source}", found


def read_log(
    paths: Sequence[Path],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    events: Path | None = None,
    erased: Mapping[str, float] = {},
) -> tuple[Interactions, Reading]:
    db = duckdb.connect()
    db.execute("set enable_progress_bar=false; set TimeZone=UTC")
    paths = [*paths, *([events] if events else [])]
    parts = [_select(db, Path(path), options.layout) for path in paths]
    found = parts[0][1]
    db.execute(f"""create table raw as select * replace (value::double as value, coalesce(
        try_cast(time as double), epoch(try_cast(time as timestamptz)), 0) as time)
        from ({" union all ".join(sql for sql, _ in parts)})""")
    rows = db.sql("select count(*) from raw").fetchall()[0][0]
    db.execute('delete from raw where value < 0 or (user is null and "order" is null)')
    for user, time in erased.items():
        db.execute("delete from raw where user = ? and time <= ?", [user, time])
    for name in ("user", "item", "order"):
        db.execute(f"""create table {name}s as select id, (row_number() over (order by id) - 1)::int
            as code from (select distinct "{name}" id from raw where id is not null) order by id""")
    c = db.sql("""select coalesce(u.code, -1) u, i.code i, time, coalesce(o.code, -1) o,
        coalesce(value, 'nan') v, coalesce(type, '') k from raw left join users u on u.id = user
        join items i on i.id = item left join orders o on o.id = "order"
        order by u, time, o, raw.rowid""").fetchnumpy()
    rated = found.get("value", "").lower() in ("rating", "column2")
    top = float(np.nanmax(c["v"])) if rated else None
    pairs = list(zip(c["k"], [None if v != v else v for v in c["v"].tolist()], strict=True))
    weights = {pair: event_weight(*pair, top) for pair in set(pairs)}
    catalogue = {item: {} for (item,) in db.sql("select id from items").fetchall()}
    n_items = len(catalogue)
    sources = ["raw", *([f"({_select(db, options.items)[0]})"] if options.items else [])]
    for source in sources:
        for item, title, categories, price in db.sql(f"""select item, mode(title), string_split(
            mode(categories), '|'), mode(price::double) from {source} group by 1 order by 1
            """).fetchall():
            fields = {"title": title, "categories": categories, "price": price}
            catalogue.setdefault(item, {}).update({k: v for k, v in fields.items() if v})
    clock = "none" if "time" not in found else "dates" if c["time"].max() > 1e8 else "sequence"
    log = Interactions(
        user=c["u"],
        item=c["i"],
        time=c["time"],
        order=c["o"],
        weight=np.array([weights[pair] for pair in pairs], np.float32),
        clock=clock,
        user_ids=[user for (user,) in db.sql("select id from users").fetchall()],
        item_ids=list(catalogue),
        catalogue=list(catalogue.values()),
        rating=c["v"].astype(np.float32) if rated else None,
        top_rating=top,
    )
    first, last = (
        datetime.fromtimestamp(t, UTC).isoformat() if clock == "dates" else None
        for t in (log.time.min(), log.time.max())
    )
    columns = {role: Choice(column=name, why="by its name") for role, name in found.items()}
    return log, Reading(
        events=len(log),
        users=log.n_users,
        items=n_items,
        orders=int(log.order.max()) + 1,
        guest_events=int((log.user < 0).sum()),
        clock=clock,
        first=first,
        last=last,
        skipped={"cancelled": rows - len(log)},
        files=[FileReading(name=Path(paths[0]).name, rows=rows, columns=columns)],
    )
