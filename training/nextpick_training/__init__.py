"""Read logs, fit models, evaluate them and export bundles."""

from nextpick.errors import NextpickError


class HeldBack(NextpickError):
    """A training has too little to learn from, or its model should not replace the served one."""
