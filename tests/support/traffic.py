"""Requests that several service tests send."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

import httpx

from nextpick_service.jobs.archive import archive_events
from tests.support.processes import PATIENCE, eventually

ODD_IDS = ["007", "7", "a/b", "a/similar", "café au lait", "50%", "x?y#z", "=1+1", "{a}", "a\nb"]
NEW_CONNECTION = {"connection": "close"}


def topics(answer):
    """The planted topics of a list's items."""
    return {pick["title"].split()[0] for pick in answer["items"]}


def history(service, user):
    return [event["item"] for event in service.get(f"/users/{user}/history", n=1000)["events"]]


def metric(service, series):
    lines = service.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(series))


def archived(store, path, **options):
    """Archive the log to a CSV file, and return the file's rows."""
    archive_events(store, path, **options)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for_store(service):
    eventually(lambda: not service.get("/ready")["degraded"])


@contextmanager
def load(service, send, threads=4):
    """Call `send(client, number)` again and again, and collect what it returns."""
    results, numbers, stop = [], count(), Event()

    def work():
        with httpx.Client(base_url=service.url, timeout=PATIENCE, trust_env=False) as client:
            while not stop.wait(0.005):
                results.append(send(client, next(numbers)))

    with ThreadPoolExecutor(threads) as pool:
        workers = [pool.submit(work) for _ in range(threads)]
        try:
            yield results
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def more(results, extra=30):
    """Wait until a load has gone on for a while."""
    goal = len(results) + extra
    eventually(lambda: len(results) >= goal)


def send_event(client, number):
    """The event's id, if it was acknowledged."""
    event = {"user": f"v{number % 50}", "item": f"i{number % 2000}", "id": f"e{number}"}
    try:
        answer = client.post("/events", json=[event], headers=NEW_CONNECTION)
    except httpx.TransportError:
        return None
    assert answer.status_code in (200, 503), answer.text
    return event["id"] if answer.status_code == 200 else None
