"""The manifests, without a cluster: rendered, validated, and their commands run as processes."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event

import httpx
import kubernetes_validate
import pytest
import yaml

from nextpick_service.server import DRAIN_SECONDS
from tests.support import servers
from tests.support.processes import eventually, nextpick, require

ROOT = Path(__file__).parents[2]
LOG = "user,item,time\n" + "".join(
    f"u{n % 40},i{n * n % 31},{1700000000 + n * 999}\n" for n in range(400)
)


def render(folder):
    command = [require("kubectl"), "kustomize", folder]
    text = subprocess.run(command, capture_output=True, check=True).stdout
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


def training_pod(manifests):
    return manifests["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]


@pytest.fixture(scope="module")
def base():
    return render(ROOT / "docker/kubernetes/base")


def test_the_manuals_overlay_is_valid_with_a_gpu(tmp_path):
    [overlay] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)
    (tmp_path / "nextpick").symlink_to(ROOT)
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/kustomization.yaml").write_text(overlay.replace("/base", "/gpu"))
    manifests = render(tmp_path / "shop")
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    assert manifests["ConfigMap"]["data"]["NEXTPICK_LOG"].startswith("postgresql://")
    archive, train = training_pod(manifests)["spec"]["initContainers"]
    assert (train["resources"]["limits"]["nvidia.com/gpu"], train["args"][-1]) == (
        1,
        "--device=cuda",
    )
    assert "nvidia.com/gpu" not in archive["resources"]["limits"]
    assert train["image"].startswith("registry.example/")
    assert train["envFrom"][0]["configMapRef"] == {
        "name": manifests["ConfigMap"]["metadata"]["name"]
    }


def test_only_serving_pods_get_traffic_and_they_have_time_to_drain(base):
    pod = base["Deployment"]["spec"]["template"]
    budget = base["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"]
    assert base["Service"]["spec"]["selector"] == budget == pod["metadata"]["labels"]
    assert not budget.items() <= training_pod(base)["metadata"]["labels"].items()
    [lame_duck] = re.findall(r"--lame-duck=(\d+)", str(pod["spec"]["containers"][0]["args"]))
    assert pod["spec"]["terminationGracePeriodSeconds"] > int(lame_duck) + DRAIN_SECONDS


@pytest.fixture
def variables(base, s3, seaweedfs, redis_server):
    """The config map and the secrets, with loopback's servers."""
    config = {
        k: v.replace("s3://nextpick/", "s3://shop/k8s/")
        for k, v in base["ConfigMap"]["data"].items()
    }
    del config["NUMBA_CACHE_DIR"]
    here = {"NEXTPICK_HOST": "127.0.0.1", "NEXTPICK_PORT": "0", "NEXTPICK_STORE": redis_server.url}
    keys = {"NEXTPICK_API_KEY": "ask", "NEXTPICK_ADMIN_KEY": "rule"}
    return config | here | keys | servers.s3_variables(seaweedfs[0])


def test_a_night_of_training_and_a_rolling_restart(base, variables, s3, serve, tmp_path):
    def command(container):
        assert container["command"] == ["nextpick"]
        words = [re.sub(r"\$\((\w+)\)", lambda m: variables[m[1]], w) for w in container["args"]]
        return [word.replace("/archive/", f"{tmp_path}/archive/") for word in words]

    def on(machine):
        return variables | {"XDG_CACHE_HOME": str(tmp_path / machine)}

    def start(name, lame_duck):
        [container] = base["Deployment"]["spec"]["template"]["spec"]["containers"]
        pod = serve("--lame-duck", lame_duck, command=command(container), **on(name))
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            pod.get(container[probe]["httpGet"]["path"])
        pod.http.headers["x-api-key"] = "rule"
        return pod

    old = start("old", 4)
    old.click("early", "i1")
    s3.put_object(Bucket="shop", Key="k8s/log/clicks.csv", Body=LOG.encode())
    job = training_pod(base)["spec"]
    for container in (*job["initContainers"], *job["containers"]):
        quick = ["--epochs=1", "--force"] * (container["name"] == "train")
        done = nextpick(*command(container), *quick, cwd=tmp_path, **on("job"))
        assert done.returncode == 0, done.stderr
    new = start("new", 0)
    eventually(lambda: old.get("/model")["version"] == new.get("/model")["version"] != "first-day")
    assert [event["live"] for event in new.get("/users/early/history")["events"]] == [False]

    # A cluster moves only new connections to the new pod, and hears of the old one's end late.
    target, stop = [old], Event()

    def shopper(user):
        pod = target[0]
        with httpx.Client(headers=old.http.headers, trust_env=False, timeout=60) as client:
            for sent in count(1):
                event = {"user": user, "item": "i1", "id": str(sent)}
                answer = client.post(f"{pod.url}/events", json=[event]).raise_for_status()
                if answer.headers.get("connection") == "close":
                    retired.set()
                    pod = target[0]
                if stop.wait(0.01):
                    break
        return sent, pod

    retired = Event()
    with ThreadPoolExecutor(4) as pool:
        shoppers = [pool.submit(shopper, f"shopper-{n}") for n in range(4)]
        try:
            eventually(lambda: new.get("/users/shopper-0/history")["total"])
            old.process.terminate()
            assert retired.wait(60)
            assert old.items("/trending")
            target[0] = new
            assert old.process.wait(60) == 0
        finally:
            stop.set()
    assert {future.result()[1] for future in shoppers} == {new}
    logged = re.search(r"^nextpick_log_events (\S+)", new.http.get("/metrics").text, re.M)
    assert float(logged[1]) == sum(future.result()[0] for future in shoppers)
