"""What the reranker's features need to know of a log, as it stands at one moment."""

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints, Mask, best_first, nested
from nextpick.crowd.pairs import FOLLOWING, Neighbours
from nextpick.crowd.picks import previous_of
from nextpick.ranking.features import HABITS, Features
from nextpick.scorers.simple import Cosine
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.popularity import Popularity
from nextpick_training.models.default.similarity import tf_idf

RANK, VECTOR_CELLS = 24, 1 << 23
"""The length of an item's vectors, which is less in a catalogue with many items."""
MOST_EVENTS = 1_500_000
"""Pairs and vectors come from this many of the latest events."""


def text_vectors(log: Interactions) -> Floats:
    """[items, rank]: latent semantic analysis of titles and categories."""
    terms = tf_idf(log.catalogue)
    lengths = np.sqrt((terms * terms).sum(axis=1)) + 1e-6
    return Cosine.of(_embedded(terms / lengths[:, None], _rank(log))).items


def features_of(log: Interactions, text: Floats, dated: bool) -> Features:
    """`dated` says whether the log ends at one moment for all users."""
    liked = log.where(log.weight > 0)
    everyone, guests = liked.by_visitor(), np.count_nonzero(liked.user < 0)
    ages = _ages(everyone, log.popularity if dated else None)
    # Personal lists are for users with ids, whose taste may differ from the guests'.
    asking = np.arange(len(ages)) >= (guests if guests <= len(ages) / 2 else 0)
    statistics = _statistics(*_part(everyone, ages, asking))
    latest = np.zeros(len(ages), np.bool_)
    latest[best_first(-ages, MOST_EVENTS)] = True
    by_taste, by_buyers = _collaborative(*_part(everyone, ages, asking & latest))
    tables = {
        "statistics": statistics,
        "tastes": np.hstack([text, by_taste, statistics[:, :HABITS]]),
        "traits": np.stack([text, by_buyers], axis=1),
    }
    arrays = {name: np.insert(t, len(t), 0, axis=0).astype("f4") for name, t in tables.items()}
    follows = _follows(*_part(everyone, ages, latest))._asdict()
    return Features({**arrays, **nested("follows", follows), "dated": np.array([dated])})


def _part(log: Interactions, ages: Floats, keep: Mask) -> tuple[Interactions, Floats]:
    """Some events and their ages. The users that are left are numbered anew."""
    return log.where(keep).by_visitor(), ages[keep]


def _ages(log: Interactions, dates: Popularity | None) -> Floats:
    """[events]: in the log's half-lives, or else in visits before the user's last."""
    if dates:
        return np.asarray((dates.end - log.time).clip(0) / dates.half_life, np.float32)
    visits = np.append(0, np.diff(log.time) != 0).cumsum()
    ages: Floats = (visits[log.user.searchsorted(log.user, "right") - 1] - visits).astype(float)
    return ages


def _statistics(log: Interactions, ages: Floats) -> Floats:
    """[items, 9]. An item with no events and no price has zeros."""
    firsts = log.firsts()

    def totals(amounts: Floats | Ints) -> Floats:
        return np.bincount(log.item, amounts, log.n_items).astype(float)

    def scaled(counts: Floats) -> Floats:
        """The logarithm of counts beside the usual one, so that a log's growth does not show."""
        logs: Floats = np.log1p(20 * counts * np.count_nonzero(counts) / (counts.sum() + 1e-9))
        return logs

    def excess(values: Floats) -> Floats:
        """How far each item's mean lies above that of all events, less for little evidence."""
        return totals(values - values.mean()) / (events + 5)

    events, users = totals(np.ones(len(log))), totals(firsts.astype(float))
    prices = np.array([item.get("price") or 0 for item in log.catalogue], float)
    price = np.log(prices, where=prices > 0, out=np.zeros_like(prices))
    price[prices > 0] -= np.median(price[prices > 0]) if (prices > 0).any() else 0
    oldest = np.zeros(log.n_items, ages.dtype)
    np.maximum.at(oldest, log.item, ages)
    lengths = np.log(np.diff(log.histories.starts), dtype=np.float32)[log.user]
    columns = [scaled(users), price.clip(-4, 4), excess(1.0 - firsts), excess(lengths)]
    columns += [
        scaled(totals(np.where(firsts, 0.5 ** (ages / half_life), 0))) for half_life in (0.5, 2)
    ]
    columns += [scaled(totals(0.5 ** (ages / 8))), np.log1p(oldest), 1.0 * (users > 0)]
    return np.stack(columns, axis=1)


def _collaborative(log: Interactions, ages: Floats) -> tuple[Floats, Floats]:
    """Items' vectors from an SVD of who likes what, and the mean taste of their recent buyers."""
    liked = log.liked
    sizes, users = liked.sum(axis=1) + 10, liked.sum(axis=0) + 10
    items = _embedded((liked * sizes[:, None] ** -0.5 * users**-0.25).T, _rank(log), whiten=True)
    items *= users[:, None] ** -0.25
    tastes = Cosine.of(liked @ items).items
    weights = 0.5 ** (ages / 4) * sizes[log.user] ** -0.25, (log.item, log.user)
    buyers = sparse.csr_array(weights, shape=(log.n_items, log.n_users))
    return items, buyers @ (tastes - tastes.mean(axis=0)) / (buyers.sum(axis=1)[:, None] + 1)


def _follows(log: Interactions, ages: Floats) -> Neighbours:
    recency = 0.5 ** (ages / 8)
    weights = recency.astype(np.float32)[:, None]
    totals = np.bincount(log.item, recency, log.n_items).astype(np.float32)[:, None]
    return Neighbours.of(previous_of(log.user), log.item, weights, totals, FOLLOWING, fewest=1)


def _rank(log: Interactions) -> int:
    return int(np.clip(VECTOR_CELLS // log.n_items, 4, RANK))


def _embedded(matrix: sparse.sparray, rank: int, whiten: bool = False) -> Floats:
    """[rows, rank]: the rows of a truncated SVD, by a randomised range finder."""
    matrix, vectors = sparse.csr_array(matrix), np.zeros((matrix.shape[0], rank), np.float32)
    if matrix.nnz:
        basis = np.random.default_rng(0).standard_normal((matrix.shape[0], rank + 8), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
        axes, values, _ = np.linalg.svd((matrix.T @ basis).T, full_matrices=False)
        found = (basis @ (axes * (values > 1e-4 if whiten else values)))[:, :rank]
        vectors[:, : found.shape[1]] = found
    return vectors
