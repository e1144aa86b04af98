"""`nextpick evaluate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field, ValidationError
from rich.console import Console

from nextpick.errors import NextpickError
from nextpick.remote.url import Source
from nextpick_cli.flags import POSITIONAL
from nextpick_cli.remote import LOGS, SourceOptions, fetched
from nextpick_training.evaluation.html_report import html_report, is_report
from nextpick_training.evaluation.printing import print_evaluation
from nextpick_training.evaluation.report import Evaluation
from nextpick_training.ingest import print_reading, read_log
from nextpick_training.settings import Settings

ModelName: Any = Settings.model_fields["model"].annotation
USUAL_MODELS = ("npe", "neumf")


class Options(SourceOptions, Settings):
    """Hold out the end of a log, and compare our models with tuned baselines on it."""

    logs: Annotated[list[Source], POSITIONAL] = Field(description=LOGS)
    model: tuple[ModelName, ...] = Field(  # type: ignore[assignment]
        default=(),
        description=f"A model to compare: {', '.join(get_args(ModelName))}. Repeat it for several. "
        f"Default: {' and '.join(USUAL_MODELS)}.",
    )
    no_search: bool = Field(
        default=False, description="Give each baseline its usual settings. Quicker, but less fair."
    )
    as_json: bool | Path = Field(
        default=False, alias="json", description="Print JSON, or write it to FILE."
    )
    report: Path | None = Field(
        default=None, description="Write the charts to this file, as one self-contained HTML page."
    )

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.model or USUAL_MODELS))


def run(options: Options) -> None:
    from nextpick_training.pipeline import evaluate

    if isinstance(options.as_json, Path):
        _check_destination("--json", options.as_json, _is_evaluation)
    if options.report:
        _check_destination("--report", options.report, is_report)
        if options.report == options.as_json:
            raise NextpickError("--report and --json name the same file. Give each its own.")
    messages = Console(stderr=True)
    with fetched(options.logs, options) as files:
        log, reading = read_log(*files)
    print_reading(reading, messages)
    models = [options.of_model(name) for name in options.models]
    evaluation = evaluate(
        log, models, not options.no_search, lambda name: messages.print(f"Fitting {name}")
    )
    if options.report:
        options.report.write_text(html_report(evaluation, reading), encoding="utf-8")
        messages.print(f"Wrote the report to {options.report}.", markup=False, highlight=False)
    if options.as_json is True:
        print(evaluation.model_dump_json(indent=2))
        return
    print_evaluation(evaluation)
    if options.as_json:
        options.as_json.write_text(evaluation.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _check_destination(flag: str, path: Path, ours: Callable[[bytes], bool]) -> None:
    """In `--json a.csv b.csv` the first log is taken for FILE, and must not be lost."""
    if not path.parent.is_dir():
        raise NextpickError(f"{flag}: there is no folder {path.parent}. Create it first.")
    if path.exists() and not _replaceable(path, ours):
        raise NextpickError(
            f"{flag} would replace {path}, which it did not write. "
            f"Name another file, or put {flag} after the logs."
        )


def _replaceable(path: Path, ours: Callable[[bytes], bool]) -> bool:
    with path.open("rb") as file:
        text = file.read(1 << 22)
    return not text or ours(text)


def _is_evaluation(text: bytes) -> bool:
    try:
        return bool(Evaluation.model_validate_json(text))
    except ValidationError:
        return False
