"""An evaluation as terminal tables, at most 100 columns wide."""

from collections.abc import Callable, Sequence
from typing import Literal

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nextpick_training.evaluation.report import (
    CUTOFFS,
    LIVE_POPULARITY,
    LIVE_RULES,
    MAIN_K,
    REPLAY_K,
    Believability,
    Estimate,
    Evaluation,
    Replayed,
    Result,
    Task,
)

type Column = tuple[str, Callable[[Result], str]]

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
    if replay := evaluation.replay:
        _print_replay(replay, [], console)
    for task in evaluation.tasks:
        console.print(_heading(task), _table(task, [*_headline(), *_spread()]), sep="\n")
    _print_notes(evaluation, console)


def print_evaluation(evaluation: Evaluation, console: Console | None = None) -> None:
    """Every metric, the activity groups and the settings that the baselines chose."""
    console = console or Console()
    _print_split(evaluation, console)
    if replay := evaluation.replay:
        _print_replay(replay, [("\nSettings", _settings)], console)
        _say(console, "Only our models and the live baselines follow the events as they come.")
        if len(replay.periods) > 1:
            title = Text(f"\nnDCG@{REPLAY_K} by hours since training", "bold")
            console.print(title, _periods(replay))
    for task in evaluation.tasks:
        console.print(_heading(task), _table(task, [*_headline(), *_groups(task), *_spread()]))
        console.print(_table(task, [*_shorter_lists(), ("\nSettings", _settings)]))
        _say(console, f"Popular is {task.popularity_bias:.0%} in the held-out events themselves.")
    if found := evaluation.believability:
        console.print(Text("\nBelievability of the items' top 10s", "bold"), _faults(found))
    _say(console, "\n" + LEGEND)
    _print_notes(evaluation, console)


def figure(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def _with_interval(estimate: Estimate) -> str:
    reach = max(estimate.high - estimate.mean, estimate.mean - estimate.low)
    return f"{figure(estimate.mean)} ±{figure(reach)}"


def _headline(k: int = MAIN_K) -> list[Column]:
    return [
        (f"nDCG\n@{k}", lambda result: _with_interval(result.ndcg[k])),
        (f"Recall\n@{k}", lambda result: _with_interval(result.recall[k])),
        (f"Hit rate\n@{k}", lambda result: _with_interval(result.hit_rate[k])),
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
    table = _empty_table("Model")
    for header, cell in columns:
        side: Literal["left", "right"] = "left" if cell is _settings else "right"
        table.add_column(header, justify=side, overflow="fold", max_width=48)
    for result in task.results:
        name = result.model + ("*" if result.note else "")
        cells = [name, *(cell(result) for _, cell in columns)]
        table.add_row(*map(Text, cells), style=None if result.baseline else "bold")
    return table


def _empty_table(first_column: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(first_column, no_wrap=True)
    return table


def _periods(replay: Replayed) -> Table:
    ours = [result.model for result in replay.results if not result.baseline]
    table, models = _empty_table("Hours"), [*ours, LIVE_POPULARITY, LIVE_RULES]
    for header in ("Picks", *models):
        table.add_column(header, justify="right", overflow="fold")
    for period in replay.periods:
        hours = f"{period.first_hour:,g} to {period.last_hour:,g}"
        table.add_row(hours, f"{period.lists:,}", *(_with_interval(period.ndcg[m]) for m in models))
    return table


def _faults(models: Sequence[Believability]) -> Table:
    table, days = _empty_table("Lower is better"), models[0].stale_days or 0
    for model in models:
        table.add_column(model.model, justify="right")
    for field, label in {
        "fees": "Lists with postage, a fee or an adjustment",
        "commonest": "Bought-together lists that hold the commonest item",
        "stale": f"Best-sellers' similar lists with an item unsold for {days:g} days",
        "unproven": "Best-sellers' similar lists led by an item of one user",
        "untitled": "Places taken by untitled items",
    }.items():
        if None not in (values := [getattr(model, field) for model in models]):
            table.add_row(
                label, *(format(v, "," if field == "untitled" else ".1%") for v in values)
            )
    return table


def _print_replay(replay: Replayed, more: Sequence[Column], console: Console) -> None:
    detail = (
        f": {replay.lists:,} picks ({replay.unknown_users:.0%} by new users, "
        f"{replay.unseen_items:.0%} of new items)"
    )
    ndcg, _, hit_rate = _headline(REPLAY_K)  # With one target, recall is the hit rate.
    table = _table(replay, [ndcg, hit_rate, _spread()[0], *more])
    console.print(Text.assemble("\n", (replay.title, "bold"), detail), table)


def _print_split(evaluation: Evaluation, console: Console) -> None:
    split = evaluation.split
    events = f"{split.future_events:,} events to predict, from {split.past_events:,}"
    _say(console, f"Held out: {split.description} ({events}).")


def _print_notes(evaluation: Evaluation, console: Console) -> None:
    tasks = [evaluation.replay, *evaluation.tasks]
    results = (result for task in tasks if task for result in task.results)
    limits = dict.fromkeys(
        f"* {result.model} was {result.note}." for result in results if result.note
    )
    for note in (*limits, *evaluation.notes):
        _say(console, note)


def _say(console: Console, text: str) -> None:
    console.print(Text(text))
