"""What a rollout costs depends on the change, and not on the cluster around it."""

from collections import Counter

from bot.app.adapters import reconciler
from bot.engine.wiring import NoProgress, Options
from tests.support.big_clusters import POOL_LABEL, BigCluster, Meter, big_wave, drain_polls, small_pool
from tests.support.crash import Killer
from tests.support.kinds import ASG, UNIFORM
from tests.support.rig import running_rig


def test_polls_read_the_same_in_a_cluster_of_any_size(tmp_path):
    def cost(others):
        (folder := tmp_path / str(others)).mkdir()
        with running_rig(folder) as rig:
            small_pool(rig, others, nodes=1)
            meter = Meter(rig)
            assert meter.run(poll=60).status == "synced"
        assert (meter.total["full listings"], meter.total["name listings"]) == (1, 0)
        return sum(meter.polls[1:], Counter())

    small, large = cost(10), cost(110)
    assert large["Kubernetes requests"] == small["Kubernetes requests"]
    assert large["bytes"] < 1.01 * small["bytes"]


def test_a_poll_tries_only_the_eviction_that_the_budget_allows(rig, monkeypatch):
    monkeypatch.setattr("bot.kube.connection.FEW", 2)
    cluster = big_wave(rig, 12, pods_per_node=4)
    polls = drain_polls(rig, 2)
    assert (len(rig.cordoned()), len(cluster.evicted)) == (3, 3)
    assert [(poll["evictions tried"], poll["Kubernetes requests"]) for poll in polls] == [(1, 11)] * 2


def test_the_forecasts_of_many_proposals_share_the_listing_of_the_pass(rig):
    BigCluster(rig).add_bystanders(20)
    for group in [rig.adopt(ASG, name, nodes=1, cluster=True) for name in ("web", "api", "db")]:
        group.set_sku(ASG.skus[1])
    meter = Meter(rig)
    meter.run()
    assert ["replaces 1 node" in pull.body for pull in rig.github.pulls()] == [True] * 3
    assert meter.total["full listings"] == 1


def test_a_forecast_does_not_use_a_listing_from_before_a_later_poll(rig):
    cluster, sku = BigCluster(rig), ASG.skus[2]
    cluster.add_bystanders(20)
    web, _ = (
        rig.adopt(ASG, name, nodes=1, cluster=True, sku=sku, group={"sku": sku, "min": 0})
        for name in ("web", "api")
    )
    selector = {"node.kubernetes.io/instance-type": sku}
    cluster.add_pod("picky", web.machines[0], controller="ReplicaSet", node_selector=selector)
    rig.merge("api", count=0)

    class DriftAfterTheCordon(NoProgress):
        def waiting(self, pools):
            if not rig.github.pulls():
                web.set_sku(ASG.skus[1])
                rig.person.commit({"README.md": "A new commit has every pool read again."})

    with reconciler(rig.adapters, rig.remote, "") as run_pass:
        run_pass(Options(wait=45, poll=30), DriftAfterTheCordon())
    (pull,) = rig.github.pulls()
    assert "default/picky would have nowhere to run" in pull.body


def unexpected_node(rig):
    """A pool among others, whose new nodes lack the label that its old ones have."""
    cluster = BigCluster(rig)
    cluster.add_bystanders(20)
    group = rig.adopt(ASG, nodes=1, cluster=True)
    cluster.node(group.machines[0]).labels |= POOL_LABEL
    rig.invariants.expect("web", count=1)
    rig.merge(sku=ASG.skus[1])
    return cluster, group


def test_a_node_that_has_joined_unseen_is_drained_before_it_is_removed(rig, monkeypatch):
    monkeypatch.setattr("bot.kube.node_finder.SEARCHED_EVERY", 3600)
    cluster, group = unexpected_node(rig)

    def revert_once_it_has_joined():
        joined = [node for node in cluster.nodes if node.group is group]
        if len(joined) == 2 and not cluster.evicted and rig.spec()["sku"] == ASG.skus[1]:
            cluster.add_pod("lodger", joined[1].name, controller="ReplicaSet")
            rig.merge(sku=ASG.skus[0])

    assert Meter(rig).run(stopping=revert_once_it_has_joined, poll=60).status == "synced"
    assert (cluster.evicted, [machine.sku for machine in group.active]) == (["default/lodger"], [ASG.skus[0]])


def test_neither_other_labels_nor_a_pod_that_fits_only_another_pool_block_the_change(rig):
    cluster, group = unexpected_node(rig)
    selector = {"node.kubernetes.io/instance-type": ASG.skus[0]}
    cluster.add_pod("picky", group.machines[0], controller="ReplicaSet", node_selector=selector)
    assert (rig.settle(poll=60).status, cluster.evicted) == ("synced", ["default/picky"])


def test_a_daemon_is_checked_on_a_new_node_that_has_an_old_ones_id(rig):
    group = rig.adopt(UNIFORM, nodes=2, cluster=True, rollout={"maxSurge": 0, "maxUnavailable": 1})
    group.reuses_ids = True
    rig.cluster.add_daemon_set("ingress", broken_on=[UNIFORM.skus[1]])
    rig.merge(sku=UNIFORM.skus[1])
    # The pass dies at the launch, so the next is the first to see the new machine, and finds it Ready.
    assert Killer(rig).run(lambda _: any(machine.sku == UNIFORM.skus[1] for machine in group.active))
    rig.clock.advance(600)
    assert "ingress isn't ready on the new node" in rig.step().message
    assert rig.cordoned() == []
