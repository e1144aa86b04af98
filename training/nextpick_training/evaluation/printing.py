"""An evaluation as terminal tables, at most 100 columns wide."""

from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nextpick_training.evaluation.report import CUTOFFS, MAIN_K, Estimate, Evaluation, Result, Task

Column = tuple[str, Callable[[Result], str]]

LEGEND = """\
± is the 95% confidence interval. Coverage is the share of items that are in some top 10.
Popular is the share of top-10 places that go to the most popular tenth of the items."""

UNMEASURED = (
    "Too few users come back to measure personal lists. If the log has orders, "
    "`nextpick evaluate` measures bought-together."
)


def print_summary(evaluation: Evaluation | None, console: Console) -> None:
    """One short table for each task."""
    if evaluation is None:
        _say(console, UNMEASURED)
        return
    _print_split(evaluation, console)
    for task in evaluation.tasks:
        console.print(_heading(task), _table(task, [*_headline(), *_spread()]), sep="\n")
    _print_notes(evaluation, console)


def print_evaluation(evaluation: Evaluation, console: Console | None = None) -> None:
    """Every metric, the activity groups and the settings that the baselines chose."""
    console = console or Console()
    _print_split(evaluation, console)
    for task in evaluation.tasks:
        console.print(_heading(task), _table(task, [*_headline(), *_groups(task), *_spread()]))
        console.print(_table(task, [*_shorter_lists(), ("\nSettings", _settings)]))
        _say(console, f"Popular is {task.popularity_bias:.0%} in the held-out events themselves.")
    _say(console, "\n" + LEGEND)
    _print_notes(evaluation, console)


def figure(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def _with_interval(estimate: Estimate) -> str:
    reach = max(estimate.high - estimate.mean, estimate.mean - estimate.low)
    return f"{figure(estimate.mean)} ±{figure(reach)}"


def _headline() -> list[Column]:
    return [
        (f"nDCG\n@{MAIN_K}", lambda result: _with_interval(result.ndcg[MAIN_K])),
        (f"Recall\n@{MAIN_K}", lambda result: _with_interval(result.recall[MAIN_K])),
        (f"Hit rate\n@{MAIN_K}", lambda result: _with_interval(result.hit_rate[MAIN_K])),
    ]


def _spread() -> list[Column]:
    return [
        ("Coverage", lambda result: f"{result.coverage:.0%}"),
        ("Popular", lambda result: f"{result.popularity_bias:.0%}"),
    ]


def _groups(task: Task) -> list[Column]:
    def column(place: int, name: str) -> Column:
        return f"nDCG\n{name}", lambda result: figure(result.groups[place].ndcg.mean)

    return [column(place, group.name) for place, group in enumerate(task.results[0].groups)]


def _shorter_lists() -> list[Column]:
    def column(label: str, metric: str, k: int) -> Column:
        return f"{label}\n@{k}", lambda result: figure(getattr(result, metric)[k].mean)

    metrics = {"nDCG": "ndcg", "Recall": "recall", "Hit": "hit_rate"}
    return [column(label, metric, k) for label, metric in metrics.items() for k in CUTOFFS[:-1]]


def _settings(result: Result) -> str:
    return ", ".join(f"{name}={value}" for name, value in result.settings.items())


def _heading(task: Task) -> Text:
    counts = f"{task.lists:,} {'carts' if task.name == 'carts' else 'users'}"
    groups = [f"{group.users:,} with {group.name}" for group in task.results[0].groups]
    detail = f" ({', '.join(groups)} past items)" if groups else ""
    return Text.assemble("\n", (task.title, "bold"), f": {counts}{detail}")


def _table(task: Task, columns: Sequence[Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("Model", no_wrap=True)
    for header, cell in columns:
        table.add_column(header, justify="left" if cell is _settings else "right", overflow="fold")
    for result in task.results:
        name = result.model + ("*" if result.note else "")
        cells = [name, *(cell(result) for _, cell in columns)]
        table.add_row(*map(Text, cells), style=None if result.baseline else "bold")
    return table


def _print_split(evaluation: Evaluation, console: Console) -> None:
    split = evaluation.split
    events = f"{split.future_events:,} events to predict, from {split.past_events:,}"
    _say(console, f"Held out: {split.description} ({events}).")


def _print_notes(evaluation: Evaluation, console: Console) -> None:
    results = (result for task in evaluation.tasks for result in task.results)
    limits = dict.fromkeys(
        f"* {result.model} was {result.note}." for result in results if result.note
    )
    for note in (*limits, *evaluation.notes):
        _say(console, note)


def _say(console: Console, text: str) -> None:
    console.print(Text(text))
