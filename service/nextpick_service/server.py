"""Starting and stopping the service: the checks before it, its socket and its workers."""

import asyncio
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from multiprocessing import parent_process
from multiprocessing.process import BaseProcess
from threading import Thread

from uvicorn import Config, Server
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from nextpick.bundle.repository import ModelRepository
from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError
from nextpick_service.http.connection import Connection
from nextpick_service.settings import Settings
from nextpick_service.storage import open_store
from nextpick_service.telemetry import logs

DRAIN_SECONDS = 8
OPEN_FILES = 10_240
"""A soft limit below this is raised, as far as the hard one allows. macOS may refuse more."""
NOT_STARTED = "The service did not start, for the reason logged above."


def announce(url: str) -> None:
    print(f"Serving at {url} (the API is at {url}/docs). Press Ctrl+C to stop.", flush=True)


def serve(
    settings: Settings,
    on_ready: Callable[[str], None] = announce,
    beside: AbstractContextManager[object] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` gets the URL once every worker is ready.

    `beside` is entered once the port and the store are there, and left when serving has ended.
    """
    if not settings.first_day:
        ModelRepository(settings.models).current_folder()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    with _listen(settings.host, settings.port) as listener:
        asyncio.run(check_store(settings))
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        run = _run_worker if settings.workers == 1 else _run_workers
        config = _config(settings)
        with beside or nullcontext():
            run(config, listener, partial(on_ready, url))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise NextpickError(
            f"Cannot listen on {host}, port {port}: {why}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def check_store(settings: Settings) -> None:
    async with open_store(settings.store, create=True) as store:
        await store.exchange([])
        for caveat in [] if settings.volatile_store else await store.check_durability():
            print(f"warning: {caveat}", file=sys.stderr)


def _config(settings: Settings) -> Config:
    return Config(
        partial(_application, settings),
        factory=True,
        workers=settings.workers,
        interface="asgi3",
        lifespan="on",
        http=Connection,
        ws="none",
        log_config=logs.CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_lame_duck=settings.lame_duck,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=30,
    )


def _application(settings: Settings) -> object:
    from nextpick_service.app import Application

    sys.setswitchinterval(0.0005)  # A heavy query's thread must yield to the event loop soon.
    if settings.workers > 1:
        Thread(target=_stop_after, args=[parent_process()], daemon=True).start()
    return Application(settings)


def _stop_after(supervisor: BaseProcess) -> None:
    """A worker that outlived a killed supervisor would hold the port."""
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _run_worker(config: Config, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    class Worker(Server):
        async def main_loop(self) -> None:
            on_ready()
            await super().main_loop()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again, once drained.
    try:
        Worker(config).run([listener])
    except SystemExit as stop:
        if stop.code == STARTUP_FAILURE:
            raise NextpickError(NOT_STARTED) from None


def _run_workers(config: Config, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    class Workers(Multiprocess):
        ready = False

        def keep_subprocess_alive(self) -> None:
            for process in self.processes:  # Or a health check waits in vain for one that exits.
                process.child_conn.close()
            super().keep_subprocess_alive()
            if not (self.ready or self.should_exit.is_set()):
                self.ready = all(process.is_ready() for process in self.processes)
                if self.ready:
                    on_ready()

    with scratch_folder() as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        workers = Workers(config, [listener])
        workers.run()
    if any(process.exitcode == STARTUP_FAILURE for process in workers.processes):
        raise NextpickError(NOT_STARTED)
