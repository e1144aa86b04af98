"""The API's routes, one module a resource, each with the bodies and queries that it takes."""

from nextpick_service.http.routes import events, items, lists, service, users

ROUTERS = [
    lists.api,
    events.api,
    users.api,
    users.admin,
    items.api,
    items.admin,
    service.api,
    service.probes,
]
