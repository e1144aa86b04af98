"""Results: Markdown tables as they come, a JSON file, and a chart of the request rates."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nextpick.errors import NextpickError

FORMAT = 1
FAULTS = ("failed", "degraded", "wrong")
CHARTED = {"retail": "Online Retail", "100k": "100,000 items", "1m": "1,000,000 items"}
GREY, BLUE = "#7b838d", "#2f81f7"
"""Each has a contrast of more than 3.5 with both white and near-black."""

type Row = dict[str, Any]


class Report:
    """Tables by name. A new table replaces its namesake in the file, and the others stay."""

    def __init__(self, file: Path | None = None) -> None:
        self.file, self.faults = file, 0
        self.tables: dict[str, dict[str, Any]] = {}
        if file and file.exists():
            saved = json.loads(file.read_text())
            if saved.get("format") != FORMAT:
                raise NextpickError(f"{file} does not hold these results. Name another file.")
            self.tables = saved["tables"]

    def table(self, name: str, about: str, rows: Iterable[Row]) -> None:
        print(f"\n## {name}\n\n{about}\n", flush=True)
        done: list[Row] = []
        self.tables[name] = {"about": about, "rows": done}
        for row in rows:
            if not done:
                print(_line(row), "|---" * len(row) + "|", sep="\n")
            print(_line(row.values()), flush=True)
            done.append(row)
            self.faults += sum(row.get(fault, 0) for fault in FAULTS)
            if self.file:
                self.file.write_text(
                    json.dumps({"format": FORMAT, "tables": self.tables}, indent=1)
                )

    def chart(self) -> str:
        """An SVG with a group of bars for each catalogue, each group on its own scale."""
        shapes, y = [_text(0, 14, "Requests a second, from one worker on one core")], 14
        for name in filter(self.tables.__contains__, CHARTED):
            rates = _rates(self.tables[name]["rows"])
            y += 32
            shapes.append(_text(0, y, CHARTED[name], 'font-weight="600"'))
            for server, rate in rates.items():
                y += 24
                width = round(380 * rate / max(*rates.values(), 1)) + 1
                colour = BLUE if server == "nextpick" else GREY
                shapes += [
                    _text(130, y, server, 'text-anchor="end"'),
                    f'<rect x="140" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                    _text(146 + width, y, f"{rate:,}"),
                ]
        size = f'width="590" height="{y + 10}" viewBox="0 0 590 {y + 10}"'
        style = f'font-family="system-ui, sans-serif" font-size="14" fill="{GREY}"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
        return "\n".join([start, *shapes, "</svg>\n"])


def _rates(rows: Iterable[Row]) -> Mapping[str, int]:
    busy = [row for row in rows if row["connections"] > 1]
    return {
        row["server"]: row["requests/s"] for row in sorted(busy, key=lambda r: -r["requests/s"])
    }


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{text}</text>'


def _line(cells: Iterable[Any]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int | float) else cell for cell in cells)
    return f"| {' | '.join(texts)} |"
