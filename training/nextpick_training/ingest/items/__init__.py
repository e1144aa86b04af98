"""Item descriptions, from a log and from an item file."""
