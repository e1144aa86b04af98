"""`nextpick serve`."""

from nextpick_service.settings import Settings


class Options(Settings):
    """Serve the current model over HTTP, and each new one as it is published.

    Every option can also come from a variable, such as NEXTPICK_STORE for --store.
    """


def run(options: Options) -> None:
    from nextpick_service.server import serve

    serve(options)
