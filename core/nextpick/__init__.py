"""Model bundles and ranking. `nextpick.load("models").recommend("17850")` gives a list."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.recommender import Recommender, load

__all__ = ["Recommender", "load"]


def __getattr__(name: str) -> Any:
    """NumPy is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(name)
    from nextpick import recommender

    return getattr(recommender, name)
