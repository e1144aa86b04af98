"""Logs behind a real nginx, and in a real S3 server."""

import gzip

import pytest

from tests.support import servers
from tests.support.processes import free_ports

LOG = "".join(["user,item\n", *(f"u{n % 50},i{n**3 % 99991}\n" for n in range(5000))]).encode()
LOCATIONS = """
location /private/ { alias ./; auth_basic shop; auth_basic_user_file logins; }
location /signed/ { alias ./; if ($arg_token != hunter2) { return 403; } }
location /moved { return 302 /log.csv; }
location /packed/ { alias ./; gzip on; gzip_types *; chunked_transfer_encoding off; }
location /chunked/ { alias ./; ssi on; ssi_types *; }
location /endless/ { alias ./; ssi on; ssi_types *; chunked_transfer_encoding off; }
"""


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    (folder / "log.csv").write_bytes(LOG)
    (folder / "logins").write_text(f"shop:{{PLAIN}}{servers.PASSWORD}\n")
    with servers.nginx(folder, LOCATIONS) as port:
        yield port


@pytest.mark.parametrize(
    "path", ["log.csv", "signed/log.csv?token=hunter2", "packed/log.csv", "chunked/log.csv"]
)
def test_a_download_is_whole_or_an_error(port, inspect, path):
    reading = inspect(f"http://127.0.0.1:{port}/{path}")
    assert (reading["events"], reading["files"][0]["name"]) == (5000, "log.csv")
    with servers.Relay(port, limit=10_000) as relay:
        assert inspect(f"http://127.0.0.1:{relay.port}/{path}").startswith("error: Cannot ")


def test_a_download_that_cannot_show_its_end_is_refused(port, inspect):
    assert "without its length" in inspect(f"http://127.0.0.1:{port}/endless/log.csv")


def test_logins_and_redirects(port, inspect, monkeypatch, tmp_path):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    private = f"127.0.0.1:{port}/private/log.csv"
    assert inspect(f"http://shop:{servers.ESCAPED}@{private}")["events"] == 5000
    assert "401" in inspect(f"http://shop:hunter2@{private}")
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login shop password {servers.PASSWORD}")
    assert inspect(f"http://{private}")["events"] == 5000
    assert inspect(f"http://127.0.0.1:{port}/moved")["events"] == 5000


def test_failures_name_their_cause_and_no_token(port, inspect):
    assert "404" in inspect(f"http://127.0.0.1:{port}/nothing?token=hunter2")
    assert "refused" in inspect(f"http://127.0.0.1:{free_ports(1)[0]}/a?token=hunter2")
    assert "SSL" in inspect(f"https://127.0.0.1:{port}/log.csv?token=hunter2")
    assert "InvalidURL" in inspect("http:///a?token=hunter2")
    assert "was not kept" in inspect(f"http://127.0.0.1:{port}/signed/log.csv?token=***")


@pytest.fixture
def bucket(s3):
    objects = {
        "logs/2024/01.csv": LOG,
        "logs/2024/02.csv.gz": gzip.compress(LOG),
        "logs/2025/01.csv": LOG,
        "logs/2025/_SUCCESS": b"",
        "logs/products.csv": b"item,title\ni1,Mug\n",
        "logs-of-others/[1].csv": LOG,
    }
    for key, body in objects.items():
        s3.put_object(Bucket="shop", Key=key, Body=body)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("logs/2024/01.csv", 1),
        ("logs-of-others/[1].csv", 1),
        ("logs/*/01.csv", 2),
        ("logs/202?", 3),
        ("logs/**/*.gz", 1),
        ("logs/", 3),
        ("logs", 3),
    ],
)
def test_patterns_and_prefixes(bucket, inspect, pattern, files):
    items = "--items", "s3://shop/logs/products.csv", "--other-items", "list"
    reading = inspect(f"s3://shop/{pattern}", *items)
    assert (reading["events"], reading["titled_items"]) == (5000 * files, 1)


def test_a_buckets_failures(bucket, seaweedfs, inspect, monkeypatch):
    log = "s3://shop/logs/2024/01.csv"
    assert "No object matches" in inspect("s3://shop/logs/*.json")
    assert "NoSuchBucket" in inspect("s3://nobody/logs/")
    assert "several objects" in inspect(log, "--items", "s3://shop/logs/")
    assert "AWS_SECRET_ACCESS_KEY" in inspect("s3://shop:hunter2@shop/logs/")
    with servers.Relay(seaweedfs[0], limit=20_000) as relay, monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{relay.port}")
        assert "total bytes expected" in inspect(log)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert "SignatureDoesNotMatch" in inspect(log)
