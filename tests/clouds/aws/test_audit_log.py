"""Who changed it, from CloudTrail's events and Auto Scaling's activities."""

from dataclasses import replace

import pytest

from bot.clouds.aws import activities, cloudtrail
from bot.clouds.aws.callers import tool_used, who_called
from bot.core.errors import AccessDenied, PoolwardenError, Throttled
from bot.core.model.steps import Remove
from bot.core.ports.audit_log import AuthorQuery
from bot.sandbox.actors import Actor, Tool
from bot.sandbox.aws.cloudtrail import caller_of
from bot.sandbox.aws.service import ACCOUNT
from bot.sandbox.clock import START
from tests.support.authors import ARRIVED, DANA, SAM, answer, asking, said
from tests.support.aws import CLUSTER, HERE, Bench, query

BY_DANA, BY_SAM = (f"{DANA} (role Admin)", "the console"), (f"{SAM} (role Admin)", "the AWS CLI")
ROLE = f"arn:aws:sts::{ACCOUNT}:assumed-role"


@pytest.fixture(scope="module")
def bench():
    """Shared, as starting the SDK is slow. Each test has names of its own."""
    with pytest.MonkeyPatch.context() as patch, Bench(patch) as bench:
        yield bench


def author(bench, group, field="count", **options):
    location = CLUSTER if hasattr(group, "eks_cluster") else HERE
    return answer(bench, asking(bench, location, field, group.name, after=group.added_at, **options))


def sam_calls(bench, name, request, response=None):
    bench.clock.advance(10)
    bench.aws.cloudtrail.record(
        bench.region, caller_of(Actor(SAM, Tool.CLI), ACCOUNT), name, request, response
    )


def lookups(bench):
    return [call.status for call in bench.network.calls if call.operation == "LookupEvents"]


@pytest.mark.parametrize(
    ("identity", "who"),
    [
        ({"type": "Root", "arn": f"arn:aws:iam::{ACCOUNT}:root"}, "the root user"),
        ({"type": "IAMUser", "userName": "sam"}, "IAM user sam"),
        (
            {"type": "FederatedUser", "arn": f"arn:aws:sts::{ACCOUNT}:federated-user/sam"},
            "federated user sam",
        ),
        ({"type": "AWSAccount", "accountId": ACCOUNT}, f"account {ACCOUNT}"),
        ({"type": "AWSService", "invokedBy": "ecs.amazonaws.com"}, "ecs.amazonaws.com"),
        ({"arn": f"{ROLE}/AWSReservedSSO_Power_User_0123456789abcdef/{SAM}"}, f"{SAM} (role Power_User)"),
        ({"arn": f"{ROLE}/deploy/GitHubActions"}, "GitHubActions (role deploy)"),
        ({"arn": f"{ROLE}/deploy/aws-go-sdk-1768384800000000000"}, "role deploy"),
        ({"arn": f"{ROLE}/deploy/anyone", "sessionContext": {"sourceIdentity": SAM}}, f"{SAM} (role deploy)"),
        ({"arn": f"{ROLE}/AWSServiceRoleForECS/x", "invokedBy": "ecs.amazonaws.com"}, "ecs.amazonaws.com"),
        ({"arn": f"{ROLE}/deploy/a\nb"}, "a b (role deploy)"),
        ({"type": "Unknown"}, ""),
    ],
)
def test_who_called(identity, who):
    assert who_called({"userIdentity": {"type": "AssumedRole"} | identity}) == who


@pytest.mark.parametrize(
    ("agent", "from_console", "tool"),
    [
        ("console.amazonaws.com", None, "the console"),
        ("AWS Internal", "true", "the console"),
        ("aws-internal/3 aws-sdk-java/1.12.1", "true", "the console"),
        ("aws-cli/2.31.0 md/Botocore#1.40 exec-env/CloudShell", "true", "the AWS CLI"),
        ("APN/1.0 HashiCorp/1.0 Terraform/1.13.3 aws-sdk-go-v2/1.39.0", None, "Terraform"),
        ("APN/1.0 OpenTofu/1.10.0 terraform-provider-aws/6.14.0", None, "OpenTofu"),
        ("aws-sdk-go/1.48.7 cluster-autoscaler/1.33.0", None, "cluster-autoscaler"),
        ("Boto3/1.40.0 Botocore/1.40.0 poolwarden", None, "poolwarden"),
        ("Boto3/1.40.0 Botocore/1.40.0", None, "an AWS SDK"),
        ("cloudformation.amazonaws.com", None, "CloudFormation"),
        ("curl/8.5 @everyone", None, ""),
    ],
)
def test_tool_used(agent, from_console, tool):
    assert tool_used({"userAgent": agent, "sessionCredentialFromConsole": from_console}) == tool


def test_sending_a_size_again_isnt_changing_it(bench):
    group = bench.aws.add_asg("resent")
    with group.console(SAM, "cli"):
        group.set_bounds(4, 10)
    bench.clock.advance(10)
    group.set_bounds(4, 8)
    found = [said(author(bench, group, field)) for field in ("count", "min", "max")]
    assert found == [BY_SAM, BY_SAM, BY_DANA]


@pytest.mark.parametrize("kind", ["add_asg", "add_node_group"])
def test_each_way_to_move_a_count_is_named(bench, kind):
    group = getattr(bench.aws, kind)(f"moved-{kind}", count=5)
    location = CLUSTER if kind == "add_node_group" else HERE
    for move in (group.autoscale_up, group.autoscale_down):
        move()
        assert said(author(bench, group)) == ("role cluster-autoscaler", "cluster-autoscaler")
    group.put_on_standby(group.active[0])
    assert said(author(bench, group)) == BY_DANA
    bench.perform(Remove((group.active[0].id,)), group.name, location)
    assert said(author(bench, group)) == ("IAM user sandbox", "poolwarden")


def test_policies_and_schedules_leave_no_event_and_are_not_taken_for_the_next_person(bench):
    group = bench.aws.add_asg("scaled")
    group.scaling_policy = True
    group.autoscale_up(2)
    bench.clock.advance(10)
    group.set_bounds(0, 8)
    assert said(author(bench, group)) == ("Auto Scaling", "the scaling policy cpu")
    group.schedules["morning"] = {"MinSize": "6"}
    group.fire_schedule("morning")
    for field in ("count", "min"):
        assert said(author(bench, group, field)) == ("Auto Scaling", "a scheduled action")
    assert said(author(bench, group, "max")) == BY_DANA


@pytest.mark.parametrize("version", ["1", "$Latest", "$Default"])
def test_a_template_version_is_named_when_it_brings_the_type(bench, version):
    group = bench.aws.add_asg(f"follows{version.strip('$')}", version=version)
    bench.clock.advance(10)
    group.set_sku("c5.large")
    bench.clock.advance(10)
    with group.console(SAM, "cli"):
        group.template.default = number = group.template.add_version(KeyName="other")
        group.version = str(number) if version.isdigit() else version
    assert said(author(bench, group, "sku")) == BY_DANA


def test_a_version_that_the_group_didnt_yet_follow_doesnt_name_its_maker(bench):
    group = bench.aws.add_asg("pinned")
    with group.console(SAM, "cli"):
        group.template.add_version(InstanceType="c5.large")
    bench.clock.advance(10)
    with group.console():
        group.version = "$Latest"
    assert author(bench, group, "sku") is None


def test_node_group_settings(bench):
    group = bench.aws.add_node_group("settings", settings={"labels": {"git": "1"}})
    taint = {"key": "a", "effect": "NO_SCHEDULE"}
    with group.console():
        group.settings |= {"labels": {"git": "2"}, "taints": [taint], "updateConfig": {"maxUnavailable": 2}}
    bench.clock.advance(10)
    with group.console(SAM, "cli"):
        group.settings |= {"labels": {"git": "2", "other": "1"}, "version": "1.34"}
    assert said(author(bench, group, "settings.labels", value={"git": "2"})) == BY_DANA
    fields = ("labels", "taints", "updateConfig", "version", "amiType")
    found = [said(author(bench, group, f"settings.{key}")) for key in fields]
    assert found == [None, BY_DANA, BY_DANA, BY_SAM, None]


def test_a_node_group_upgrade_is_matched_by_its_answer_and_its_template(bench):
    template = bench.aws.add_template("upgraded")
    group = bench.aws.add_node_group("upgraded", template=template)
    group.source = template, template.add_version(InstanceType="c5.large")
    sent = {"nodegroupName": "upgraded", "launchTemplate": {"id": template.id, "version": "2"}}
    params = [{"type": "ReleaseVersion", "value": group.settings["releaseVersion"]}]
    sam_calls(bench, "UpdateNodegroupVersion", sent | {"name": "staging"})
    assert author(bench, group, "sku") is None
    sam_calls(bench, "UpdateNodegroupVersion", sent | {"clusterName": "prod"}, {"update": {"params": params}})
    for field in ("sku", "settings.launchTemplate", "settings.releaseVersion"):
        assert said(author(bench, group, field)) == BY_SAM


def test_an_event_of_unknown_shape_is_an_error_that_quotes_none_of_it(bench):
    group = bench.aws.add_asg("odd")
    sam_calls(bench, "UpdateAutoScalingGroup", {"autoScalingGroupName": "odd", "maxSize": "secret"})
    assert str(author(bench, group, "max")).endswith("doesn't know (ValueError).")


def test_an_account_that_cant_be_read_fails_alone(bench):
    role = "arn:aws:iam::210987654321:role/other"
    bench.aws.add_asg("alone").set_count(4)
    here = asking(bench, HERE, name="alone", after=bench.clock.now())
    group = replace(here.group, id="aws/210987654321/eu-west-1/alone", location=replace(HERE, role_arn=role))
    bench.aws.denied.add(role)
    bench.clock.advance(ARRIVED)
    denied, found = bench.asg.authors([replace(here, group=group), here])
    assert isinstance(denied, AccessDenied)
    assert said(found) == BY_DANA


def test_a_listing_that_is_cut_off_says_the_limit_and_still_answers_what_it_can(bench, monkeypatch):
    monkeypatch.setattr(cloudtrail, "MOST_PAGES", 1)
    old, new = bench.aws.add_asg("old"), bench.aws.add_asg("new")
    old.set_bounds(0, 7)
    for _ in range(50):
        sam_calls(bench, "UpdateAutoScalingGroup", {"autoScalingGroupName": "old", "maxSize": 7})
    new.set_count(4)
    assert "newest 50 UpdateAutoScalingGroup events" in str(author(bench, old, "max"))
    assert said(author(bench, new)) == BY_DANA, "the activities say when its count changed"

    monkeypatch.setattr(activities, "MOST_PAGES", 1)
    monkeypatch.setattr(bench.aws.quirks, "short_pages", 1)
    found = author(bench, new)
    assert type(found) is PoolwardenError


def test_throttling_is_waited_out_but_not_for_ever(bench):
    group = bench.aws.add_asg("throttled")
    group.set_count(4)
    bench.inject(429, operation="LookupEvents", times=2)
    assert said(author(bench, group)) == BY_DANA
    bench.inject(429, operation="LookupEvents", times=4)
    assert isinstance(author(bench, group), Throttled)


@pytest.mark.sweep
def test_500_drifted_groups_take_a_few_lookups_at_two_a_second(monkeypatch):
    with Bench(monkeypatch) as bench:
        bench.aws.cloudtrail.burst = 2
        names = [f"web{number}" for number in range(500)]
        for name in names:
            bench.aws.add_asg(name, count=0).set_count(1)
        seen = bench.asg.observe([query(name) for name in names])
        groups = [group for matches in seen.values() for group in matches.named.values()]
        queries = [AuthorQuery(group, "count", 1, START - 7 * 86_400, START) for group in groups]
        bench.clock.advance(ARRIVED)
        bench.network.calls.clear()
        assert list(map(said, bench.asg.authors(queries))) == [BY_DANA] * 500
        assert lookups(bench) == [200, 200, 400, *[200] * 9]
        assert len(bench.network.calls) == 22
        assert bench.clock.now() - START - ARRIVED <= 5
