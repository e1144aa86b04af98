"""Segment's and GA4's nested events, in each form that they are exported in."""

import gzip
import json
from random import Random

import duckdb
import pytest

from nextpick.errors import NextpickError
from nextpick_training.ingest import inspect_log, read_log
from tests.support.logs import catalogue, events, pairs, read, save
from tests.support.trackers import START, ga4_story, segment_story

ANNS = [
    ("ann", "mug", 3, 1.0),
    ("ann", "mug", 4, 4.0),
    ("ann", "17", 4, 0.0),
    ("ann", "17", 5, 0.0),
]


def as_lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def story(log):
    return sorted((user, item, time - START, weight) for user, item, time, _, weight in events(log))


@pytest.mark.parametrize(
    "saved",
    [
        as_lines,
        lambda messages: gzip.compress(as_lines(messages).encode()),
        lambda messages: json.dumps(messages, indent=1),
        lambda messages: as_lines([{"batch": messages[:3]}, {"batch": messages[3:]}]),
    ],
)
def test_segment(tmp_path, saved):
    messages = segment_story()
    log, reading = read(tmp_path, saved([*messages, messages[4]]))
    assert story(log) == sorted([*ANNS, ("session:42", "mug", 2, 1.0), ("7", "mug", 6, 0.0)])
    assert catalogue(log) == {
        "mug": {"title": "Café mug", "categories": ["Kitchen"], "price": 4.5},
        "17": {"title": 'Jug, "large" blue', "price": 9},
    }
    assert reading.skipped == {"about no item": 2, "repeated messageId": 1}
    assert (reading.orders, reading.types["Product List Viewed"].events) == (1, 2)
    assert reading.events + sum(reading.skipped.values()) == reading.files[0].rows


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_ga4(tmp_path, form):
    path = save(tmp_path, as_lines(ga4_story()), "events.json")
    if form == "parquet":
        with duckdb.connect() as db:
            db.read_json(str(path)).write_parquet(str(path := tmp_path / "events.parquet"))
    log, reading = read_log([path])
    assert story(log) == sorted([*ANNS, ("1234.5670", "mug", 2, 1.0)])
    assert catalogue(log)["17"] == {}
    assert (reading.orders, reading.skipped) == (1, {"about no item": 2})


def test_a_table_with_a_column_of_json(tmp_path):
    text = 'user_id,event,properties\nann,Product Added,"{""sku"": ""M-1""}"\n'
    assert events(read(tmp_path, text)[0]) == [("ann", "M-1", 0, -1, 2.0)]


def test_flags_choose_other_fields(tmp_path):
    log, _ = read(tmp_path, as_lines(segment_story()), item_col="sku", user_col="anonymousId")
    assert set(pairs(log)) >= {("cookie", "M-1"), ("cookie", "J-1"), ("42", "M-1")}


def test_a_flat_log_stays_flat_whatever_else_it_has(tmp_path):
    row = {"userId": "ann", "event": "view", "properties": {"sku": "other"}}
    assert pairs(read(tmp_path, as_lines([row | {"article_id": "a"}]))[0]) == [("ann", "a")]
    assert pairs(read(tmp_path, as_lines([row | {"was": "a"}]), item_col="was")[0]) == [
        ("ann", "a")
    ]


def test_a_file_of_page_views_is_no_obstacle(tmp_path):
    save(tmp_path, as_lines(segment_story()[:1]), "1.json")
    save(tmp_path, as_lines(segment_story()[1:]), "2.json")
    assert inspect_log([tmp_path]).skipped == {"about no item": 2}


def test_bad_events_are_rejected_with_their_line(tmp_path):
    messages = segment_story()
    messages[1]["timestamp"] = "soon"
    with pytest.raises(NextpickError, match=r"no item \(line 10\).*no readable time \(line 3, 3\)"):
        read(tmp_path, "\n" + as_lines(messages) + '{"type": "tra')


def test_fields_of_any_type_are_accounted_for(tmp_path):
    random, junk = Random(0), [None, True, 1.5, -1, "", "x\0", [], [1, None], {}, {"a": []}]

    def spoilt(value):
        if isinstance(value, dict):
            value = {name: spoilt(part) for name, part in value.items()}
        elif isinstance(value, list):
            value = list(map(spoilt, value))
        return random.choice(junk) if random.random() < 0.05 else value

    for told in (segment_story, ga4_story):
        _, reading = read(tmp_path, as_lines(map(spoilt, told() * 40)), max_rejected=1)
        assert reading.events + sum(reading.skipped.values()) == reading.files[0].rows
