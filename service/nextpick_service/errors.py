"""Ways to turn a request down."""

from collections.abc import Sequence
from typing import Any


class Refusal(Exception):
    """An answer other than 200, whose body is `{"detail": detail}`."""

    def __init__(self, status: int, detail: Any, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(detail)
        self.status, self.detail, self.headers = status, detail, headers


def unavailable(why: str) -> Refusal:
    return Refusal(503, why, (b"retry-after", b"1"))


def overloaded() -> Refusal:
    return unavailable("The service is overloaded. Try again shortly, or add workers.")


def invalid(where: Sequence[str | int], why: str) -> Refusal:
    return Refusal(422, [{"loc": where, "msg": why, "type": "value_error"}])
