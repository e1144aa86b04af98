"""The built wheel, in a new environment outside the checkout. Run it with `make test-wheel`."""

import subprocess
import sys
from importlib.metadata import distributions

from tests.packaging.shop import ROOT, order_lines
from tests.support import processes
from tests.support.bundles import publish_planted
from tests.support.logs import save_workbook
from tests.support.processes import nextpick

CONSOLE = ROOT / "service/nextpick_service/console"
TORCH = ("torch", "triton", "nvidia", "cuda")


def lend_torch(packages):
    """Link this environment's torch and CUDA libraries, which are gigabytes to download again."""
    for lent in (d for d in distributions() if d.name.startswith(TORCH)):
        for name in {file.parts[0] for file in lent.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(lent.locate_file(name))


def test_the_wheel_serves_without_torch_and_trains_with_its_extra(tmp_path, serve, monkeypatch):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True)

    def install(extra=""):
        flags = "-q", "--no-compile", "-c", ROOT / "constraints.txt"
        run(scripts / "pip", "install", *flags, f"{wheel}{extra}")

    run(sys.executable, "-m", "build", ROOT, "--outdir", "dist")  # By way of the source archive.
    run(sys.executable, "-m", "venv", "venv")
    [wheel], scripts = tmp_path.glob("dist/*.whl"), tmp_path / "venv/bin"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(processes, "NEXTPICK", [scripts / "nextpick"])
    save_workbook(tmp_path / "orders.xlsx", Orders=order_lines())

    install()
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    assert not (packages / "torch").exists()
    publish_planted(tmp_path / "planted")
    service = serve("--models", "planted")
    service.click("visitor", "i7")
    assert service.get("/recommend/visitor")["source"] == "personal"
    assert service.http.get("/").content == (CONSOLE / "index.html").read_bytes()
    assert service.http.get("/docs").status_code == 200
    for file in filter(lambda path: path.is_file(), CONSOLE.rglob("*")):
        served = service.http.get(f"/console/{file.relative_to(CONSOLE).as_posix()}")
        assert served.content == file.read_bytes(), file
    for command in (
        ["models", "--models", "planted"],
        ["export", "--models", "planted"],
        ["events"],
    ):
        done = nextpick(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    for command in (["train", "orders.xlsx"], ["inspect", "orders.xlsx"], ["demo", "--train-only"]):
        refused = nextpick(*command, cwd=tmp_path)
        assert "[train]" in refused.stderr and "Traceback" not in refused.stderr

    lend_torch(packages)
    install("[train]")
    trained = nextpick("train", "orders.xlsx", cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    similar = serve().items("/items/tea-1/similar", n=5)
    assert [item[:3] for item in similar] == ["tea"] * 5
