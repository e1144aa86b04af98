"""Training time and memory: by stage, beside Cornac and implicit, and by size. Prints Markdown.

python -m benchmarks.training stages [--log FILE]
NEXTPICK_DATA=DIR python -m benchmarks.training peers --cornac PYTHON
python -m benchmarks.training scaling --sizes 1M 10M
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks import datasets
from benchmarks.synthetic import write_log
from benchmarks.tables import Rows, print_table
from nextpick.bundle.format import read_manifest
from nextpick.bundle.repository import ModelRepository
from nextpick.errors import NextpickError
from nextpick.scorers.base import Scorer
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import Split
from nextpick_training.engine.trainer import Trainer
from nextpick_training.evaluation.baselines.libraries import Factors
from nextpick_training.evaluation.metrics import measure
from nextpick_training.evaluation.printing import figure
from nextpick_training.models import PAPER_MODELS, create_model
from nextpick_training.models.papers.mlp import tower
from nextpick_training.models.papers.pointwise import NEGATIVES
from nextpick_training.settings import Settings

MODELS = {
    "default": [],
    **{name: ["--model", name] for name in PAPER_MODELS},
    "npe": ["--preset", "paper"],
}
SIZES = {  # Events, users, items.
    "100k": (100_000, 2_000, 1_000),
    "1M": (1_000_000, 20_000, 100_000),
    "10M": (10_000_000, 200_000, 100_000),
    "5M": (5_000_000, 100_000, 100_000),
    "50M": (50_000_000, 1_000_000, 100_000),
    "1M-items": (4_000_000, 200_000, 1_000_000),
}
STAGES = ("read", "fit", "rerank", "evaluate", "refit", "index")
RUN_HEADER = ["total, s", *STAGES, "export and start-up", "peak GB"]
FACTORS = 32


class Run(NamedTuple):
    seconds: float
    stages: dict[str, float]
    peak_bytes: int

    def cells(self) -> list[str]:
        stages = [self.stages.get(stage, 0) for stage in STAGES]
        times = (self.seconds, *stages, self.seconds - sum(stages))
        return [*(f"{seconds:.1f}" for seconds in times), f"{self.peak_bytes / 1e9:.2f}"]


def run_train(log: Path, *flags: str, **variables: str) -> Run:
    """The whole command, in a process of its own. The peak is that of its largest process."""
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "nextpick_cli", "train", str(log), "--out", out, *flags]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=sys.stderr, env=os.environ | variables) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise NextpickError(f"Training on {log.name} failed, as shown above.")
        card = read_manifest(ModelRepository(Path(out)).current_folder()).card
    return Run(seconds, card.seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def generated(folder: Path, size: str) -> Path:
    """Written by another process, because a child's peak memory starts from its parent's."""
    path = folder / f"{size}.parquet"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(write_log, path, *SIZES[size]).result()


def stages(log: Path, models: Sequence[str], flags: Sequence[str]) -> Rows:
    yield log.name, *RUN_HEADER
    for model in models:
        yield model, *run_train(log, *MODELS[model], *flags).cells()


def scaling(folder: Path, sizes: Sequence[str], model: str, flags: Sequence[str]) -> Rows:
    yield f"{model}: events, users, items", *RUN_HEADER
    for size in sizes:
        run = run_train(generated(folder, size), *MODELS[model], *flags)
        yield "; ".join(f"{count:,}" for count in SIZES[size]), *run.cells()


def our_neumf(log: Interactions, epochs: int) -> tuple[float, Scorer]:
    settings = Settings(model="neumf", dim=FACTORS, epochs=epochs, device="cpu")
    nothing_held = Split.of(log, np.zeros(len(log), np.bool_), "last")
    with Trainer(settings) as trainer:
        start = time.perf_counter()
        scorer = create_model(settings, trainer).fit(nothing_held)
        return time.perf_counter() - start, scorer


def cornac_neumf(log: Interactions, epochs: int, python: str, folder: Path) -> tuple[float, Scorer]:
    """The same network, with Cornac's own batch size and learning rate."""
    given, result, pairs = folder / "pairs.npz", folder / "result.npz", log.liked.tocoo()
    recipe: dict[str, Any] = {"widths": tower(FACTORS), "epochs": epochs, "negatives": NEGATIVES}
    np.savez(given, users=pairs.row, items=pairs.col, shape=pairs.shape, **recipe)
    script = Path(__file__).with_name("cornac_neumf.py")
    subprocess.run([python, "-I", script, given, result], check=True)
    with np.load(result) as found:
        identity = np.eye(log.n_items, dtype=np.float32)
        return found["seconds"].item(), Factors({"users": found["scores"], "items": identity})


def implicit_als(log: Interactions, epochs: int) -> tuple[float, Scorer]:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, 30, 4, iterations=epochs, random_state=0)
        start = time.perf_counter()
        model.fit(sparse.csr_matrix(log.liked), show_progress=False)
        seconds = time.perf_counter() - start
    return seconds, Factors({"users": model.user_factors, "items": model.item_factors})


def peers(folder: Path, cornac: str | None, cornac_epochs: int) -> Rows:
    """Each row is a run of its own, so the table gives the time to each level of quality."""
    log = datasets.movielens().past

    def row(name: str, epochs: int, seconds: float, scorer: Scorer) -> list[str]:
        per_query = measure(scorer, datasets.movielens_sampled(), 10)
        samples = epochs * log.liked.nnz * (1 + NEGATIVES)
        rate = f"{samples / seconds:,.0f}" if "NeuMF" in name else ""
        quality = (
            figure(float(metric(10).mean())) for metric in (per_query.hit_rate, per_query.ndcg)
        )
        return [name, str(epochs), f"{seconds:.1f}", rate, *quality]

    yield "ML-1M", "epochs", "seconds", "samples/s", "sampled HR@10", "sampled nDCG@10"
    if cornac:
        yield row("Cornac NeuMF", cornac_epochs, *cornac_neumf(log, cornac_epochs, cornac, folder))
    for epochs in (1, 3, 12):
        yield row("nextpick NeuMF", epochs, *our_neumf(log, epochs))
    for epochs in (3, 15):
        yield row("implicit ALS, 64 factors", epochs, *implicit_als(log, epochs))
    run = run_train(datasets.data_file("ml-1m-ncf/ml-1m.train.rating.gz"), *MODELS["neumf"])
    yield "`train --model neumf`, whole command", "", f"{run.seconds:.1f}", "", "", ""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.training", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["stages", "peers", "scaling"])
    parser.add_argument("--log", type=Path, help="For stages. By default, a generated log.")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["1M", "10M", "1M-items"])
    parser.add_argument("--epochs", help="A cap for stages and scaling.")
    parser.add_argument("--cornac", metavar="PYTHON", help="A Python with cornac and torch.")
    parser.add_argument("--cornac-epochs", type=int, default=1)
    options = parser.parse_args()
    flags = ["--epochs", options.epochs] if options.epochs else []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "stages" in options.parts:
            print_table(stages(options.log or generated(folder, "100k"), options.models, flags))
        if "scaling" in options.parts:
            for model in options.models:
                print_table(scaling(folder, options.sizes, model, flags))
        if "peers" in options.parts:
            print_table(peers(folder, options.cornac, options.cornac_epochs))


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
