"""The GPU tests, then the GPU benchmark, on generated data. Prints Markdown.

python -m benchmarks.gpu
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.synthetic import write_log
from benchmarks.tables import Rows, print_table
from benchmarks.training import RUN_HEADER, run_train
from nextpick.errors import NextpickError
from nextpick_training.engine.device import choose_device
from nextpick_training.engine.trainer import Schedule, Trainer
from nextpick_training.ingest import read_log
from nextpick_training.models.papers.gmf import Gmf
from nextpick_training.models.papers.losses import cross_entropy
from nextpick_training.models.papers.mlp import Mlp
from nextpick_training.models.papers.neumf import Neumf
from nextpick_training.models.papers.pointwise import NEGATIVES, Classifier
from nextpick_training.models.papers.sampling import Pairs
from nextpick_training.settings import Settings

TESTS = Path(__file__).parents[1] / "tests/training/engine/test_devices.py"
LARGE_LOG = (20_000_000, 138_000, 27_000)
SMALL_LOG = (1_000_000, 20_000, 10_000)
"""Events, users and items."""
FACTORS, WIDTHS = 64, (256, 256, 128, 64)
BATCH_SIZES = (2**18, 2**20)
EPOCHS = 3


def neumf_rates(log: Path, settings: Settings) -> Rows:
    """Shuffling and sampling are timed. Each rate follows an epoch that warms the device up."""
    yield "NeuMF, examples in a batch", "samples/s"
    pairs = Pairs(read_log([log])[0])
    sizes = pairs.n_users, pairs.n_items
    for batch_size in BATCH_SIZES:
        with Trainer(settings) as trainer:
            network = Neumf(Gmf(*sizes, FACTORS), Mlp(*sizes, WIDTHS))
            classifier = Classifier(network, pairs, cross_entropy, NEGATIVES, batch_size)
            trainer.fit("warm-up", classifier, Schedule(1, 0.005, mixed_precision=True))
            start = time.perf_counter()
            trainer.fit("timed", classifier, Schedule(EPOCHS, 0.005, mixed_precision=True))
            seconds = time.perf_counter() - start
        yield f"{batch_size:,}", f"{EPOCHS * len(pairs) * (1 + NEGATIVES) / seconds:,.0f}"


def default_model(log: Path, device: str) -> Rows:
    yield "The default model", *RUN_HEADER
    yield device, *run_train(log, "--device", device).cells()
    yield "two CPU threads", *run_train(log, "--device", "cpu", OMP_NUM_THREADS="2").cells()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--shrink", type=int, default=1, help="Divide the logs' sizes by this.")
    options = parser.parse_args()
    device = choose_device(options.device)
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "--noconftest", TESTS])
    print(f"\n{torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'}")
    with TemporaryDirectory() as scratch:
        log = Path(scratch) / "log.parquet"
        write_log(log, *(count // options.shrink for count in SMALL_LOG))
        print_table(default_model(log, options.device))
        write_log(log, *(count // options.shrink for count in LARGE_LOG))
        print_table(neumf_rates(log, Settings(device=options.device)))
    sys.exit(tests.returncode)


if __name__ == "__main__":
    try:
        main()
    except NextpickError as error:
        sys.exit(f"error: {error}")
