"""A user keeps their arm for as long as they keep coming."""

from nextpick_service.shop.placements.definitions import Experiment, Layout, Variant
from nextpick_service.shop.placements.serving import RENEWAL, arm_of
from nextpick_service.storage import notes
from nextpick_service.storage.recent import pack

ARMS = [Variant(name=name, share=0.5, changes={}, layout=Layout()) for name in "ab"]
TEST = Experiment(id="1", name="test", placement="home", metric="orders", arms=ARMS, started=0)


def test_an_arm_from_before_a_sign_in_is_renewed_as_it_was():
    own = TEST.assign("ann").name
    (visitors,) = {"a", "b"} - {own}
    packed = pack((20, "1", own, 20), (10, "1", visitors, 10))
    arm, enrolment = arm_of(TEST, "ann", notes.unpack(packed, 0), RENEWAL)
    assert (arm.name, enrolment) == (visitors, None)
    _, enrolment = arm_of(TEST, "ann", notes.unpack(packed, 0), later := RENEWAL + 10)
    assert enrolment[1:] == (10, "1", visitors)
    packed = notes.compact(packed + pack((*enrolment[1:], later)), 0)
    assert arm_of(TEST, "ann", notes.unpack(packed, 0), later + 60) == (arm, None)
