"""`plan --unmanaged`."""

import json

import pytest

from bot import api
from bot.core.model.group import OWNER_TAG, POOL_TAG
from bot.core.model.outcome import Outcome, Unmanaged, UnmanagedGroup
from bot.core.model.pool import Location, Provider
from bot.core.observed.marks import PREDECESSOR_TAG
from bot.report.markdown import render_markdown
from bot.report.text import text_lines
from bot.sandbox.azure.arm import RESOURCE_GROUP, SUBSCRIPTION
from tests.support.importing import write_spec

AWS = "aws: {region: eu-west-1}"
EKS = "eks: {region: eu-west-1, cluster: prod}"
OTHER = "210987654321"


@pytest.fixture
def spec(tree):
    return lambda name, *lines: write_spec(tree, name, "\n".join(lines))


def names(**options):
    return sorted(group.name for group in api.plan(unmanaged=True, **options).unmanaged.groups)


@pytest.mark.sweep
def test_only_groups_that_no_pool_means_are_listed(rig, run, spec):
    aws, azure, ours = rig.sandbox.aws, rig.sandbox.azure, {OWNER_TAG: "acme"}
    for name in ("web-1", "by-name", "stray"):
        aws.add_asg(name, count=1)
    aws.add_asg("far", region="us-east-1")
    aws.add_asg("web-0", tags={POOL_TAG: "web", **ours})
    aws.add_asg("theirs", tags={POOL_TAG: "web", OWNER_TAG: "staging"})
    aws.add_node_group("old", tags={POOL_TAG: "work", **ours})
    aws.add_node_group("new", tags={POOL_TAG: "work", PREDECESSOR_TAG: "old", **ours})
    azure.add_scale_set("1234k8s01", tags={"poolName": "winpool"})
    azure.add_scale_set("Spare")
    spec("web", AWS, "cloudName: web-1")
    spec("by-name", AWS)
    spec("winpool", f"azure: {{subscription: {SUBSCRIPTION}, resourceGroup: {RESOURCE_GROUP}}}")
    for side in ("old", "new"):
        spec("work", EKS, f"cloudName: {side}")
        assert names() == ["Spare", "stray", "theirs", "web-0"]
    assert names(pools="web") == ["stray", "theirs", "web-0"]

    with rig.invariants.no_writes():
        found = json.loads(run("plan", "--unmanaged", "--format", "json").out)["unmanaged"]

    assert found["complete"]
    assert [(each["cloudName"], each["nodes"], each["owner"]) for each in found["groups"][:3]] == [
        ("stray", 1, None),
        ("theirs", 3, "staging"),
        ("web-0", 3, None),
    ]


@pytest.mark.sweep
def test_a_spec_with_no_account_hides_no_namesake_in_another(rig, spec):
    for name, where in (("web", {}), ("web", {"account": OTHER}), ("db", {"account": OTHER})):
        rig.sandbox.aws.add_asg(name, **where)
    spec("web", AWS)
    spec("db", f"aws: {{region: eu-west-1, roleArn: 'arn:aws:iam::{OTHER}:role/r'}}")

    (group,) = api.plan(unmanaged=True).unmanaged.groups

    assert (group.name, group.location.account) == ("web", OTHER)


@pytest.mark.sweep
def test_a_broken_spec_keeps_its_group_off_the_list(rig, run, spec):
    for name in ("web", "db-1", "db-10", "cache"):
        rig.sandbox.aws.add_asg(name)
    spec("web", AWS)
    spec("db", AWS, "cloudName: db-1", "count: [")
    spec("cache", AWS, "policy: absent")

    assert names(pools="web") == ["db-10"]
    said = run("plan", "--unmanaged").out
    assert "at least 1" in said
    assert "Fix pools/cache.yaml, pools/db.yaml" in said


@pytest.mark.sweep
def test_a_failed_listing_is_an_error_and_without_the_flag_none_is_tried(rig, run, spec):
    rig.sandbox.aws.add_asg("web")
    rig.sandbox.aws.add_node_group("nodes")
    rig.sandbox.aws.denied.add("eks:ListNodegroups")
    spec("web", AWS, "cloudName: web")

    plain = run("plan", "--format", "json")
    assert (plain.code, json.loads(plain.out)["unmanaged"]) == (0, None)
    assert [call for call in rig.sandbox.calls if call.operation == "ListNodegroups"] == []

    failed = run("plan", "--unmanaged")
    assert failed.code == 1
    for words in ("Unmanaged groups: not known", "eks:ListNodegroups", "1 synced"):
        assert words in failed.out


def test_the_list_reads_well_and_a_clouds_text_stays_text():
    group = UnmanagedGroup("@all\n# x", Location(Provider.AWS, "eu-west-1"), 2, "<b>\x1b", "stack [a](b)")
    outcome = Outcome(unmanaged=Unmanaged((group,), complete=True))

    heading, row, *_ = (line.text for line in text_lines(outcome))
    *_, item = render_markdown(outcome).splitlines()

    assert heading == "Unmanaged groups: 1"
    assert row.isprintable()
    assert "2 nodes; belongs to the poolwarden owner" in row
    assert not set("@<[#") & set("".join(item.split("`")[::2]))
    assert "groups: none" in render_markdown(Outcome(unmanaged=Unmanaged((), complete=True)))
