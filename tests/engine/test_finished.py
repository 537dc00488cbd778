"""Which changes have ended, judged on the states that real passes store."""

from itertools import pairwise

import pytest

from bot.core.model.state import Finished, State
from bot.engine.notices.finished import finished_between, with_finished
from bot.repo.state_format import STATE_FILE, decode
from tests.support.git import git
from tests.support.kinds import AKS, ASG, EKS, creatable

pytestmark = pytest.mark.sweep


def states(rig):
    commits = git(rig.remote, "rev-list", "--reverse", "poolwarden/state").split()
    return [State(), *(decode(git(rig.remote, "show", f"{each}:{STATE_FILE}").encode()) for each in commits)]


def finished(rig):
    return [each for before, after in pairwise(states(rig)) for each in finished_between(before, after)]


def test_a_change_from_git_a_revert_and_a_retirement(rig):
    group = rig.adopt(ASG, nodes=1)
    rig.merge(count=2)
    rig.settle()
    with group.console():
        group.desired = 3
    rig.settle(revert=["web"])
    rig.merge(retire=True)
    rig.settle()
    rig.step()
    assert finished(rig) == [
        Finished("web", False, {"count": [1, 2]}),
        Finished("web", True, {"count": [3, 2]}),
        Finished("web", False, {"retire": [False, True]}),
    ]


@pytest.mark.parametrize("kind", [EKS, AKS], ids=repr)
def test_a_replacement_ends_once(rig, kind):
    rig.adopt(kind, nodes=1, cluster=True)
    rig.merge(sku=kind.skus[1])
    assert rig.settle().status == "synced"
    assert finished(rig) == [Finished("web", False, {"sku": [[kind.skus[0]], [kind.skus[1]]]})]


@pytest.mark.parametrize("how", ["policy", "removal"])
def test_an_abandoned_change_has_not_been_applied(rig, how):
    group = rig.adopt(ASG, nodes=2)
    rig.merge(sku=ASG.skus[1])
    rig.step_until(lambda: len(group.machines) > 2)
    rig.merge(policy="observe") if how == "policy" else rig.remove_spec()
    rig.reconcile(wait=3600)
    assert not any(record.intent for record in states(rig)[-1].groups.values())
    assert finished(rig) == []


def test_a_creation_is_told_from_an_adoption_by_its_report(rig):
    rig.write_spec(ASG, count=1, **creatable(ASG, rig))
    rig.settle()
    *earlier, after = states(rig)
    creating = next(state for state in earlier if state.reports)
    assert list(finished_between(State(), after)) == []
    assert with_finished(creating, after).notices.finished == {
        "web applied": Finished("web", False, {"cloudName": [None, rig.groups()[0].name]})
    }
