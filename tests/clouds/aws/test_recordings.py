"""Responses recorded from real AWS, replayed through the SDK's hooks into the real adapter."""

import json
from types import SimpleNamespace
from uuid import UUID

import botocore.handlers
import pytest
from botocore.utils import parse_timestamp

from bot.clouds.aws.asg import AsgCloud
from bot.clouds.aws.sessions import Sessions
from bot.clouds.aws.templates import TemplateRef, summarise
from bot.core.model.group import Operation
from tests.support.aws import HERE, query

NOTHING = {"Reservations": [], "LaunchConfigurations": [], "LaunchTemplateVersions": []}


@pytest.fixture
def replay(recordings, monkeypatch):
    recorded = {}

    def answer(model, params, **_):
        response = recorded.get(model.name, NOTHING)
        if response.get("LaunchTemplateVersions"):
            response = {
                "LaunchTemplateVersions": asked_for(response["LaunchTemplateVersions"], params["body"])
            }
        return SimpleNamespace(status_code=400 if "Error" in response else 200), response

    def load(entry):
        recorded.clear()
        recorded.update(json.loads((recordings / "aws" / entry["file"]).read_text(), object_hook=with_times))
        return recorded

    monkeypatch.setattr(
        "botocore.handlers.BUILTIN_HANDLERS", [*botocore.handlers.BUILTIN_HANDLERS, ("before-call", answer)]
    )
    return load


@pytest.fixture
def index(recordings):
    return json.loads((recordings / "aws" / "index.json").read_text())["files"]


def with_times(fields):
    """As the SDK's parser gives them, which a replay skips."""
    return fields | {key: parse_timestamp(fields[key]) for key in fields.keys() & {"CreatedTime"}}


def asked_for(versions, request):
    own = [each for each in versions if each["LaunchTemplateId"] == request["LaunchTemplateId"]]
    own.sort(key=lambda each: -each["VersionNumber"])
    spelling = request["LaunchTemplateVersion.1"]
    if spelling == "$Default":
        return [each for each in own if each["DefaultVersion"]]
    return [each for each in own if spelling in ("$Latest", str(each["VersionNumber"]))][:1]


def test_every_recorded_group_gives_its_expected_values(replay, index):
    cloud = AsgCloud(Sessions())
    cases = [(entry, expected) for entry in index for expected in entry["expected"]]
    assert cases
    for entry, expected in cases:
        replay(entry)
        asked = query(expected["name"])
        group = cloud.observe([asked])[asked].named[expected["name"]]
        unchangeable = expected["launch_source"] in ("launch-configuration", "mixed-attribute-based")
        assert (group.min, group.count, group.max) == (expected["min"], expected["desired"], expected["max"])
        assert UUID(group.unique_id) and group.created_at > 0
        assert list(group.subnets) == expected["subnets"]
        assert group.sku == (tuple(expected["instance_types"] or ()) or None), entry["file"]
        assert len(group.nodes) == expected["instances"]
        assert sorted({node.sku for node in group.nodes if node.sku}) == expected["running_instance_types"]
        assert group.rebalancing == ("AZRebalance" not in expected["suspended"])
        assert (Operation.GROW in group.refusals) == ("Launch" in expected["suspended"])
        assert (Operation.UPDATE_MODEL in group.refusals) == unchangeable


def test_recorded_groups_give_their_grace_period_and_have_no_checks_or_other_scheduler(replay, index):
    cloud, warm_ups = AsgCloud(Sessions()), set()
    for entry in index:
        for expected in entry["expected"]:
            listed = replay(entry)["DescribeAutoScalingGroups"]["AutoScalingGroups"]
            (asg,) = (each for each in listed if each["AutoScalingGroupName"] == expected["name"])
            asked = query(expected["name"])
            group = cloud.observe([asked])[asked].named[expected["name"]]
            assert (group.warm_up, group.health_checks) == (asg["HealthCheckGracePeriod"], ())
            assert cloud.other_scheduler(group) is None
            warm_ups.add(group.warm_up)
    assert warm_ups == {0, 300}


def test_every_recorded_template_version_gives_its_type(replay, index):
    (entry,) = (each for each in index if "expected_versions" in each)
    template = replay(entry)["DescribeLaunchTemplateVersions"]["LaunchTemplateVersions"][0][
        "LaunchTemplateId"
    ]
    found = summarise(
        Sessions().api(HERE), [TemplateRef(template, number) for number in entry["expected_versions"]]
    )
    assert {ref.version: summary.instance_type for ref, summary in found.items()} == entry[
        "expected_versions"
    ]


def test_every_recorded_image_is_read(replay, index):
    cloud, recorded_images, read = AsgCloud(Sessions()), set(), set()
    for entry in index:
        recorded = replay(entry)
        configurations = recorded.get("DescribeLaunchConfigurations", {}).get("LaunchConfigurations", [])
        versions = recorded.get("DescribeLaunchTemplateVersions", {}).get("LaunchTemplateVersions", [])
        held = {each["LaunchConfigurationName"]: each["ImageId"] for each in configurations}
        for version in versions:
            image = version["LaunchTemplateData"].get("ImageId")
            ref = TemplateRef(version["LaunchTemplateId"], str(version["VersionNumber"]))
            assert summarise(Sessions().api(HERE), [ref])[ref].image == image
            held[ref.template] = image  # No recording with groups has two images in one template.
        recorded_images |= set(held.values()) - {None}
        for asg in recorded.get("DescribeAutoScalingGroups", {}).get("AutoScalingGroups", []):
            name = asg["AutoScalingGroupName"]
            source = asg.get("LaunchConfigurationName") or asg.get("LaunchTemplate", {}).get(
                "LaunchTemplateId"
            )
            asked = query(name, fields=["image"])
            assert cloud.observe([asked])[asked].named[name].extra == {"image": held.get(source)}, name
            read.add(held.get(source))
    assert read - {None} == recorded_images != set()


def test_a_recorded_deleted_template_reads_as_absent(replay, index):
    replay(next(each for each in index if "template-deleted" in each["file"]))
    assert summarise(Sessions().api(HERE), [TemplateRef("lt-0877401c93c294001", "4")]) == {}
