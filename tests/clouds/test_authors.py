"""What the audit log port promises, shown for every kind of group."""

from dataclasses import replace

import pytest

from bot.core.errors import AccessDenied, TemporaryError
from bot.core.model.steps import Resize
from bot.core.ports.audit_log import AuditLog
from bot.sandbox.azure.service import AKS_LOCATION, LOCATION, SUBSCRIPTION, subnet_id
from bot.sandbox.clock import START
from tests.support import aws, azure
from tests.support.authors import ARRIVED, DANA, SAM, answer, asking, said

KINDS = {
    "asg": (aws.HERE, "add_asg", {"max": 9}),
    "mixed asg": (aws.HERE, "add_asg", {"sku": ["m5.large", "m6i.large"], "max": 9}),
    "eks": (aws.CLUSTER, "add_node_group", {"max": 9}),
    "uniform": (LOCATION, "add_scale_set", {"max": 9}),
    "flexible": (LOCATION, "add_scale_set", {"flexible": True, "max": 9, "autoscale": False}),
    "aks": (AKS_LOCATION, "add_agent_pool", {}),
}
AWS_PERMISSION, AZURE_PERMISSION = "cloudtrail:LookupEvents", "Microsoft.Insights/eventtypes/values/read"


class Subject:
    """Each kind has a cloud to itself, which its tests share under new names: starting an SDK is slow."""

    def __init__(self, bench, kind):
        self.bench, self.clock = bench, bench.clock
        self.location, adder, self.options = KINDS[kind]
        self.on_aws = self.location.region is not None
        self.service = bench.aws if self.on_aws else bench.azure
        self.adder = getattr(self.service, adder)

    def renew(self):
        self.service.denied.clear()
        self.bench.network.faults.clear()
        self.simulated, self.since = self.add(), self.clock.now()
        return self

    def add(self):
        return self.adder(f"web{len(self.bench.fleet.groups)}", **self.options)

    def ask(self, field="count"):
        return asking(self.bench, self.location, field, self.simulated.name, after=self.since)

    def answer(self, query, wait=ARRIVED):
        return answer(self.bench, query, wait)

    def resize(self, count, who=DANA, tool="console"):
        self.clock.advance(100)
        with self.simulated.console(who, tool):
            self.simulated.set_count(count)
        self.clock.advance(100)

    def named(self, person):
        return f"{person} (role Admin)" if self.on_aws else person


QUICK = ("asg", "uniform")


@pytest.fixture(
    scope="module",
    params=[each if each in QUICK else pytest.param(each, marks=pytest.mark.sweep) for each in KINDS],
)
def cloud(request):
    with pytest.MonkeyPatch.context() as patch:
        on_aws = KINDS[request.param][0].region
        with aws.Bench(patch) if on_aws else azure.Bench() as bench:
            yield Subject(bench, request.param)


@pytest.fixture
def subject(cloud):
    return cloud.renew()


def test_a_change_by_hand_is_named_once_its_event_arrives(subject):
    assert isinstance(subject.bench.cloud(subject.location), AuditLog)
    subject.resize(5)
    query = subject.ask()
    assert subject.answer(query, wait=0) is None
    found = subject.answer(query)
    assert said(found) == (subject.named(DANA), "the console" if subject.on_aws else "the portal")
    assert found.at == subject.since + 100
    assert subject.clock.now() == query.before + ARRIVED, "a few lookups don't sleep"


def test_each_field_has_its_author(subject):
    group, fields = subject.simulated, ["count"]
    with group.console(SAM, "cli"):
        group.set_count(4)
        if group.max:
            group.set_bounds(1, 8)
            fields += ["min", "max"]
        if not subject.location.cluster:
            group.set_sku("c5.large" if subject.on_aws else azure.LARGE)
            group.set_subnets(["subnet-0c3" if subject.on_aws else subnet_id("b")])
            fields += ["sku", "subnets"]
    first = subject.ask()
    queries = [replace(first, field=field, value=subject.ask(field).value) for field in fields]
    subject.clock.advance(ARRIVED)
    found = subject.bench.cloud(subject.location).authors(queries)
    tool = "the AWS CLI" if subject.on_aws else "the Azure CLI"
    assert list(map(said, found)) == [(subject.named(SAM), tool)] * len(fields)


def test_another_groups_events_and_those_outside_the_window_name_nobody(subject):
    subject.add().set_count(5)
    subject.simulated.desired = 5
    early = subject.ask()
    subject.resize(4)
    subject.resize(5)
    assert subject.answer(early) is None
    assert subject.answer(replace(early, after=subject.clock.now(), before=subject.clock.now())) is None


def test_the_earlier_of_two_people_is_never_named(subject):
    subject.resize(4, SAM)
    subject.resize(5, DANA)
    query = subject.ask()
    assert subject.answer(query, wait=50) is None, "only Sam's event has arrived"
    found = subject.answer(query)
    assert (found and found.who) == (subject.named(DANA) if subject.on_aws else None)


def test_the_bots_own_write_is_known_for_its_own(subject):
    subject.clock.advance(10)
    subject.bench.perform(Resize(3, count=4), subject.simulated.name, subject.location)
    subject.clock.advance(100)
    assert subject.answer(subject.ask()).tool == "poolwarden"


def test_a_refused_call_hides_nobody(subject):
    subject.resize(5)
    subject.service.denied |= {
        "autoscaling:UpdateAutoScalingGroup",
        "eks:UpdateNodegroupConfig",
        "Microsoft.Compute/virtualMachineScaleSets/write",
        "Microsoft.ContainerService/managedClusters/agentPools/write",
    }
    with pytest.raises(AccessDenied):
        subject.bench.perform(Resize(5, count=6), subject.simulated.name, subject.location)
    subject.clock.advance(10)
    assert subject.answer(subject.ask()).who == subject.named(DANA)


def test_a_missing_permission_is_worded_the_same_every_time(subject):
    permission, place = (AWS_PERMISSION, "account 123456789012")
    if not subject.on_aws:
        permission, place = AZURE_PERMISSION, f"subscription {SUBSCRIPTION}"
    subject.service.denied.add(permission)
    found = subject.answer(subject.ask())
    assert isinstance(found, AccessDenied)
    assert str(found).endswith(f" denied {permission} in {place}. Grant it to see who made a change.")


def test_an_outage_is_an_answer(subject):
    query = replace(subject.ask(), after=START)
    subject.bench.inject(500, operation="LookupEvents" if subject.on_aws else "ListActivityLog", times=None)
    assert isinstance(subject.answer(query), TemporaryError)


def test_no_question_costs_nothing(subject):
    calls = len(subject.bench.network.calls)
    assert subject.bench.cloud(subject.location).authors([]) == []
    assert len(subject.bench.network.calls) == calls
