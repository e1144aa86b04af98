"""Time Cornac's NeuMF. `benchmarks.training` runs this with a Python that has cornac and torch.

It reads pairs from one .npz file, and writes the seconds and every score to another.
"""

import sys
import time

import numpy as np
from cornac.data import Dataset
from cornac.models import NeuMF


def main(pairs_file: str, result_file: str) -> None:
    given = np.load(pairs_file)
    users, items = given["shape"].tolist()
    ids = ({row: row for row in range(count)} for count in (users, items))
    pairs = given["users"], given["items"], np.ones(len(given["items"]))
    data = Dataset(users, items, *ids, pairs, seed=0)
    widths = given["widths"].tolist()
    model = NeuMF(
        num_factors=widths[-1],
        layers=widths,
        num_epochs=given["epochs"].item(),
        num_neg=given["negatives"].item(),
        backend="pytorch",
        verbose=False,
        seed=0,
    )
    data.dok_matrix  # noqa: B018  Built on first use, and no part of an epoch.
    start = time.perf_counter()
    model.fit(data)
    seconds = time.perf_counter() - start
    np.savez(result_file, seconds=seconds, scores=[model.score(user) for user in range(users)])


if __name__ == "__main__":
    main(*sys.argv[1:])
