"""Real processes for tests: Redis, a Redis cluster and the service, each on free loopback ports."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from tempfile import NamedTemporaryFile, TemporaryFile

import httpx
import pytest
import redis

from tests.support.forks import Fork

PATIENCE = 60
NEXTPICK = MODULE = [sys.executable, "-m", "nextpick_cli"]
READ_AT_START = ("PYTHON", "NUMBA_", "OMP_")
"""Variables that a forked command would get too late."""


def require(program):
    """The path of a program. Without it the test is skipped, or fails in CI."""
    if path := shutil.which(program):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def eventually(check, seconds=PATIENCE):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


def environment(**variables):
    """Ours, without any NEXTPICK_* setting but those given."""
    return {k: v for k, v in os.environ.items() if not k.startswith("NEXTPICK_")} | variables


def start(words, cwd, variables, stdout, stderr):
    """A command in a group of its own. It is forked, unless how it starts is part of the test."""
    words = list(map(str, words))
    options = {"cwd": cwd, "env": environment(**variables), "stdout": stdout, "stderr": stderr}
    if NEXTPICK is MODULE and words and not any(v.startswith(READ_AT_START) for v in variables):
        return Fork(words, **options)
    return subprocess.Popen([*NEXTPICK, *words], process_group=0, **options)


def nextpick(*args, cwd=None, **variables):
    """Run a command to its end."""
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = start(args, cwd, variables, stdout, stderr)
        try:
            status = process.wait(600)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(args, status, stdout.read(), stderr.read())


class RedisServer:
    """Persistent in `folder`, as the manual says to run it."""

    def __init__(self, folder, *options, port=None):
        folder.mkdir(exist_ok=True)
        self.port = port or free_ports(1)[0]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, socket_timeout=PATIENCE)
        self._command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self._command += ["--dir", str(folder), "--save", "", "--appendonly", "yes"]
        self._command += ["--appendfsync", "always", *options]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def _answers(self):
        assert self.process.poll() is None, "redis-server did not start"
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


def start_cluster(folder, stack):
    """Three primaries and their replicas, as pairs."""
    options = ["--cluster-enabled", "yes", "--cluster-node-timeout", "1500"]
    options += ["--repl-diskless-sync-delay", "0", "--cluster-replica-validity-factor", "0"]
    ports = free_ports(12)
    nodes = [
        stack.enter_context(
            RedisServer(folder / str(port), *options, "--cluster-port", str(bus), port=port)
        )
        for port, bus in zip(ports[:6], ports[6:], strict=True)
    ]

    def cluster(node, *words):
        return node.client.execute_command("CLUSTER", *words)

    for number, node in enumerate(nodes[:3]):
        cluster(node, "ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
        cluster(node, "SET-CONFIG-EPOCH", number + 1)
    for node in nodes[1:]:
        cluster(node, "MEET", "127.0.0.1", ports[0], ports[6])
    pairs = list(zip(nodes[:3], nodes[3:], strict=True))
    for primary, replica in pairs:
        name = cluster(primary, "MYID")
        eventually(lambda name=name, replica=replica: name in cluster(replica, "NODES"))
        cluster(replica, "REPLICATE", name)
    eventually(lambda: all(r.client.info().get("master_link_status") == "up" for _, r in pairs))
    eventually(lambda: all(cluster(node, "NODES").count(b"slave") == 3 for node in nodes))
    eventually(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in nodes))
    return pairs


class Service:
    """`nextpick serve` on a free port, or any `command` that prints its URL when it is ready."""

    def __init__(self, *args, command=("serve", "--port", "0"), cwd=None, **variables):
        self._output = NamedTemporaryFile("a")  # noqa: SIM115
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False, verify=False)
        self.process = start([*command, *args], cwd, variables, self._output, self._output)
        try:
            self.http.base_url = self.url = eventually(self._announced, 5 * PATIENCE)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._output.close()

    def output(self):
        with open(self._output.name) as file:  # noqa: PTH123
            return file.read()

    def log(self):
        return [json.loads(line) for line in self.output().splitlines() if line.startswith("{")]

    def json(self, method, path, body=None, **query):
        """The body of an answer that must be a 200."""
        answer = self.http.request(method, path, json=body, params=query or None)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def get(self, path, **query):
        return self.json("GET", path, **query)

    def items(self, path, **query):
        """The ids in a list."""
        return [pick["item"] for pick in self.get(path, **query)["items"]]

    def click(self, user, *items, **fields):
        return self.json("POST", "/events", [{"user": user, "item": i, **fields} for i in items])

    def _announced(self):
        assert self.process.poll() is None, self.output()
        found = re.search(r"http://127\.0\.0\.1:\d+", self.output())
        return found and found.group()
