"""One edited line gives a drained replacement of the nodes, within the budget, leaving nothing behind."""

import copy

import pytest

from bot.sandbox.aws.resources import Subnet
from bot.sandbox.machine import Cause, State
from tests.support.kinds import ASG, BOTH_CLOUDS, FLEXIBLE, IN_PLACE, MIXED, UNIFORM
from tests.support.rig import HOUR, pool_in


@pytest.mark.parametrize("kind", IN_PLACE, ids=repr)
def test_a_new_sku_and_subnet_replace_every_node_once(rig, kind):
    group = rig.adopt_busy(kind, group={"tags": {"team": "shop"}}, nodes=2)
    rig.invariants.expect("web", count=2)
    rig.merge(sku=kind.skus[1], subnets=kind.subnets[1])
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=2, sku=kind.skus[1], subnets=kind.subnets[1])
    assert group.tags["team"] == "shop"
    assert sum(pod.owner == "shop" and pod.node is not None for pod in rig.cluster.pods) == 4


@pytest.mark.parametrize(
    ("kind", "nodes", "surge", "unavailable", "budget"),
    [
        (ASG, 4, 1, 0, (1, 0)),
        (ASG, 5, "50%", "25%", (3, 1)),
        (ASG, 4, 0, 2, (0, 2)),
        (UNIFORM, 4, 2, 0, (2, 0)),
        (FLEXIBLE, 3, 0, "34%", (0, 1)),
    ],
    ids=repr,
)
@pytest.mark.sweep
def test_the_forecast_is_what_then_happens(rig, kind, nodes, surge, unavailable, budget):
    group = rig.adopt(kind, nodes=nodes, group={"min": nodes, "max": nodes} if kind is ASG else {})
    rig.invariants.expect("web", count=nodes, max_surge=budget[0], max_unavailable=budget[1])
    rig.merge(sku=kind.skus[1], rollout={"maxSurge": surge, "maxUnavailable": unavailable})
    foretold = rig.plan().forecast

    totals, ready, removals = [], [], []
    rig.fleet.on_removal.append(lambda *_: removals.append(rig.clock.now()))

    def measure(call):
        totals.append(len(group.machines))
        ready.append(sum(machine.state is State.RUNNING for machine in group.machines))

    rig.sandbox.network.after.append(measure)
    rig.settle()
    assert (foretold.replaced, foretold.waves) == (len(removals), len(set(removals)))
    assert (foretold.peak_total, foretold.lowest_ready) == (max(totals), min(ready))
    rig.assert_at_rest(count=nodes, sku=kind.skus[1])
    assert kind is not ASG or (group.min, group.max) == (nodes, nodes)


@pytest.mark.sweep
def test_what_the_spec_does_not_name_survives(rig):
    asg, scale_set = rig.adopt(ASG, nodes=1), rig.adopt(UNIFORM, "api", nodes=1)
    original, properties = asg.template, copy.deepcopy(scale_set.properties)
    asg.suspended.add("AZRebalance")
    for sku in ASG.skus[1:]:
        rig.merge(sku=sku)
        rig.settle()
        assert (asg.template, asg.version, asg.sku) == (original, "1", (sku,))
        assert (asg.copies(), original.data("$Latest")["InstanceType"]) == ([], ASG.skus[0])
    assert asg.suspended == {"AZRebalance"}

    for subnets in UNIFORM.subnets[::-1]:
        rig.merge("api", subnets=subnets)
        assert rig.settle("api").status == "synced"
    assert scale_set.properties == properties


@pytest.mark.sweep
def test_only_the_nodes_that_differ_are_replaced(rig):
    group = rig.adopt(MIXED, nodes=4)
    staying = [machine for machine in group.machines if machine.subnet == "subnet-0b2"]
    rig.invariants.expect("web", count=4)
    rig.merge(subnets=MIXED.subnets[1])
    rig.settle()
    assert set(staying) < set(rig.assert_at_rest(count=4, subnets=MIXED.subnets[1]).machines)


@pytest.mark.parametrize(
    "subnets",
    [["subnet-0a1", "subnet-0b2", "subnet-0c3"], ["subnet-0a1", "subnet-0d4"]],
    ids=["new zone", "same zone"],
)
@pytest.mark.sweep
def test_the_cloud_finds_nothing_to_rebalance(rig, subnets):
    region = rig.sandbox.aws.region()
    region.subnets["subnet-0d4"] = Subnet(region.subnets["subnet-0b2"].zone)
    rig.sandbox.aws.quirks.subnet_swap = "rebalance"
    group = rig.adopt_busy(ASG, nodes=6)
    before = group.machines
    rig.invariants.expect("web", count=6)
    rig.merge(subnets=subnets)
    foretold = rig.plan().forecast
    rig.settle()
    rig.assert_at_rest(count=6, subnets=subnets)
    assert [machine.removed_by for machine in before if not machine.active] == [Cause.API] * foretold.replaced
    assert foretold.replaced == 6 // len(subnets)


@pytest.mark.sweep
def test_a_pool_whose_old_nodes_are_all_broken_is_repaired(rig):
    group = rig.adopt(UNIFORM, nodes=4, cluster=True)
    rig.cluster.add_deployment("shop", 4)
    for machine in group.machines:
        group.make_unhealthy(machine)
    rig.invariants.expect("web", count=4)
    rig.merge(sku=UNIFORM.skus[1])
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=4, sku=UNIFORM.skus[1])


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
@pytest.mark.sweep
def test_a_node_that_never_joins_stops_the_rollout_and_a_revert_rolls_back(rig, kind):
    group = rig.adopt_busy(kind, rollout={"maxSurge": 3})
    before = group.machines
    rig.fleet.never_join.add(kind.skus[1])
    rig.invariants.expect("web", count=3, max_surge=1)
    rig.merge(sku=kind.skus[1])
    pool = rig.settle()
    assert (pool.status, len(group.machines), rig.cluster.evicted) == ("blocked", 4, [])
    assert "has not joined cluster prod" in pool.message
    with rig.invariants.no_writes():
        assert rig.step().status == "blocked"
    rig.merge(sku=kind.skus[0])
    rig.settle()
    assert rig.assert_at_rest(count=3).machines == before


@pytest.mark.parametrize(
    ("kind", "shortage", "words"),
    [
        (ASG, "stock", "capacity"),
        (ASG, "quota", "limit"),
        (UNIFORM, "stock", "Allocation"),
        (UNIFORM, "quota", "quota"),
    ],
    ids=repr,
)
@pytest.mark.sweep
def test_a_failed_launch_blocks_in_the_clouds_words_and_resumes_when_it_clears(rig, kind, shortage, words):
    group = rig.adopt(kind, nodes=2)
    before = group.machines
    rig.invariants.expect("web", count=2)
    rig.fleet.out_of_stock, rig.fleet.quota = ({kind.skus[1]}, None) if shortage == "stock" else (set(), 2)
    rig.merge(sku=kind.skus[1])
    pool = rig.settle()
    assert (pool.status, group.active) == ("blocked", before)
    assert words in pool.message
    rig.fleet.out_of_stock, rig.fleet.quota = set(), None
    rig.clock.advance(60)
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=2, sku=kind.skus[1])


def test_a_budget_that_holds_a_pod_is_named_and_nothing_is_forced(rig):
    group = rig.adopt(ASG, cluster=True, nodes=1)
    rig.cluster.add_deployment("ledger", 1)
    budget = rig.cluster.add_budget("keep-ledger", min_available=1, selector={"app": "ledger"})
    rig.invariants.expect("web", count=1)
    rig.merge(sku=ASG.skus[1])
    assert "keep-ledger" in rig.plan().forecast.warnings[0]
    pool = rig.settle()
    assert (pool.status, len(group.active), rig.cluster.evicted) == ("blocked", 2, [])
    assert all(name in pool.message for name in ("default/ledger-", "keep-ledger", "drainTimeout"))
    with rig.invariants.no_writes():
        rig.step()
    budget.min_available = 0
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=1, sku=ASG.skus[1])


@pytest.mark.sweep
def test_a_pod_that_would_be_lost_blocks_until_the_spec_allows_it(rig):
    group = rig.adopt(ASG, cluster=True, nodes=1)
    rig.cluster.add_pod("debug", group.machines[0])
    rig.merge(sku=ASG.skus[1])
    assert "evictUnmanagedPods" in rig.plan().forecast.blocked_by
    assert (rig.settle().status, rig.cluster.evicted) == ("blocked", [])
    rig.merge(rollout={"evictUnmanagedPods": True})
    rig.settle()
    rig.assert_at_rest(count=1, sku=ASG.skus[1])


@pytest.mark.sweep
def test_a_machine_that_matches_no_node_is_reported_and_never_removed(rig):
    rig.fleet.never_join.add(ASG.skus[0])
    group = rig.adopt(ASG, cluster=True, nodes=2, rollout={"maxUnavailable": 1, "maxSurge": 1})
    rig.merge(sku=ASG.skus[1])
    assert "has none of this group's machines" in rig.settle().message
    assert rig.cloud_writes() == []

    joined, stranger = group.machines
    joined.joins = True
    rig.merge(sku=ASG.skus[0])
    assert stranger.id in rig.step().notes[0]
    rig.merge(sku=ASG.skus[1])
    pool = rig.settle()
    assert (pool.status, stranger.active, joined.active) == ("blocked", True, False)
    assert f"{stranger.id} matches no node" in pool.message


@pytest.mark.sweep
def test_an_unreachable_cluster_blocks_removal_but_not_growth(rig):
    group = rig.adopt_busy(ASG)
    rig.faults.inject(403, "kube", times=None)
    rig.merge(count=2)
    assert (rig.settle().status, rig.cloud_writes()) == ("blocked", [])
    rig.merge(count=4)
    assert (rig.settle().status, group.desired) == ("synced", 4)


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
@pytest.mark.parametrize("second", [0, 2], ids=["revert", "retarget"])
@pytest.mark.sweep
def test_a_change_in_the_middle_of_a_drain_takes_over(rig, kind, second):
    rig.adopt_busy(kind, nodes=2)
    rig.invariants.expect("web", count=2)
    rig.merge(sku=kind.skus[1])
    rig.step_until(rig.cordoned)
    rig.merge(sku=kind.skus[second])
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=2, sku=kind.skus[second])
    assert (rig.cordoned(), rig.github.pulls("all")) == ([], [])


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.sweep
def test_a_count_and_a_sku_can_change_together(rig, count):
    rig.adopt_busy(ASG, group={"min": 3, "max": 3})
    rig.invariants.expect("web", count=count)
    rig.merge(sku=ASG.skus[1], count=count)
    rig.settle()
    group = rig.assert_at_rest(count=count, sku=ASG.skus[1])
    assert (group.min, group.max) == (min(3, count), max(3, count))


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
@pytest.mark.sweep
def test_an_autoscalers_scale_up_is_kept_and_the_surge_is_given_back(rig, kind):
    group = rig.adopt_busy(kind, bounds=(1, 6))
    expected = rig.invariants.expect("web", count=3)
    rig.merge(sku=kind.skus[1])
    rig.step_until(rig.cordoned)
    expected.count += group.autoscale_up(2)
    assert rig.settle().status == "synced"
    assert (rig.assert_at_rest(count=5, sku=kind.skus[1]).min, group.max) == (1, 6)


@pytest.mark.sweep
def test_an_idle_new_node_is_shielded_from_cluster_autoscaler(rig):
    group = rig.adopt_busy(ASG, bounds=(1, 6))
    rig.merge(sku=ASG.skus[1])
    rig.step_until(rig.cordoned)
    assert rig.cluster.reclaim_empty_nodes(group) == []


@pytest.mark.sweep
def test_a_console_change_pauses_the_rollout_until_someone_rules_on_it(rig):
    group = rig.adopt_busy(ASG)
    rig.merge(sku=ASG.skus[1])
    rig.step_until(lambda: group.desired == 4)
    group.set_count(6)
    pool = rig.settle()
    assert (pool.status, len(group.active), rig.cluster.evicted) == ("blocked", 6, [])
    assert rig.spec(branch="poolwarden/drift/web")["count"] == 5  # the bot's surge is not drift
    rig.github.merge(pool.proposal.number)
    rig.settle()
    rig.assert_at_rest(count=5, sku=ASG.skus[1])


@pytest.mark.sweep
def test_a_drifted_sku_is_not_spread_by_a_change_of_subnets(rig):
    rig.adopt(UNIFORM).set_sku(UNIFORM.skus[1])
    rig.merge(subnets=UNIFORM.subnets[1])
    pool = rig.settle()
    assert (pool.status, "--revert web" in pool.message, rig.cloud_writes()) == ("blocked", True, [])


@pytest.mark.parametrize("how", ["leaves the repo", "turns to observe"])
@pytest.mark.sweep
def test_an_abandoned_rollout_loses_its_guards_and_no_node(rig, how):
    group = rig.adopt_busy(ASG)
    rig.merge(sku=ASG.skus[1])
    rig.step_until(rig.cordoned)
    machines = group.active
    rig.remove_spec() if how == "leaves the repo" else rig.merge(policy="observe")
    assert not rig.reconcile(wait=HOUR).failed
    assert (rig.invariants.leftovers(), rig.cordoned(), group.active) == ([], [], machines)
    with rig.invariants.no_writes():
        rig.reconcile()


@pytest.mark.sweep
def test_a_pool_that_leaves_the_repo_while_the_cloud_is_busy_still_loses_its_guards(rig):
    group = rig.adopt(UNIFORM)
    rig.merge(sku=UNIFORM.skus[1])
    rig.step_until(lambda: group.desired == 4)
    rig.remove_spec()
    assert "to be undone" in rig.reconcile().notes[0]
    rig.reconcile(wait=HOUR)
    assert (rig.invariants.leftovers(), len(group.active)) == ([], 4)


@pytest.mark.sweep
def test_a_rollout_whose_file_cannot_be_read_waits(rig):
    rig.adopt_busy(ASG)
    rig.merge(sku=ASG.skus[1])
    rig.step_until(rig.cordoned)
    rig.person.commit({"pools/web.yaml": "name: [web\n"})
    writes = rig.cloud_writes()
    assert (rig.reconcile(wait=HOUR).failed, rig.cloud_writes()) == (True, writes)


@pytest.mark.sweep
def test_replacing_stops_when_new_nodes_come_out_stale(rig):
    group = rig.adopt(ASG)
    group.launch_skus = lambda: [ASG.skus[0]]
    rig.merge(sku=ASG.skus[1])
    pool = rig.settle()
    assert (pool.status, "wouldn't help" in pool.message, len(group.machines)) == ("blocked", True, 4)


@pytest.mark.sweep
def test_pools_roll_side_by_side_within_the_limit_and_a_stuck_one_starves_none(rig):
    policy = rig.policy(limits={"maxConcurrentRollouts": 2})
    names = ["a", "b", "c", "d"]
    groups = [rig.adopt(ASG, name, nodes=1, policy=policy) for name in names]
    rig.fleet.out_of_stock.add(ASG.skus[2])
    for name in names:
        rig.merge(name, sku=ASG.skus[2 if name == "a" else 1])
    at_once = []
    rig.sandbox.network.after.append(lambda _: at_once.append(sum(group.desired > 1 for group in groups[1:])))
    outcome = rig.reconcile(wait=HOUR)
    assert [pool_in(outcome, name).status for name in names] == ["blocked", "synced", "synced", "synced"]
    assert max(at_once) == 2
