"""Compose's file as its `config` resolves it, and its containers' commands as plain processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from nextpick.bundle.repository import ModelRepository
from tests.packaging.shop import ROOT, write_orders
from tests.support import processes
from tests.support.bundles import planted_bundle
from tests.support.processes import Service, environment, eventually, require

ENTRY = [sys.executable, ROOT / "docker/entry.py"]


def resolve(project, *files, **dotenv):
    """The services of a copy of our files in `project`, with these variables in its .env."""
    shutil.copy(ROOT / "docker-compose.yml", project)
    shutil.copytree(ROOT / "docker", project / "docker", dirs_exist_ok=True)
    (project / ".env").write_text("".join(f"{name}={value}\n" for name, value in dotenv.items()))
    flags = [f"--file={file}" for file in ("docker-compose.yml", *files)]
    command = [require("docker-compose"), *flags, "config"]
    config = subprocess.check_output(command, cwd=project, env={"PATH": os.environ["PATH"]})
    return yaml.safe_load(config)["services"]


class Stack:
    """Each container's command and variables, with links in place of the mounts."""

    def __init__(self, project, redis_url):
        self.project, self.home = project, project / "srv"
        self.loopback = {"NEXTPICK_REDIS": redis_url, "NEXTPICK_PORT": "0"}
        self.shop = ModelRepository(self.home / "models/shop")
        for volume in ("archive", "input", "keys", "models"):
            (self.home / volume).mkdir(parents=True)

    def configure(self, **dotenv):
        self.services = resolve(self.project, **dotenv)
        for mount in self.services["trainer"]["volumes"]:
            if isinstance(mount, dict) and mount["type"] == "bind":
                link = self.home / Path(mount["target"]).relative_to("/srv")
                link.unlink(missing_ok=True)
                link.symlink_to(self.project / mount["source"])

    def variables(self, name):
        return self.services[name]["environment"] | self.loopback

    def trainer(self, *command, succeeds=True):
        """What it prints."""
        command = command or self.services["trainer"]["command"]
        done = processes.nextpick(*command, cwd=self.home, **self.variables("trainer"))
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def key(self, name):
        return (self.home / "keys" / name).read_text().strip()

    @contextmanager
    def service(self):
        command = self.services["service"]["command"]
        with Service(command=command, cwd=self.home, **self.variables("service")) as service:
            assert service.http.get("/recommend/anyone").status_code == 401
            service.http.headers["Authorization"] = f"Bearer {self.key('admin')}"
            yield service

    @contextmanager
    def retrainer(self):
        """Gives a function that returns what it has printed."""
        command = [*ENTRY, *self.services["retrainer"]["command"]]
        env, path = environment(**self.variables("retrainer")), self.project / "retrainer.txt"
        with (
            path.open("w") as file,
            subprocess.Popen(
                command, cwd=self.home, env=env, stdout=file, stderr=file, process_group=0
            ) as process,
        ):
            try:
                yield path.read_text
            finally:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def stack(tmp_path, redis_server, monkeypatch):
    monkeypatch.setattr(processes, "NEXTPICK", ENTRY)
    return Stack(tmp_path, redis_server.url)


def is_healthy(url):
    """By the image's own check."""
    dockerfile = (ROOT / "docker/Dockerfile").read_text()
    *_, script = json.loads(re.search(r"HEALTHCHECK.*?CMD (.*?)$", dockerfile, re.S | re.M)[1])
    script = script.replace("8000", url.rpartition(":")[2])
    return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_the_defaults_are_safe(tmp_path):
    services = resolve(tmp_path)
    assert [name for name in services if "ports" in services[name]] == ["service"]
    [port] = services["service"]["ports"]
    assert "127.0.0.1" in str(port)
    assert not any(services["service"]["environment"].values())
    durable = "--appendonly yes --appendfsync always --maxmemory-policy noeviction"
    assert durable in " ".join(services["redis"]["command"])


def test_the_gpu_file_gives_both_trainers_a_gpu_and_a_torch_for_it(tmp_path):
    services = resolve(tmp_path, "docker/gpu.yml", PIP_EXTRA_INDEX_URL="file:///cpu-builds")
    for trainer in (services["trainer"], services["retrainer"]):
        [device] = trainer["deploy"]["resources"]["reservations"]["devices"]
        assert device["capabilities"] == ["gpu"]
        assert trainer["build"]["args"] == {"PIP_EXTRA_INDEX_URL": ""}


@pytest.mark.parametrize(
    ("dotenv", "message"),
    [
        ({}, "Put NEXTPICK_LOG="),
        ({"NEXTPICK_RETRAIN_HOURS": "daily"}, "NEXTPICK_RETRAIN_HOURS"),
        ({"NEXTPICK_LOG": "./docker", "NEXTPICK_TRAIN_FLAGS": "--user-col it's"}, "as in a shell"),
    ],
)
def test_a_wrong_variable_is_named(stack, dotenv, message):
    stack.configure(**dotenv)
    assert message in stack.trainer("train", succeeds=False)


def test_from_the_demo_to_a_shop_that_retrains(stack):
    """The demo's model is planted: `tests/cli/test_train.py` trains the real one."""
    (planted := planted_bundle()).manifest.card.synthetic = True
    ModelRepository(stack.home / "models/demo").publish(planted)
    stack.configure()
    assert "sample shop's model is already in models/demo" in stack.trainer()
    with stack.service() as demo:
        assert demo.get("/model")["synthetic"] and is_healthy(demo.url)
        demo.click("u0", *demo.items("/recommend/u0", n=3))
        keys = stack.key("api"), stack.key("admin")
        assert not any(key in demo.output() for key in keys)
    assert not is_healthy(demo.url)

    orders = write_orders(stack.project / "my logs/orders.csv")
    orders.with_name("items.csv").write_text("item,title\ntea-1,Green tea\n")
    paths = {"NEXTPICK_LOG": "./my logs", "NEXTPICK_ITEMS": "./my logs/items.csv"}
    stack.configure(**paths, NEXTPICK_TRAIN_FLAGS="--other-items list", NEXTPICK_RETRAIN_HOURS=5e-4)
    stack.trainer()
    stack.trainer()
    assert len(stack.shop.all()) == 1

    with stack.service() as shop:
        assert (stack.key("api"), stack.key("admin")) == keys
        assert shop.get("/model")["events"] == 600
        assert shop.get("/items/tea-1")["title"] == "Green tea"
        shop.click("newcomer", "tea-1", "tea-2")
        write_orders(orders, users=10)
        with stack.retrainer() as printed:
            eventually(lambda: "(refused)" in printed(), 300)
            assert "has shrunk" in printed() and len(stack.shop.all()) == 1
            write_orders(orders)
            eventually(lambda: len(stack.shop.all()) == 2, 300)
        eventually(lambda: shop.get("/model")["events"] == 602)
        eventually(lambda: "nextpick_log_events 0.0" in shop.http.get("/metrics").text)

    stack.configure(NEXTPICK_API_KEY="my own")  # The log is forgotten, and the shop stays.
    stack.trainer()
    assert "is now current" in stack.trainer("models", "rollback")
    with stack.service() as shop:
        assert (stack.key("api"), stack.key("admin")) == ("my own", keys[1])
        assert shop.get("/model")["events"] == 600
