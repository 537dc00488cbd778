"""A fleet in stages, with one pool named after each."""

from bot.app.approve import run_approve
from bot.app.status import run_status
from bot.forge.markers import text_of
from tests.support.kinds import ASG
from tests.support.rig import dump

ALARM = "shop-5xx"
QUERY = 'ALERTS{severity="page"}'


def staged(rig, kinds=None, *, gated=("dev",), options=None, **stages):
    """Each keyword is a stage, with its keys."""
    settings = [{"name": name, "select": {"env": name}, **keys} for name, keys in stages.items()]
    rig.person.commit({"poolwarden.yaml": dump({"stages": settings})})
    rig.sandbox.aws.set_alarm(ALARM)
    for name in stages:
        kind = (kinds or {}).get(name, ASG)
        gate = {"cloudWatchAlarm": ALARM} if kind.on_aws else {"prometheus": QUERY}
        spec = {"nodes": 2, "cluster": kind.managed, **(options or {}).get(name, {})}
        spec["rollout"] = spec.get("rollout", {}) | ({"gates": [gate]} if name in gated else {})
        rig.adopt(kind, name, labels={"env": name}, bind=False, **spec)
    assert {pool.status for pool in rig.reconcile().pools} == {"synced"}


def skus(rig, name):
    """What its groups build new nodes from."""
    return {sku for group in rig.groups(name) for sku in group.launch_skus()}


def approve(rig, stage, commit=""):
    return run_approve(rig.remote, "", stage=stage, commit=commit, clock=rig.clock)


def status(rig):
    return run_status(rig.remote, "", pools=(), clock=rig.clock)


def stage_statuses(outcome):
    (change,) = outcome.staged
    return {each.stage and each.stage.name: each.status for each in change.stages}


def board(rig, number):
    (body,) = (each for each in rig.github.comments(number) if "comment=merged" in each)
    return text_of(body)


def rollbacks(rig):
    return [pull for pull in rig.github.pulls() if pull.branch.startswith("poolwarden/rollback/")]
