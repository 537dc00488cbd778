"""AKS and EKS pools change SKU, subnets and most settings by moving to a successor."""

import pytest

from bot.core.model.group import OWNER_TAG, POOL_TAG
from tests.support.kinds import AKS, EKS, MANAGED

OURS = {POOL_TAG: "web", OWNER_TAG: "remote"}
KEEP_NAME = {"temporaryName": "webtmp"}
LABELS = {"eks": "labels", "aks": "nodeLabels"}

each_service = pytest.mark.parametrize("kind", MANAGED, ids=repr)


def with_settings(kind, **settings):
    ((provider, block),) = kind.location.items()
    return {provider: block | ({"settings": settings} if settings else {})}


@each_service
def test_a_successor_takes_over_and_is_named_in_git_before_the_predecessor_goes(rig, kind):
    labels = {LABELS[kind.name]: {"team": "shop"}}
    old = rig.adopt_busy(kind, bounds=(2, 6), group={"settings": labels, "tags": {"cost": "42"}})
    rig.invariants.expect("web", count=3, max_surge=3)
    rig.merge(sku=kind.skus[1], subnets=kind.subnets[1])
    foretold = rig.plan().forecast
    named_at_deletion = []
    rig.sandbox.network.after.append(
        lambda call: call.write and old.deleting and named_at_deletion.append(rig.spec()["cloudName"])
    )
    assert rig.settle().status == "synced"
    new = rig.assert_at_rest(count=3, sku=kind.skus[1], subnets=kind.subnets[1])
    assert named_at_deletion[0] == new.name != "web"
    assert (new.min, new.max, new.labels["team"], new.tags["cost"]) == (2, 6, "shop", "42")
    assert (foretold.replaced, foretold.peak_total, foretold.lowest_ready, foretold.new_group) == (
        3,
        6,
        3,
        True,
    )
    assert rig.github.pulls("all") == []


@each_service
@pytest.mark.parametrize(("surge", "unavailable"), [(1, 0), pytest.param(0, 1, marks=pytest.mark.long)])
@pytest.mark.sweep
def test_a_temporary_name_brings_the_pool_back_to_its_own(rig, kind, surge, unavailable):
    rig.adopt_busy(kind, nodes=2, rollout=KEEP_NAME | {"maxSurge": surge, "maxUnavailable": unavailable})
    rig.invariants.expect("web", count=2, max_surge=surge, max_unavailable=unavailable)
    rig.merge(sku=kind.skus[1])
    head, foretold = rig.person.head("main"), rig.plan().forecast
    assert rig.settle().status == "synced"
    assert rig.assert_at_rest(count=2, sku=kind.skus[1]).name == "web"
    assert (rig.person.head("main"), foretold.replaced, foretold.waves, foretold.warnings) == (head, 4, 4, ())


@pytest.mark.sweep
def test_without_a_cluster_aks_drains_the_whole_predecessor(rig):
    kind = AKS
    rig.adopt(kind, rollout={"maxSurge": 1})
    rig.invariants.expect("web", count=3, max_surge=3)
    rig.merge(sku=kind.skus[1])
    assert ("maxSurge: 100%" in rig.settle().message, rig.cloud_writes()) == (True, [])
    rig.merge(rollout=None)
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=3, sku=kind.skus[1])


@pytest.mark.sweep
def test_an_aks_clusters_only_system_pool_can_be_replaced(rig):
    rig.adopt_busy(AKS, nodes=2, group={"system": True})
    rig.invariants.expect("web", count=2, max_surge=2)
    rig.merge(sku=AKS.skus[1])
    assert rig.settle().status == "synced"
    assert rig.assert_at_rest(count=2, sku=AKS.skus[1]).system


@each_service
def test_labels_change_in_place_and_leave_when_the_spec_drops_them(rig, kind):
    key = LABELS[kind.name]
    group = rig.adopt(kind, group={"settings": {key: {"theirs": "x"}}})
    for labels in ({"team": "shop", "tier": "1"}, {"team": "pay"}, None):
        rig.merge(**with_settings(kind, **({key: labels} if labels else {})))
        assert rig.settle().status == "synced"
        assert rig.assert_at_rest(count=3) is group
        assert group.settings[key] == {"theirs": "x"} | (labels or {})


def test_removing_zones_and_the_kubelet_config_takes_effect(rig):
    settings = {
        "availabilityZones": ["1", "2"],
        "kubeletConfig": {"cpuManagerPolicy": "static"},
        "maxPods": 50,
    }
    rig.adopt(AKS, nodes=1, group={"settings": settings}, **with_settings(AKS, **settings))
    rig.merge(**with_settings(AKS, maxPods=50))
    assert rig.settle().status == "synced"
    live = rig.assert_at_rest(count=1).settings
    assert (live.get("availabilityZones") or None, live.get("kubeletConfig") or None, live["maxPods"]) == (
        None,
        None,
        50,
    )


def test_a_drifted_setting_becomes_a_pull_request(rig):
    settings = {"nodeLabels": {"team": "shop"}}
    group = rig.adopt(AKS, group={"settings": settings}, **with_settings(AKS, **settings))
    group.settings["nodeLabels"] = {"team": "pay", "theirs": "x"}
    rig.github.merge(rig.step().proposal.number)
    assert (rig.step().status, rig.spec()["aks"]["settings"]) == ("synced", {"nodeLabels": {"team": "pay"}})


def test_without_a_cluster_plan_warns_that_a_new_name_may_strand_pods(rig):
    rig.adopt(AKS)
    rig.merge(sku=AKS.skus[1])
    warnings = " ".join(rig.plan().forecast.warnings)
    assert ("agentpool=web" in warnings, "temporaryName" in warnings) == (True, False)


@each_service
@pytest.mark.parametrize(
    "then", ["it clears", "a revert", pytest.param("another sku", marks=pytest.mark.long)]
)
@pytest.mark.sweep
def test_a_successor_that_fails_to_come_up_costs_no_node(rig, kind, then):
    old = rig.adopt_busy(kind, nodes=2)
    before = old.machines
    rig.invariants.expect("web", count=2, max_surge=2)
    rig.fleet.out_of_stock.add(kind.skus[1])
    rig.merge(sku=kind.skus[1])
    assert (rig.settle().status, old.active) == ("blocked", before)
    sku = kind.skus[["a revert", "it clears", "another sku"].index(then)]
    rig.fleet.out_of_stock.clear() if then == "it clears" else rig.merge(sku=sku)
    assert rig.settle().status == "synced"
    assert (rig.assert_at_rest(count=2, sku=sku) is old) == (then == "a revert")


@pytest.mark.sweep
def test_a_failing_successor_can_be_retried_without_end(rig):
    rig.adopt(EKS, nodes=1, cluster=True)
    rig.fleet.out_of_stock.add(EKS.skus[1])
    rig.merge(sku=EKS.skus[1])
    assert {rig.settle(poll=300).status for _ in range(10)} == {"blocked"}
    rig.fleet.out_of_stock.clear()
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=1, sku=EKS.skus[1])


@each_service
@pytest.mark.parametrize(
    "bounds", [pytest.param(None, marks=pytest.mark.long), (1, 5)], ids=["fixed", "autoscaled"]
)
@pytest.mark.parametrize("second", [0, 2], ids=["revert", "retarget"])
@pytest.mark.sweep
def test_a_change_half_way_through_the_move_takes_over(rig, kind, second, bounds):
    old = rig.adopt_busy(kind, nodes=2, bounds=bounds, rollout={"maxSurge": 1})
    sizes = (old.min, old.max)
    rig.invariants.expect("web", count=2)
    rig.merge(sku=kind.skus[1])
    rig.step_until(lambda: len(old.active) == 1)
    rig.merge(sku=kind.skus[second])
    assert rig.settle().status == "synced"
    group = rig.assert_at_rest(count=2, sku=kind.skus[second])
    assert (group.min, group.max) == sizes


@each_service
@pytest.mark.sweep
def test_a_scale_up_during_the_move_is_kept(rig, kind):
    old = rig.adopt_busy(kind, nodes=2, bounds=(1, 6))
    rig.merge(sku=kind.skus[1])
    rig.step_until(lambda: len(rig.groups()) == 2)
    old.autoscale_up(2)
    rig.settle()
    rig.assert_at_rest(count=4, sku=kind.skus[1])


@pytest.mark.sweep
def test_so_is_a_scale_up_of_the_successor(rig):
    rig.adopt(EKS, nodes=3, cluster=True, bounds=(1, 6))
    rig.merge(sku=EKS.skus[1])
    rig.step_until(lambda: len(rig.groups()) == 2)
    successor = rig.groups()[1]
    successor.set_count(successor.desired + 1)
    rig.settle()
    assert (rig.assert_at_rest(count=4, sku=EKS.skus[1]).max, rig.github.pulls("all")) == (6, [])


@each_service
@pytest.mark.parametrize(
    ("own", "leftover"),
    [(None, 1), (None, 0), (0, 1), (1, 1), (0, 2), (1, 2)],
    ids=[
        "only the temporary",
        "only an outdated temporary",
        "both",
        "both up to date",
        "both outdated",
        "outdated leftover",
    ],
)
@pytest.mark.sweep
def test_every_half_way_state_recovers_with_no_memory_of_it(rig, kind, own, leftover):
    if own is not None:
        kind.add(rig.sandbox, "web", sku=kind.skus[own], count=2, cluster="prod")
    kind.add(rig.sandbox, "webtmp", sku=kind.skus[leftover], count=2, cluster="prod", tags=OURS)
    rig.write_spec(
        kind, cloudName="web", sku=kind.skus[1], count=2, cluster={"context": "prod"}, rollout=KEEP_NAME
    )
    rig.invariants.expect("web", count=2, max_surge=2)
    assert rig.settle().status == "synced"
    assert rig.assert_at_rest(count=2, sku=kind.skus[1]).name == "web"


@each_service
def test_a_strangers_pool_under_the_temporary_name_is_refused(rig, kind):
    rig.adopt(kind, cluster=True, rollout=KEEP_NAME)
    kind.add(rig.sandbox, "webtmp")
    rig.merge(sku=kind.skus[1])
    pool = rig.settle()
    assert (pool.status, "isn't this pool's" in pool.message, rig.cloud_writes()) == ("blocked", True, [])


@pytest.mark.sweep
def test_the_last_healthy_copy_stays_while_the_way_back_fails(rig):
    rig.adopt_busy(AKS, nodes=2, rollout=KEEP_NAME)
    rig.invariants.expect("web", count=2, max_surge=2)
    rig.merge(sku=AKS.skus[1])
    rig.step_until(lambda: rig.fleet.named("web")[0].deleting)
    rig.fleet.never_join.add(AKS.skus[1])
    assert (rig.settle().status, len(rig.fleet.group("webtmp").active)) == ("blocked", 2)


@pytest.mark.sweep
def test_on_a_protected_branch_the_retired_name_leads_to_the_successor(rig):
    rig.adopt(EKS, nodes=1, cluster=True)
    rig.person.commit({"pools/web.yaml": rig.person.read("pools/web.yaml").replace(EKS.skus[0], EKS.skus[1])})
    rig.github.protect()
    pool = rig.settle()
    (group,), (pull,) = rig.groups(), rig.github.pulls("all")
    assert (pool.status, pool.cloud_name, rig.spec()["cloudName"]) == ("synced", group.name, "web")
    rig.lose_state()
    assert rig.step().cloud_name == group.name
    rig.github.merge(pull.number)
    rig.settle()
    rig.assert_at_rest(count=1)


@pytest.mark.sweep
def test_an_old_name_brought_back_by_a_revert_is_corrected(rig):
    rig.adopt(EKS, nodes=1, cluster=True)
    rig.merge(sku=EKS.skus[1])
    assert rig.settle().cloud_name != "web"
    rig.merge(sku=EKS.skus[0], cloudName="web")
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=1, sku=EKS.skus[0])
