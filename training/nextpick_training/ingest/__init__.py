"""From the files that people have to one `Interactions` table."""

from nextpick_training.ingest.log import Stored, inspect_log, read_log
from nextpick_training.ingest.options import ReadOptions
from nextpick_training.ingest.report import Reading, print_reading

__all__ = ["ReadOptions", "Reading", "Stored", "inspect_log", "print_reading", "read_log"]
