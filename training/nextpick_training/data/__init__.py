"""The table of interactions, its hold-out splits, and popularity."""
