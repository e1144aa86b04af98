"""Errors that a user can act on. Each message names the cause and what to do next."""


class NextpickError(Exception):
    """A problem with the input or the set-up, as opposed to a bug."""


class BundleError(NextpickError):
    """A model bundle is missing, damaged or too new."""


class UnknownItemError(NextpickError):
    """The catalogue has no such item."""

    def __init__(self, item: str) -> None:
        super().__init__(f"The catalogue has no item {item!r}.")


class UnknownAttributeError(NextpickError):
    """A filter names an attribute that the catalogue lacks."""

    def __init__(self, name: str, known: list[str]) -> None:
        names = ", ".join(known[:100]) or "none"
        super().__init__(f"No item has an attribute {name!r}. The known attributes are: {names}.")


class QueryError(NextpickError):
    """A query cannot be answered, because of one of its fields."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(why)
        self.field = field
