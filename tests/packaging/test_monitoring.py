"""The alert rules and the dashboard, checked by promtool and against the service's metrics."""

import json
import re
import subprocess

import pytest
import yaml

from nextpick_service.http.routes import ROUTERS
from nextpick_service.telemetry.metrics import exposition
from tests.packaging.shop import ROOT
from tests.support.processes import require

ALERTS, DASHBOARD = (ROOT / "docker/monitoring" / n for n in ("alerts.yml", "dashboard.json"))
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
LISTS = 'request_seconds_bucket{route="/recommend/{user}",le='
HEALTHY = {
    'request_seconds_count{status="200"}': "0+600x70",
    'request_seconds_count{status="503"}': "0+1x70",
    LISTS + '"0.05"}': "0+600x70",
    LISTS + '"1.0"}': "0+600x70",
    LISTS + '"+Inf"}': "0+600x70",
    "up{}": "1x70",
    "store_up{}": "1x70",
    "store_writable{}": "1x70",
    "log_events{}": "1000x70",
    "crowd_lag_seconds{}": "1x70",
    "model_refused{}": "0x70",
    "model_age_seconds{}": "90000x70",
    'training_failed{reason="refused"}': "1x70",
}
FAULTS = {
    "NextpickDown": {"up{}": "0x70"},
    "NextpickErrors": {'request_seconds_count{status="503"}': "0+20x70"},
    "NextpickSlow": {LISTS + '"0.05"}': "0+500x70"},
    "NextpickStoreDown": {"store_up{}": "0x70", "store_writable{}": "0x70"},
    "NextpickEventsRefused": {"store_writable{}": "0x70"},
    "NextpickLogFilling": {"log_events{}": "4500000x70"},
    "NextpickCrowdBehind": {"crowd_lag_seconds{}": "100x70"},
    "NextpickModelRefused": {"model_refused{}": "1x70"},
    "NextpickModelStale": {"model_age_seconds{}": "300000x70"},
    "NextpickTrainingFailed": {'training_failed{reason="killed"}': "1x70"},
}


def promtool(verb, content, folder):
    (file := folder / "given.yml").write_text(yaml.safe_dump(content))
    done = subprocess.run(
        [require("promtool"), verb, "rules", file], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_fault_fires_its_own_alert_and_health_fires_none(tmp_path):
    def case(alert, fault):
        series = [
            {
                "series": f"nextpick_{name}".replace("nextpick_up", "up").replace(
                    "{", '{job="nextpick",', 1
                ),
                "values": values,
            }
            for name, values in (HEALTHY | fault).items()
        ]
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        asked = {"expr": query, "eval_time": "65m", "exp_samples": firing}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [asked]}

    assert FAULTS.keys() == RULES.keys()
    tests = [case(None, {}), *(case(*pair) for pair in FAULTS.items())]
    promtool("test", {"rule_files": [str(ALERTS)], "tests": tests}, tmp_path)


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p["targets"]]
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries)]
    promtool("check", {"groups": [{"name": "dashboard", "rules": rules}]}, tmp_path)


@pytest.mark.parametrize("file", [ALERTS, DASHBOARD], ids=lambda file: file.name)
def test_only_metrics_that_exist_are_named(file):
    parts = {"histogram": ("_bucket", "_count", "_sum")}
    declared = re.findall(r"# TYPE (\w+) (\w+)", exposition().decode())
    exposed = {name + part for name, kind in declared for part in parts.get(kind, [""])}
    assert set() < set(re.findall(r"nextpick_\w+", file.read_text())) <= exposed


def test_the_latency_alert_names_routes_that_exist():
    [patterns] = re.findall(r'route=~"(.*)"', RULES["NextpickSlow"]["expr"])
    paths = [route.path for router in ROUTERS for route in router.routes]
    for pattern in re.split(r"\|(?=/)", patterns):
        assert any(re.fullmatch(pattern, path) for path in paths), pattern
