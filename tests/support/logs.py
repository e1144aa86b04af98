"""Small logs in each format, and a plain view of what was read from them."""

import zipfile
from datetime import datetime
from xml.sax.saxutils import escape

from nextpick_training.ingest import ReadOptions, read_log

SCHEMA = "http://schemas.openxmlformats.org"
RELATION = f"{SCHEMA}/officeDocument/2006/relationships"


def save(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, name="log.csv", **options):
    return read_log([save(folder, content, name)], ReadOptions(**options))


def events(log):
    """(user, item, time, order, weight) for each event. A guest is None."""
    users = [*log.user_ids, None]
    columns = (log.user, log.item, log.time, log.order, log.weight.astype(float).round(2))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [(users[user], log.item_ids[item], *rest) for user, item, *rest in rows]


def pairs(log):
    return [event[:2] for event in events(log)]


def catalogue(log):
    return dict(zip(log.item_ids, log.catalogue, strict=True))


def save_workbook(path, **sheets):
    """Each sheet is rows of text, numbers, datetimes and None."""
    numbered = list(enumerate(sheets, start=1))
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in numbered)
    parts = {
        "_rels/.rels": _relations([("r0", "officeDocument", "xl/workbook.xml")]),
        "xl/_rels/workbook.xml.rels": _relations(
            [(f"r{n}", "worksheet", f"worksheets/sheet{n}.xml") for n, _ in numbered]
            + [("r0", "styles", "styles.xml")]
        ),
        "xl/workbook.xml": _part("workbook", f"<sheets>{listed}</sheets>"),
        "xl/styles.xml": _part(
            "styleSheet", '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        ),
    }
    for n, name in numbered:
        rows = "".join(_row(line, row) for line, row in enumerate(sheets[name], start=1))
        parts[f"xl/worksheets/sheet{n}.xml"] = _part("worksheet", f"<sheetData>{rows}</sheetData>")
    with zipfile.ZipFile(path, "w") as book:
        for name, text in parts.items():
            book.writestr(name, text)
    return path


def _part(tag, body):
    return f'<{tag} xmlns="{SCHEMA}/spreadsheetml/2006/main" xmlns:r="{RELATION}">{body}</{tag}>'


def _relations(links):
    body = "".join(
        f'<Relationship Id="{name}" Type="{RELATION}/{kind}" Target="{target}"/>'
        for name, kind, target in links
    )
    return f'<Relationships xmlns="{SCHEMA}/package/2006/relationships">{body}</Relationships>'


def _row(line, row):
    cells = []
    for letter, cell in zip("ABCDEFGHIJ", row, strict=False):
        if isinstance(cell, datetime):
            days = (cell - datetime(1899, 12, 30)).total_seconds() / 86400
            cells.append(f'<c r="{letter}{line}" s="1"><v>{days}</v></c>')
        elif isinstance(cell, str):
            cells.append(f'<c r="{letter}{line}" t="inlineStr"><is><t>{escape(cell)}</t></is></c>')
        elif cell is not None:
            cells.append(f'<c r="{letter}{line}"><v>{cell}</v></c>')
    return f'<row r="{line}">{"".join(cells)}</row>'
