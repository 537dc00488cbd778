"""A change in the cloud becomes a pull request, or is reverted, as policy says."""

import pytest

from tests.support.kinds import ASG, BOTH_CLOUDS, SERVICES, UNIFORM
from tests.support.rig import HOUR, changes_of, dump, pool_in

BRANCH = "poolwarden/drift/web"


@pytest.mark.parametrize("kind", SERVICES, ids=repr)
def test_a_console_change_becomes_one_pull_request_and_merging_it_settles_the_pool(rig, kind):
    group = rig.adopt(kind, cluster=kind.managed)
    group.set_count(5)
    pool = rig.step()
    assert (pool.status, changes_of(pool)) == ("drifted", [("count", 3, 5, "cloud", "propose")])
    (pull,) = rig.github.pulls()
    assert pull.title == "Accept live count 5 for web"
    assert "Nothing changes in the cloud" in pull.body
    with rig.invariants.no_writes():
        assert rig.step().proposal.number == pull.number

    rig.github.merge(pull.number)
    assert rig.step().status == "synced"
    rig.assert_at_rest(count=5)
    assert rig.cloud_writes() == []


def test_the_pull_request_follows_the_drift_and_closes_with_it(rig):
    group = rig.adopt(ASG)
    for count in (5, 6):
        group.set_count(count)
        rig.step()
        assert (len(rig.github.pulls("all")), rig.spec(branch=BRANCH)["count"]) == (1, count)
    group.set_count(3)
    assert rig.step().status == "synced"
    assert (rig.github.pulls(), rig.person.head(BRANCH)) == ([], None)


@pytest.mark.sweep
def test_closing_silences_that_proposal_only(rig):
    group = rig.adopt(ASG)
    group.set_count(5)
    rig.step()
    rig.github.close(1)
    assert rig.step().proposal.standing == "declined"
    assert "#1 was closed" in rig.github.issues()[0].body and "Merge" not in rig.github.issues()[0].body
    with rig.invariants.no_writes():
        assert rig.step().proposal.standing == "declined"
    group.set_count(6)
    assert (rig.step().proposal.standing, len(rig.github.pulls("all"))) == ("open", 2)


@pytest.mark.sweep
def test_a_reviewers_third_value_is_kept_and_then_applied(rig):
    group = rig.adopt(ASG)
    group.set_count(5)
    rig.step()
    theirs = rig.person.commit({"pools/web.yaml": dump(rig.spec() | {"count": 8})}, BRANCH)
    group.set_count(6)
    assert rig.step().proposal.standing == "edited"
    assert rig.person.head(BRANCH) == theirs
    assert "**count goes from `6` to `8`**" in rig.github.pulls()[0].body
    rig.github.merge(1)
    rig.settle()
    rig.assert_at_rest(count=8)


@pytest.mark.sweep
def test_a_pull_request_merged_after_the_cloud_moved_on_is_both(rig):
    group = rig.adopt(ASG)
    group.set_count(5)
    rig.step()
    group.set_count(7)
    rig.github.merge(1)
    assert changes_of(rig.step()) == [("count", 5, 7, "both", "propose")]
    assert (group.desired, len(rig.github.pulls())) == (7, 1)


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
def test_a_drifted_sku_says_what_merging_costs_and_merging_replaces_the_nodes(rig, kind):
    group = rig.adopt(kind)
    rig.invariants.expect("web", count=3)
    group.set_sku(kind.skus[1])
    rig.step()
    (pull,) = rig.github.pulls()
    assert "replaces 3 nodes in 3 waves" in pull.body
    assert rig.spec(branch=BRANCH)["sku"] == kind.skus[1]
    rig.github.merge(pull.number)
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=3, sku=kind.skus[1])


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
def test_revert_undoes_drift_once(rig, kind):
    group = rig.adopt(kind)
    group.set_sku(kind.skus[1])
    group.set_count(4)
    rig.step()
    assert rig.settle(revert=["web"]).status == "synced"
    rig.assert_at_rest(count=3, sku=kind.skus[0])
    assert rig.github.pulls() == []
    group.set_count(4)
    assert rig.step().status == "drifted"


@pytest.mark.sweep
def test_each_field_follows_its_own_rule(rig):
    policy = rig.policy(onDrift={"sku": "propose", "subnets": "report", "count": "revert"})
    group = rig.adopt(UNIFORM, policy=policy)
    group.set_count(2)
    group.set_sku(UNIFORM.skus[1])
    group.set_subnets(UNIFORM.subnets[1])
    pool = rig.settle()
    assert [(change.field, change.action) for change in pool.changes] == [
        ("sku", "propose"),
        ("subnets", "report"),
    ]
    assert (group.desired, rig.spec(branch=BRANCH)) == (3, rig.spec() | {"sku": UNIFORM.skus[1]})


@pytest.mark.sweep
def test_a_field_reverted_three_times_in_a_day_is_left_to_its_other_owner(rig):
    group = rig.adopt(ASG, policy="enforce")
    for _ in range(3):
        group.set_count(2)
        assert (rig.settle().status, group.desired) == ("synced", 3)
        rig.clock.advance(HOUR)
    group.set_count(2)
    pool = rig.settle()
    assert (pool.status, group.desired) == ("blocked", 2)
    assert "something else owns it" in pool.message
    rig.clock.advance(24 * HOUR)
    assert rig.settle().status == "synced"


@pytest.mark.sweep
def test_observe_writes_only_state_and_plan_shows_what_it_holds_back(rig):
    group = rig.adopt(ASG, policy="observe", cloudName=None)
    group.set_count(5)
    rig.merge(sku=ASG.skus[1])
    head = rig.person.head("main")
    assert rig.settle().status == "pending"
    assert (rig.cloud_writes(), rig.github.pulls(), rig.person.head("main")) == ([], [], head)
    assert rig.plan().forecast.replaced == 5
    rig.merge(policy="review")
    rig.settle()
    assert ({machine.sku for machine in group.active}, group.desired) == ({ASG.skus[1]}, 5)


@pytest.mark.sweep
def test_nodes_left_in_another_subnet_are_reported(rig):
    group = rig.adopt(UNIFORM, bind=False, subnets=UNIFORM.subnets[1])
    group.set_subnets(UNIFORM.subnets[1])
    pool = rig.settle()
    assert (pool.status, pool.stale_nodes, pool.changes, rig.cloud_writes()) == ("drifted", 3, (), [])


@pytest.mark.sweep
def test_spelling_and_order_open_no_pull_request(rig):
    rig.adopt(ASG, subnets=ASG.subnets[0][::-1])
    shouted = {"azure": {key: value.upper() for key, value in UNIFORM.location["azure"].items()}}
    rig.adopt(
        UNIFORM,
        "api",
        cloudName="API",
        sku=UNIFORM.skus[0].upper(),
        subnets=[UNIFORM.subnets[0][0].upper()],
        **shouted,
    )
    assert (rig.github.pulls(), rig.spec("api")["cloudName"]) == ([], "API")


def test_without_a_forge_the_branch_is_pushed_and_listed(rig):
    rig.patch.delenv("GITHUB_REPOSITORY")
    rig.adopt(ASG).set_count(5)
    link = rig.step().proposal
    assert (link.branch, link.standing, rig.spec(branch=BRANCH)["count"]) == (BRANCH, "branch", 5)
    with rig.invariants.no_writes():
        rig.step()


def test_a_pool_that_cannot_be_read_keeps_its_pull_request_and_stops_no_other(rig):
    rig.adopt(ASG).set_count(5)
    other = rig.adopt(UNIFORM, "api")
    rig.merge("api", count=4)
    rig.faults.inject(403, "aws", times=None)
    outcome = rig.reconcile()
    assert (pool_in(outcome, "web").status, outcome.failed) == ("error", True)
    assert (other.desired, len(rig.github.pulls())) == (4, 1)


@pytest.mark.sweep
def test_a_pass_opens_no_more_pull_requests_than_the_cap_however_long_it_waits(rig):
    rig.person.commit({"poolwarden.yaml": "pullRequests: {maxNewPerPass: 2}\n"})
    for name in ("a", "b", "c", "d", "e"):
        rig.adopt(ASG, name, cloudName=None, bind=False).set_count(4)
    rig.adopt(ASG, bind=False, cloudName=None)
    assert len([pool for pool in rig.reconcile().pools if pool.proposal]) == 5
    assert len(rig.github.pulls()) == 2
    rig.merge(sku=ASG.skus[1])
    rig.sandbox.network.after.append(
        lambda call: call.operation.startswith("Terminate") and rig.groups("a")[0].autoscale_up()
    )
    rig.settle()
    assert len(rig.github.pulls()) == 4


def test_a_dry_run_and_a_plan_write_nothing(rig):
    rig.adopt(ASG).set_count(5)
    rig.adopt(UNIFORM, "api", cloudName=None, bind=False)
    rig.merge(sku=ASG.skus[1])
    with rig.invariants.no_writes():
        planned, dry = rig.plan(), rig.step(dry_run=True, wait=HOUR)
    assert (dry.status, dry.changes, dry.forecast) == ("pending", planned.changes, planned.forecast)
