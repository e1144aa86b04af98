"""With an item file, only the catalogue's items can be listed."""

import duckdb
import pytest
from rich.console import Console

from nextpick.errors import NextpickError
from nextpick_training.ingest import ReadOptions, print_reading
from nextpick_training.ingest.items.descriptions import LoggedFields, describe_items
from tests.support.logs import catalogue, read, save

LOG = "user,item\n" + "".join(f"u{k},i{k % 40}\n" for k in range(80))


def item_file(folder, matching, others=0):
    ids = [f"i{k}" for k in range(matching)] + [f"SKU-{k}" for k in range(others)]
    return save(folder, "item,title\n" + "".join(f"{i},Thing\n" for i in ids), "items.csv")


def listed(log):
    return {item for item, fields in catalogue(log).items() if fields.get("available", True)}


def test_the_logs_other_items_are_learned_from_but_not_listed(tmp_path):
    log, reading = read(tmp_path, LOG, items=item_file(tmp_path, 6, 1))
    assert (len(log), listed(log)) == (80, {"i0", "i1", "i2", "i3", "i4", "i5", "SKU-0"})
    assert (reading.unlisted_items, reading.unlisted_events) == (34, 68)
    console = Console(record=True, width=200)
    print_reading(reading, console)
    assert "68 events (85.0%)" in console.export_text()


@pytest.mark.parametrize(("matching", "others"), [(2, 0), (8, 32)])
def test_ids_that_hardly_match_are_a_question(tmp_path, matching, others):
    items = item_file(tmp_path, matching, others)
    with pytest.raises(NextpickError, match=f"only {matching} of the log's 40 .*--other-items"):
        read(tmp_path, LOG, items=items)
    for answer, count in ("hide", matching), ("list", 40):
        assert (
            len(listed(read(tmp_path, LOG, items=items, other_items=answer)[0])) == count + others
        )


def test_a_young_log_of_a_large_catalogue_is_no_question(tmp_path):
    assert read(tmp_path, LOG, items=item_file(tmp_path, 30, 1000))[1].unlisted_items == 10


def test_items_added_over_http_are_the_catalogues(tmp_path):
    options = ReadOptions(items=item_file(tmp_path, 2))
    added = {"i1": {"price": 2.0, "image": None}, "i2": {"title": "Lamp"}}
    with duckdb.connect() as db:
        found = describe_items(["i0", "i2", "i3"], LoggedFields(), options, db, tmp_path, added)
    assert (found.catalogue, found.unlisted) == ({"i0", "i1", "i2"}, {"i3"})
    assert (found.fields["i1"], found.fields["i2"]) == ({"price": 2.0}, {"title": "Lamp"})
