"""The entry point. Only the chosen command is imported, so that each starts quickly."""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from nextpick.errors import NextpickError
from nextpick_cli.environment import use_one_thread
from nextpick_training import HeldBack
from nextpick_training.memory import shortage_explained

COMMANDS = {
    "run": "Serve, archive and retrain. It needs no log and no model.",
    "demo": "Do that for a generated sample shop.",
    "inspect": "Say how a log is read.",
    "train": "Fit a model to a log and publish it.",
    "evaluate": "Compare our models with the baselines on a log.",
    "serve": "Serve the current model over HTTP.",
    "items": "Make the catalogue match a product feed, with no training.",
    "export": "Write lists of any kind to a file, for all users or items, or for some.",
    "events": "Write the store's event log to a file.",
    "results": "Write the placements' lists, clicks and orders to Parquet.",
    "shoppers": "Send simulated shoppers through the demo.",
    "backup": "Copy an SQLite store while it is in use.",
    "models": "List, roll back or prune model versions.",
}
SERVERS = {"run", "demo", "serve"}
TRAINING_PACKAGES = {"torch", "scipy", "fastexcel"}


def main(argv: Sequence[str] | None = None, *, held_back: int = 1) -> int:
    """The exit status, which is `held_back` if a guard has stopped a training."""
    try:
        with shortage_explained():
            _run(list(sys.argv[1:] if argv is None else argv))
    except NextpickError as error:
        return _fail(str(error), held_back if isinstance(error, HeldBack) else 1)
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_PACKAGES:
            raise
        return _fail(f'This command needs {error.name}. Install it with: pip install ".[train]"')
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _run(argv: list[str]) -> None:
    if not argv or argv[0] not in COMMANDS:
        _overview().parse_args(argv[:1] or ["--help"])
    if argv[0] in SERVERS:
        use_one_thread()
    from pydantic import ValidationError

    from nextpick_cli.buckets import open_buckets
    from nextpick_cli.flags import add_flags, first_problem, refuse_urls

    command = import_module(f"nextpick_cli.commands.{argv[0]}")
    parser = argparse.ArgumentParser(f"nextpick {argv[0]}", description=command.Options.__doc__)
    add_flags(parser, command.Options)
    given, unknown = parser.parse_known_intermixed_args(argv[1:])
    if unknown:  # A URL may hold a password.
        shown = (re.sub("(?s)://.*", "://...", word) for word in unknown)
        parser.error(f"unrecognized arguments: {' '.join(shown)}")
    try:
        options = command.Options(**vars(given))
    except ValidationError as error:
        raise NextpickError(first_problem(error)) from None
    refuse_urls(options)
    open_buckets(options, follow=argv[0] in SERVERS, every_version=argv[0] == "models")
    command.run(options)


def _overview() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        "nextpick",
        description="Recommendations from a raw click or order log.",
        epilog="Start with `nextpick demo`. Each command has its own --help.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=version("nextpick"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _fail(message: str, status: int = 1) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
