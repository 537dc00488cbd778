"""One merge goes stage by stage, stops when it hurts, and offers the way back."""

import pytest

from bot.app.plan import plan_tree
from bot.engine.wiring import NoProgress
from bot.report.stored_text import standing_lines
from bot.report.text import text_lines
from bot.sandbox.http import Network
from tests.support.inbox import Inbox
from tests.support.kinds import AKS, ASG, EKS, UNIFORM
from tests.support.operating import answers, hold, say
from tests.support.rig import HOUR, dump, pool_in
from tests.support.staging import (
    ALARM,
    QUERY,
    approve,
    board,
    rollbacks,
    skus,
    stage_statuses,
    staged,
    status,
)

pytestmark = pytest.mark.sweep

OLD, NEW, OTHER = ASG.skus
SOAK = {"soak": "1h"}


def move(rig, *names, sku=NEW, **options):
    return rig.merge_together({name: {"sku": sku} for name in names}, **options)


def run(rig, minutes=20, **options):
    rig.clock.advance(5)
    return rig.reconcile(wait=minutes * 60, poll=60, **options)


def text(lines):
    return "\n".join(line.text for line in lines)


def test_one_merge_from_plan_to_prod(rig):
    kinds = {"dev": ASG, "staging": UNIFORM, "prod": EKS}
    staged(rig, kinds, dev=SOAK, staging={}, prod={"approval": True})
    changes = {name: {"sku": kind.skus[1]} for name, kind in kinds.items()}
    rig.person.switch("main")
    for name, change in changes.items():
        (rig.person.folder / f"pools/{name}.yaml").write_text(dump(rig.spec(name) | change))
    planned = plan_tree(rig.adapters, rig.person.folder, "", frozenset(), NoProgress())
    assert "It takes at least 1h1m" in text(text_lines(planned))
    assert [each.waves for each in planned.staged[0].stages] == [2, 2, 1]
    assert planned.staged[0].least_time == HOUR + 60
    rig.person.git("checkout", "--quiet", "--", ".")

    with Network() as network:
        inbox = Inbox()
        rig.patch.setenv("POOLWARDEN_NOTIFY_URLS", network.serve(inbox).replace("http", "json") + "/hook")
        number = rig.merge_together(changes, pull=True)
        outcome = run(rig)
        assert stage_statuses(outcome) == {"dev": "soaking", "staging": "waiting", "prod": "waiting"}
        assert (pool_in(outcome, "prod").status, skus(rig, "staging")) == ("pending", {UNIFORM.skus[0]})
        rig.clock.advance(600)
        with rig.invariants.no_writes():
            rig.reconcile()

        outcome = run(rig, 90)
    expected = {"dev": "done", "staging": "done", "prod": "awaiting approval"}
    assert stage_statuses(outcome) == stage_statuses(status(rig)) == expected
    assert "poolwarden approve --stage prod" in text(standing_lines(status(rig)))
    assert "`/poolwarden approve prod`" in board(rig, number)
    assert "/poolwarden approve prod" in rig.github.issues()[0].body
    assert "Awaiting approval: prod" in inbox.received[-1]["message"]
    assert skus(rig, "prod") == {OLD}

    rig.patch.delenv("POOLWARDEN_NOTIFY_URLS")
    say(rig, number, "/poolwarden approve prod")
    assert run(rig, 60).staged == ()
    assert answers(rig, number)[0].startswith("Approved commit")
    assert (board(rig, number).startswith("**Applied**"), rig.github.issues()) == (True, [])
    rig.assert_at_rest("prod", count=2, sku=NEW)


def test_a_gate_that_stays_shut_stops_the_change_and_its_rollback_waits_for_nothing(rig):
    staged(rig, gated=("staging",), dev=SOAK, staging={}, prod={"approval": True})
    number = move(rig, "dev", "staging", "prod", pull=True)
    rig.fleet.on_removal.append(
        lambda group, _: (
            group.name == "staging" and rig.sandbox.aws.set_alarm(ALARM, "ALARM", "7% of requests")
        )
    )
    outcome = run(rig, 120)
    (pull,) = rollbacks(rig)
    assert (pool_in(outcome, "staging").status, skus(rig, "prod")) == ("blocked", {OLD})
    assert [machine.sku for machine in rig.groups("staging")[0].active].count(OLD) == 1
    assert ALARM in pull.body and "7% of requests" in pull.body and f"#{pull.number}" in board(rig, number)
    rig.clock.advance(600)
    with rig.invariants.no_writes():
        rig.reconcile()

    rig.github.merge(pull.number, squash=True)
    assert run(rig, 20).staged == ()
    for name in ("dev", "staging", "prod"):
        rig.assert_at_rest(name, count=2, sku=OLD)
    assert rig.github.pulls() == []

    rig.sandbox.aws.set_alarm(ALARM)
    move(rig, "dev", "staging", "prod")
    assert stage_statuses(run(rig))["staging"] == "waiting", "making the change again is no rollback"


def test_a_workload_that_does_not_come_back_stops_the_rest_of_its_stage(rig):
    policy = rig.policy(limits={"maxConcurrentRollouts": 1})
    staged(rig, gated=(), options={"dev": {"cluster": True, "policy": policy}}, dev={}, prod={})
    rig.adopt(ASG, "dev2", labels={"env": "dev"}, policy=policy)
    rig.cluster.add_deployment("shop", 2, broken_on=[NEW])
    move(rig, "dev", "dev2", "prod")
    run(rig, 60)
    assert (skus(rig, "dev2"), skus(rig, "prod")) == ({OLD}, {OLD})
    (pull,) = rollbacks(rig)
    assert "Deployment default/shop" in pull.body

    assert approve(rig, "prod").waived == ("dev", "dev2")
    run(rig)
    assert (skus(rig, "dev2"), skus(rig, "prod")) == ({OLD}, {NEW})


@pytest.mark.parametrize("kind", [ASG, AKS], ids=repr)
def test_counts_and_other_merges_go_on_while_a_change_waits(rig, kind):
    staged(rig, {"prod": kind}, dev={"soak": "1d"}, prod={})
    rig.adopt(ASG, "other", labels={"env": "prod"})
    rig.adopt(ASG, "unstaged")
    rig.merge_together(
        {"dev": {"sku": NEW}, "unstaged": {"sku": NEW}, "prod": {"sku": kind.skus[1], "count": 3}}
    )
    move(rig, "other")
    run(rig)
    assert [skus(rig, name) for name in ("other", "unstaged", "prod")] == [{NEW}, {NEW}, {kind.skus[0]}]
    assert len(rig.groups("prod")[0].active) == 3

    rig.merge("prod", count=1, subnets=kind.subnets[1])
    assert pool_in(run(rig, 40), "prod").status == "pending"
    (group,) = rig.groups("prod")
    assert [(machine.sku, machine.subnet in kind.subnets[1]) for machine in group.active] == [
        (kind.skus[0], True)
    ]


def test_neither_a_selection_nor_a_revert_nor_a_lost_state_lets_prod_go_early(rig):
    staged(rig, dev=SOAK, prod={})
    move(rig, "dev", "prod")
    run(rig, pools=["prod"], revert=["prod"])
    run(rig)
    rig.clock.advance(40 * 60)
    rig.lose_state()
    rig.restart()
    run(rig, 0, pools=["prod"], revert=["prod"])
    run(rig, 0)
    rig.clock.advance(50 * 60)
    assert (pool_in(run(rig, 0), "prod").status, skus(rig, "prod"), rig.github.pulls()) == (
        "pending",
        {OLD},
        [],
    )
    run(rig, 30)
    rig.assert_at_rest("prod", count=2, sku=NEW)


@pytest.mark.parametrize("kind", [ASG, UNIFORM], ids=repr)
def test_a_gate_that_shut_between_two_runs_restarts_the_soak(rig, kind):
    staged(rig, {"dev": kind}, dev=SOAK, prod={})
    rig.merge_together({"dev": {"sku": kind.skus[1]}, "prod": {"sku": NEW}})
    run(rig)
    for firing, minutes in ((False, 40), (True, 10), (False, 30)):
        rig.sandbox.aws.set_alarm(ALARM, "ALARM" if firing else "OK")
        rig.sandbox.prometheus.set(QUERY, [{"alertname": "Errors"}] if firing else [])
        rig.clock.advance(minutes * 60)
    assert stage_statuses(run(rig, 0)) == {"dev": "soaking", "prod": "waiting"}
    rig.clock.advance(31 * 60)
    run(rig, 0)
    assert skus(rig, "prod") == {NEW}


def test_pods_that_crash_during_the_soak_prove_nothing(rig):
    staged(rig, gated=(), options={"dev": {"cluster": True}}, dev=SOAK, prod={})
    rig.cluster.add_deployment("shop", 2)
    move(rig, "dev", "prod")
    run(rig)
    for pod in rig.cluster.pods:
        pod.broken_on = (NEW,)
    outcome = run(rig, 90)
    assert (pool_in(outcome, "dev").status, skus(rig, "prod"), len(rollbacks(rig))) == ("blocked", {OLD}, 1)


def test_a_spec_that_the_merge_broke_holds_the_later_stages(rig):
    staged(rig, dev={}, prod={})
    mended = rig.spec("dev") | {"sku": NEW}
    rig.merge_together({"dev": {"sku": NEW, "cuont": 2}, "prod": {"sku": NEW}})
    assert "dev is in error" in pool_in(run(rig), "prod").message
    rig.person.commit({"pools/dev.yaml": dump(mended)})
    run(rig, 0)
    assert (skus(rig, "dev"), skus(rig, "prod")) == ({NEW}, {OLD})
    run(rig)
    assert skus(rig, "prod") == {NEW}


def test_a_plan_tells_of_a_later_stages_missing_alarm_and_needs_no_prometheus(rig):
    staged(rig, {"dev": UNIFORM}, gated=("dev", "prod"), dev={}, prod={})
    rig.merge_together({"dev": {"sku": UNIFORM.skus[1]}, "prod": {"sku": NEW}})
    rig.patch.delenv("POOLWARDEN_PROMETHEUS_URL")
    rig.merge("prod", rollout={"gates": [{"cloudWatchAlarm": "shop-5xz"}]})
    dev, prod = rig.plan("dev"), rig.plan("prod")
    assert (dev.status, "POOLWARDEN_PROMETHEUS_URL" in dev.notes[0]) == ("pending", True)
    assert prod.notes[0].startswith("Its rollout would be in error") and "shop-5xz" in prod.notes[0]
    assert (pool_in(run(rig), "dev").status, rig.cloud_writes()) == ("error", [])


def test_a_gate_works_in_no_stage_and_a_missing_alarm_is_an_error(rig):
    rig.adopt(ASG, rollout={"gates": [{"cloudWatchAlarm": ALARM}]})
    move(rig, "web")
    pool = pool_in(run(rig), "web")
    assert (pool.status, ALARM in pool.message, rig.cloud_writes()) == ("error", True, [])
    rig.sandbox.aws.set_alarm(ALARM, "INSUFFICIENT_DATA", composite=True)
    assert (pool_in(run(rig), "web").status, rig.cloud_writes(), rollbacks(rig)) == ("blocked", [], [])
    rig.sandbox.aws.set_alarm(ALARM, composite=True)
    run(rig)
    rig.assert_at_rest(count=3, sku=NEW)


def test_a_setting_that_the_change_added_goes_back_to_what_the_group_had(rig):
    staged(rig, {"dev": AKS}, dev=SOAK, prod={})
    settings = {"maxPods": 77, "nodeLabels": {"tier": "new"}}
    rig.merge("dev", sku=AKS.skus[1], aks=AKS.location["aks"] | {"settings": settings})
    run(rig, 30)
    rig.sandbox.prometheus.set(QUERY, [{"alertname": "Errors"}])
    run(rig, 30)
    (pull,) = rollbacks(rig)
    assert rig.spec("dev", pull.branch)["aks"]["settings"]["maxPods"] not in (77, None)
    rig.github.merge(pull.number, squash=True)
    assert (run(rig, 60).staged, rig.github.pulls()) == ((), [])
    rig.assert_at_rest("dev", count=2, sku=AKS.skus[0])


def test_a_rollout_that_must_wait_again_pauses_with_its_guards(rig):
    staged(rig, dev=SOAK, prod={})
    rig.merge_together({name: {"sku": NEW, "subnets": ASG.subnets[1]} for name in ("dev", "prod")})
    run(rig)
    rig.clock.advance(HOUR)
    (prod,) = rig.groups("prod")
    rig.step_until(lambda: len(prod.active) == 3, name="prod")
    rig.lose_state()
    assert (pool_in(run(rig), "prod").status, "poolwarden-change" in prod.tags) == ("pending", True)
    run(rig, 90)
    rig.assert_at_rest("prod", count=2, sku=NEW, subnets=ASG.subnets[1])


def test_the_board_names_the_window_or_the_hold_that_keeps_a_stage(rig):
    policy = rig.policy(windows=[{"from": "12:00", "to": "13:00"}])
    staged(rig, options={"dev": {"policy": policy}}, dev=SOAK, prod={})
    number = move(rig, "dev", "prod", pull=True)
    run(rig, 0)
    assert "- `dev`: Waiting for the next window" in board(rig, number)
    rig.clock.advance(2 * HOUR)
    run(rig)
    hold(rig, "dev")
    run(rig, 0)
    assert ("- `dev`: Held until" in board(rig, number), "soaks until" in board(rig, number)) == (True, False)
