"""The Python API: load a model, and get lists by id."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.options import ListOptions
from nextpick.queries import Query, Ranking
from nextpick.ranking.kinds import KINDS, Kind
from nextpick.ranking.pipeline import Pipeline
from nextpick.signatures import Takes, describe

SUBJECTS: dict[str | None, str] = {
    "item": "item: The id of an item, which must be in the catalogue.",
    "cart": "items: One id, which must be in the catalogue, or a cart's ids, which need not be.",
    "items": "items: The ids to put in order.",
}
ARGUMENTS = (
    "user: The id of a user. One whom the model does not know has no history.",
    "history: Items picked just now, oldest first. They follow the user's own history.",
)


def load(path: str | Path = "models") -> Recommender:
    """Open a trained model.

    Args:
        path: A models folder, whose current version is opened, or one version's own folder.
    """
    return Recommender(load_bundle(bundle_folder(Path(path))))


class Recommender(Pipeline):
    """A trained model that gives lists of items, best first. Threads may share it.

    Get one from `nextpick.load`. It knows what the model was trained on, and not the store.
    """

    if TYPE_CHECKING:  # Each kind in `KINDS` gets its method below.
        recommend = trending = new = buy_again = recently_viewed = Takes(ListOptions).user
        similar = Takes(ListOptions).item
        bought_together = rank = Takes(ListOptions).items


def _method(name: str, kind: Kind) -> Callable[..., Ranking]:
    """The method that gives a kind of list."""

    def ask(model: Recommender, user: Any, history: Any, options: Any, **about: Any) -> Ranking:
        user = None if user is None else str(user)
        query = Query(kind.options(**options), user, session=_ids(history), kind=name, **about)
        return model.answer([query])[0]

    def for_user(self: Any, user: Any = None, history: Any = (), **options: Any) -> Ranking:
        return ask(self, user, history, options)

    def for_item(
        self: Any, item: Any, user: Any = None, history: Any = (), **options: Any
    ) -> Ranking:
        return ask(self, user, history, options, item=str(item))

    def for_items(
        self: Any, items: Any, user: Any = None, history: Any = (), **options: Any
    ) -> Ranking:
        about = {"item": str(items)} if _is_one(items) else {"items": _ids(items)}
        return ask(self, user, history, options, **about)

    methods: dict[str | None, Any] = {"item": for_item, "cart": for_items, "items": for_items}
    method: Callable[..., Ranking] = methods.get(kind.subject, for_user)
    method.__name__, method.__qualname__ = kind.method, f"Recommender.{kind.method}"
    arguments = [*filter(None, [SUBJECTS.get(kind.subject)]), *ARGUMENTS]
    method.__doc__ = "\n    ".join([f"{kind.description}\n\nArgs:", *arguments])
    method.__annotations__ = {"return": Ranking}
    describe(method, kind.options)
    return method


def _is_one(ids: object) -> bool:
    return isinstance(ids, str) or not isinstance(ids, Iterable)


def _ids(ids: Any) -> list[str]:
    return [str(ids)] if _is_one(ids) else list(map(str, ids))


for _name, _kind in KINDS.items():
    setattr(Recommender, _kind.method, _method(_name, _kind))
