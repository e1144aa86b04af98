from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.data.events import REJECTION, Weights
from nextpick_service.storage.recent import MAX_EVENTS, MAX_SEEN, MAX_UNDOING, compact, pack, unpack

WEIGHTS = Weights()


def events(count, kind=None, first=0):
    return pack(*((k, f"i{k}", kind, None, k) for k in range(first, first + count)))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.integers(0, 3 * MAX_EVENTS), st.text(min_size=1))
def test_compacting_changes_no_answer(random, count, prefix):
    sent = [
        (float(random.randrange(100)), f"{prefix}{random.randrange(300)}", None, None, number)
        for number in range(count)
    ]
    cut = random.randint(0, count)
    plain = unpack(pack(*sent), WEIGHTS)
    compacted = unpack(compact(pack(*sent[:cut]), WEIGHTS) + pack(*sent[cut:]), WEIGHTS)
    assert compacted.events == plain.events
    assert set(compacted.seen) == set(plain.seen)
    assert {*plain.seen, *(event.item for event in plain.events)} == {event[1] for event in sent}
    assert [event.time for event in plain.events] == sorted(e[0] for e in sent)[-MAX_EVENTS:]


def test_only_the_latest_items_are_kept():
    count = 2 * MAX_SEEN
    latest, seen = unpack(compact(events(count), WEIGHTS), WEIGHTS)
    kept = [*seen, *(event.item for event in latest)]
    assert kept == [f"i{k}" for k in range(count - MAX_SEEN - MAX_EVENTS, count)]


def test_a_bounded_number_of_old_dislikes_outlast_compacting():
    packed = compact(events(300, "dislike") + events(300, first=300), WEIGHTS)
    weights = [event.weight for event in unpack(packed, WEIGHTS).events]
    assert weights == [REJECTION] * MAX_UNDOING + [1] * MAX_EVENTS


def test_stored_impressions_neither_count_nor_crowd():
    assert unpack(events(1) + events(500, "impression", 1), WEIGHTS) == ([("i0", 0, 1)], [])


def test_an_erasure_takes_the_undated_seen_items_too():
    packed = compact(events(300), WEIGHTS) + events(1, first=400)
    assert unpack(packed, WEIGHTS, erased=299) == ([("i400", 400, 1)], [])
    assert compact(packed, WEIGHTS, erased=400) == b""
