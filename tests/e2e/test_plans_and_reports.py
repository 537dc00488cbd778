"""What a plan, a pass and a merged pull request's comment say is what happens."""

import json

import pytest

from bot.app.plan import plan_tree
from bot.core.durations import iso_time
from bot.core.observed.hold_tag import HOLD_TAG
from bot.engine.wiring import NoProgress
from bot.report.json_report import render_json
from bot.report.phrases import cost
from bot.sandbox.aws.service import ACCOUNT
from bot.sandbox.azure.arm import SUBSCRIPTION
from tests.e2e.test_notices import edited, merge_pull, said
from tests.support.forecasts import foretold, what_happens
from tests.support.git import git
from tests.support.kinds import AKS, ASG, BOTH_CLOUDS, EKS, IN_PLACE, MANAGED, UNIFORM, creatable
from tests.support.rig import dump

pytestmark = pytest.mark.sweep


def at(kind, **keys):
    return {provider: block | keys for provider, block in kind.location.items()}


def plan_of(rig, files):
    """The pools of a plan of these edits: of the whole tree, and as on a pull request."""
    rig.person.switch("main")
    for path, text in files.items():
        (rig.person.folder / path).write_text(text)
    plans = [
        plan_tree(rig.adapters, rig.person.folder, "", frozenset(), NoProgress(), since).pools
        for since in (None, "HEAD")
    ]
    rig.person.git("checkout", "--quiet", ".")
    return plans


@pytest.mark.parametrize("kind", [ASG, EKS], ids=repr)
def test_a_launch_template_is_only_used_to_create(rig, kind):
    for name in ("base", "other")[kind is ASG :]:
        rig.sandbox.aws.add_template(name, sku="c5.large")
    ((provider, block),) = creatable(kind, rig).items()
    spec = {"apiVersion": "poolwarden/v1", "kind": "Pool", "name": "web", "subnets": kind.subnets[0]}
    spec |= {"count": 1, "sku": "m5.large", provider: block | {"launchTemplate": "base"}}
    rig.adopt(ASG, "api", nodes=0)
    number = merge_pull(rig, {"pools/web.yaml": dump(spec)})
    rig.settle()
    rig.clock.advance(600)
    assert (said(rig, number)[0][:12], rig.plan().notes) == ("**Applied**.", ())

    change = edited(rig, **{provider: block | {"launchTemplate": "other"}})
    for *_, pool in plan_of(rig, change):
        (note,) = pool.notes
        assert "only used to create" in note and "launch template base" in note
    number = merge_pull(rig, change)
    rig.settle()
    assert said(rig, number) == [
        "**Not applied**.\n\n"
        "- `web` keeps its group as it is: `launchTemplate` is only used to create a group."
    ]


def test_so_is_a_scale_sets_template(rig):
    rig.write_spec(UNIFORM, count=1, **creatable(UNIFORM, rig))
    rig.settle()
    rig.clock.advance(600)
    assert rig.plan().notes == ()

    def template(**profile):
        body = rig.sandbox.azure.template()
        body["properties"]["virtualMachineProfile"]["osProfile"] |= profile
        return {"templates/base.json": json.dumps(body)}

    for (pool,) in plan_of(rig, template(adminUsername="ops")):
        assert "differs from it in properties.virtualMachineProfile.osProfile.adminUsername" in pool.notes[0]
    (whole,), (changed,) = plan_of(rig, template(customData="ZWNobw=="))
    assert whole.notes == () and "`template` is only used to create" in changed.notes[0]

    number = merge_pull(rig, template(customData="ZWNobw==") | edited(rig, count=2))
    rig.settle()
    (comment,) = said(rig, number)
    assert comment.startswith(
        "**Partly applied**.\n\n- `web` matches Git: count `2`. `template` is only used"
    )


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
def test_comparing_with_templates_costs_no_request_for_each_pool(rig, kind):
    block, files = creatable(kind, rig), {}
    for name in (f"web{number}" for number in range(20)):
        kind.add(rig.sandbox, name, count=0, **({} if kind is ASG else {"upgrade_mode": "Automatic"}))
        spec = {"apiVersion": "poolwarden/v1", "kind": "Pool", "name": name, "cloudName": name}
        files[f"pools/{name}.yaml"] = spec
    calls = []
    for location in (kind.location, block):
        rig.person.commit({path: dump(spec | location) for path, spec in files.items()})
        before = len(rig.sandbox.calls)
        notes = rig.plan("web9").notes
        calls.append(len(rig.sandbox.calls) - before)
    assert "only used to create" in notes[0] and calls[1] - calls[0] < 12


@pytest.mark.parametrize(("kind", "account"), [(ASG, ACCOUNT), (UNIFORM, SUBSCRIPTION)], ids=repr)
def test_a_pass_says_what_it_reverted_and_where(rig, kind, account):
    group = rig.adopt(kind, policy=rig.policy(onDrift={"count": "revert"}))
    group.set_count(8)
    rig.clock.advance(600)
    outcome = rig.reconcile(wait=3600)
    (shown,) = json.loads(render_json(outcome))["pools"]
    assert shown["done"][0] == "reverting count 8 -> 3" and shown["done"][1].startswith("removed")
    assert account in (shown["location"]["account"], shown["location"]["subscription"])

    group.set_sku(kind.skus[1])
    rig.step()
    assert account in rig.github.pulls()[0].body
    assert '"account"' not in git(rig.remote, "show", "poolwarden/state:state.json")


def test_a_plan_to_create_a_group_gives_the_callers_account(rig):
    rig.write_spec(ASG, count=1, **creatable(ASG, rig))
    assert rig.plan().location.account == ACCOUNT


@pytest.mark.parametrize("kind", [*IN_PLACE, *MANAGED], ids=repr)
def test_the_forecast_holds_from_the_start_and_from_half_way(rig, kind):
    rig.adopt(kind, nodes=2, cluster=True, group={"system": True} if kind is AKS else None)
    rig.merge(sku=kind.skus[1])
    first = foretold(rig.plan())
    assert rig.step().done[0].startswith("applying sku ")
    assert first == foretold(rig.plan()) == what_happens(rig) == (2, 2, False)


@pytest.mark.parametrize("kind", [UNIFORM, *MANAGED], ids=repr)
def test_a_plan_remembers_a_launch_that_failed_until_one_works(rig, kind):
    def warned():
        return "sufficient" in "".join(rig.plan().forecast.warnings)

    rig.adopt(kind, nodes=2, cluster=True)
    rig.fleet.out_of_stock.add(kind.skus[1])
    rig.merge(sku=kind.skus[1])
    assert rig.settle().status == "blocked"
    rig.clock.advance(600)
    assert warned()
    rig.merge(sku=kind.skus[2])
    assert not warned()

    rig.merge(sku=kind.skus[1])
    rig.fleet.out_of_stock.clear()
    rig.step()
    assert warned()
    rig.clock.advance(120)
    assert not warned()


def test_the_only_system_pool_is_not_made_a_user_pool(rig):
    rig.adopt(AKS, nodes=1, cluster=True, group={"system": True})
    for settings in ({"mode": "User"}, {"mode": "User", "maxPods": 40}):
        rig.merge(**at(AKS, settings=settings))
        assert "last healthy system pool" in rig.plan().message
        assert (rig.settle().status, rig.cloud_writes()) == ("blocked", [])


def test_a_new_version_reimages_every_node(rig):
    settings = {"orchestratorVersion": "1.32.4", "upgradeSettings": {"maxSurge": "33%"}}
    group = rig.adopt(AKS, nodes=5, group={"settings": settings})
    rig.merge(**at(AKS, settings={"orchestratorVersion": "1.32"}))
    assert (rig.plan().forecast, rig.settle().status, group.reimaged) == (None, "synced", [])

    rig.merge(**at(AKS, settings={"orchestratorVersion": "1.33"}))
    assert (
        cost(rig.plan().forecast) == "reimages 5 nodes in 3 waves; at most 7 nodes in all, at least 5 ready"
    )
    assert rig.step().done[0] == "applying settings.orchestratorVersion 1.32 -> 1.33"
    assert (len(group.machines), list(map(len, group.reimaged))) == (7, [2, 2, 1])
    assert rig.settle().status == "synced"
    rig.assert_at_rest(count=5)


def test_a_key_that_aks_does_not_have_replaces_nothing(rig):
    rig.adopt(AKS, nodes=1)
    rig.merge(**at(AKS, settings={"podMaxPids": 99}))
    assert "have no setting podMaxPids" in rig.plan().message
    assert (rig.settle().status, rig.cloud_writes()) == ("blocked", [])


def test_a_plan_says_what_is_kept_of_a_deleted_setting(rig):
    named = {"kubeletConfig": {"podMaxPids": 99}, "maxPods": 50}
    live = named | {"kubeletConfig": {"podMaxPids": 99, "cpuManagerPolicy": "static"}}
    rig.adopt(AKS, nodes=1, group={"settings": live}, **at(AKS, settings=named))
    rig.merge(**AKS.location)
    planned = rig.plan()
    assert planned.forecast.replaced == 1
    assert [note.partition(", ")[0] for note in planned.notes] == [
        'settings.kubeletConfig keeps {"cpuManagerPolicy": "static"}',
        "settings.maxPods stays 50",
    ]
    rig.settle()
    kept = rig.assert_at_rest(count=1).settings
    assert (kept["kubeletConfig"], kept["maxPods"]) == ({"cpuManagerPolicy": "static"}, 50)
    assert rig.plan().notes == ()


def test_only_what_a_policy_holds_back_is_if_released(rig):
    group = rig.adopt(ASG, policy="observe")
    group.set_sku(ASG.skus[1])
    rig.step()
    rig.merge(sku=ASG.skus[1])
    held = rig.plan()
    assert (held.changes, held.forecast.replaced, held.is_held_back) == ((), 3, True)

    group.set_sku(ASG.skus[0])
    rig.merge(sku=ASG.skus[0], policy=rig.policy(onGitChange="report", onDrift="revert"))
    rig.step()
    group.set_count(4)
    reverted = rig.plan()
    assert (reverted.forecast.removed, reverted.is_held_back) == (1, False)


def test_so_is_what_a_person_holds_back(rig):
    group = rig.adopt(ASG)
    group.tags[HOLD_TAG] = iso_time(rig.clock.now() + 3600)
    rig.merge(sku=ASG.skus[1])
    held = rig.plan()
    assert (held.status, held.forecast.replaced, held.is_held_back) == ("pending", 3, True)
