"""Puts simulated services behind loopback HTTP, so that the real SDKs can talk to them.

Every call passes through one Network, which logs it, runs hooks around it and injects faults.
"""

import json
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self
from urllib.parse import parse_qsl, unquote

from bot.sandbox.faults import Fault, Faults
from bot.sandbox.listener import Listener, Message, Reply, encode_response

REMEMBERED_READS = 512


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    """The path and query as they were sent."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Names are in lower case."""
    body: bytes = b""

    @cached_property
    def path(self) -> str:
        return unquote(self.url.partition("?")[0])

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.url.partition("?")[2], keep_blank_values=True))

    @cached_property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def origin(self) -> str:
        """The service's own address, for absolute links."""
        return f"http://{self.headers['host']}"

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Self:
        return cls(
            status, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})}
        )


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    write: bool
    target: str = ""
    """What it acts on, such as a group's name."""


class Service(Protocol):
    @property
    def name(self) -> str:
        """How calls and faults refer to it: aws, azure, kube, github or prometheus."""

    def describe(self, request: Request) -> Operation:
        """Changes nothing, and copes with any request."""

    def handle(self, request: Request) -> Response:
        """Runs under the network's lock."""

    def error(self, request: Request, status: int) -> Response:
        """A 401, 403, 429 or 500 in the service's own wire format."""


@dataclass(slots=True)
class Call:
    service: str
    operation: str
    write: bool
    target: str
    status: int | None = None
    """None until the service has answered, and for good if it never does."""
    fault: Fault | int | None = None

    def __str__(self) -> str:
        return f"{self.service} {self.operation} {self.target}".rstrip()


class HangUp(Exception):
    """Raised by a hook to reset the connection: before the call is performed, or after."""


Hook = Callable[[Call], None]


class Network:
    """Pass it the fleet's lock, so that calls and console actions take turns."""

    def __init__(self, lock: AbstractContextManager[Any] | None = None) -> None:
        self.calls: list[Call] = []
        self.faults = Faults()
        self.latency = 0.0
        """Real seconds added to every call. Calls wait side by side."""
        self.before: list[Hook] = []
        self.after: list[Hook] = []
        """Hooks run outside the lock while the client waits, so they may make calls of their own."""
        self.observers: list[Callable[[Call], AbstractContextManager[None]]] = []
        """Entered under the lock around each call that is performed."""
        self._lock = lock or threading.RLock()
        self._listeners: list[Listener] = []
        self._answers: dict[tuple[str, str, bytes], Response] = {}
        self._crashes: list[Exception] = []

    def serve(self, service: Service, port: int = 0) -> str:
        """Start answering on a port of its own, and return the URL."""
        listener = Listener(lambda message: self._answer(service, message), port)
        self._listeners.append(listener)
        return listener.url

    def close(self) -> None:
        """Raises what a simulator or hook raised, which the client saw only as a 500."""
        for listener in self._listeners:
            listener.close()
        self._listeners.clear()
        crashes, self._crashes = self._crashes, []
        if crashes:
            raise crashes[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self, service: Service, message: Message) -> Reply:
        try:
            return self._exchange(service, Request(*message))
        except HangUp:
            return Reply(then="reset")
        except Exception as crash:
            traceback.print_exc()
            self._crashes.append(crash)
            return Reply(encode_response(500, {}, b"the sandbox crashed"))

    def _exchange(self, service: Service, request: Request) -> Reply:
        operation = service.describe(request)
        call = Call(service.name, operation.name, operation.write, operation.target)
        if self.latency:
            time.sleep(self.latency)
        for hook in list(self.before):
            hook(call)
        with self._lock:
            self.calls.append(call)
            response = self._respond(service, request, call)
        if response is None:
            return Reply(then="stall" if call.fault is Fault.STALL else "reset")
        call.status = response.status
        for hook in list(self.after):
            hook(call)
        if call.fault is Fault.LOST_REPLY:
            return Reply(then="reset")
        data = encode_response(response.status, response.headers, response.body)
        if call.fault is Fault.CUT_OFF:
            return Reply(data[: -(len(response.body) // 2 + 1)], then="close")
        return Reply(data)

    def _respond(self, service: Service, request: Request, call: Call) -> Response | None:
        # One AWS endpoint serves every region, which only the signature's scope tells apart.
        scope = request.headers.get("authorization", "").partition(",")[0]
        read = (f"{request.origin} {scope}", request.url, request.body)
        answered_before = not call.write and read in self._answers
        call.fault = self.faults.draw(call.service, call.operation, call.target, call.write, answered_before)
        if call.fault in (Fault.RESET, Fault.STALL):
            return None
        if call.fault is Fault.STALE:
            return self._answers[read]
        if isinstance(call.fault, int):
            return service.error(request, call.fault)
        with ExitStack() as stack:
            for observer in self.observers:
                stack.enter_context(observer(call))
            response = service.handle(request)
        if not call.write:
            self._answers.pop(read, None)
            self._answers[read] = response
            if len(self._answers) > REMEMBERED_READS:
                del self._answers[next(iter(self._answers))]
        return response
