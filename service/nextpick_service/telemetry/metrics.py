"""Prometheus metrics. With several workers, each counts in a file and a scrape adds them up."""

import os

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)

from nextpick.ranking.kinds import KINDS

disable_created_metrics()  # type: ignore[no-untyped-call]

_REGISTRY = CollectorRegistry()
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


def _histogram(name: str, text: str, *labels: str) -> Histogram:
    return Histogram(name, text, labels, "nextpick", registry=_REGISTRY, buckets=_SECONDS)


def _counter(name: str, text: str, *labels: str) -> Counter:
    return Counter(name, text, labels, "nextpick", registry=_REGISTRY)


def _gauge(name: str, text: str, *labels: str) -> Gauge:
    """The worker that answers a scrape sets it."""
    return Gauge(name, text, labels, "nextpick", registry=_REGISTRY, multiprocess_mode="mostrecent")


REQUEST_SECONDS = _histogram("request_seconds", "Time to answer.", "method", "route", "status")
STORE_SECONDS = _histogram("store_seconds", "Time of a round trip to the store.")
RECOUNT_SECONDS = _histogram("crowd_recount_seconds", "Time to count the crowd again.")
_ANSWERS = _counter("answers", "Lists, by what made them.", "source")
ANSWERS = {source: _ANSWERS.labels(source) for source in KINDS}
DEGRADED = _counter("degraded_answers", "Lists made without the store.")
EVENTS = _counter("events", "Events accepted.")
MODEL_AGE = _gauge("model_age_seconds", "Time since the served model was trained.")
MODEL_REFUSED = _gauge("model_refused", "1 if the current version could not be loaded.")
STORE_UP = _gauge("store_up", "1 if the store answers.")
STORE_WRITABLE = _gauge("store_writable", "1 if the store takes events.")
CROWD_LAG = _gauge("crowd_lag_seconds", "How far the crowd's counts may be behind the log.")
LOG_EVENTS = _gauge("log_events", "Entries in the store's log.")
TRAINING_RUNNING = _gauge("training_running", "1 during a round of the loop.")
TRAINING_FAILED = _gauge("training_failed", "1 for each thing that is amiss in the loop.", "reason")


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
