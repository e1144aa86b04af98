"""Warm retrainings beside a training from scratch, in time and quality. Prints Markdown.

    NEXTPICK_DATA=DIR python -m benchmarks.retraining
    NEXTPICK_DATA=DIR python -m benchmarks.retraining --rounds 30

The last round ends where the quality benchmark's test part begins. Nothing refreshes the model
on the way, so that any drift shows. Seconds are the recipe's, without start-up and reading.
"""

import argparse
import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from benchmarks.protocols import PROTOCOLS, Protocol
from benchmarks.tables import Rows, print_table
from nextpick.bundle.format import Bundle
from nextpick.bundle.manifest import ModelCard
from nextpick.crowd.counts import Counts
from nextpick.crowd.picks import NO_PICKS
from nextpick.errors import NextpickError
from nextpick_training import recipe, warm
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import DAY
from nextpick_training.evaluation.metrics import mean_ndcg
from nextpick_training.evaluation.printing import figure
from nextpick_training.evaluation.replay import served
from nextpick_training.settings import Settings

LONGEST_DAYS = {"retail": 30, "globo": 1}
"""The most that all rounds may cover. A round is a day, if there is room."""


def until(log: Interactions, time: float) -> Interactions:
    """The log as it would have been read at that time, without later users and items."""
    log = log.where(log.time <= time)
    users, items = np.unique(log.user[log.user >= 0]), np.unique(log.item)
    return replace(
        log,
        user=np.where(log.user < 0, -1, users.searchsorted(log.user)).astype(np.int32),
        item=items.searchsorted(log.item).astype(np.int32),
        user_ids=[log.user_ids[user] for user in users.tolist()],
        item_ids=[log.item_ids[item] for item in items.tolist()],
        catalogue=[log.catalogue[item] for item in items.tolist()],
    )


def bundle_of(trained: recipe.Trained, log: Interactions) -> Bundle:
    """As much of a bundle as a warm start reads."""
    card = ModelCard(
        created=datetime.now(UTC),
        model=trained.model.settings.model,
        users=log.n_users,
        items=log.n_items,
        events=len(log),
        dated=log.clock == "dates",
        lineage=trained.lineage._asdict(),
        settings=trained.model.settings.model_dump(exclude_none=True),
        evaluation=trained.evaluation.model_dump(mode="json") if trained.evaluation else None,
    )
    known = log.histories, log.user_ids, log.item_ids, log.catalogue, log.popularity.users()
    reranker = trained.reranker.arrays if trained.reranker else None
    return Bundle.build(card, trained.scorers, *known, reranker=reranker)


def compared(protocol: Protocol, rounds: int, days: float, settings: Settings) -> Rows:
    log, replay = protocol.raw_past or protocol.past, protocol.replay
    assert replay
    counts = Counts(log.window, NO_PICKS)
    sets = [replace(row.queries, counts=row.queries.counts and counts) for row in protocol.rows]

    def cells(trained: recipe.Trained) -> list[str]:
        stages = trained.stages()
        [replayed] = served({"": stages}, replay.questions)
        found = [mean_ndcg(stages, q, row.k) for q, row in zip(sets, protocol.rows, strict=True)]
        found.append(float(replayed.per_query.ndcg(replay.row.k).mean()))
        return [f"{sum(trained.seconds.values()):.1f}", *map(figure, found)]

    yield "", "seconds", *(f"{row.name}, nDCG@{row.k}" for row in (*protocol.rows, replay.row))
    bundle = None
    for ago in np.linspace(days * DAY, 0, rounds + 1)[:-1]:
        earlier = until(log, float(log.time.max() - ago))
        bundle = bundle_of(recipe.fit(settings, earlier, warm=bundle), earlier)
    trained = recipe.fit(settings, replace(log), warm=bundle)
    yield f"warm round {trained.lineage.rounds}", *cells(trained)
    yield "from scratch", *cells(recipe.fit(settings, replace(log)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.retraining", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=LONGEST_DAYS, default=list(LONGEST_DAYS))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warm.MOST_ROUNDS = options.rounds
    for part in options.parts:
        days, settings = min(options.rounds, LONGEST_DAYS[part]), Settings(seed=options.seed)
        print_table(compared(PROTOCOLS[part](), options.rounds, days, settings))


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
