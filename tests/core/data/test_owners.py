import math
from random import Random

import pytest

from nextpick.data.owners import CLOCK_LEAD, Erasure, Merge, Owners


@pytest.mark.parametrize("seed", range(50))
def test_owners_agree_with_handing_events_over_one_step_at_a_time(seed):
    random = Random(seed)
    holders, wiped, erasures, merges = {}, {}, {}, []
    reached = {}  # Where each merge's events have got to.
    archive = {}  # The id that each event is written under. It is rewritten now and then.
    for time in range(40):
        one, other = random.sample("abcde", 2)
        held = [event for event, holder in holders.items() if holder == one]
        passed = [merge for merge, holder in reached.items() if holder == one]
        if (action := random.random()) < 0.5:
            holders[one, time] = archive[one, time] = one
        elif action < 0.85:
            merge = Merge(other, one, time)
            outdated = Owners(erasures, merges).outdated_by(merge)
            merges = [*(kept for kept in merges if kept != outdated), merge]
            reached |= dict.fromkeys([*passed, merge], other)
            holders |= {event: other if event[1] > wiped.get(other, -1) else None for event in held}
        else:
            holders |= dict.fromkeys(held)
            reached |= dict.fromkeys(passed)
            wiped[one] = time
            erasures.setdefault(one, []).append(time)
        owners = Owners(erasures, merges)
        assert {event: owners.of(*event) for event in holders} == holders
        if random.random() < 0.3:
            archive = {e: user and owners.recorded_as(user, e[1]) for e, user in archive.items()}
        assert {e: user and owners.of(user, e[1]) for e, user in archive.items()} == holders
    assert sorted(owners.erased_merges()) == sorted(m for m in merges if not reached[m])


def test_a_repeated_sign_in_outdates_the_last_unless_something_came_between():
    first, again = Merge("ann", "v", 1), Merge("ann", "v", 5)
    assert Owners({}, [first]).outdated_by(again) == first
    assert not Owners({"ann": [3]}, [first]).outdated_by(again)
    assert not Owners({}, [first, Merge("bob", "v", 3)]).outdated_by(again)


def test_long_chains_and_cycles_within_one_moment():
    chain = [Merge(f"v{k + 1}", f"v{k}", 1) for k in range(20_000)]
    assert len(Owners({"v20000": [2]}, chain).erased_merges()) == len(chain)
    assert Owners({}, chain).of("v0", math.nan) == "v20000"
    assert Owners({}, [Merge("a", "b", 1), Merge("b", "a", 1)]).of("a", 0) in ("a", "b")


@pytest.mark.parametrize(
    ("first_event", "created", "store_revision", "spared"),
    [
        (101, 102, 7, True),
        (100, 102, 7, False),
        (math.nan, 102, 7, False),
        (100 + CLOCK_LEAD, 10**6, 6, False),
        (101 + CLOCK_LEAD, 10**6, 0, True),
        (101 + CLOCK_LEAD, 99, 0, False),
    ],
)
def test_which_bundles_hold_only_a_new_history(first_event, created, store_revision, spared):
    assert Erasure([50, 100], 7).spares(first_event, created, store_revision) == spared
