"""Clients that are silent, stall or send too much, on real sockets."""

import json
import resource
import select
import socket
from contextlib import ExitStack, suppress
from threading import Thread

import pytest
from uvicorn import Config, Server

from nextpick_service.http import connection
from nextpick_service.http.connection import MAX_ARRIVING, MAX_HEAD, Connection
from nextpick_service.http.errors import answering_errors, send_json
from nextpick_service.http.limits import MAX_BODY, reading_body
from tests.support.processes import PATIENCE, eventually
from tests.support.traffic import NEW_CONNECTION

GET = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"


def post(length):
    return b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


@pytest.fixture
def connect():
    """`connect(port, data)` opens a socket, and sends as much of `data` as the server takes."""

    def connect(port, data=b""):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
        with suppress(ConnectionError):
            client.sendall(data)
        return client

    with ExitStack() as stack:
        yield connect


@pytest.fixture
def port():
    """Of a server in this process, whose constants a test can shorten."""

    async def echo_size(scope, receive, send):
        await send_json(send, 200, len(scope["body"]))

    app = answering_errors(reading_body(echo_size))
    server = Server(Config(app, http=Connection, ws="none", lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = server.force_exit = True
        thread.join()


def until_closed(client):
    said = b""
    with suppress(ConnectionResetError):
        while more := client.recv(1 << 16):
            said += more
    return said


def has_answer(client):
    poll = select.poll()
    poll.register(client, select.POLLIN)
    return bool(poll.poll(0))


def test_silent_and_stalled_clients_are_timed_out(port, connect, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.5)
    idle = connect(port, GET + b"\r\n")
    assert idle.recv(1000).startswith(b"HTTP/1.1 200")
    silent, answered = connect(port), connect(port, post(2 * MAX_BODY) + b"[")
    stalled = [connect(port, data) for data in (b"G", b"\r\n", GET, post(10), post(10) + b"[")]

    assert until_closed(silent) == b""
    for client in stalled:
        head, _, body = until_closed(client).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 408")
        assert "seconds" in json.loads(body)["detail"]
    said = until_closed(answered)
    assert (said[:12], said.count(b"HTTP/1.1")) == (b"HTTP/1.1 413", 1)
    idle.sendall(GET + b"Connection: close\r\n\r\n")
    assert b"HTTP/1.1 200" in until_closed(idle)


def test_a_trickle_does_not_keep_a_request_alive(port, connect, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.3)
    client = connect(port, post(MAX_BODY))

    def cut_off():
        with suppress(ConnectionError):
            client.sendall(b" ")
        return has_answer(client)

    eventually(cut_off)
    assert until_closed(client).startswith(b"HTTP/1.1 408")


def test_a_connection_is_timed_out_after_the_rest_of_a_refused_body(port, connect, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 0.5)
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.5)
    client = connect(port, post(2 * MAX_BODY) + b" " * 2 * MAX_BODY)
    assert until_closed(client).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    "head",
    [
        GET + b"Cookie: " + b"a" * 2 * MAX_HEAD + b"\r\n\r\n",
        GET + b"a:\r\n" * 5000,
        b"GET /" + b"a" * 2 * MAX_HEAD,
    ],
    ids=["long", "many", "target"],
)
def test_oversized_headers_are_refused(port, connect, head):
    assert until_closed(connect(port, head)).startswith(b"HTTP/1.1 431")
    said = until_closed(connect(port, GET + b"\r\n" + head))
    assert b"HTTP/1.1 431" in said


def test_large_requests_within_the_bounds_are_answered(port, connect):
    cookie = GET + b"Cookie: " + b"a" * (MAX_HEAD - 100) + b"\r\n\r\n"
    uploads = (post(MAX_BODY) + b" " * MAX_BODY) * (MAX_ARRIVING // MAX_BODY + 2)
    said = until_closed(connect(port, cookie * 3 + uploads + GET + b"Connection: close\r\n\r\n"))
    assert said.count(b"HTTP/1.1 200") == MAX_ARRIVING // MAX_BODY + 6
    assert not Connection._arriving_bytes


def test_a_flood_of_pipelined_requests_is_cut_off(port, connect):
    said = until_closed(connect(port, (GET + b"\r\n") * 5000))
    assert said.count(b"HTTP/1.1 200") < 1000


def test_stalled_uploads_make_way_for_newer_ones(serve, models, connect):
    shop = serve()
    room = MAX_ARRIVING // MAX_BODY
    stalled = [connect(shop.http.base_url.port, post(MAX_BODY)) for _ in range(2 * room)]
    for client in stalled:
        with suppress(ConnectionError):
            client.sendall(b" " * (MAX_BODY - 200))
    eventually(lambda: sum(map(has_answer, stalled)) >= room)
    assert until_closed(stalled[0]).startswith(b"HTTP/1.1 503")
    assert shop.http.post("/events", content=b"[]".ljust(MAX_BODY)).status_code == 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux limits another process.")
def test_more_silent_connections_than_open_files_shut_nobody_out(serve, models, connect):
    shop = serve()
    resource.prlimit(shop.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    silent = [connect(shop.http.base_url.port) for _ in range(500)]
    for path in ("/health", "/recommend/u1", "/console/main.js"):
        assert shop.http.get(path, headers=NEW_CONNECTION).status_code == 200
    assert until_closed(silent[0]) == b""
