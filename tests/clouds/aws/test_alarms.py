from dataclasses import replace

import boto3
import pytest

from bot.app.adapters import Adapters
from bot.core.errors import AccessDenied, TemporaryError, Throttled
from bot.core.model.gates import Gate, GateKind
from bot.core.model.pool import Location, Provider
from bot.core.ports.gates import GateMisconfigured, GateReading
from bot.sandbox.aws.service import ACCOUNT, REGION
from bot.sandbox.faults import Fault
from tests.support import roles
from tests.support.aws import CLUSTER, HERE

OTHER = "210987654321"
WITH_ROLE = replace(HERE, role_arn=f"arn:aws:iam::{OTHER}:role/poolwarden")
AZURE = Location(Provider.AZURE, "westeurope", subscription="a1", resource_group="shop")


def arn(name="shop", region=REGION, account=ACCOUNT):
    return f"arn:aws:cloudwatch:{region}:{account}:alarm:{name}"


@pytest.fixture
def requests():
    return []


@pytest.fixture
def read(bench, requests):
    gates = Adapters(bench.clock, requests.append).gates()
    yield lambda target="shop", location=HERE, since=None: gates.read_gate(
        Gate(GateKind.ALARM, target), location, since
    )
    assert {call.operation for call in bench.network.calls} <= roles.AWS


@pytest.mark.parametrize("composite", [False, True])
def test_only_ok_is_open(bench, read, composite):
    readings = []
    for state, reason in (("OK", "fine"), ("ALARM", "Threshold\nCrossed."), ("INSUFFICIENT_DATA", "")):
        bench.aws.set_alarm("shop", state, reason, composite)
        readings.append(read().shut)
        bench.clock.advance(1)
    assert readings == [
        None,
        "alarm shop is in ALARM (Threshold Crossed)",
        "alarm shop is in INSUFFICIENT_DATA",
    ]


def test_an_ok_that_rests_on_partial_data_is_shut(bench, read):
    bench.aws.set_alarm("shop").evaluation = "PARTIAL_DATA"
    assert "PARTIAL_DATA" in read().shut


def test_last_shut_is_the_last_transition_and_not_the_last_update(bench, read):
    start = bench.clock.now()
    bench.aws.set_alarm("shop")
    assert read(since=start - 3600) == GateReading()
    for state in ("ALARM", "OK", "OK"):
        bench.clock.advance(60)
        bench.aws.set_alarm("shop", state)
    assert read(since=start) == GateReading(last_shut=start + 120)
    assert read(since=start + 120) == read() == GateReading()


def test_a_name_is_read_in_the_pools_own_account_and_region(bench, read):
    bench.aws.set_alarm("shop", "ALARM", "here")
    bench.aws.set_alarm("shop", "ALARM", "by role", account=OTHER)
    bench.aws.set_alarm("shop", "ALARM", "far", region="us-east-1")
    places = (CLUSTER, WITH_ROLE, replace(HERE, region="us-east-1"))
    assert [read(location=each).shut.partition("(")[2] for each in places] == ["here)", "by role)", "far)"]
    with pytest.raises(AccessDenied, match="Correct `account`"):
        read(location=replace(HERE, account=OTHER))
    with pytest.raises(GateMisconfigured, match="Give the ARN"):
        read(location=AZURE)


@pytest.mark.parametrize(("location", "account"), [(HERE, ACCOUNT), (AZURE, ACCOUNT), (WITH_ROLE, OTHER)])
def test_an_arn_is_read_in_its_own_region(bench, read, location, account):
    name = "shop: 5xx/min"
    bench.aws.set_alarm(name, account=account)
    bench.aws.set_alarm(name, "ALARM", region="us-east-1", account=account)
    assert read(arn(name, "us-east-1", account), location).shut == f"alarm {name} is in ALARM"


def test_an_arn_of_another_account_is_never_read_from_a_namesake(bench, read):
    bench.aws.set_alarm("shop")
    with pytest.raises(GateMisconfigured, match=f"in account {OTHER}, but .* for {ACCOUNT}"):
        read(arn(account=OTHER))
    assert [call.operation for call in bench.network.calls] == ["GetCallerIdentity"]


def test_a_missing_or_hidden_alarm_is_an_error_with_both_remedies(bench, read):
    bench.aws.set_alarm("shop-5xx")
    bench.aws.set_alarm("hidden", composite=True)
    bench.aws.cloudwatch.hides_composites = True
    for name in ("shop", "hidden"):
        with pytest.raises(GateMisconfigured, match=rf'named {name} in {REGION}\. Create it.* resource "\*"'):
            read(name)


def test_a_denial_names_the_permission(bench, read):
    bench.inject(403, "aws", "DescribeAlarms", target="composite", nth=2)
    with pytest.raises(AccessDenied, match=r'no metric alarm named composite.* resource "\*"'):
        read("composite")
    bench.aws.denied.add("cloudwatch:DescribeAlarms")
    with pytest.raises(AccessDenied, match=f"denied cloudwatch:DescribeAlarms in {REGION}"):
        read()


@pytest.mark.parametrize("fault", [Fault.RESET, Fault.CUT_OFF, 429, 500])
def test_a_failed_read_is_neither_open_nor_a_missing_alarm(bench, read, fault):
    bench.aws.set_alarm("shop")
    bench.inject(fault, "aws", "DescribeAlarms")
    with pytest.raises(Throttled if fault == 429 else TemporaryError):
        read()
    bench.clock.advance(1)
    assert read() == GateReading()


def test_pools_share_a_request_for_a_second(bench, read, requests):
    bench.aws.set_alarm("shop")
    assert read() == read(location=CLUSTER, since=bench.clock.now()) == GateReading()
    assert requests == ["aws"]
    bench.aws.set_alarm("shop", "ALARM")
    bench.clock.advance(1)
    assert read().shut


def test_the_sandbox_lists_composite_alarms_only_when_asked(bench):
    bench.aws.set_alarm("metric")
    bench.aws.set_alarm("both", composite=True)
    client = boto3.client("cloudwatch", REGION)
    plain, asked = client.describe_alarms(), client.describe_alarms(AlarmTypes=["CompositeAlarm"])
    assert [len(each[key]) for each in (plain, asked) for key in ("MetricAlarms", "CompositeAlarms")] == [
        1,
        0,
        0,
        1,
    ]
