import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.app import secrets
from bot.app.adapters import Adapters
from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError, Throttled
from bot.core.model.gates import Gate, GateKind
from bot.core.ports.gates import GateMisconfigured, GateReading
from bot.prometheus.gates import PrometheusGates
from bot.prometheus.settings import read_server
from bot.sandbox.clock import VirtualClock
from bot.sandbox.faults import Fault
from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Network, Response
from bot.sandbox.prometheus import SimulatedPrometheus
from tests.support.aws import HERE

URL, TOKEN = "POOLWARDEN_PROMETHEUS_URL", "POOLWARDEN_PROMETHEUS_TOKEN"
SECRET = "planted-token"
GATE = Gate(GateKind.PROMETHEUS, "ALERTS")
OPEN = GateReading()


class Bench:
    def __init__(self, network):
        self.clock, self.network = VirtualClock(), network
        self.server = SimulatedPrometheus(Fleet(self.clock))
        self.environ = self.server.environment(network.serve(self.server))
        self.gates = PrometheusGates(self.environ, self.clock)

    def read(self, since=None):
        return self.gates.read_gate(GATE, HERE, since)

    def answer(self, response):
        """Gives the list in which the requests will be."""
        seen = []
        self.server.handle = lambda request: seen.append(request) or response
        return seen


@pytest.fixture
def bench():
    with Network() as network:
        yield Bench(network)


def success(result=(), kind="vector", status=200, **more):
    return Response.json(
        {"status": "success", "data": {"resultType": kind, "result": result}, **more}, status
    )


def test_the_reason_lists_a_few_series_whatever_their_order(bench):
    assert bench.read() == OPEN
    series = [{"pod": name, "__name__": "ALERTS", "env": 'd"ev'} for name in "edcba"]
    for order in (series, series[::-1]):
        bench.clock.advance(1)
        bench.server.set("ALERTS", order)
        named = ", ".join(f'ALERTS{{env="d\\"ev", pod="{name}"}}' for name in "abc")
        assert bench.read().shut == f"query ALERTS finds {named} and 2 more"


def test_the_reason_is_one_bounded_line(bench):
    query = "up\n" + " or up" * 500
    bench.server.set(query, [{f"key\n{number}": "x" * 5000} for number in range(9)])
    shut = bench.gates.read_gate(Gate(GateKind.PROMETHEUS, query), HERE, None).shut
    assert len(shut) < 900
    assert shut.isprintable()


@pytest.mark.parametrize(("quiet", "step"), [(600, 15), (7 * 86_400, 305)])
def test_last_shut_is_never_before_the_series_went(bench, quiet, step):
    start = bench.clock.now()
    for series in ([{"a": "1"}], [], [{"b": "2"}], []):
        bench.clock.advance(1000)
        bench.server.set("ALERTS", series)
    gone = bench.clock.now()
    assert bench.read(start) == GateReading(last_shut=gone)
    bench.clock.advance(quiet)
    last = bench.read(start).last_shut
    assert gone <= last <= gone + step
    assert bench.read(last) == bench.read(bench.clock.now() + 5) == bench.read() == OPEN


def test_an_unreadable_past_is_not_a_quiet_one(bench):
    bench.network.faults.inject(500, "prometheus", "query_range")
    with pytest.raises(TemporaryError):
        bench.read(bench.clock.now() - 60)


def test_an_invalid_query_is_misconfigured(bench):
    bench.server.invalid.add("ALERTS")
    with pytest.raises(GateMisconfigured, match=r"The query ALERTS isn't valid \(.*parse error"):
        bench.read()


@pytest.mark.parametrize(
    ("response", "kind", "said"),
    [
        (success([1, "0"], "scalar"), GateMisconfigured, "a number"),
        (success([1, ""], "string"), GateMisconfigured, "a string"),
        (success([], "matrix"), GateMisconfigured, "a range"),
        (success(warnings=["store eu is down"]), TemporaryError, "store eu is down"),
        (success(isPartial=True), TemporaryError, "may be missing"),
        (success(None), PoolwardenError, "isn't from Prometheus"),
        (success([7]), PoolwardenError, "isn't from Prometheus"),
        (success(status=206), PoolwardenError, "status 206"),
        (Response.json({"status": "success"}), PoolwardenError, "isn't from Prometheus"),
        (Response(200, b"<html>Sign in</html>"), PoolwardenError, "login page"),
        (Response(200, b"[" * 100_000), PoolwardenError, "isn't from Prometheus"),
        (Response(200), PoolwardenError, "isn't from Prometheus"),
        (Response(400, b"Bad Request"), PoolwardenError, "status 400"),
        (Response(502, b"<html>"), TemporaryError, "unavailable"),
        (Response(302, b"", {"Location": "/login"}), PoolwardenError, "redirects"),
        (Response(200, b"not gzip", {"Content-Encoding": "gzip"}), TemporaryError, "no whole answer"),
        (Response.json({"status": "error", "error": f"bad {SECRET}"}, 422), PoolwardenError, r"bad \*\*\*"),
    ],
)
def test_only_a_whole_empty_result_is_open(bench, response, kind, said):
    bench.environ[TOKEN] = SECRET
    seen = bench.answer(response)
    with pytest.raises(kind, match=said) as raised:
        bench.read()
    assert raised.type is kind
    assert len(seen) == 1


def test_advice_on_style_opens_and_a_partial_result_with_series_shuts(bench):
    bench.server.warnings = ["PromQL info: metric might not be a counter"]
    assert bench.read() == OPEN
    bench.clock.advance(1)
    bench.server.warnings = ["store eu is down"]
    bench.server.set("ALERTS", [{}])
    assert bench.read().shut == "query ALERTS finds {}"


def test_a_huge_answer_is_read_only_to_the_limit(bench):
    def packed(body):
        return Response(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"})

    bench.answer(packed(success([{"metric": {"a": "x" * 2**20}}] * 9).body))
    assert bench.read().shut == "query ALERTS finds too many series to list"
    bench.clock.advance(1)
    bench.answer(packed(success().body + b" " * 9 * 2**20))
    with pytest.raises(PoolwardenError, match="over 8 MiB"):
        bench.read()


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        *((fault, TemporaryError) for fault in (Fault.RESET, Fault.CUT_OFF, Fault.LOST_REPLY, 500)),
        (429, Throttled),
        (401, AccessDenied),
        (403, AccessDenied),
    ],
)
def test_a_fault_is_an_error_that_passes(bench, fault, kind):
    bench.network.faults.inject(fault, "prometheus")
    with pytest.raises(kind):
        bench.read()
    bench.clock.advance(1)
    assert bench.read() == OPEN


def test_a_stalled_server_costs_all_pools_one_timeout(bench):
    bench.gates = PrometheusGates(bench.environ, bench.clock, timeout=0.2)
    bench.network.before.append(lambda _: bench.clock.advance(20))
    bench.network.faults.inject(Fault.STALL, "prometheus", times=None)
    for _ in range(3):
        with pytest.raises(TemporaryError, match="in time"):
            bench.read()
    assert len(bench.network.calls) == 1


def test_pools_share_requests_but_no_answer_older_than_a_second(bench):
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(bench.read, [bench.clock.now() - 60] * 40)) == {OPEN}
    assert [call.operation for call in bench.network.calls] == ["query", "query_range"]
    bench.clock.advance(1)
    bench.network.after.append(lambda _: bench.clock.advance(1))
    assert bench.read() == OPEN
    bench.server.set("ALERTS", [{}])
    assert bench.read().shut


def test_the_token_is_withheld_from_children_and_requests_are_counted(bench, monkeypatch):
    monkeypatch.setattr(secrets, "_withheld", {})
    monkeypatch.setenv(URL, bench.environ[URL])
    monkeypatch.setenv(TOKEN, SECRET)
    bench.server.token, counted = SECRET, []
    secrets.withhold_secrets()
    assert TOKEN not in os.environ
    assert Adapters(bench.clock, counted.append).gates().read_gate(GATE, HERE, 0) == OPEN
    assert counted == ["prometheus"] * 2


def test_a_tokens_file_may_be_renewed(bench, tmp_path):
    file = bench.environ[f"{TOKEN}_FILE"] = str(tmp_path / "token")
    with pytest.raises(AccessDenied, match="Can't read") as raised:
        bench.read()
    assert file not in str(raised.value)
    for bench.server.token in ("first", "second"):
        bench.clock.advance(1)
        (tmp_path / "token").write_text(f"{bench.server.token}\r\n", "utf-8-sig")
        assert bench.read() == OPEN


@pytest.mark.parametrize("path", ["/prom", "/prom/", "/prom/api/v1/"])
def test_a_path_is_kept_and_netrc_and_proxies_are_not_used(bench, monkeypatch, tmp_path, path):
    (tmp_path / "netrc").write_text("default login dana password planted\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", bench.environ[URL])
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    bench.environ[URL] += path
    seen = bench.answer(success())
    assert bench.read() == OPEN
    assert (seen[0].url, seen[0].headers.get("authorization")) == ("/prom/api/v1/query", None)


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example",
        "http://localhost:9090",
        "http://[::1]",
        "http://p.ns.svc",
        "HTTP://P.ns.svc.cluster.local.",
    ],
)
def test_where_a_token_may_go(url):
    server = read_server({URL: f" {url}\n", TOKEN: f"{SECRET}\n"})
    assert (server.url, server.token) == (url.lower(), SECRET)
    assert SECRET not in repr(server)


@pytest.mark.parametrize(
    ("url", "token", "said"),
    [
        ("", "", f"Set {URL}"),
        ("a.example:9090", "", "not a server's address"),
        ("https://a.example:port", "", "not a server's address"),
        (f"https://a.example/?key={SECRET}", "", "not a server's address"),
        (f"https://dana:{SECRET}@a.example", "", "a user or a password"),
        ("http://a.example", SECRET, "plain http"),
        ("http://p.ns.svc.example", SECRET, "plain http"),
        ("https://a.example", f"Bearer {SECRET}", "not a bearer token"),
        ("https://a.example", SECRET * 2000, "at most 16,384"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_setting_is_named_but_not_shown(url, token, said):
    with pytest.raises(PoolwardenError, match=said) as raised:
        read_server({URL: url, TOKEN: token})
    assert SECRET not in str(raised.value)
    assert isinstance(raised.value, AccessDenied if url == "https://a.example" else GateMisconfigured)


def test_plain_http_needs_no_token():
    assert read_server({URL: "http://a.example:9090/"}).url == "http://a.example:9090"
