"""The Python API as its users meet it: in an interpreter, in `help()` and in a type checker."""

import inspect
import pydoc
import subprocess
import sys

import numpy as np
import pytest

from nextpick import Recommender
from nextpick.options import RecommendOptions
from tests.support.bundles import planted_bundle

CALLS = """
import nextpick
model = nextpick.load()
model.recommend("ann", n=3, category="Kitchen", exclude=["a", "b"]).items[0]["title"]
model.recommend(history=["a", 7], repeats=True)
model.bought_together(["a"], max_price=30)
model.recommend("ann", n="three")
model.similar("a", repeat=True)
"""


def test_help_shows_and_explains_every_option():
    text = " ".join(pydoc.render_doc(Recommender.recommend).split())
    assert all(field.description in text for field in RecommendOptions.model_fields.values())
    names = list(inspect.signature(Recommender.recommend).parameters)
    assert names == ["self", "user", "history", *RecommendOptions.model_fields]


@pytest.mark.slow
def test_a_type_checker_knows_the_options(tmp_path):
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--follow-imports=silent",
        "-c",
        CALLS,
    ]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in lines.splitlines() if ": error:" in line] == ["7", "8"]


def test_the_documented_modules_come_with_the_package():
    code = "import nextpick; nextpick.errors.NextpickError, nextpick.options, nextpick.queries"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_numpy_integers_are_ids():
    model = Recommender(planted_bundle(item_ids=list(map(str, range(100)))))
    three, cart = np.int64(3), np.array([3, 8])
    assert model.bought_together(three) == model.bought_together("3")
    assert model.bought_together(cart, exclude=three + 10) == model.bought_together(
        ["3", "8"], exclude="13"
    )
    assert model.recommend(history=cart) == model.recommend(history=["3", "8"])
