"""`nextpick export`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from nextpick.bundle.format import load_bundle
from nextpick.bundle.repository import bundle_folder
from nextpick.data.tables import column_names, write_table
from nextpick.errors import NextpickError
from nextpick.options import Id, ListOptions, Several
from nextpick.queries import Pick, Query
from nextpick.ranking.kinds import KINDS, Kind
from nextpick.recommender import Recommender
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.sources import shop_store
from nextpick_cli.user_file import read_users
from nextpick_service.jobs.offline import catch_up, personal_queries
from nextpick_service.settings import StoreSettings

BATCH = 256
LIST_COLUMNS = {"rank": int, "item": str, "score": float, "title": str, "source": str}
REASON_COLUMNS = {"reason": str, "reason_item": str, "reason_title": str}

type Batch = tuple[Sequence[str | None], Sequence[Query]]
"""The users or items whose lists are wanted, and the query for each."""
KindName = str if TYPE_CHECKING else Literal["users", *KINDS]


class Options(ListOptions, StoreSettings):
    """Write lists to a file, one row for each listed item.

    The lists obey the store's erasures, live clicks, crowd and catalogue changes.
    """

    model_config = StoreSettings.model_config

    file: Annotated[Path, POSITIONAL] = Field(
        default=Path("lists.csv"), description="A .csv or .parquet file."
    )
    lists: KindName = Field(  # type: ignore[valid-type]
        default="personal", description="The kind of list. `users` is the same as `personal`."
    )
    users: Path | None = Field(
        default=None,
        description="A list for each user in this file: one id a line, or a CSV or Parquet table "
        "with a column `user`.",
    )
    item: Several[Id] = Field(
        default=(), description="The item or the cart that lists are about, or the items to rank."
    )


def run(options: Options) -> None:
    name = "personal" if options.lists == "users" else options.lists
    kind, users = KINDS[name], read_users(options.users) if options.users else []
    by_item = kind.is_for_an_item and not users
    _check_items(options.item, name, by_item)
    _check_target(options.file)
    unused = {"similar"} - {stage.scorer for stage in kind.stages}
    recommender = Recommender(load_bundle(bundle_folder(options.models), unused))
    store = shop_store(options)
    given = options.model_fields_set & kind.options.model_fields.keys()
    query = Query(kind.options(**options.model_dump(include=given)), kind=name)
    batches: Iterable[Batch]
    if users or not kind.has_onlooker:
        query.item, query.items = (
            (options.item[0], ()) if len(options.item) == 1 else (None, options.item)
        )
        batches = _for_users(recommender, store, query, users)
    else:
        if store:
            catch_up(store, recommender)
        batches = _for_items(recommender, query, options.item) if by_item else [([None], [query])]
    columns = {"for_item" if by_item else "user": str} | LIST_COLUMNS
    columns |= REASON_COLUMNS if options.reasons else {}
    listed: set[str | None] = set()
    count = write_table(options.file, columns, _rows(recommender, batches, listed))
    basis = "the model and the store" if store else "the model alone"
    print(f"Wrote {count:,} rows to {options.file}, from {basis}.")
    _explain_gaps(options, kind, recommender, users, listed)


def _check_items(items: Sequence[str], name: str, by_item: bool) -> None:
    subject = KINDS[name].subject
    if subject in ("user", None):
        if items:
            raise NextpickError(f"--lists {name} takes no --item.")
    elif not by_item and (not items or (subject == "item" and len(items) > 1)):
        wanted = "one --item" if subject == "item" else "--item, once for each item"
        raise NextpickError(f"For users, --lists {name} needs {wanted}.")


def _check_target(file: Path) -> None:
    """Other commands take the log in the place where this one takes the file to write."""
    if file.is_file() and file.stat().st_size:
        names = [name for name in column_names(file)[1:] if name not in REASON_COLUMNS]
        if names != list(LIST_COLUMNS):
            raise NextpickError(f"{file} is not an earlier export. Name a new file for the lists.")


def _for_users(
    recommender: Recommender, store: str | None, query: Query, users: Sequence[str]
) -> Iterator[Batch]:
    """For the named users, or else for all."""
    if store:
        about: Any = {"kind": query.kind, "item": query.item, "items": query.items}
        for names, queries in personal_queries(store, recommender, query.options, users):
            yield names, [replace(own, **about) for own in queries]
    else:
        for some in batched(users or recommender.users, BATCH):
            yield some, [replace(query, user=user) for user in some]


def _for_items(recommender: Recommender, query: Query, items: Sequence[str]) -> Iterator[Batch]:
    """For the named items, or else for all products."""
    catalogue = recommender.catalogue
    products = (item for item in catalogue.ids() if catalogue.product_row(item) >= 0)
    for some in batched(items or products, BATCH):
        yield some, [replace(query, item=item) for item in some]


def _rows(
    recommender: Recommender, batches: Iterable[Batch], listed: set[str | None]
) -> Iterator[tuple[Any, ...]]:
    """The file's rows. Each owner who has any is added to `listed`."""
    for owners, queries in batches:
        for owner, ranking in zip(owners, recommender.answer(queries), strict=True):
            if ranking.items:
                listed.add(owner)
            for rank, pick in enumerate(ranking.items, start=1):
                fields = pick["item"], pick["score"], pick["title"], ranking.source
                yield owner, rank, *fields, *_main_reason(pick)


def _main_reason(pick: Pick) -> Sequence[str | None]:
    if "reasons" not in pick:
        return ()
    main = ((reason["kind"], reason["item"], reason["title"]) for reason in pick["reasons"])
    return next(main, (None, None, None))


def _explain_gaps(
    options: Options, kind: Kind, model: Recommender, users: Sequence[str], listed: set[str | None]
) -> None:
    if users:
        if missing := len(users) - len(listed):
            print(f"{missing:,} of {len(users):,} users were erased, or have nothing to list.")
        if new := sum(model.users.find(user) < 0 for user in users):
            print(f"{new:,} of {len(users):,} users are not in the model's log.")
    elif not listed and kind.subject == "user" and not len(model.users):
        print("The model's log has only guests. Try --lists similar or --lists bought-together.")
    if not listed and options.lists == "buy-again":
        print("Only an event with an order, a quantity or a type such as purchase is a purchase.")
    if not listed and options.filters:
        print("No available item passes the filters. Letter case matters in --category.")
