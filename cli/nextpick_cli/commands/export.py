"""`nextpick export`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.data.tables import column_names, write_table
from nextpick.errors import NextpickError
from nextpick.options import MAX_LIST_LENGTH, Id, RecommendOptions, Several
from nextpick.queries import Personal, Query, Similar, Together
from nextpick.recommender import Recommender
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import shop_store
from nextpick_service.jobs.offline import catch_up, personal_queries
from nextpick_service.settings import StoreSettings

BATCH = 256
LIST_COLUMNS = {"rank": int, "item": str, "score": float, "title": str, "source": str}

type Batch = tuple[Sequence[str], Sequence[Query]]
"""The users or items whose lists are wanted, and the query for each."""


class Options(StoreSettings):
    """Write every user's or item's list to a file, one row for each listed item.

    The lists obey the store's erasures, live clicks, crowd and catalogue changes.
    """

    file: Annotated[Path, POSITIONAL] = Field(
        default=Path("lists.csv"), description="A .csv or .parquet file."
    )
    lists: Literal["users", "similar", "bought-together"] = Field(
        default="users", description="Each user's recommendations, or one kind of each item's list."
    )
    n: int = Field(default=10, ge=1, le=MAX_LIST_LENGTH, description="Items in each list.")
    category: Several[Id] = Field(default=(), description="Only items in one of these categories.")
    repeats: bool = Field(default=False, description="Include items that the user already picked.")


def run(options: Options) -> None:
    unused = () if options.lists == "similar" else ("similar",)
    recommender = Recommender(load_bundle(bundle_folder(options.models), unused))
    store = shop_store(options)
    wanted = RecommendOptions(n=options.n, category=options.category, repeats=options.repeats)
    batches: Iterable[Batch]
    if options.lists != "users":
        batches = _item_queries(recommender, store, wanted, options.lists)
    elif store:
        batches = personal_queries(store, recommender, wanted)
    else:
        batches = (
            (users, [Personal(wanted, user) for user in users])
            for users in batched(recommender.users, BATCH)
        )
    columns = {"user" if options.lists == "users" else "for_item": str} | LIST_COLUMNS
    _check_target(options.file)
    count = write_table(options.file, columns, _rows(recommender, batches))
    basis = "the model and the store" if store else "the model alone"
    print(f"Wrote {count:,} rows to {options.file}, from {basis}.")
    if not count and options.lists == "users" and not len(recommender.users):
        print("The model's log has only guests. Try --lists similar or --lists bought-together.")
    elif not count and options.category:
        print("No available item is in that --category. Its letter case matters.")


def _check_target(file: Path) -> None:
    """Other commands take the log in the place where this one takes the file to write."""
    if file.is_file() and file.stat().st_size and column_names(file)[1:] != list(LIST_COLUMNS):
        raise NextpickError(f"{file} is not an earlier export. Name a new file for the lists.")


def _item_queries(
    recommender: Recommender, store: str | None, wanted: RecommendOptions, kind: str
) -> Iterator[Batch]:
    if store:
        catch_up(store, recommender)
    catalogue = recommender.catalogue
    for items in batched(map(catalogue.id, range(len(catalogue))), BATCH):
        yield (
            items,
            [Similar(wanted, i) if kind == "similar" else Together(wanted, [i]) for i in items],
        )


def _rows(recommender: Recommender, batches: Iterable[Batch]) -> Iterator[tuple[Any, ...]]:
    for owners, queries in batches:
        for owner, ranking in zip(owners, recommender.answer(queries), strict=True):
            for rank, pick in enumerate(ranking.items, start=1):
                yield owner, rank, pick["item"], pick["score"], pick["title"], ranking.source
