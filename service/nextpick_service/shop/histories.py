"""A user's history as the API shows it: the bundle's events joined with the live ones."""

import math
from collections.abc import Sequence

from nextpick.data.events import Event
from nextpick.recommender import Recommender
from nextpick_service.schemas import Page, PastEvent
from nextpick_service.storage.records import iso


def history_page(
    recommender: Recommender, trained_user: str | None, live: Sequence[Event], page: Page
) -> tuple[list[PastEvent], int]:
    """A page of events, newest first, and the number of all. One in both places counts once."""
    trained = recommender.trained_events(trained_user) if trained_user else []
    known = {(event.item, round(event.time, 3)) for event in trained}
    events = [(event, False) for event in trained]
    events += [(event, True) for event in live if (event.item, event.time) not in known]
    events.sort(key=lambda pair: -math.inf if math.isnan(pair[0].time) else pair[0].time)
    shown = events[::-1][page.offset : page.offset + page.n]
    return [_describe(recommender, *pair) for pair in shown], len(events)


def _describe(recommender: Recommender, event: Event, live: bool) -> PastEvent:
    row = recommender.catalogue.row(event.item)
    return {
        "item": event.item,
        "title": recommender.catalogue.title(row) if row >= 0 else None,
        "time": None if math.isnan(event.time) else iso(event.time),
        "weight": round(event.weight, 3),
        "live": live,
    }
