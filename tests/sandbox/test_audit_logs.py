"""The simulated audit logs keep the real ones' rules, and name whoever the console says."""

import json
from types import SimpleNamespace

import pytest

from bot.sandbox.aws.service import SimulatedAws
from bot.sandbox.aws.wire import ApiError
from bot.sandbox.azure.arm import SUBSCRIPTION, ArmError
from bot.sandbox.azure.service import SimulatedAzure
from bot.sandbox.clock import VirtualClock
from bot.sandbox.console import Console
from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Request

SINCE = "eventTimestamp ge '2026-01-14T09:00:00Z'"


@pytest.fixture
def fleet():
    return Fleet(VirtualClock())


def by_name(name):
    return {"AttributeKey": "EventName", "AttributeValue": name}


def test_cloudtrail_is_late_newest_first_and_strict(fleet):
    aws = SimulatedAws(fleet)
    group = aws.add_asg("web")
    for count in (4, 5):
        group.set_count(count)
        fleet.clock.advance(10)

    def lookup(**request):
        return aws.cloudtrail.lookup(aws.region(), request)

    assert lookup() == {"Events": []}
    fleet.clock.advance(fleet.audit_delay)
    first = lookup(MaxResults=1, LookupAttributes=[by_name("UpdateAutoScalingGroup")])
    events = first["Events"] + lookup(NextToken=first["NextToken"])["Events"]
    sent = [json.loads(event["CloudTrailEvent"])["requestParameters"] for event in events]
    assert [each["desiredCapacity"] for each in sent] == [5, 4]
    for request in ({"MaxResults": 51}, {"LookupAttributes": [by_name("a"), by_name("b")]}):
        with pytest.raises(ApiError):
            lookup(**request)


@pytest.mark.parametrize(
    "condition",
    [
        "",
        "resourceGroupName eq 'a'",
        f"{SINCE} and resourceGroupName eq 'a' and resourceProvider eq 'b'",
        f"{SINCE} and caller eq 'a'",
        "eventTimestamp ge '2025-01-14T09:00:00Z'",
    ],
)
def test_the_activity_log_takes_only_azures_filters(fleet, condition):
    with pytest.raises(ArmError):
        SimulatedAzure(fleet).activity_log.events(SUBSCRIPTION, condition)


def test_the_set_verb_makes_one_operation_in_the_name_that_it_is_given(fleet):
    azure = SimulatedAzure(fleet)
    azure.add_scale_set("web")
    console = Console(SimpleNamespace(fleet=fleet, github=None))
    change = {"name": "web", "count": 5, "low": None, "high": None, "sku": "Standard_D4s_v5", "subnets": []}

    def send(**more):
        return console.handle(Request("POST", "/set", body=json.dumps(change | more).encode()))

    assert b"console, cli, terraform, sdk" in send(tool="hammer").body
    assert send(who="sam@example.com", tool="cli").status == 200
    fleet.clock.advance(600)
    events = [entry.event(at, status) for at, status, entry in azure.activity_log.events(SUBSCRIPTION, SINCE)]
    assert [(event["caller"], event["status"]["value"]) for event in events] == [
        ("sam@example.com", status) for status in ("Succeeded", "Accepted", "Started")
    ]
