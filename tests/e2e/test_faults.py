"""Whichever outside call fails, however it fails: a clear status, no wrong write, and recovery."""

import json
import socket
import time

import pytest

from bot.core.errors import StateUnreadable
from bot.sandbox.faults import Fault
from tests.support.git import git, install_hook
from tests.support.kinds import AKS, ASG, EKS, UNIFORM
from tests.support.rig import HOUR, changes_of, pool_in

FAULTS = [401, 403, 429, 500, Fault.RESET, Fault.CUT_OFF, Fault.LOST_REPLY, Fault.STALL]
STATE = "poolwarden/state"


def busy_day(rig, kind):
    """A rollout and a drift proposal, with every list on more than one page."""
    rig.sandbox.aws.quirks.short_pages = rig.sandbox.azure.page_size = rig.sandbox.kube.page_size = 1
    rig.adopt(kind, nodes=1, cluster=True, group={"min": 1, "max": 1} if kind.on_aws else {})
    rig.cluster.add_deployment("shop", 1)
    rig.adopt(kind, "api", nodes=1).set_count(2)
    rig.invariants.expect("web", count=1)
    rig.merge(sku=kind.skus[1], subnets=kind.subnets[1])


def assert_recovers(rig, kind):
    rig.faults.clear()
    rig.clock.advance(HOUR)
    outcome = rig.reconcile(wait=HOUR)
    assert [(pool.name, pool.status) for pool in outcome.pools] == [("api", "drifted"), ("web", "synced")]
    rig.assert_at_rest(count=1, sku=kind.skus[1], subnets=kind.subnets[1])
    assert [pull.title for pull in rig.github.pulls("all")] == ["Accept live count 2 for api"]
    assert (len(rig.github.issues("all")) <= 1, rig.github.comments(1)) == (True, [])


@pytest.fixture
def impatient(monkeypatch):
    """Cuts every socket timeout short, and the SDKs' pauses between their own retries."""

    set_timeout = socket.socket.settimeout
    monkeypatch.setattr(
        socket.socket, "settimeout", lambda self, seconds: set_timeout(self, seconds and min(seconds, 1.0))
    )
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


def strike_each_kind_of_call(rig, fault):
    """Each operation fails at its first call and at its third, which is often a later page."""
    rules, known = [], set()

    def arm(call):
        if (call.service, call.operation) not in known:
            known.add((call.service, call.operation))
            turns = (1,) if fault is Fault.STALL else (1, 3)
            rules.extend(rig.faults.inject(fault, call.service, call.operation, nth=nth) for nth in turns)

    rig.sandbox.network.before.append(arm)
    return rules


def struggle(rig, kind, fault):
    busy_day(rig, kind)
    rules = strike_each_kind_of_call(rig, fault)
    for _ in range(80):
        struck = sum(rule.struck for rule in rules)
        outcome = rig.reconcile(wait=HOUR, poll=45)
        assert all(pool.message for pool in outcome.pools if pool.status in ("error", "blocked"))
        assert outcome.counts["missing"] == 0
        if struck == sum(rule.struck for rule in rules):
            break
    assert {rule.service for rule in rules if rule.struck} == {
        "aws" if kind.on_aws else "azure",
        "kube",
        "github",
    }
    rig.sandbox.network.before.pop()
    assert_recovers(rig, kind)


SWEPT = [(ASG, Fault.LOST_REPLY), (UNIFORM, 403)]
EVERY = [(kind, fault) for kind in (ASG, UNIFORM, EKS, AKS) for fault in FAULTS]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [pytest.param(*case, marks=pytest.mark.sweep if case in SWEPT else pytest.mark.long) for case in EVERY],
    ids=str,
)
def test_every_kind_of_call_fails_in_turn(rig, impatient, kind, fault):
    struggle(rig, kind, fault)


@pytest.mark.sweep
def test_credentials_that_expire_mid_rollout_stop_it_where_it_is(rig):
    busy_day(rig, ASG)
    rig.step_until(rig.cordoned)
    rig.faults.inject(401, "aws", times=None)
    writes = len(rig.cloud_writes())
    outcome = rig.reconcile(wait=HOUR)
    assert (outcome.failed, len(rig.cloud_writes())) == (True, writes)
    assert "Renew them" in pool_in(outcome, "web").message
    assert_recovers(rig, ASG)


def test_no_cloud_write_is_made_that_git_could_not_record(rig):
    busy_day(rig, ASG)
    hook = install_hook(
        rig.sandbox.remote,
        "pre-receive",
        'if grep -q poolwarden/state; then echo "No space left on device" >&2; exit 1; fi',
    )
    outcome = rig.reconcile(wait=HOUR)
    assert (outcome.failed, rig.cloud_writes()) == (True, [])
    hook.unlink()
    assert_recovers(rig, ASG)


@pytest.mark.sweep
def test_a_remote_that_goes_away_mid_rollout_stops_the_writes(rig):
    busy_day(rig, ASG)
    remote, away = rig.sandbox.remote, rig.folder / "away"
    rig.sandbox.network.after.append(
        lambda call: call.service == "kube" and call.write and remote.exists() and remote.rename(away)
    )
    outcome = rig.reconcile(wait=HOUR)
    assert (outcome.failed, len(rig.groups()[0].active)) == (True, 2)
    rig.sandbox.network.after.clear()
    away.rename(remote)
    assert_recovers(rig, ASG)


@pytest.mark.sweep
def test_a_force_pushed_base_branch_is_a_change_like_any_other(rig):
    rig.adopt(ASG, nodes=1, cluster=True)
    good = rig.person.head("main")
    rig.merge(sku=ASG.skus[1])
    rig.step_until(rig.cordoned)
    git(rig.remote, "update-ref", "refs/heads/main", good)
    rig.settle()
    rig.assert_at_rest(count=1, sku=ASG.skus[0])


def test_a_deleted_state_branch_is_first_contact(rig):
    rig.adopt(ASG, policy="enforce")
    rig.lose_state()
    rig.merge(count=1)
    assert (changes_of(rig.step()), rig.cloud_writes()) == ([("count", 1, 3, "unknown", "propose")], [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not JSON"),
        ('{"version": 2}', "Upgrade"),
        ('{"version": 1, "groups": {"a": 1}}', "damaged at groups.a"),
    ],
)
def test_state_that_cannot_be_trusted_is_an_error_and_is_left_alone(rig, content, words):
    rig.adopt(ASG)
    rig.merge(count=1)
    rig.person.commit({"state.json": content}, STATE)
    with rig.invariants.no_writes(), pytest.raises(StateUnreadable, match=words):
        rig.reconcile()


def test_a_corrupt_cache_is_rebuilt(rig):
    rig.adopt(ASG)
    for path in (rig.folder / "cache-0").rglob("*"):
        if path.is_file():
            path.chmod(0o600)
            path.write_bytes(b"junk")
    rig.merge(count=4)
    assert (rig.step().status, rig.groups()[0].desired) == ("synced", 4)


def test_tampered_state_sets_no_value_that_git_lacks_and_touches_no_strangers_group(rig):
    web, stranger = rig.adopt(ASG), ASG.add(rig.sandbox, "payments")
    stranger.suspended.add("AZRebalance")
    state = json.loads(git(rig.remote, "show", f"{STATE}:state.json"))
    ((key, record),) = state["groups"].items()
    aims = {
        "count": {"origin": "git", "own": [0, 50], "forced": True},
        "sku": {"origin": "git", "own": [["c5.large"]]},
    }
    record |= {
        "name": "payments",
        "former_names": ["payments"],
        "intent": {"started_at": 0, "policy": "review", "aims": aims},
    }
    record["intent"]["move"] = {"demand": 50, "counts": {"web": 0, "payments": 0}}
    record["seen"] = {"count": {"git": 0, "live": [1]}, "sku": {"git": 7, "live": {"a": 1}}}
    state["groups"][key.replace("web", "payments")] = record | {"pool": "gone"}
    rig.person.commit({"state.json": json.dumps(state)}, STATE)
    rig.reconcile(wait=HOUR)
    assert (rig.cloud_writes(), web.desired, rig.spec()["cloudName"]) == ([], 3, "web")


@pytest.mark.parametrize("skew", [-6 * HOUR, 6 * HOUR], ids=["behind", "ahead"])
@pytest.mark.sweep
def test_a_successor_with_a_skewed_clock_finishes_the_rollout(rig, skew):
    busy_day(rig, ASG)
    rig.step_until(rig.cordoned)

    class Skewed:
        sleep = staticmethod(rig.clock.sleep)

        @staticmethod
        def now():
            return rig.clock.now() + skew

    rig.adapters.clock = Skewed
    rig.reconcile(wait=HOUR)
    assert_recovers(rig, ASG)


def test_a_defect_in_one_adapter_stops_no_other_pool(rig):
    rig.adopt(ASG)
    other = rig.adopt(UNIFORM, "api")
    rig.merge("api", count=4)
    rig.patch.setattr("bot.clouds.aws.asg.AsgCloud.observe", lambda *_: {}["hunter2"])
    pool = rig.step()
    assert (pool.status, "KeyError" in pool.message, "hunter2" in pool.message) == ("error", True, False)
    assert other.desired == 4
