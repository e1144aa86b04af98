"""What `nextpick export` does, written with implicit: read vectors, rank, write a Parquet file."""

import sys
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy.sparse import csr_matrix


def ranker(saved: Any) -> Callable[[], Any]:
    """A function that gives every user's ten best unseen rows, and their scores."""
    model = BayesianPersonalizedRanking(num_threads=1)
    model.user_factors, model.item_factors = saved["users"], saved["items"]
    shape, picked = (len(model.user_factors), len(model.item_factors)), saved["picked"]
    seen = csr_matrix((np.ones(len(picked), np.float32), picked, saved["starts"]), shape, copy=True)
    seen.sum_duplicates()
    return lambda: model.recommend(np.arange(shape[0]), seen, N=10)


def export(vectors: str, out: str) -> None:
    saved = np.load(vectors)
    rows, scores = ranker(saved)()
    owners, ranks = np.indices(rows.shape).reshape(2, -1)
    users, items, titles = (saved[name].astype(object) for name in ("user_ids", "ids", "titles"))
    lists = {"user": users[owners], "rank": ranks + 1, "item": items[rows.ravel()]}
    with duckdb.connect() as db:
        db.execute("SET pandas_analyze_sample = 0")  # All the objects are text.
        db.register("lists", lists | {"score": scores.ravel(), "title": titles[rows.ravel()]})
        db.table("lists").write_parquet(out)


if __name__ == "__main__":
    export(*sys.argv[1:])
