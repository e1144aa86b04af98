"""Segment's calls, as its libraries and its webhooks send them."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

from nextpick_service.http.limits import MAX_BODY
from nextpick_training.ingest import read_log
from tests.support.logs import events, read
from tests.support.processes import Service, nextpick, require
from tests.support.trackers import segment_story

PAGE = Path(__file__).parents[3] / "docs/trackers.md"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("segment") / "store.db"


@pytest.fixture(scope="module")
def shop(planted, store):
    keys = {"NEXTPICK_API_KEY": "ask", "NEXTPICK_ADMIN_KEY": "rule"}
    with Service("--models", planted, "--store", store, **keys) as service:
        yield service


def send(shop, body, route="batch"):
    answer = shop.http.post(f"/v1/{route}", json=body, headers={"x-api-key": "ask"})
    assert answer.status_code == 200, answer.text
    return answer.json()["accepted"], answer.json()["skipped"]


def seen(shop, user):
    answer = shop.http.get(f"/users/{user}/history", headers={"x-api-key": "rule"})
    return sorted(event["item"] for event in answer.json()["events"])


def view(user, **properties):
    return {"userId": user, "event": "Product Viewed", "properties": properties}


def test_calls_mean_what_a_file_of_them_does_and_count_once(shop, store, tmp_path):
    story = json.dumps(segment_story()).replace('"mug"', '"i1"')
    assert send(shop, {"batch": json.loads(story)}) == (8, 2)
    assert send(shop, json.loads(story), "track") == (0, 10)
    assert nextpick("events", "sent.csv", "--store", store, cwd=tmp_path).returncode == 0
    logged, _ = read(tmp_path, story)
    archive = tmp_path / "sent.csv"
    both, reading = read_log([tmp_path / "log.csv", archive])
    assert events(both) == events(logged)
    assert reading.skipped["copy of a stored event"] == 8


def test_each_way_to_send_the_key(shop):
    def status(key_in_body=None, **options):
        call = {"batch": [], "writeKey": key_in_body}
        return shop.http.post("/v1/batch", json=call, **options).status_code

    assert status("ask") == status(auth=("ask", "")) == 200
    assert status() == status("as") == status("ask", auth=("as", "")) == status("é") == 401


def test_gzip_is_unpacked_within_the_limit(shop):
    def post(body):
        return shop.http.post("/v1/batch", content=body, headers={"content-encoding": "gzip"})

    call = {"batch": [view("zip", product_id="i2")], "writeKey": "ask"}
    assert post(gzip.compress(json.dumps(call).encode())).json()["accepted"] == 1
    assert post(b"plain").status_code == 400
    shop.http.headers["x-api-key"] = "ask"
    assert post(gzip.compress(b" " * 50 * MAX_BODY)).status_code == 413
    del shop.http.headers["x-api-key"]


def test_a_bad_message_fails_no_other(shop):
    batch = [
        view("bo", product_id="i1", price="$5", quantity=[]),
        view("bo", product_id="i2", price=-1),
        view("bo", product_id="x" * 300),
        view("bo", product_id="i3") | {"timestamp": "soon"},
        view("bo", product_id="i4", rating=11) | {"event": "Product Reviewed"},
        view(None, product_id="i5"),
        view("bo") | {"properties": []},
        None,
    ]
    assert send(shop, {"batch": batch}) == (2, 6)
    assert seen(shop, "bo") == ["i1", "i2"]


def test_the_sku_is_the_id_where_only_that_is_known(shop):
    products = [{"product_id": 9001, "sku": "i7"}, {"product_id": "i8", "sku": "i9"}]
    assert send(shop, view("cy", products=products), "track") == (2, 0)
    assert seen(shop, "cy") == ["i7", "i8"]


def test_identify_merges_the_visitor(shop):
    anonymous = view(None, product_id="i3") | {"anonymousId": "77"}
    sign_in = {"type": "identify", "userId": "di", "anonymousId": "77", "traits": {}}
    assert send(shop, {"batch": [anonymous, sign_in, sign_in]}) == (1, 0)
    assert (seen(shop, "di"), seen(shop, "session:77")) == (["i3"], [])


def test_the_manuals_call(shop):
    [call] = [b for b in re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S) if "curl" in b]
    call = call.replace("curl", f"{require('curl')} --noproxy '*'")
    script = "NEXTPICK_API_KEY=ask\n" + call.replace("localhost:8000", shop.url)
    answer = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    assert json.loads(answer) == {"success": True, "accepted": 2, "skipped": 0, "sign_ins": 0}
