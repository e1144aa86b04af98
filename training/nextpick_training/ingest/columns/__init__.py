"""Which column of a table is the user, the item, the time and so on."""

from nextpick_training.ingest.columns.choose import choose_columns
from nextpick_training.ingest.columns.roles import LAYOUT_HINT, Columns

__all__ = ["LAYOUT_HINT", "Columns", "choose_columns"]
