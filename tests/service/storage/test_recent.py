from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick_service.storage.recent import MAX_EVENTS, MAX_SEEN, compact, pack, unpack


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.integers(0, 3 * MAX_EVENTS), st.text(min_size=1))
def test_compacting_changes_no_answer(random, count, prefix):
    latest = [
        (float(random.randrange(100)), f"{prefix}{random.randrange(300)}", None, None, number)
        for number in range(count)
    ]
    cut = random.randint(0, count)
    plain = unpack(pack(*latest))
    compacted = unpack(compact(pack(*latest[:cut])) + pack(*latest[cut:]))
    assert compacted.latest == plain.latest
    assert set(compacted.seen) == set(plain.seen)
    assert {*plain.seen, *(record[1] for record in plain.latest)} == {
        record[1] for record in latest
    }
    assert [record[0] for record in plain.latest] == sorted(record[0] for record in latest)[
        -MAX_EVENTS:
    ]


def test_a_trail_keeps_only_its_latest_items():
    count = 2 * MAX_SEEN
    latest, seen = unpack(compact(pack(*((k, f"i{k}", None, None, k) for k in range(count)))))
    kept = [*seen, *(record[1] for record in latest)]
    assert kept == [f"i{k}" for k in range(count - MAX_SEEN - MAX_EVENTS, count)]
