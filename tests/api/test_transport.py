"""The HTTP protocol's own parts: pipelined replies, and the closing of idle connections."""

import asyncio
import socket
import threading

import pytest
import uvicorn

from app.api.http.transport import LeanProtocol
from tests.support.server import wait_until

KEEP_ALIVE = 0.1


async def echo_path(scope, receive, send):
    if scope["path"] == "/slow":
        await asyncio.sleep(5 * KEEP_ALIVE)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": scope["raw_path"]})


@pytest.fixture
def connection():
    config = uvicorn.Config(
        echo_path,
        http=LeanProtocol,
        ws="none",
        lifespan="off",
        timeout_keep_alive=KEEP_ALIVE,
        log_config=None,
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_until(lambda: server.started, "the server to start")
        with socket.create_connection(listener.getsockname(), timeout=30) as connection:
            yield connection
        server.should_exit = True
        thread.join()


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(4096), b""))


def test_a_connection_outlives_a_slow_reply_and_closes_once_idle(connection):
    connection.sendall(
        b"GET /slow HTTP/1.1\r\nHost: x\r\n\r\nGET /next HTTP/1.1\r\nHost: x\r\n\r\n"
    )
    replies = until_closed(connection)
    assert replies.index(b"/slow") < replies.index(b"/next")


def test_a_connection_that_never_asks_is_closed(connection):
    assert until_closed(connection) == b""
