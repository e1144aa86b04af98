"""The routes about the service itself: its model, its metrics and its health."""

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from nextpick.bundle.manifest import ModelCard
from nextpick_service.http.auth import Access
from nextpick_service.http.routes.base import Routes, TheShop
from nextpick_service.shop.shop import Readiness

api, probes = Routes("Service", Access.API), Routes("Service", Access.OPEN)


@api.get("/model")
async def model_card(shop: TheShop) -> ModelCard:
    """The served model: its version, how its log was read, and its held-out quality."""
    return shop.model_card()


@api.get("/metrics", response_class=PlainTextResponse)
async def metrics(shop: TheShop) -> PlainTextResponse:
    """Prometheus metrics, of all workers together."""
    return PlainTextResponse(await shop.scrape(), media_type=CONTENT_TYPE_LATEST)


@probes.get("/health")
async def health() -> dict[str, str]:
    """Whether the process is alive."""
    return {"status": "ok"}


@probes.get("/ready")
async def ready(shop: TheShop) -> Readiness:
    """Whether lists can be served. They can with the store down, so that is no failure here."""
    return await shop.readiness()
