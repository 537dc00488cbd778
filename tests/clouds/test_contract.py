"""What the cloud port promises, shown for every kind of group."""

from dataclasses import dataclass
from typing import Any

import pytest

from bot.core.errors import AccessDenied, Conflict, LeaseLost, Refused
from bot.core.model.fields import FIELDS, Field
from bot.core.model.group import POOL_TAG, Health
from bot.core.model.pool import Location, Pool, Source
from bot.core.model.steps import Create, Delete, DeleteUnusedTemplates, Remove, Resize, Tag, UpdateModel
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import Query
from bot.sandbox.azure.service import AKS_LOCATION, LOCATION
from tests.support import aws, azure
from tests.support.kinds import SERVICES

KINDS = {
    "asg": (aws.HERE, "add_asg", {"sku": "m5.large", "max": 9}),
    "mixed asg": (aws.HERE, "add_asg", {"sku": ["m5.large", "m6i.large"], "max": 9}),
    "eks": (aws.CLUSTER, "add_node_group", {"sku": "m5.large", "max": 9}),
    "uniform": (LOCATION, "add_scale_set", {"sku": azure.SMALL, "max": 9}),
    "flexible": (LOCATION, "add_scale_set", {"sku": azure.SMALL, "flexible": True}),
    "instance mix": (LOCATION, "add_scale_set", {"sku": [azure.SMALL, "Standard_E2s_v5"]}),
    "aks": (AKS_LOCATION, "add_agent_pool", {"sku": azure.SMALL}),
}


@dataclass
class Subject:
    bench: Any
    location: Location
    simulated: Any
    other_sku: str
    blueprint: dict

    @property
    def cloud(self):
        return self.bench.cloud(self.location)

    def group(self, name="web"):
        return self.bench.group(name, self.location)

    @property
    def images(self):
        return next(kind for kind in SERVICES if self.location.provider in kind.location).images

    def with_image(self, name="web"):
        query = Query(self.location, name, (name,), fields=frozenset({"image"}))
        return self.cloud.observe([query])[query].named[name]

    def perform(self, step):
        self.bench.perform(step, "web", self.location)

    def settled(self, name="web"):
        self.bench.clock.advance(600)
        return self.group(name)

    def creation(self, name):
        old = self.group()
        model = UpdateModel(sku=(self.other_sku,), subnets=old.subnets)
        like = None if old.mutable is None else old
        return Create(self.location, name, {POOL_TAG: "new"}, 1, model, blueprint=self.blueprint, like=like)


@pytest.fixture(params=KINDS)
def subject(request, monkeypatch):
    location, adder, options = KINDS[request.param]
    on_aws = location.region is not None
    with aws.Bench(monkeypatch) if on_aws else azure.Bench() as bench:
        add = getattr(bench.aws if on_aws else bench.azure, adder)
        simulated = add("web", count=3, tags={"team": "a"}, **options)
        blueprint = {"launchTemplate": "web", "version": None} if on_aws else bench.azure.template()
        other_sku = "m5.xlarge" if on_aws else azure.LARGE
        yield Subject(bench, location, simulated, other_sku, {} if location.cluster else blueprint)


def test_a_group_reads_as_it_is_and_reading_writes_nothing(subject):
    group, simulated = subject.group(), subject.simulated
    assert (group.name, group.count, group.min, group.max) == ("web", 3, simulated.min, simulated.max)
    assert (set(group.sku), set(group.subnets)) == (set(simulated.sku), set(simulated.subnets))
    assert {(node.id, node.sku, node.subnet, node.health) for node in group.nodes} == {
        (machine.id, machine.sku, machine.subnet, Health.HEALTHY) for machine in simulated.machines
    }
    assert not (group.busy or group.deleting or group.refusals or group.failure)
    assert [found.id for found in subject.cloud.discover(subject.location)] == [group.id]
    assert subject.cloud.launch_failure(group, 0) is None
    assert subject.bench.writes == []


def test_absent_is_not_unreadable(subject):
    assert subject.bench.see("nothing", subject.location).named == {}
    subject.bench.inject(403, times=None)
    assert isinstance(subject.bench.see("web", subject.location), AccessDenied)


def test_tags_are_edited_alone_and_found_by_a_search(subject):
    subject.perform(Tag({POOL_TAG: "front", "poolwarden-surge": "1"}))
    subject.perform(Tag({"poolwarden-surge": None}))
    [found] = subject.bench.see("front", subject.location, search=True).tagged
    assert (found.name, found.tags["team"], found.tags.get("poolwarden-surge")) == ("web", "a", None)


def test_growing_writes_its_tags_and_waits_for_no_node(subject):
    subject.perform(Resize(3, 4, tags={"poolwarden-surge": "1"}))
    group = subject.group()
    assert group.tags["poolwarden-surge"] == "1"
    assert group.count == 4 or group.busy, "a count that doesn't show yet must not invite another write"
    assert sum(node.health is Health.HEALTHY for node in group.nodes) == 3
    assert [node.health for node in subject.settled().nodes] == [Health.HEALTHY] * 4


def test_a_count_that_moved_since_the_read_is_a_conflict(subject):
    group = subject.group()
    subject.simulated.set_count(6)
    with pytest.raises(Conflict):
        subject.cloud.perform(group, Resize(3, 4), subject.bench.before_write)
    assert subject.simulated.desired == 6


def test_a_lower_count_never_lets_the_cloud_pick_a_victim(subject):
    with pytest.raises(Conflict):
        subject.perform(Resize(3, 2))
    assert len(subject.simulated.active) == 3


def test_bounds_move(subject):
    subject.simulated.set_bounds(0, 9)
    subject.perform(Resize(3, min=2, max=12))
    group = subject.settled()
    assert (group.min, group.count, group.max) == (2, 3, 12)


def test_a_node_goes_by_id_and_only_once(subject):
    before = subject.group()
    victim, *rest = (node.id for node in before.nodes)
    for _ in range(2):
        subject.cloud.perform(before, Remove((victim,)), subject.bench.before_write)
    assert [node.id for node in subject.group().present] == rest
    after = subject.settled()
    assert (after.count, [node.id for node in after.nodes]) == (2, rest)


def test_a_new_size_leaves_running_nodes_alone_or_needs_a_successor(subject):
    before, model = subject.group(), UpdateModel(sku=(subject.other_sku,))
    assert not subject.cloud.preflight(before, model, 1)
    if before.mutable is not None:
        assert "sku" not in before.mutable
        return
    subject.perform(model)
    subject.perform(DeleteUnusedTemplates())
    subject.perform(Resize(3, 4))
    after = subject.settled()
    assert after.sku == model.sku
    assert [node.sku for node in after.nodes if node not in before.nodes] == [subject.other_sku]


def test_a_failed_launch_is_explained(subject):
    start = subject.bench.clock.now()
    subject.bench.fleet.out_of_stock.update(subject.simulated.sku)
    subject.perform(Resize(3, 4))
    assert "capacity" in subject.cloud.launch_failure(subject.settled(), start).lower()


def test_nothing_is_written_once_the_lease_is_lost(subject):
    def lost():
        raise LeaseLost("another process took over")

    group = subject.group()
    for step in (Tag({"a": "b"}), Resize(3, 4), Remove((group.nodes[0].id,))):
        with pytest.raises(LeaseLost):
            subject.cloud.perform(group, step, lost)
    with pytest.raises(LeaseLost):
        subject.cloud.create(subject.creation("new"), lost)
    assert subject.bench.writes == []


def test_a_group_is_created_with_its_tags_and_can_be_deleted(subject):
    rule = subject.cloud.name_rule(Pool("a-long-pool-name" * 5, subject.location, Source("x.yaml", 1)), None)
    step = subject.creation(next(candidate_names("a-long-pool-name" * 5, "owner", None, rule)))
    assert not subject.cloud.preflight_create(step)
    subject.bench.create(step)
    made = subject.settled(step.name)
    assert (made.sku, made.count, made.tags[POOL_TAG]) == (step.model.sku, 1, "new")

    subject.cloud.perform(made, Remove((made.nodes[0].id,)), subject.bench.before_write)
    subject.cloud.perform(subject.settled(step.name), Delete(), subject.bench.before_write)
    subject.bench.clock.advance(600)
    assert subject.bench.see(step.name, subject.location).named == {}


def test_a_taken_name_is_a_conflict_and_nothing_is_overwritten(subject):
    before = subject.group()
    with pytest.raises(Conflict):
        subject.bench.create(subject.creation("web"))
    assert subject.group() == before


def test_a_field_that_the_adapter_does_not_know_is_refused(subject, monkeypatch):
    monkeypatch.setitem(FIELDS, "disk", Field("disk", policy_key="disk", replaces_nodes=True))
    with pytest.raises(Refused, match="disk can't be set"):
        subject.perform(UpdateModel(extra={"disk": "large"}))


def test_the_image_is_read_only_when_asked_for(subject):
    group, first = subject.with_image(), subject.images[0]
    assert (group.extra, [node.extra for node in group.nodes]) == ({"image": first}, [{"image": first}] * 3)
    assert "image" not in subject.group().extra
    assert subject.bench.writes == []


def test_a_new_image_reaches_new_nodes_by_the_groups_own_mechanism(subject):
    first, second, _ = subject.images
    if subject.location == AKS_LOCATION:
        subject.bench.azure.publish_node_image(second)
    before, model = subject.with_image(), UpdateModel(extra={"image": second})
    if before.mutable is not None and "image" not in before.mutable:
        step = Create(subject.location, "next", {}, 1, model, like=before)
        assert not subject.cloud.preflight_create(step)
        subject.bench.create(step)
        subject.bench.clock.advance(600)
        assert [node.extra["image"] for node in subject.with_image("next").nodes] == [second]
        return
    assert not subject.cloud.preflight(before, model, 1)
    subject.cloud.perform(before, model, subject.bench.before_write)
    subject.bench.clock.advance(3600)
    subject.perform(Resize(3, 4))
    subject.bench.clock.advance(600)
    after = subject.with_image()
    old = second if before.self_upgrade else first
    assert (after.extra["image"], sorted(node.extra["image"] for node in after.nodes)) == (
        second,
        [old] * 3 + [second],
    )


def test_later_images_rank_higher(subject):
    described = subject.cloud.describe_images(subject.with_image(), subject.images)
    ranks = [described[each].rank for each in subject.images]
    assert ranks == sorted(set(ranks))
