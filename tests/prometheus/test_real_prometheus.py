import time

import pytest

from bot.app.adapters import SystemClock
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.gates import Gate, GateKind
from bot.core.ports.gates import GateMisconfigured, GateReading
from bot.prometheus.gates import MIN_STEP, PrometheusGates
from tests.support.aws import HERE
from tests.support.prometheus import PAGES, PREFIX, running_prometheus

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def server(service_program, tmp_path_factory):
    with running_prometheus(service_program("prometheus"), tmp_path_factory.mktemp("prometheus")) as running:
        yield running


def read(server, query, since=None, **variables):
    gates = PrometheusGates(server.environment() | variables, SystemClock())
    return gates.read_gate(Gate(GateKind.PROMETHEUS, query), HERE, since)


def test_an_alert_shuts_the_gate_and_is_remembered_when_it_has_gone(server):
    query = f"{PAGES} # whatever pages someone"
    assert read(server, query, time.time() - 30 * 86_400) == GateReading()
    with server.failing():
        during = time.time()
        assert 'finds ALERTS{alertname="ShopIsFailing", alertstate="firing"' in read(server, query).shut
        assert read(server, query, during - 4 * MIN_STEP).last_open > during - 4 * MIN_STEP
    after = time.time()
    reading = read(server, query, during - 4 * MIN_STEP)
    assert reading.shut is None
    assert during < reading.last_shut <= time.time()
    assert read(server, query, after) == GateReading()


@pytest.mark.parametrize(
    ("query", "said"),
    [("up{", "parse error"), ("1 > bool 2", "a number"), ('"up"', "a string"), ("nothing[5m]", "a range")],
)
def test_a_query_that_cant_be_a_gate_is_misconfigured(server, query, said):
    with pytest.raises(GateMisconfigured, match=said):
        read(server, query)


def test_a_query_that_fails_as_it_runs_is_not_open(server):
    with pytest.raises(PoolwardenError, match="couldn't run the query"):
        read(server, 'label_replace(up, "a", "b", "job", "(")')


def test_a_wrong_token_or_path_is_named(server):
    with pytest.raises(AccessDenied, match="Renew POOLWARDEN_PROMETHEUS_TOKEN"):
        read(server, PAGES, POOLWARDEN_PROMETHEUS_TOKEN="expired")
    with pytest.raises(PoolwardenError, match=r"status 404.*any path"):
        read(server, PAGES, POOLWARDEN_PROMETHEUS_URL=server.url.removesuffix(PREFIX))
