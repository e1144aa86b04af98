"""What the containers of docker-compose.yml run. Paths are relative to their working directory.

serve             Serve, with keys that are made on the first start.
prepare           Train, unless the model was already made from this log.
train [FLAG...]   Archive the store's events, train on the log and the archive, and prune.
loop              Run the loop of `nextpick run`, without serving.
anything else     Pass it to `nextpick`, with the stack's models and store.
"""

import filecmp
import os
import secrets
import shlex
import subprocess
import sys
from pathlib import Path

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from nextpick.errors import NextpickError

LOG, ITEMS = Path("input/log"), Path("input/items")
DEMO, SHOP = Path("models/demo"), Path("models/shop")
ARCHIVE, KEYS = Path("archive/events.parquet"), Path("keys")
CURRENT, RECIPE = SHOP / "current", SHOP / "recipe"
NEXTPICK = [sys.executable, "-m", "nextpick_cli"]


class Stack(BaseSettings):
    """The variables that docs/docker.md describes. `log` and `items` are the host's paths."""

    model_config = SettingsConfigDict(env_prefix="NEXTPICK_", env_ignore_empty=True)

    redis: str = "redis://redis:6379"
    log: str = ""
    items: str = ""
    train_flags: str = ""
    retrain_hours: float = Field(default=24, gt=0)

    @property
    def is_demo(self) -> bool:
        """Never again once a real model exists, so a forgotten variable cannot replace a shop."""
        return not (self.log or self.items or CURRENT.exists())

    @property
    def recipe(self) -> str:
        return f"{self.log}\n{self.items}\n{self.train_flags}\n"


def main(command: str = "--help", *arguments: str) -> None:
    stack = Stack()
    # The demo has its own models and database, so nothing of it reaches a real model.
    os.environ["NEXTPICK_MODELS"] = str(DEMO if stack.is_demo else SHOP)
    os.environ["NEXTPICK_STORE"] = f"{stack.redis}/{1 if stack.is_demo else 0}"
    match command:
        case "serve":
            serve()
        case "prepare":
            prepare(stack)
        case "train":
            train(stack, *arguments)
        case "loop":
            loop(stack)
        case _:
            nextpick(command, *arguments)


def serve() -> None:
    for name in ("api", "admin"):
        variable, file = f"NEXTPICK_{name.upper()}_KEY", KEYS / name
        kept = file.read_text().strip() if file.exists() else ""
        os.environ[variable] = key = os.environ.get(variable) or kept or secrets.token_hex(24)
        if key != kept:
            file.touch(0o600)
            file.write_text(key + "\n")
        print(f"Read the {name} key with: docker compose exec service cat {file}", flush=True)
    os.execv(sys.executable, [*NEXTPICK, "serve", "--first-day"])


def prepare(stack: Stack) -> None:
    if stack.is_demo:
        nextpick("demo", "--train-only", "--models", DEMO)
    elif stack.log and not (RECIPE.exists() and RECIPE.read_text() == stack.recipe):
        train(stack)
    else:
        print("Nothing has changed. To train now: docker compose run --rm trainer train")


def train(stack: Stack, *flags: str) -> None:
    if stack.is_demo:
        raise NextpickError("Training needs your shop. Put NEXTPICK_LOG=PATH in the file .env.")
    nextpick("events", ARCHIVE, "--trim")
    nextpick("train", "--out", SHOP, *_standing_flags(stack), *flags)
    RECIPE.write_text(stack.recipe)
    nextpick("models", "prune")


def loop(stack: Stack) -> None:
    flags = [] if stack.is_demo else _standing_flags(stack)
    every = f"{stack.retrain_hours}h"
    os.execv(sys.executable, [*NEXTPICK, "run", "--workers", "0", "--retrain-every", every, *flags])


def nextpick(*arguments: str | Path) -> None:
    subprocess.run([*NEXTPICK, *arguments], check=True)


def _standing_flags(stack: Stack) -> list[str]:
    """The variables say it all, so that taking one away has an effect."""
    try:
        flags = shlex.split(stack.train_flags)
    except ValueError as error:
        raise NextpickError(f"NEXTPICK_TRAIN_FLAGS: {error}. Write them as in a shell.") from None
    flags = [*[str(LOG)] * bool(stack.log), "--fresh", "--archive", str(ARCHIVE), *flags]
    if not stack.items:
        return flags
    # An item file inside the log's folder must go by that name, or it is read as a log too.
    inside = (file for file in LOG.rglob("*") if stack.log and filecmp.cmp(file, ITEMS))
    return ["--items", str(next(inside, ITEMS)), *flags]


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except ValidationError as error:
        problem = error.errors()[0]
        sys.exit(f"error: NEXTPICK_{str(problem['loc'][0]).upper()}: {problem['msg']}")
    except NextpickError as error:
        sys.exit(f"error: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
