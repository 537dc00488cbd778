"""A small keep-alive HTTP/1.1 server on loopback.

http.server can't reset or stall a connection, takes half a second to stop, and parses too slowly for
tests that make tens of thousands of calls.
"""

import socket
import struct
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.client import responses
from io import BufferedReader
from typing import Literal, NamedTuple


class Message(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Reply(NamedTuple):
    data: bytes = b""
    then: Literal["continue", "close", "reset", "stall"] = "continue"


def encode_response(status: int, headers: Mapping[str, str], body: bytes) -> bytes:
    lines = [f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


class Listener:
    def __init__(self, answer: Callable[[Message], Reply], port: int = 0) -> None:
        self._answer = answer
        self._socket = socket.create_server(("127.0.0.1", port), backlog=128)
        self._address = self._socket.getsockname()
        self._connections: set[socket.socket] = set()
        self._closed = False
        self.url = f"http://127.0.0.1:{self._address[1]}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closed = True
        # A last connection is the one portable way to wake accept().
        with suppress(OSError):
            socket.create_connection(self._address).close()
        self._acceptor.join()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._socket:
            while True:
                connection, _ = self._socket.accept()
                if self._closed:
                    connection.close()
                    return
                self._connections.add(connection)
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        with suppress(OSError, ValueError), connection, connection.makefile("rb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while message := _read_message(stream):
                reply = self._answer(message)
                connection.sendall(reply.data)
                if reply.then == "stall":
                    stream.read()
                if reply.then == "reset":
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                if reply.then != "continue" or message.headers.get("connection") == "close":
                    break
        self._connections.discard(connection)


def _read_message(stream: BufferedReader) -> Message | None:
    """None if the client went away, even half-way through a request."""
    first = stream.readline()
    if not first:
        return None
    method, url, _ = first.decode("latin-1").split(" ", 2)
    headers = {}
    while (line := stream.readline()) != b"\r\n":
        if not line:
            return None
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    return Message(method, url, headers, body) if len(body) == length else None
