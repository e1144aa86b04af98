"""Files with many items on a line: only items become items, and only users become users."""

from itertools import groupby

import pytest

from nextpick.errors import NextpickError
from tests.support.logs import events, read

WORDS = [["rye", "salt"], ["rye", "figs", "oil"], ["salt"]]
NUMBERS = [["70", "81"], ["70", "92", "53"], ["81"]]


def lists(log, role="order"):
    """Each basket's items, or each user's."""
    place = 3 if role == "order" else 0
    found = groupby(events(log), lambda event: event[place])
    return {owner: [event[1] for event in rows] for owner, rows in found}


UNOWNED = {
    "bare": ("rye,salt\nrye,figs,oil\nsalt\n", WORDS),
    "slots": ("Product 1,Product 2,Product 3\nrye,salt,\nrye,figs,oil\nsalt,,\n", WORDS),
    "numbered slots": ("0,1,2\nrye,salt,\nrye,figs,oil\nsalt,,\n", WORDS),
    "one name": ("items\nrye,salt\nrye,figs,oil\nsalt\n", WORDS),
    "one-hot": ("rye,figs,oil,salt\n1,0,0,1\n1,1,1,0\n0,0,0,1\n", WORDS),
    "true and false": ("rye;figs;oil;salt\nTrue;;False;True\nTrue;True;True;\n;;;True\n", WORDS),
    "crosses": ("rye,figs,oil,salt\nx,,,x\nx,X,x,\n,,?,x\n", WORDS),
    "one-hot numbers": ("70,92,53,81\n1,0,0,1\n1,1,1,0\n0,0,0,1\n", NUMBERS),
    "counts": ("2 70 81\n3 70 92 53\n1 81\n2 53 92\n", [*NUMBERS, ["53", "92"]]),
}
OWNED = {
    "row numbers": ("1,rye,salt\n2,rye,figs,oil\n3,salt\n", WORDS),
    "pandas": (",0,1,2\n1,rye,salt,\n2,rye,figs,oil\n3,salt,,\n", WORDS),
    "one-hot": ("no,rye,figs,oil,salt\n1,1,0,0,1\n2,1,1,1,0\n3,0,0,0,1\n", WORDS),
    "ids and counts": ("1,2,rye,salt\n2,3,rye,figs,oil\n3,1,salt\n", WORDS),
    "dates": ("2024-05-01,1,rye,salt\n2024-05-01,2,rye,figs,oil\n2024-05-02,3,salt\n", WORDS),
    "in one cell": ('id,items\n1,"rye, salt"\n2,"rye, figs, oil"\n3,salt\n', WORDS),
    "named": ("id\tproducts\n1\t70 81\n2\t70 92 53\n3\t81\n", NUMBERS),
}


@pytest.mark.parametrize(
    ("content", "expected"), [*UNOWNED.values(), *OWNED.values()], ids=[*UNOWNED, *OWNED]
)
def test_baskets(tmp_path, content, expected):
    assert list(lists(read(tmp_path, content, layout="baskets")[0]).values()) == expected


@pytest.mark.parametrize(("content", "expected"), OWNED.values(), ids=OWNED)
def test_users(tmp_path, content, expected):
    found = lists(read(tmp_path, content, layout="users")[0], "user")
    assert found == dict(zip("123", expected, strict=True))


@pytest.mark.parametrize("form", ["slots", "numbered slots", "one-hot", "counts"])
def test_a_line_that_names_no_user_is_its_own(tmp_path, form):
    content, expected = UNOWNED[form]
    assert list(lists(read(tmp_path, content, layout="users")[0], "user").values()) == expected


def test_the_user_may_follow_a_row_number(tmp_path):
    log, _ = read(tmp_path, "0,u7,rye,salt\n1,u4,oil\n", layout="users")
    assert lists(log, "user") == {"u4": ["oil"], "u7": ["rye", "salt"]}


@pytest.mark.parametrize("flags", [{"user_col": "who"}, {"user_col": "1"}, {"item_col": "first"}])
def test_flags_say_where_the_user_and_the_items_are(tmp_path, flags):
    content = "who,first,second\nrye,salt,oil\noil,rye,\n"
    log, _ = read(tmp_path, content, layout="users", header=True, **flags)
    assert lists(log, "user") == {"oil": ["rye"], "rye": ["salt", "oil"]}


def test_named_columns_are_no_items(tmp_path):
    content = "date,order_id,customer,item 1,item 2\n2024-05-01,7,ann,rye,\n2024-05-01,7,ann,oil,\n"
    assert lists(read(tmp_path, content, layout="baskets")[0]) == {0: ["rye", "oil"]}
    assert lists(read(tmp_path, content, layout="users")[0], "user") == {"ann": ["rye", "oil"]}


def test_numbers_that_may_be_items_or_line_numbers(tmp_path):
    content = "1 70 81\n2 70 92 53\n3 81\n"
    with pytest.raises(NextpickError, match=r"number the lines, pass --item-col 2.*--item-col 1"):
        read(tmp_path, content, layout="baskets")
    assert [*lists(read(tmp_path, content, layout="baskets", item_col="2")[0]).values()] == NUMBERS
    assert lists(read(tmp_path, content, layout="baskets", item_col="1")[0])[2] == ["3", "81"]


@pytest.mark.parametrize(
    "first", [["V1", "V2", "V3"], ["book", "pen"], ["first", "second", "third"], ["one", "two"]]
)
def test_a_first_line_that_may_be_a_header(tmp_path, first):
    content = ",".join(first) + "\nrye,salt\nrye,figs,oil\nsalt\n"
    with pytest.raises(NextpickError, match="--header or --no-header"):
        read(tmp_path, content, layout="baskets")
    for header, expected in ((True, WORDS), (False, [first, *WORDS])):
        log, _ = read(tmp_path, content, layout="baskets", header=header)
        assert list(lists(log).values()) == expected


@pytest.mark.parametrize(
    "content",
    [
        "70 81 -1 70 92 53 -1 -2\n81 -1 -2\n",
        "@CONVERTED_FROM_TEXT\n@ITEM=70=rye\n70 81 -1 70 92 53 -2\n# a note\n81 -2\n",
        "<0> 70 81 -1 <3> 70 92 53 -1 -2 \r\n<0> 81 -1 -2",
    ],
)
def test_spmf_has_a_basket_in_each_itemset_and_a_user_on_each_line(tmp_path, content):
    assert list(lists(read(tmp_path, content, layout="baskets")[0]).values()) == NUMBERS
    users = lists(read(tmp_path, content, layout="users")[0], "user")
    assert list(users.values()) == [NUMBERS[0] + NUMBERS[1], NUMBERS[2]]


def test_an_item_may_have_a_columns_name(tmp_path):
    log, _ = read(tmp_path, "book,pen\nink,book\n", layout="baskets")
    assert list(lists(log).values()) == [["book", "pen"], ["ink", "book"]]


@pytest.mark.parametrize("layout", ["baskets", "users"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,0,0,1\n1,1,1,0\n0,0,0,1\n", "Add a header"),
        ("user,rye,figs,oil\nann,5,0,1\nbob,0,3,0\n", "a column of numbers for each item"),
        ("ann,rye,2024-05-01\nbob,oil,2024-05-02\n", "Leave out --layout"),
        ("", "holds no events"),
    ],
)
def test_other_tables_are_refused(tmp_path, layout, content, message):
    with pytest.raises(NextpickError, match=message):
        read(tmp_path, content, layout=layout)
