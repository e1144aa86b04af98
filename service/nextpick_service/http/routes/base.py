"""What the routes' modules share."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Depends, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import ASGIApp

from nextpick.options import MAX_LIST_LENGTH
from nextpick_service.http.auth import Access
from nextpick_service.shop.browsers import Browser
from nextpick_service.shop.shop import Shop


async def _shop(request: Request) -> Any:
    return request.state.shop


async def _browser(request: Request) -> Any:
    return request.state.browser


TheShop = Annotated[Shop, Depends(_shop)]
TheBrowser = Annotated[Browser, Depends(_browser)]
"""What a route of the public key has in place of the shop."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Page(Strict):
    n: int = Field(default=100, ge=1, le=MAX_LIST_LENGTH, description="How many to list.")
    offset: int = Field(default=0, ge=0, le=10**9, description="How many to pass over.")

    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.n)


class Problem(TypedDict):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": why}
    for status, why in {
        401: "The key is missing or wrong.",
        403: "The route needs the admin key, or no key is set and the request is not local.",
        404: "The catalogue has no such item.",
        413: "The body is too large.",
        431: "The URL and the headers are too long.",
        503: "The service is overloaded, or a write cannot be stored.",
    }.items()
}


class Routes(APIRouter):
    """A router whose routes all need the same key. Those of a `fast` one take the fast path."""

    adapter: Callable[[ASGIApp], ASGIApp] | None = None
    """A wrapper outside the check of the key, for clients that send theirs in another way."""

    def __init__(self, tag: str, access: Access, *, fast: bool = False) -> None:
        super().__init__(tags=[tag], responses=None if access is Access.OPEN else PROBLEMS)
        self.access, self.fast = access, fast

    def operations(self) -> Iterator[tuple[str, APIRoute]]:
        """Each route, with each of its methods."""
        for route in self.routes:
            if not isinstance(route, APIRoute):
                raise TypeError(f"{route} would not be served. List a router in ROUTERS instead.")
            for method in sorted(route.methods or ()):
                yield method, route


def query_model(route: APIRoute) -> type[BaseModel] | None:
    """The model that holds all of a route's query, if there is one."""
    match [field.field_info.annotation for field in route.dependant.query_params]:
        case [type() as model] if issubclass(model, BaseModel):
            return model
    return None
