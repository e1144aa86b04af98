"""The API's routes, one module a resource, each with the bodies and queries that it takes."""

from nextpick_service.http.routes import (
    events,
    experiments,
    items,
    lists,
    placements,
    segment,
    service,
    training,
    users,
)

ROUTERS = [
    lists.api,
    placements.api,
    events.api,
    segment.api,
    users.api,
    users.admin,
    items.api,
    items.admin,
    placements.admin,
    experiments.admin,
    training.admin,
    service.api,
    service.probes,
]
