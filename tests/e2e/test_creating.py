"""A group with the name that its spec chose, and a Windows scale set with a password from the environment."""

import json
import logging
import os
import subprocess

import pytest

from bot.app import secrets
from bot.cli.main import main
from bot.sandbox.faults import Fault
from tests.e2e.test_notices import edited, merge_pull, said
from tests.support.azure import PASSWORD, VARIABLE, windows_template
from tests.support.cli import WAIT, without_delays
from tests.support.crash import Killer
from tests.support.git import git
from tests.support.kinds import AKS, ASG, EKS, SERVICES, UNIFORM, creatable

pytestmark = pytest.mark.sweep


def with_keys(location, **keys):
    return {provider: block | keys for provider, block in location.items()}


@pytest.mark.parametrize("kind", SERVICES, ids=repr)
def test_a_taken_name_blocks_and_a_free_one_is_made_once_through_a_crash_or_a_lost_reply(rig, kind):
    location = creatable(kind, rig)
    stranger = kind.add(rig.sandbox, "web", count=0)
    rig.write_spec(kind, count=1, **with_keys(location, createAs="web"))
    for pool in (rig.plan(), rig.settle()):
        assert (pool.status, rig.cloud_writes()) == ("blocked", []) and "web exists" in pool.message

    rig.merge(**with_keys(location, createAs="gpu"))
    assert rig.plan().message == "Creating gpu with 1 node."
    if kind in (ASG, AKS):
        assert Killer(rig).run(lambda writes: "gpu" in writes[-1])
    else:
        lost = rig.faults.inject(Fault.LOST_REPLY, write=True, target="gpu")
        rig.step()
        assert lost.struck
    assert (rig.settle().status, rig.spec()["cloudName"]) == ("synced", "gpu")
    rig.clock.advance(600)
    assert rig.plan().notes == ()
    assert [call.target for call in rig.cloud_writes() if "Template" not in call.operation] == ["gpu"]
    assert not [key for key in stranger.tags if "poolwarden" in key]


@pytest.mark.parametrize(("kind", "temporary"), [(EKS, None), (AKS, "gputmp")], ids=repr)
def test_only_a_temporary_name_keeps_it_through_a_replacement(rig, kind, temporary):
    location = with_keys(creatable(kind, rig), createAs="gpu")
    rollout = temporary and {"temporaryName": temporary}
    rig.write_spec(kind, count=1, rollout=rollout, cluster={"context": "prod"}, **location)
    rig.settle()
    rig.clock.advance(600)
    rig.merge(sku=kind.skus[1])
    rig.settle()
    name = rig.assert_at_rest(count=1, sku=kind.skus[1]).name
    note = f"`createAs` is only used to create a group. {name} isn't renamed to gpu."
    assert (name == "gpu", rig.plan().notes) == ((True, ()) if temporary else (False, (note,)))

    number = merge_pull(rig, edited(rig, **with_keys(location, createAs="other")))
    rig.settle()
    assert said(rig, number) == [
        "**Not applied**.\n\n- `web` keeps its group as it is: `createAs` is only used to create a group."
    ]


def test_a_password_reaches_azure_and_nothing_else(rig, capfd, caplog):
    without_delays(rig)
    rig.patch.setattr(secrets, "_withheld", {})
    rig.person.commit({"templates/windows.json": json.dumps(windows_template())})
    rig.write_spec(UNIFORM, count=1, **with_keys(UNIFORM.location, template="templates/windows.json"))

    planned, unset = rig.plan(), rig.settle()
    assert (planned.status, unset.status, rig.cloud_writes()) == ("pending", "blocked", [])
    assert VARIABLE in planned.message and f"{VARIABLE}, which isn't set" in unset.message
    with rig.invariants.no_writes():
        rig.step()

    children, execute = [], subprocess.Popen._execute_child

    def recorded(self, argv, *rest):
        children.append(f"{argv} {rest} {dict(os.environ)}")
        return execute(self, argv, *rest)

    caplog.set_level(logging.DEBUG)
    for value, code in (("plantedweak", 1), (PASSWORD, 0)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(subprocess.Popen, "_execute_child", recorded)
            patch.setenv(VARIABLE, value)
            assert main(["reconcile", rig.remote, "--fail-on", "blocked", *WAIT]) == code
    (group,) = rig.groups()
    assert (group.admin_password, rig.plan().notes) == (PASSWORD, ())

    posts = [*rig.github.pulls("all"), *rig.github.issues("all")]
    trail = {
        "output": "".join(capfd.readouterr()) + caplog.text,
        "children": "\n".join(children),
        "history": git(rig.remote, "log", "--all", "--patch"),
        "posts": "".join(post.body + "".join(rig.github.comments(post.number)) for post in posts),
        "group": f"{group.tags} {group.properties}",
    }
    assert "password *** must be" in trail["output"]
    assert [place for place, text in trail.items() if not text or "planted" in text.lower()] == []
