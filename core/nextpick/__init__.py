"""Model bundles and ranking. `nextpick.load("models").recommend("17850")` gives a list."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Recommender", "errors", "load", "options", "queries"]

if TYPE_CHECKING:
    from nextpick import errors, options, queries
    from nextpick.recommender import Recommender, load
else:

    def __getattr__(name: str) -> object:
        """NumPy is imported on first use, so that the command line starts quickly."""
        if name in ("Recommender", "load"):
            return getattr(import_module("nextpick.recommender"), name)
        if name in __all__:
            return import_module(f"nextpick.{name}")
        raise AttributeError(f"module 'nextpick' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
