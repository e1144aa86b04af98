"""Real servers that hold a shop's data: PostgreSQL, nginx and SeaweedFS, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import boto3
import psycopg
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import eventually, free_ports, require

PASSWORD = "hunter2-p@ss"
ESCAPED = "hunter2-p%40ss"


@contextmanager
def running(*command, stop=signal.SIGKILL, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet | options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def once_up(process, attempt, *failures):
    """What `attempt` returns, once it stops raising."""

    def tried():
        assert process.poll() is None, f"{process.args[0]} did not start"
        with suppress(*failures):
            return [attempt()]

    return eventually(tried)[0]


@contextmanager
def postgres():
    """A connection to a new server's database `postgres`, as `shop` with `PASSWORD`."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = Path(debians[-1] if debians else require("initdb")).resolve()
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL will not run as root.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, **owner)
        setup = "-D data -U shop -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run([initdb, *setup.split()], cwd=home, check=True, capture_output=True, **owner)
        [port] = free_ports(1)
        command = initdb.with_name("postgres"), "-D", "data", "-F", "-k", home, "-p", port
        with running(*command, "-h", "127.0.0.1", stop=signal.SIGQUIT, cwd=home, **owner) as server:
            url = f"postgresql://shop:{ESCAPED}@127.0.0.1:{port}/postgres"
            with once_up(
                server, lambda: psycopg.connect(url, autocommit=True), psycopg.Error
            ) as db:
                yield db


@contextmanager
def nginx(folder, locations):
    """The port of a server of the files in `folder`."""
    [port] = free_ports(1)
    temporary = "client_body proxy fastcgi uwsgi scgi".split()  # noqa: SIM905
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {" ".join(f"{name}_temp_path .;" for name in temporary)}
        server {{ listen 127.0.0.1:{port}; root .; {locations} }} }}"""
    )
    program = shutil.which("nginx", path="/usr/sbin") or require("nginx")
    with running(program, "-p", folder, "-c", "nginx.conf", "-e", "stderr") as server:
        once_up(server, lambda: socket.create_connection(("127.0.0.1", port)).close(), OSError)
        yield port


def s3_variables(port):
    """All that a client needs, so that it looks nowhere else for keys or for an endpoint."""
    return {
        # By name, so that `Service` does not take it, in a warning, for the service's own URL.
        "AWS_ENDPOINT_URL": f"http://localhost:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://localhost:{port}",
        "AWS_ACCESS_KEY_ID": "shop",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "3",
    }


@contextmanager
def seaweedfs(folder):
    """The port of an S3 server with the empty bucket `shop`, and a client of it."""
    parts = [
        f"{p}.port{grpc}" for p in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
    ]
    ports = dict(zip(parts, free_ports(len(parts)), strict=True))
    flags = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0 -s3 -dir=."
    flags += " -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=1MiB"
    flags += " -filer.localSocket=filer.sock -s3.localSocket=s3.sock -master.peers=none"
    command = [require("weed"), "server", *flags.split(), *(f"-{k}={v}" for k, v in ports.items())]
    variables = s3_variables(ports["s3.port"])
    client = boto3.Session("shop", PASSWORD, region_name="us-east-1").client(
        "s3", endpoint_url=variables["AWS_ENDPOINT_URL"], config=Config(retries={"max_attempts": 0})
    )
    with running(*command, cwd=folder, env=variables) as server:
        failures = BotoCoreError, ClientError
        once_up(server, lambda: client.create_bucket(Bucket="shop"), *failures)
        once_up(server, lambda: client.put_object(Bucket="shop", Key="up", Body=b"1"), *failures)
        yield ports["s3.port"], client
    client.close()


class Relay:
    """A network in front of a loopback port. It breaks each connection after `limit` bytes."""

    def __init__(self, port, limit=float("inf")):
        self._target, self.limit = port, limit
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self._target)) as server:
            (up := Thread(target=self._pass, args=(client, server, False), daemon=True)).start()
            self._pass(server, client, True)
            up.join()

    def _pass(self, source, sink, limited):
        sent = 0
        with suppress(OSError):
            while data := source.recv(4096):
                if limited and (sent := sent + len(data)) > self.limit:
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
