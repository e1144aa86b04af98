"""The default model as a log of single clicks gets it: at full width, and with an index."""

import json
import subprocess
import sys

import numpy as np
import pytest

from nextpick.bundle.format import Bundle
from nextpick.bundle.repository import ModelRepository
from nextpick.data.history import Batch
from nextpick_training import pipeline
from nextpick_training.engine import optimiser
from nextpick_training.ingest import ReadOptions, read_log
from nextpick_training.models.default.hyperparameters import CLICKS
from nextpick_training.settings import Settings
from tests.support.planted import clicks, scores

ITEMS, TOPICS, USERS = 1000, 25, 800
SERVE = """
import json, sys
from pathlib import Path
import nextpick
from nextpick.bundle import format, indexing
from nextpick.retrieval.ann import build

def lists():
    model = nextpick.load(folder)
    found = [model.recommend(f"u{user}", repeats=user % 4 == 0) for user in range(50)]
    found += [model.recommend(history=[f"i{item}"]) for item in range(50)]
    return [{pick["item"]: pick["score"] for pick in picks.items} for picks in found]

folder = Path(sys.argv[1])
exact, build.EXACT_UP_TO = lists(), 0
indexing.add_indexes(folder)
format.seal(folder, folder.name)
print(json.dumps([exact, lists(), format.read_manifest(folder).card.indexes["personal"].factory]))
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A bundle, trained with sparse tables. User u clicks items i with i % TOPICS == u % TOPICS."""
    root, random = tmp_path_factory.mktemp("clicks"), np.random.default_rng(0)
    rows = [
        f"u{user},i{item},{1_700_000_000 + user + 400_000 * k}\n"
        for user in range(USERS)
        for k, item in enumerate(random.choice(range(user % TOPICS, ITEMS, TOPICS), 15, False))
    ]
    (root / "log.csv").write_text("user,item,time\n" + "".join(rows))
    titles = (f"i{item},Kind{item % TOPICS} size{item % 7}\n" for item in range(ITEMS))
    (root / "items.csv").write_text("item,title\n" + "".join(titles))
    data = pipeline.TrainingData(
        *read_log([root / "log.csv"], ReadOptions(items=root / "items.csv"))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimiser, "LARGE", 0)
        pipeline.train(lambda: data, root / "models", Settings(epochs=3, device="cpu"))
    return ModelRepository(root / "models").current_folder()


def test_a_batch_scores_as_each_request_alone_at_full_width(folder):
    scorer = Bundle.open(folder).scorer("personal")
    assert scorer.items.shape == (ITEMS, CLICKS.dim + 1 + 4)
    assert scorer.arrays["mlp.out"].shape == (CLICKS.dim, CLICKS.hidden)
    histories = [clicks(*range(k, k + length)) for k, length in enumerate([1, 2, 30, 600] * 3)]
    queries, sparse_term = scorer.encode([(h, False) for h in histories], Batch.of(histories))
    together = scorer.match(queries, slice(None)) + sparse_term.amounts.reshape(-1, ITEMS)
    for history, query, row in zip(histories, queries, together, strict=True):
        np.testing.assert_array_equal(query, scorer.query_vectors([(history, False)])[0])
        np.testing.assert_allclose(row, scores(scorer, history), atol=1e-4)


def test_an_index_serves_the_exact_lists_and_they_are_on_topic(folder):
    exact, indexed, factory = json.loads(
        subprocess.check_output([sys.executable, "-c", SERVE, folder])
    )
    assert factory.startswith("IVF")
    kept = [
        got.get(item) == score
        for got, best in zip(indexed, exact, strict=True)
        for item, score in best.items()
    ]
    assert len(kept) == 1000
    assert np.mean(kept) > 0.97
    topics = [int(item[1:]) % TOPICS == k % TOPICS for k, got in enumerate(indexed) for item in got]
    assert np.mean(topics) > 0.9
