"""A real Git remote over loopback HTTP, with faults injected."""

import os
import socket
import struct
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError
from bot.core.model.pool import Location, Provider
from bot.core.model.state import Record, State
from bot.repo import fetcher
from bot.repo.repository import GitRepository
from bot.sandbox.clock import VirtualClock
from tests.support.git import Person, git, make_bare

TOKEN = "token-that-stays-secret"
STATE = State({"id": Record("web", "web-1", Location(Provider.AWS, "eu-west-1"))})
STAGES = {"list": b"command=ls-refs", "fetch": b"command=fetch", "push": b"report-status"}
FAULTS = {
    "401": (AccessDenied, "turned down the token"),
    "403": (AccessDenied, "Give credentials"),
    "404": (PoolwardenError, "Check the address"),
    "429": (TemporaryError, "Wait a while"),
    "500": (TemporaryError, "try again"),
    "reset": (TemporaryError, "try again"),
    "cut": (TemporaryError, "try again"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault if self.server.trigger in request else None
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
        elif fault == "stall":
            self.server.closing.wait()
        elif fault and fault.isdecimal():
            self.send_error(int(fault))
        else:
            headers, _, body = self._backend(request).partition(b"\r\n\r\n")
            sent = body[: len(body) // 2] if fault == "cut" else body
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n%b\r\n\r\n%b" % (len(body), headers, sent)
            )

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

    def _backend(self, request):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.bare.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        return subprocess.check_output(["git", "http-backend"], input=request, env=os.environ | variables)


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bare, server.closing = make_bare(tmp_path / "fleet.git"), threading.Event()
        server.fault, server.trigger = None, b""
        Person(server.bare, tmp_path / "person").commit({"pools/web.yaml": "count: 3\n"})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def repository(server, tmp_path):
    url = f"http://127.0.0.1:{server.server_port}/fleet.git"
    options = {"clock": VirtualClock(), "cache_dir": tmp_path / "cache", "token": lambda: TOKEN}
    with closing(GitRepository(url, **options)) as repository:
        yield repository


def save(repository):
    repository.fetch()
    writer = repository.acquire()
    writer.save_state(STATE, "Record web")
    writer.release()


@pytest.mark.parametrize("stage", STAGES)
def test_each_fault_has_its_remedy_and_the_next_try_works(server, repository, stage):
    for fault, (kind, remedy) in FAULTS.items():
        if (stage, fault) == ("push", "cut"):
            continue
        server.fault, server.trigger = fault, STAGES[stage]
        with pytest.raises(PoolwardenError, match=remedy) as raised:
            save(repository)
        assert raised.type is kind, fault
        assert TOKEN not in str(raised.value)
        assert git(server.bare, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    server.fault = None
    save(repository)
    assert repository.read_state() == STATE


def test_a_push_whose_answer_is_cut_off_lands_once(server, repository):
    server.fault, server.trigger = "cut", STAGES["push"]
    save(repository)
    assert git(server.bare, "log", "--format=%s", "poolwarden/state") == "Record web"
    assert not git(server.bare, "for-each-ref", "refs/poolwarden")


def test_a_remote_that_stalls_is_given_up_on(server, repository, monkeypatch):
    monkeypatch.setattr(fetcher, "_FETCH_TIMEOUT", 0.3)
    server.fault, server.trigger = "stall", STAGES["fetch"]
    with pytest.raises(TemporaryError, match=r"timed out .* try again"):
        repository.fetch()
    monkeypatch.undo()
    server.fault = None
    assert repository.fetch().tree.entry("pools/web.yaml")


def test_with_no_credentials_the_remedy_says_where_they_go(server, tmp_path):
    server.fault = "401"
    url = f"http://127.0.0.1:{server.server_port}/fleet.git"
    with (
        closing(GitRepository(url, clock=VirtualClock(), cache_dir=tmp_path / "cache")) as repository,
        pytest.raises(AccessDenied, match="GITHUB_TOKEN"),
    ):
        repository.fetch()
