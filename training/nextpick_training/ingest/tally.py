"""Account for every row of a table: kept, skipped on purpose, or rejected as unreadable."""

from collections import Counter

import numpy as np

from nextpick.arrays import Mask
from nextpick.errors import NextpickError
from nextpick_training.ingest.columns import LAYOUT_HINT, Columns
from nextpick_training.ingest.report import FileReading

LINES_SHOWN = 10
MALFORMED = "wrong number of cells or broken text"


class Tally:
    def __init__(self, columns: Columns, rows: int) -> None:
        self.columns, self.table, self.rows = columns, columns.table, rows
        self.kept = np.ones(rows, np.bool_)
        self.skipped = Counter({MALFORMED: len(self.table.malformed), **self.table.left_out})
        self._rejected: dict[str, list[int]] = {}

    def skip(self, rows: Mask, reason: str) -> Mask:
        """Leave out these rows. Returns those that had no earlier reason."""
        if not rows.any():
            return rows
        rows = rows & self.kept
        self.kept ^= rows
        self.skipped[reason] += int(np.count_nonzero(rows))
        return rows

    def reject(self, rows: Mask, reason: str) -> None:
        if len(places := np.flatnonzero(self.skip(rows, reason))):
            self._rejected[reason] = places[:LINES_SHOWN].tolist()

    def report(self, max_rejected: float) -> FileReading:
        """Stops if too large a share was rejected. One bad row is allowed in the smallest file."""
        table = self.table
        lines = {reason: table.lines(rows) for reason, rows in self._rejected.items()}
        if table.malformed:
            lines[MALFORMED] = table.record_lines(table.malformed[:LINES_SHOWN])
        total = self.rows + len(table.malformed) + table.left_out.total()
        rejected = sum(self.skipped[reason] for reason in lines)
        if rejected > max(max_rejected * total, 1 if max_rejected else 0):
            causes = "; ".join(
                f"{self.skipped[reason]:,} with {reason} (line {', '.join(map(str, numbers))})"
                for reason, numbers in lines.items()
            )
            hint = f" {LAYOUT_HINT}" if table.malformed and not table.named else ""
            if "unreadable value" in lines:
                hint += (
                    f" To do without {self.columns.choices['value'].column!r}: --value-col none."
                )
            raise NextpickError(
                f"{table.file.name}: {rejected:,} of {total:,} rows cannot be read: {causes}. Fix "
                f"them, check the columns, or allow it with --max-rejected 1.{hint}"
            )
        return FileReading(
            name=table.file.name,
            rows=total,
            encoding=table.file.encoding,
            columns=self.columns.choices,
            unused_columns=[table.header[p] for p in self.columns.free() if table.header[p]],
            title_lines=table.title_lines,
            rejected=lines,
        )
