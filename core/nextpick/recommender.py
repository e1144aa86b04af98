"""The Python API: load a model, and get lists by id."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.options import ListOptions, RecommendOptions
from nextpick.queries import Personal, Ranking, Similar, Together
from nextpick.ranking.pipeline import Pipeline
from nextpick.signatures import AnyId, Takes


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

    @Takes(RecommendOptions).after_user
    def recommend(
        self, user: AnyId | None = None, history: Sequence[AnyId] = (), **options: Any
    ) -> Ranking:
        """What a user or a visitor should see next. With nothing to go on, what is trending.

        Args:
            user: The id of a user. One whom the model does not know has no history.
            history: Items picked just now, oldest first. They follow the user's own history.
        """
        name = None if user is None else str(user)
        return self.answer([Personal(RecommendOptions(**options), name, session=_ids(history))])[0]

    @Takes(ListOptions).after_item
    def similar(self, item: AnyId, **options: Any) -> Ranking:
        """Items like this one.

        Args:
            item: The id of an item, which must be in the catalogue.
        """
        return self.answer([Similar(ListOptions(**options), str(item))])[0]

    @Takes(ListOptions).after_items
    def bought_together(self, items: AnyId | Sequence[AnyId], **options: Any) -> Ranking:
        """Items that go with one item, or with a cart.

        Args:
            items: One id, which must be in the catalogue, or a cart's ids, which need not be.
        """
        if _is_one(items):
            self.require(str(items))
        return self.answer([Together(ListOptions(**options), _ids(items))])[0]


def _is_one(ids: object) -> bool:
    return isinstance(ids, str) or not isinstance(ids, Iterable)


def _ids(ids: Any) -> list[str]:
    return [str(ids)] if _is_one(ids) else list(map(str, ids))
