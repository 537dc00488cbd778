"""An on-call engineer's day, through the installed program, in real processes."""

import json
import threading

import pytest

from bot.forge.markers import text_of
from tests.support.cli import WAIT, pools, poolwarden, start, without_delays
from tests.support.git import Person
from tests.support.gitea import eventually, running_gitea
from tests.support.kinds import ASG
from tests.support.rig import dump


@pytest.mark.sweep
def test_a_hold_stops_a_rollout_that_another_process_is_running(rig):
    without_delays(rig)
    rig.patch.setenv("XDG_CACHE_HOME", str(rig.folder / "cache"))
    group = rig.adopt(ASG, nodes=4)
    rig.merge(sku=ASG.skus[1])
    removing, held = threading.Event(), threading.Event()

    def stall(call):
        if call.operation == "TerminateInstanceInAutoScalingGroup":
            removing.set()
            assert held.wait(120)

    rig.sandbox.network.before.append(stall)
    running = start("reconcile", rig.remote, *WAIT)
    assert removing.wait(120)
    poolwarden("hold", rig.remote, "--pool", "web", "--for", "1h", "--reason", "errors are up")
    assert "errors are up" in poolwarden("status", rig.remote).stdout
    held.set()
    report = running.communicate(timeout=120)[0]
    assert (running.returncode, "web: pending" in report, "Held until" in report) == (0, True, True)
    assert rig.cloud_writes()[-1].operation == "TerminateInstanceInAutoScalingGroup"
    assert sum(machine.active and machine.sku == ASG.skus[0] for machine in group.machines) == 3

    poolwarden("release", rig.remote, "--pool", "web")
    assert pools("reconcile", rig.remote, *WAIT)["web"]["status"] == "synced"
    assert rig.invariants.leftovers() == []


@pytest.mark.services
def test_the_whole_story_on_gitea(rig, service_program):
    without_delays(rig)
    with running_gitea(service_program("gitea")) as gitea:
        hub = gitea.make_repo()
        rig.patch.delenv("GITHUB_REPOSITORY")
        for name, value in hub.environment.items():
            rig.patch.setenv(name, value)
        rig.person = Person(hub.push_url, rig.folder / "gitea-clone")
        group = rig.adopt(ASG, bind=False)
        hub.await_first_push()
        writer, reader = hub.add_collaborator("writer", "write"), hub.add_collaborator("reader", "read")

        def reconcile():
            return json.loads(poolwarden("reconcile", hub.clone_url, *WAIT, "--format", "json").stdout)

        def drift(count):
            group.set_count(count)
            return reconcile()["pools"][0]["proposal"]["number"]

        def answers(number):
            return [text_of(body) for body in hub.comments(number) if body.startswith("<!--")]

        reconcile()
        first = drift(7)
        (dashboard,) = hub.issues()
        assert f"Merge #{first}" in dashboard.body

        ignored = reader.comment(first, "/poolwarden revert")
        assert "from reader" in reconcile()["notes"][0]
        assert (group.desired, answers(first), hub.reactions(ignored)) == (7, [], [])

        writer.comment(dashboard.number, "/poolwarden hold web 6h looking into $(it)")
        assert reconcile()["pools"][0]["hold"]["by"] == "writer"
        assert "**On hold.**" in hub.pulls()[0].body and "### Held" in hub.issues()[0].body
        writer.comment(first, "/poolwarden release")
        obeyed = writer.comment(first, "/poolwarden revert")
        assert (reconcile()["pools"][0]["status"], group.desired, hub.pulls()) == ("synced", 3, [])
        assert answers(first) == [
            "Released `web`.",
            "Reverting `web`: count from 7 to 3, unless the cloud changes again first.",
        ]
        assert hub.reactions(obeyed) == ["+1"]

        second = drift(7)
        assert [issue.number for issue in hub.issues()] == [dashboard.number]
        writer.call(
            "PATCH", f"/issues/{second}", {"body": f"Not a mistake this time?\n\n{hub.pulls()[0].body}"}
        )
        rig.person.commit({"pools/web.yaml": rig.person.read("pools/web.yaml")}, "poolwarden/drift/web")
        hub.await_head(second, rig.person)
        reconcile()
        body = hub.pulls()[0].body
        assert "removes 4 nodes" in body and body.endswith("Not a mistake this time?")
        hub.merge(second)
        assert (reconcile()["pools"][0]["status"], group.desired, hub.pulls()) == ("synced", 3, [])
        assert answers(second)[0].startswith("**Applied**")

        spec = dump(
            {**ASG.location, "apiVersion": "poolwarden/v1", "kind": "Pool", "name": "web", "count": 5}
        )
        rig.person.switch("main")
        rig.person.commit({"pools/web.yaml": spec + "cloudName: web\n"}, "grow")
        grow = writer.call("POST", "/pulls", {"head": "grow", "base": "main", "title": "Grow"})["number"]
        hub.merge(grow, squash=True)
        paused = writer.comment(grow, "/poolwarden hold 1h")
        assert (reconcile()["pools"][0]["status"], group.desired, hub.reactions(paused)) == (
            "pending",
            3,
            ["+1"],
        )

        # Gitea's times are in whole seconds, so the edit is repeated until it shows.
        typo = f"/issues/comments/{writer.comment(grow, 'Soon.')}"
        texts = iter(f"/poolwarden release{'.' * (n % 2)}" for n in range(10_000))

        def has_been_edited():
            comment = writer.call("PATCH", typo, {"body": next(texts)})
            return comment["updated_at"] != comment["created_at"]

        eventually(has_been_edited, "the edit")
        reconcile()
        assert group.desired == 3 and "has been edited" in answers(grow)[-1]

        history = poolwarden("history", hub.clone_url).stdout
        assert "writer" in history and f"#{first}" in history and "note progress" not in history

        # As an account that doesn't administer the repository, the bot can't learn who may write.
        rig.patch.setenv("GITHUB_TOKEN", writer.environment["GITHUB_TOKEN"])
        hub.comment(grow, "/poolwarden release")
        assert any("commands.allow" in note and "admins" in note for note in reconcile()["notes"])
        assert group.desired == 3
