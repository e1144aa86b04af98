"""Our shortcuts in uvicorn's protocol change neither what an app gets nor what a client does."""

import asyncio
from unittest.mock import Mock

import pytest
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from nextpick_service.http.connection import Connection

HOST = b" HTTP/1.1\r\nHost: localhost\r\n"
GET, POST = b"GET /a%2Fb%C3%A9?n=1" + HOST, b"POST /" + HOST
REQUESTS = {
    "get": [GET + b"\r\n", GET + b"\r\n"],
    "head": [b"HEAD /" + HOST + b"\r\n"],
    "body": [POST + b"Content-Length: 2\r\n\r\n[]"],
    "continue": [POST + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n", b"[", b"]"],
    "chunks": [POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n[\r\n", b"1\r\n]\r\n0\r\n\r\n"],
    "pipelined": [(GET + b"\r\n") * 3],
    "last": [GET + b"Connection: close\r\n\r\n"],
    "old": [b"GET / HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n\r\n"],
    "upgrade": [POST + b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\n[]"],
    "no host": [b"GET / HTTP/1.1\r\n\r\n"],
    "two hosts": [GET + b"Host: other\r\n\r\n"],
    "not ascii": [b"GET /\xc3\xa9" + HOST + b"\r\n"],
}
LENGTH = b"content-length", b"2"
ANSWERS = {
    "usual": ([LENGTH, (b"x-request-id", b"a-1")], [b"ok"]),
    "parts": ([LENGTH], [b"o", b"k"]),
    "no length": ([], [b"ok"]),
    "wrong length": ([LENGTH], [b"okay"]),
    "closing": ([LENGTH, (b"connection", b"close")], [b"ok"]),
    "capitals": ([LENGTH, (b"Allow", b"GET")], [b"ok"]),
    "line break": ([LENGTH, (b"a", b"b\r\nc: d")], [b"ok"]),
}


async def converse(protocol, packets, headers, parts, prepare=lambda connection: None):
    """What the app got, what the transport was told to write, and whether it was closed."""
    got = []

    async def app(scope, receive, send):
        got.extend([scope, await receive()])
        while got[-1]["more_body"]:
            got.append(await receive())
        await asyncio.sleep(0)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for left, part in enumerate(parts, 1 - len(parts)):
            await send({"type": "http.response.body", "body": part, "more_body": left < 0})

    transport = Mock(get_extra_info=lambda _: None, is_closing=lambda: transport.close.called)
    config = Config(app, ws="none", proxy_headers=False, log_config=None)
    connection = protocol(config, ServerState(), {"shop": 1})
    connection.connection_made(transport)
    for packet in packets:
        connection.data_received(packet)
        prepare(connection)
        for _ in range(20):
            await asyncio.sleep(0)
    connection.connection_lost(OSError())
    return got, [call.args[0] for call in transport.write.call_args_list], transport.close.called


def assert_as_uvicorn(*conversation):
    got, written, closed = asyncio.run(converse(Connection, *conversation))
    expected = asyncio.run(converse(HttpToolsProtocol, *conversation))
    assert (got, b"".join(written), closed) == (expected[0], b"".join(expected[1]), expected[2])


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_is_taken_as_uvicorn_takes_it(name):
    assert_as_uvicorn(REQUESTS[name], *ANSWERS["usual"])


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_is_sent_as_uvicorn_sends_it(name):
    assert_as_uvicorn([GET + b"\r\n"], *ANSWERS[name])


@pytest.mark.parametrize("event", ["shutdown", "pause_writing"])
def test_an_answer_heeds_what_befell_the_connection_meanwhile(event):
    assert_as_uvicorn([GET + b"\r\n"], *ANSWERS["usual"], lambda c: getattr(c, event)())


def test_a_usual_answer_takes_one_write():
    _, written, _ = asyncio.run(converse(Connection, REQUESTS["get"], *ANSWERS["usual"]))
    assert written == [b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nx-request-id: a-1\r\n\r\nok"] * 2
