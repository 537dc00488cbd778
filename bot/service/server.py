"""The listening socket, and waitress on a thread of its own."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.server import create_server

from bot.core.errors import PoolwardenError

LARGEST_BODY: Final = 5 * 1024 * 1024

_ADDRESS: Final = re.compile(r"(?:(?:\[(?P<v6>[^\]]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)


def listen(address: str) -> socket.socket:
    """HOST:PORT, or a port alone, which is on loopback."""
    match = _ADDRESS.fullmatch(address.strip())
    if not match or int(match["port"]) > 65535:
        raise PoolwardenError(
            f"--listen: {address!r} is not an address; write a port or HOST:PORT, such as 0.0.0.0:8080."
        )
    host = match["v6"] or match["host"] or "127.0.0.1"
    family = socket.AF_INET6 if match["v6"] else socket.AF_INET
    try:
        return socket.create_server((host, int(match["port"])), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise PoolwardenError(
            f"Can't listen on {address}: {reason}. Choose another address with --listen."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(application: WSGIApplication, listener: socket.socket) -> Iterator[None]:
    channels: dict[int, Any] = {}
    server: Any = create_server(
        application,
        map=channels,
        sockets=[listener],
        ident="poolwarden",
        # Waitress refuses a body of this size or more from its Content-Length, before it reads any.
        max_request_body_size=LARGEST_BODY + 1,
        max_request_header_size=32 * 1024,
        channel_timeout=20,
        cleanup_interval=5,
        log_socket_errors=False,
    )
    closing = threading.Event()

    def loop() -> None:
        while not closing.is_set():
            wasyncore.loop(timeout=1, use_poll=True, map=channels, count=1)

    thread = threading.Thread(target=loop, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        server.pull_trigger()
        thread.join()
        server.task_dispatcher.shutdown(timeout=1)
        wasyncore.close_all(channels)
