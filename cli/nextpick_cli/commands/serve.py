"""`nextpick serve`."""

from nextpick_cli.sources import ShopMemory, shop_store
from nextpick_service.settings import Settings


class Options(Settings):
    """Serve the current model over HTTP, and each new one as it is published.

    Every option can also come from a variable, such as NEXTPICK_STORE for --store.
    """


def run(options: Options) -> None:
    from nextpick_service.server import announce, serve

    options.store = shop_store(options) or options.store

    def ready(url: str) -> None:
        ShopMemory(options.models).remember_store(options.store)
        announce(url)

    serve(options, ready)
