"""A stage's progress on stderr: a bar on a terminal, and a line now and then anywhere else."""

import time
from collections.abc import Mapping
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

LINE_INTERVAL = 10.0


class StageProgress:
    def __init__(self, stage: str, epochs: int, done: int, visible: bool) -> None:
        self._stage, self._epochs, self._done = stage, epochs, done
        self._console = Console(stderr=True, quiet=not visible, highlight=False, markup=False)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=24),
            TimeElapsedColumn(),
            TextColumn("{task.fields[status]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(stage, total=epochs, completed=done, status="")
        self._started = self._printed = time.monotonic()

    def __enter__(self) -> Self:
        if self._done:
            self._print(f"resuming after epoch {self._done}")
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, epochs: float) -> None:
        self._bar.advance(self._task, epochs)

    def show(self, point: Mapping[str, Any]) -> None:
        """Report a point of the training curve."""
        status = f"epoch {point['epoch']}/{self._epochs}, {_scores(point)}"
        self._bar.update(self._task, status=status)
        if not self._console.is_terminal and time.monotonic() - self._printed > LINE_INTERVAL:
            self._print(status)

    def finish(self, best: Mapping[str, Any], epochs: int) -> None:
        seconds = time.monotonic() - self._started
        self._print(f"kept epoch {best['epoch']} of {epochs}, {_scores(best)} ({seconds:.0f} s)")

    def _print(self, text: str) -> None:
        self._console.print(f"{self._stage}: {text}", soft_wrap=True)
        self._printed = time.monotonic()


def _scores(point: Mapping[str, Any]) -> str:
    validation = "" if point["validation"] is None else f", validation {point['validation']:.4f}"
    return f"loss {point['loss']:.4f}{validation}"
