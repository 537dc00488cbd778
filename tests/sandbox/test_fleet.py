import pytest

from bot.sandbox.clock import VirtualClock
from bot.sandbox.fleet import Cause, Fleet, SimGroup
from bot.sandbox.kube.cluster import SimCluster


@pytest.fixture
def fleet():
    return Fleet(VirtualClock())


@pytest.fixture
def group(fleet):
    return fleet.add(SimGroup(fleet, "web", sku="m", desired=2, cluster="prod"))


def states(group):
    return [machine.state for machine in group.machines]


def test_an_unhealthy_machine_is_replaced_on_time_though_nobody_looks(fleet, group):
    sick = group.make_unhealthy()
    fleet.clock.advance(fleet.health_grace + fleet.boot_delay)
    assert (states(group), sick.removed_by) == (["running", "running"], Cause.HEALTH)


def test_scale_in_takes_the_newest_unprotected_machine(group):
    group.set_count(3)
    group.machines[2].protected = True
    group.set_count(2)
    assert states(group) == ["running", "terminating", "booting"]


def test_launches_fail_until_there_is_stock_and_quota(fleet, group):
    fleet.out_of_stock, fleet.quota = {"M"}, 3
    group.set_count(4)
    fleet.out_of_stock.clear()
    assert states(group) == ["running", "running", "booting"]
    assert [failure.reason for failure in group.launch_failures] == ["stock", "quota"]


def test_some_skus_boot_but_never_join(fleet, group):
    fleet.never_join.add("m")
    group.set_count(3)
    fleet.clock.advance(3600)
    assert (states(group), len(SimCluster(fleet, "prod").nodes)) == (["running"] * 3, 2)


def test_a_deleted_pod_is_replaced_on_a_schedulable_node(fleet, group):
    cluster = SimCluster(fleet, "prod")
    cluster.add_deployment("app", 1)
    (old,) = cluster.pods
    cluster.cordon(old.node.name)
    cluster.delete_pod(old)
    assert len(cluster.pods) == 2
    fleet.clock.advance(old.grace)
    (new,) = cluster.pods
    assert new.node is not old.node and new.ready(fleet.clock.now())


def test_the_autoscaler_reclaims_only_empty_unshielded_nodes(fleet, group):
    cluster = SimCluster(fleet, "prod")
    group.set_count(3)
    fleet.clock.advance(3600)
    cluster.add_daemon_set("agent")
    cluster.add_deployment("app", 1)
    _, idle, shielded = cluster.nodes
    shielded.annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] = "true"
    assert (cluster.reclaim_empty_nodes(), group.desired) == ([idle.machine], 2)
