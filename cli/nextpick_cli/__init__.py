"""The `nextpick` command."""
