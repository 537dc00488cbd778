"""The adapters against an AWS that this project didn't write."""

import base64
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bot.clouds.aws.alarms import AlarmGates
from bot.clouds.aws.asg import AsgCloud
from bot.clouds.aws.eks import EksCloud
from bot.clouds.aws.sessions import Sessions
from bot.core.errors import Conflict, PoolwardenError
from bot.core.model.gates import Gate, GateKind
from bot.core.model.group import POOL_TAG, Health
from bot.core.model.images import ImageUpdates
from bot.core.model.steps import (
    CopyAttachments,
    Create,
    Delete,
    DeleteUnusedTemplates,
    Remove,
    Resize,
    SetProtection,
    SetRebalancing,
    Tag,
    UpdateModel,
)
from bot.core.ports.audit_log import AuthorQuery
from bot.core.ports.gates import GateMisconfigured, GateReading
from tests.support.aws import CLUSTER, HERE, NODE_TEMPLATE, SPOT, images_of, query, to_image
from tests.support.moto import IMAGES, USER_DATA, moto_server


@pytest.fixture(scope="module")
def moto():
    with moto_server() as server:
        yield server


@pytest.fixture
def sessions(moto, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto.url)
    return Sessions()


def driver(cloud, name, location=HERE, fields=()):
    """Performs steps, each on a fresh read, and gives the group as it is then."""

    def run(*steps):
        for step in steps:
            cloud.perform(run(), step, lambda: None)
        asked = query(name, location, search=True, fields=fields)
        return cloud.observe([asked])[asked].named.get(name)

    return run


def test_a_service_without_cloudtrail_costs_one_lookup(moto, sessions, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "5")
    moto.make_group("unlogged", moto.make_subnets("a"), count=0)
    cloud = AsgCloud(sessions)
    group = driver(cloud, "unlogged")()
    moto.actions.clear()
    found = cloud.authors(
        [AuthorQuery(group, field, 0, 0, sessions.clock.now()) for field in ("count", "min")]
    )
    assert [isinstance(each, PoolwardenError) for each in found] == [True, True]
    assert moto.actions == ["DescribeScalingActivities", "POST /"]


def test_a_group_is_rolled_to_a_new_type_and_subnet_and_back(moto, sessions):
    first, second, _ = moto.make_subnets()
    moto.make_group("web", [first], tags={"team": "a"})
    cloud = AsgCloud(sessions)
    run = driver(cloud, "web")
    group, model = run(), UpdateModel(("m6i.large",), (second,))
    assert [(n.sku, n.subnet, n.health) for n in group.nodes] == [("m5.large", first, Health.HEALTHY)] * 2
    assert cloud.preflight(group, model, 1) == []
    assert "arm64" in cloud.preflight(group, UpdateModel(("m6g.large",)), 1)[0]
    old = tuple(node.id for node in group.nodes)

    group = run(
        SetRebalancing(False), SetProtection(old, True), model, model, Resize(2, count=4, tags={"x": "1"})
    )
    assert (group.rebalancing, sum(node.protected for node in group.nodes), group.tags["x"]) == (
        False,
        2,
        "1",
    )
    assert cloud.launch_failure(group, 0) is None
    group = run(Remove(old), Remove(old), SetRebalancing(True), Tag({"x": None}), DeleteUnusedTemplates())
    assert [(node.sku, node.subnet) for node in group.nodes] == [("m6i.large", second)] * 2
    assert (group.sku, group.count, group.tags, group.rebalancing) == (("m6i.large",), 2, {"team": "a"}, True)
    policy = moto.group("web")["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]
    assert (policy["LaunchTemplateName"], policy["Version"]) == ("web", "$Latest")
    assert not [name for name in moto.template_names() if name.startswith("poolwarden-web")]

    run(UpdateModel(("m5.large",)))
    assert moto.group("web")["LaunchTemplate"] == policy and "MixedInstancesPolicy" not in moto.group("web")
    assert run(UpdateModel(("m5.large", "m6i.large"))).sku == ("m5.large", "m6i.large")


def test_a_burstable_group_moves_to_a_copy_that_falls_behind_and_back(moto, sessions):
    memory, ec2 = f"{NODE_TEMPLATE}resources/memory", moto.client("ec2")
    moto.make_group(
        "burst",
        moto.make_subnets(),
        sku="t3.xlarge",
        count=0,
        tags={memory: "16Gi"},
        CreditSpecification={"CpuCredits": "standard"},
        CpuOptions={"CoreCount": 2, "ThreadsPerCore": 2},
    )
    cloud, big = AsgCloud(sessions), UpdateModel(("m6i.4xlarge",))
    run = driver(cloud, "burst")
    assert "will be copied" in cloud.side_effects(run(), big)[0]
    group = run(big)
    assert (group.sku, group.tags, group.outdated) == (big.sku, {memory: "64Gi"}, None)
    (version,) = ec2.describe_launch_template_versions(LaunchTemplateId=group.native)[
        "LaunchTemplateVersions"
    ]
    data = version["LaunchTemplateData"]
    del data["TagSpecifications"]  # moto shows the template's own tags here.
    assert (data.keys(), data["UserData"]) == ({"ImageId", "InstanceType", "UserData"}, USER_DATA)

    ec2.create_launch_template_version(LaunchTemplateName="burst", LaunchTemplateData=data)
    assert "$Latest is now version 2" in run().outdated
    assert run(big, DeleteUnusedTemplates()).outdated is None
    assert moto.group("burst")["LaunchTemplate"]["LaunchTemplateName"] == "burst"
    assert version["LaunchTemplateName"] not in moto.template_names()


@pytest.mark.parametrize("sku", [None, ("m5.large", "m6i.large")], ids=["plain", "mixed"])
def test_a_group_is_rolled_to_a_new_image_and_back(moto, sessions, sku):
    name, (old, new) = f"patched-{len(sku or ())}", IMAGES
    moto.make_group(name, moto.make_subnets(), count=1)
    cloud = AsgCloud(sessions)
    run = driver(cloud, name, fields=["image"])
    group = run(UpdateModel(sku))
    assert images_of(group) == (old, [old])
    assert cloud.preflight(group, to_image(new), 1) == []
    assert "doesn't exist" in cloud.preflight(group, to_image("ami-0404"), 1)[0]
    assert "will be copied" in cloud.side_effects(group, to_image(new))[0]
    group = run(to_image(new), Resize(1, count=2))
    assert (images_of(group), group.sku) == ((new, [old, new]), sku or ("m5.large",))
    group = run(to_image(old), DeleteUnusedTemplates(), Resize(2, count=3))
    assert images_of(group) == (old, [old, new, old])
    assert [each for each in moto.template_names() if name in each] == [name]


def test_releases_come_from_a_parameter_and_from_names(moto, sessions):
    first, second = IMAGES
    moto.put_parameter("/golden/node", second)
    moto.make_group("golden", moto.make_subnets(), count=0, ImageId="resolve:ssm:/golden/node")
    cloud = AsgCloud(sessions)
    group = driver(cloud, "golden", fields=["image"])()
    assert group.extra == {"image": second}
    (image,) = cloud.releases(group, first, ImageUpdates(ssm="/golden/node")).images
    assert (image.id, image.name) == (second, "golden-2")
    assert image.published == datetime(2025, 2, 1, tzinfo=UTC).timestamp()
    named = cloud.releases(group, first, ImageUpdates(owner="self", name="golden-*"))
    assert {each.id for each in named.images} == {first, second}
    with pytest.raises(PoolwardenError, match="doesn't exist"):
        cloud.releases(group, first, ImageUpdates(ssm="/golden/other"))
    described = cloud.describe_images(group, [first, second, "ami-0404"])
    assert described.keys() == {first, second} and described[first].rank < described[second].rank


def test_schedules_give_their_sizes(moto, sessions):
    moto.make_group("timed", moto.make_subnets(), count=0)
    moto.client("autoscaling").put_scheduled_update_group_action(
        AutoScalingGroupName="timed", ScheduledActionName="up", Recurrence="0 7 * * *", MinSize=4
    )
    cloud = AsgCloud(sessions)
    group = driver(cloud, "timed")()
    assert [cloud.scheduled_sizes(group) for _ in range(5)] == [{"min": {4}, "count": {4}}] * 5


def test_a_group_is_created_never_overwritten_and_deleted_with_its_copy(moto, sessions):
    moto.make_template("base", **SPOT)
    cloud = AsgCloud(sessions)
    model = UpdateModel(("c5.large",), tuple(moto.make_subnets()))
    step = Create(HERE, "api-1", {POOL_TAG: "api"}, 1, model, blueprint={"launchTemplate": "base"})
    assert cloud.preflight_create(step) == []
    cloud.create(step, lambda: None)
    with pytest.raises(Conflict):
        cloud.create(step, lambda: None)
    (group,) = cloud.observe([query("api", search=True)])[query("api", search=True)].tagged
    assert (group.name, group.sku, group.count) == ("api-1", ("c5.large",), 1)
    assert group in cloud.discover(HERE)
    assert driver(cloud, "api-1")(Remove((group.nodes[0].id,)), Delete()) is None
    assert not [name for name in moto.template_names() if name.startswith("poolwarden-api")]


def test_a_node_group_is_created_changed_succeeded_and_deleted(moto, sessions):
    subnets = moto.make_subnets()
    moto.make_cluster("prod", subnets)
    cloud = EksCloud(sessions)
    settings = {"nodeRole": "arn:aws:iam::123456789012:role/nodes", "labels": {"a": "1"}}
    step = Create(
        CLUSTER, "work", {POOL_TAG: "work"}, 2, UpdateModel(("m5.large",), tuple(subnets), settings)
    )
    assert cloud.preflight_create(step) == []
    cloud.create(step, lambda: None)
    with pytest.raises(Conflict):
        cloud.create(step, lambda: None)
    run = driver(cloud, "work", CLUSTER)
    old = run(Resize(2, count=3, max=5), UpdateModel(settings={"labels": {"b": "2"}}))
    assert (old.count, old.max, old.settings["labels"], old.tags) == (3, 5, {"a": "1", "b": "2"}, step.tags)
    cloud.create(Create(CLUSTER, "next", step.tags, 0, UpdateModel(("m6i.large",)), like=old), lambda: None)
    new = driver(cloud, "next", CLUSTER)()
    assert (new.sku, new.settings["labels"]) == (("m6i.large",), old.settings["labels"])
    assert run(Delete()) is None


def test_load_balancers_judge_the_nodes(moto, sessions):
    subnets, scaling = moto.make_subnets(), moto.client("autoscaling")
    moto.make_group("shop", subnets)
    arn = moto.make_target_group("shop", subnets)
    moto.make_load_balancer("classic", subnets)
    scaling.attach_load_balancer_target_groups(AutoScalingGroupName="shop", TargetGroupARNs=[arn])
    scaling.attach_load_balancers(AutoScalingGroupName="shop", LoadBalancerNames=["classic"])
    cloud = AsgCloud(sessions)
    group = driver(cloud, "shop")()
    assert group.health_checks == ("target group shop", "load balancer classic")
    assert cloud.failing_checks(group) == {}

    first, second = (node.id for node in group.nodes)
    moto.client("elbv2").deregister_targets(TargetGroupArn=arn, Targets=[{"Id": second}])
    assert cloud.failing_checks(group) == {second: "is not registered in target group shop"}
    moto.client("elbv2").deregister_targets(TargetGroupArn=arn, Targets=[{"Id": first}])
    assert set(cloud.failing_checks(group).values()) == {"is not registered in target group shop"}
    moto.client("elb").delete_load_balancer(LoadBalancerName="classic")
    with pytest.raises(PoolwardenError, match="load balancer classic, which no longer exists"):
        cloud.failing_checks(group)


def test_new_nodes_and_ecs_hosts_are_described(moto, sessions):
    subnets = moto.make_subnets()
    moto.make_group("hosts", subnets[:1], count=0)
    cloud = AsgCloud(sessions)
    group = driver(cloud, "hosts")()
    nodes = cloud.new_nodes(group, UpdateModel(("t2.micro", "m6g.large", "g4dn.xlarge"), tuple(subnets[1:])))
    assert [(each.architecture, each.capacity) for each in nodes.types] == [
        ("amd64", {"cpu": 1000, "memory": 2**30, "nvidia.com/gpu": 0}),
        ("arm64", {"cpu": 2000, "memory": 8 * 2**30, "nvidia.com/gpu": 0}),
        ("amd64", {"cpu": 4000, "memory": 16 * 2**30}),
    ]
    assert (nodes.zones, cloud.other_scheduler(group)) == (("eu-west-1b", "eu-west-1c"), None)
    script = base64.b64encode(b"#!/bin/sh\necho ECS_CLUSTER=shop >> /etc/ecs/ecs.config\n").decode()
    template = {"LaunchTemplateId": moto.make_template("ecs", user_data=script), "Version": "1"}
    moto.client("autoscaling").update_auto_scaling_group(
        AutoScalingGroupName="hosts", LaunchTemplate=template
    )
    assert cloud.other_scheduler(group) == "ECS cluster shop"


def test_attachments_are_copied(moto, sessions):
    subnets, scaling = moto.make_subnets(), moto.client("autoscaling")
    moto.make_group("eks-old", subnets, count=0, tags={"team": "a", "eks:nodegroup-name": "old"})
    moto.make_group("eks-new", subnets, count=0)
    arn, on_old = moto.make_target_group("ingress", subnets), {"AutoScalingGroupName": "eks-old"}
    moto.make_load_balancer("legacy", subnets)
    scaling.attach_load_balancer_target_groups(TargetGroupARNs=[arn], **on_old)
    scaling.attach_load_balancers(LoadBalancerNames=["legacy"], **on_old)
    scaling.put_lifecycle_hook(
        LifecycleHookName="logs", LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING", **on_old
    )
    start = datetime(2099, 1, 1, tzinfo=UTC)
    scaling.put_scheduled_update_group_action(
        ScheduledActionName="night", Recurrence="0 0 * * *", StartTime=start, MinSize=0, **on_old
    )
    tracking = {
        "PredefinedMetricSpecification": {"PredefinedMetricType": "ASGAverageCPUUtilization"},
        "TargetValue": 60.0,
    }
    scaling.put_scaling_policy(
        PolicyName="cpu", PolicyType="TargetTrackingScaling", TargetTrackingConfiguration=tracking, **on_old
    )
    # moto's node groups have no Auto Scaling group, so plain ones stand behind these two.
    old, new = (
        replace(driver(AsgCloud(sessions), name)(), location=CLUSTER, native=name)
        for name in ("eks-old", "eks-new")
    )
    cloud = EksCloud(sessions)
    assert len(cloud.missing_attachments(old, new)) == 6
    cloud.perform(new, CopyAttachments(old), lambda: None)
    assert cloud.missing_attachments(old, new) == []
    copied = moto.group("eks-new")
    assert (copied["TargetGroupARNs"], copied["LoadBalancerNames"]) == ([arn], ["legacy"])
    assert [(tag["Key"], tag["Value"]) for tag in copied["Tags"]] == [("team", "a")]
    (action,) = scaling.describe_scheduled_actions(AutoScalingGroupName="eks-new")[
        "ScheduledUpdateGroupActions"
    ]
    assert (action["StartTime"], action["MinSize"]) == (start, 0)


@pytest.mark.services
def test_an_alarm_opens_and_shuts_its_gate(moto, sessions):
    def read(target, since=None):
        return AlarmGates(sessions).read_gate(Gate(GateKind.ALARM, target), HERE, since)

    cloudwatch, start = moto.client("cloudwatch"), sessions.clock.now() - 1
    metric = {"Namespace": "shop", "MetricName": "5xx", "Statistic": "Sum", "Period": 60}
    rule = {"EvaluationPeriods": 1, "Threshold": 5, "ComparisonOperator": "GreaterThanThreshold"}
    cloudwatch.put_metric_alarm(AlarmName="shop-5xx", **metric, **rule)
    cloudwatch.set_alarm_state(AlarmName="shop-5xx", StateValue="ALARM", StateReason="Too many")
    arn = cloudwatch.describe_alarms()["MetricAlarms"][0]["AlarmArn"]
    assert read("shop-5xx").shut == read(arn).shut == "alarm shop-5xx is in ALARM (Too many)"
    cloudwatch.set_alarm_state(AlarmName="shop-5xx", StateValue="OK", StateReason="Few")
    assert read(arn, start).last_shut > start
    assert read(arn, start + 3600) == GateReading()
    with pytest.raises(GateMisconfigured, match="no metric or composite alarm named shop "):
        read("shop")
