"""What the routes' modules share."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from nextpick.options import MAX_LIST_LENGTH
from nextpick_service.http.auth import Access
from nextpick_service.shop.shop import Shop

TheShop = Annotated[Shop, Depends(lambda: None)]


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
        403: "The route needs the admin key, or a page on another site is asking.",
        404: "The catalogue has no such item.",
        413: "The body is too large.",
        503: "The service is overloaded, or a write cannot be stored.",
    }.items()
}


class Routes(APIRouter):
    """A router whose routes all need the same key."""

    def __init__(self, tag: str, access: Access) -> None:
        super().__init__(tags=[tag])
        self.access = access
        if access is not Access.OPEN:
            key = f"NEXTPICK_{access.name}_KEY"
            about = f"Needed if any key is set. See {key}."
            self.dependencies = [Security(HTTPBearer(scheme_name=key, description=about))]
            self.responses = PROBLEMS
