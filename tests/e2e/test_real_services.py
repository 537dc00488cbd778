"""The same loop on things written elsewhere: moto, Gitea and kube-apiserver."""

import pytest

from tests.support.apiserver import running_apiserver
from tests.support.cli import WAIT, pools, without_delays
from tests.support.git import Person
from tests.support.gitea import running_gitea
from tests.support.kinds import ASG, EKS, UNIFORM
from tests.support.moto import ACCOUNT, REGION, moto_server

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def moto():
    with moto_server() as server:
        yield server


@pytest.fixture
def on_moto(rig, moto):
    rig.patch.setenv("AWS_ENDPOINT_URL", moto.url)
    return {"aws": {"region": REGION}, "subnets": moto.make_subnets("ab")}


def instances(moto, name):
    ids = [instance["InstanceId"] for instance in moto.group(name)["Instances"]]
    found = moto.client("ec2").describe_instances(InstanceIds=ids)["Reservations"]
    return {
        each["InstanceId"]: (each["InstanceType"], each["SubnetId"])
        for batch in found
        for each in batch["Instances"]
    }


def test_the_loop_on_moto(rig, moto, on_moto):
    moto.make_group("loop", on_moto["subnets"], count=2)
    rig.write_spec(ASG, "loop", count=2, **on_moto)
    assert pools("reconcile", rig.remote)["loop"]["status"] == "synced"
    assert rig.spec("loop")["cloudName"] == "loop"
    for count in (4, 3):
        rig.merge("loop", count=count)
        assert (
            pools("reconcile", rig.remote)["loop"]["live"]["count"] == len(instances(moto, "loop")) == count
        )

    moto.client("autoscaling").set_desired_capacity(AutoScalingGroupName="loop", DesiredCapacity=5)
    rig.github.merge(pools("reconcile", rig.remote)["loop"]["proposal"]["number"])
    assert (pools("reconcile", rig.remote)["loop"]["status"], rig.spec("loop")["count"]) == ("synced", 5)
    moto.actions.clear()
    with rig.invariants.no_writes():
        pools("reconcile", rig.remote)
    assert {action[:8] for action in moto.actions} == {"Describe"}


def test_a_whole_rollout_on_moto(rig, moto, on_moto):
    first, second = on_moto["subnets"]
    moto.make_group("roll", [first], count=3, min=3, max=3, tags={"team": "shop"})
    rig.write_spec(ASG, "roll", count=3, **on_moto | {"subnets": [first]})
    pools("reconcile", rig.remote)
    rig.merge("roll", sku="c5.large", subnets=[second])
    moto.actions.clear()
    assert pools("reconcile", rig.remote, *WAIT)["roll"]["status"] == "synced"

    group = moto.group("roll")
    assert list(instances(moto, "roll").values()) == [("c5.large", second)] * 3
    assert moto.actions.count("TerminateInstanceInAutoScalingGroup") == 3
    assert (group["MinSize"], group["DesiredCapacity"], group["MaxSize"], group["SuspendedProcesses"]) == (
        3,
        3,
        3,
        [],
    )
    assert {tag["Key"] for tag in group["Tags"]} == {"team", "poolwarden-pool", "poolwarden-owner"}
    followed = group["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]
    assert (followed["LaunchTemplateName"], followed["Version"]) == ("roll", "$Latest")


def test_creating_and_retiring_on_moto(rig, moto, on_moto):
    moto.make_template("base")
    moto.make_cluster("main", on_moto["subnets"])
    rig.write_spec(ASG, "made", count=2, **on_moto | {"aws": {"region": REGION, "launchTemplate": "base"}})
    settings = {"nodeRole": f"arn:aws:iam::{ACCOUNT}:role/nodes"}
    rig.write_spec(
        EKS,
        "managed",
        count=2,
        subnets=on_moto["subnets"],
        eks={"region": REGION, "cluster": "main", "settings": settings},
    )
    assert {pool["status"] for pool in pools("reconcile", rig.remote, *WAIT).values()} == {"synced"}
    name = rig.spec("made")["cloudName"]
    assert len(instances(moto, name)) == 2
    assert moto.client("eks").list_nodegroups(clusterName="main")["nodegroups"] == [
        rig.spec("managed")["cloudName"]
    ]

    rig.merge("made", retire=True)
    assert (pools("reconcile", rig.remote, *WAIT)["made"]["status"], moto.group(name)) == ("synced", None)


def test_pull_requests_and_a_protected_branch_on_gitea(rig, service_program):
    without_delays(rig)
    with running_gitea(service_program("gitea")) as gitea:
        repo = gitea.make_repo()
        rig.patch.delenv("GITHUB_REPOSITORY")
        for name, value in repo.environment.items():
            rig.patch.setenv(name, value)
        rig.person = Person(repo.push_url, rig.folder / "gitea-clone")
        group = rig.adopt(UNIFORM, cloudName=None, bind=False)
        repo.await_first_push()
        repo.protect()

        def reconcile():
            return pools("reconcile", repo.clone_url, *WAIT)["web"]

        reconcile()
        (names,) = repo.pulls()
        repo.merge(names.number)
        group.set_count(5)
        number = reconcile()["proposal"]["number"]
        group.set_count(6)
        assert (reconcile()["proposal"]["number"], len(repo.pulls())) == (number, 1)
        repo.await_head(number, rig.person)
        repo.merge(number)
        assert reconcile()["status"] == "synced"
        assert {"cloudName: web", "count: 6"} <= set(rig.person.read("pools/web.yaml").splitlines())

        group.set_count(7)
        repo.close(reconcile()["proposal"]["number"])
        reconcile()  # The dashboard and the state learn of the closing.
        refs = rig.person.refs()
        assert (reconcile()["proposal"]["standing"], repo.pulls(), rig.person.refs()) == (
            "declined",
            [],
            refs,
        )


def test_a_rollout_drains_through_a_real_api_server(rig, service_program):
    with running_apiserver(service_program, rig.folder) as server:
        rig.patch.setenv("KUBECONFIG", str(server.kubeconfig))
        group, joined = ASG.add(rig.sandbox, "web", count=1), []

        def kubelet(_=None):
            for machine in [
                each for each in group.machines if each not in joined and each.state == "running"
            ]:
                joined.append(machine)
                server.add_node(machine.hostname, machine.provider_id)

        kubelet()
        rig.sandbox.network.before.append(kubelet)
        old = joined[0]
        server.add_pod("ledger", old.hostname, labels={"app": "ledger"})
        server.add_pod("logs", old.hostname, controller="DaemonSet")
        server.add_budget("keep-ledger", {"app": "ledger"}, healthy=1, needed=1)
        rig.write_spec(
            ASG, cloudName="web", count=1, cluster={"context": "prod"}, rollout={"drainTimeout": "2m"}
        )
        rig.step()
        rig.merge(sku=ASG.skus[1])

        pool = rig.settle()
        assert (pool.status, "default/ledger" in pool.message, "keep-ledger" in pool.message) == (
            "blocked",
            True,
            True,
        )
        assert (old.active, server.nodes()[old.hostname]["spec"]["unschedulable"]) == (True, True)
        server.adjust_budget("keep-ledger", healthy=2, needed=1)
        assert rig.settle().status == "synced"
        assert (old.active, list(server.pods())) == (False, ["logs"])
        assert not server.nodes()[joined[1].hostname]["metadata"].get("annotations")
