"""From a new SSM value to replaced nodes, stage by stage, on moto, Gitea and Prometheus."""

import json

import pytest

from tests.support.cli import WAIT, pools, poolwarden
from tests.support.git import Person
from tests.support.gitea import running_gitea
from tests.support.moto import IMAGES, REGION, moto_server
from tests.support.prometheus import PAGES, running_prometheus
from tests.support.rig import dump

pytestmark = pytest.mark.services

OLD, NEW = IMAGES
DOCUMENT = {"apiVersion": "poolwarden/v1"}
STAGES = [
    {"name": "dev", "select": {"env": "dev"}},
    {"name": "prod", "select": {"env": "prod"}, "approval": True},
]
DEFAULTS = DOCUMENT | {
    "kind": "Defaults",
    "aws": {"region": REGION},
    "image": OLD,
    "imageUpdates": {"ssm": "/golden/node"},
    "rollout": {"gates": [{"cloudWatchAlarm": "shop-5xx"}, {"prometheus": PAGES}]},
}


def test_a_release_reaches_prod_through_real_gates_and_an_approval(rig, service_program):
    with (
        moto_server() as moto,
        running_gitea(service_program("gitea")) as gitea,
        running_prometheus(service_program("prometheus"), rig.folder) as prometheus,
    ):
        repo, cloudwatch = gitea.make_repo(), moto.client("cloudwatch")
        rig.patch.delenv("GITHUB_REPOSITORY")
        for name, value in (
            repo.environment | prometheus.environment() | {"AWS_ENDPOINT_URL": moto.url}
        ).items():
            rig.patch.setenv(name, value)

        def set_alarm(state):
            cloudwatch.set_alarm_state(AlarmName="shop-5xx", StateValue=state, StateReason="set by the test")

        def reconcile(*options):
            return pools("reconcile", repo.clone_url, *options)

        def booted_from(name):
            ids = [instance["InstanceId"] for instance in moto.group(name)["Instances"]]
            found = moto.client("ec2").describe_instances(InstanceIds=ids)["Reservations"]
            return [each["ImageId"] for batch in found for each in batch["Instances"]]

        cloudwatch.put_metric_alarm(
            AlarmName="shop-5xx",
            EvaluationPeriods=1,
            ComparisonOperator="GreaterThanThreshold",
            Threshold=1,
            Period=60,
            Namespace="shop",
            MetricName="5xx",
            Statistic="Sum",
        )
        set_alarm("ALARM")
        files = {"poolwarden.yaml": dump({"stages": STAGES}), "pools/defaults.yaml": dump(DEFAULTS)}
        subnets = moto.make_subnets("a")
        for name in ("dev", "prod"):
            moto.make_group(name, subnets, count=2)
            spec = {"kind": "Pool", "name": name, "cloudName": name, "labels": {"env": name}}
            files[f"pools/{name}.yaml"] = dump(DOCUMENT | spec)
        Person(repo.push_url, rig.folder / "gitea-clone").commit(files)
        repo.await_first_push()

        moto.put_parameter("/golden/node", NEW)
        number = reconcile()["prod"]["image"]["proposal"]["number"]
        (pull,) = repo.pulls()
        assert ("golden-2" in pull.title, "2025-02-01" in pull.body, "replaces 4 nodes" in pull.body) == (
            True,
        ) * 3
        repo.merge(number, squash=True)

        with prometheus.failing():
            message = reconcile()["dev"]["message"]
        assert ("shop-5xx" in message, "ShopIsFailing" in message, booted_from("dev")) == (
            True,
            True,
            [OLD] * 2,
        )
        set_alarm("OK")
        assert "needs approval" in reconcile(*WAIT)["prod"]["message"]
        assert (booted_from("dev"), booted_from("prod")) == ([NEW] * 2, [OLD] * 2)
        assert "**Awaiting approval**" in str(repo.comments(number))

        approved = poolwarden("approve", repo.clone_url, "--stage", "prod", "--format", "json")
        assert json.loads(approved.stdout)["pullRequest"] == number
        assert {pool["status"] for pool in reconcile(*WAIT).values()} == {"synced"}
        assert (booted_from("prod"), repo.pulls()) == ([NEW] * 2, [])
        assert "**Applied**" in str(repo.comments(number))
