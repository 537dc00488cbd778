"""`status` and `history` on a state branch that the released commit really wrote."""

import os
import subprocess
import sys

import pytest

from bot.app.history import run_history
from bot.app.status import run_status
from tests.release.test_half_done import HERE, release  # noqa: F401
from tests.support.kinds import ASG, EKS


@pytest.mark.parametrize(
    "kind", [pytest.param(EKS, marks=pytest.mark.sweep), pytest.param(ASG, marks=pytest.mark.long)], ids=repr
)
def test_the_releases_state_branch_tells_its_story(rig, release, kind):  # noqa: F811
    group = rig.adopt_busy(kind, nodes=2, bind=False, group={"max": 9})
    command, environment = (
        [sys.executable, HERE / "old_bot.py", rig.remote],
        os.environ | {"PYTHONPATH": str(release)},
    )
    with subprocess.Popen(command, env=environment, stdin=-1, stdout=-1, text=True, bufsize=1) as old:

        def one_pass():
            rig.clock.advance(45)
            print(rig.clock.now(), file=old.stdin)
            return old.stdout.readline().strip()

        def standing():
            (pool,) = run_status(rig.remote, "", pools=(), clock=rig.clock).pools
            return pool.status, [(each.field, each.live, each.git) for each in pool.changes]

        assert one_pass() == "synced"
        with group.console():
            group.desired = 3
        assert (one_pass(), standing()) == ("drifted", ("drifted", [("count", 3, 2)]))
        rig.merge(count=3)
        assert (one_pass(), standing()) == ("synced", ("synced", []))
        rig.merge(sku=kind.skus[1])
        before, after = [kind.skus[0]], [kind.skus[1]]
        one_pass()
        assert standing() == ("rolling", [("sku", before, after)])
        while one_pass() in ("pending", "rolling"):
            pass
    rig.invariants.forget_violations()  # The release made fewer promises.

    history = run_history(rig.remote, "", pools=(), seconds=86400, clock=rig.clock)
    successor = [("replaced", "web", rig.spec()["cloudName"])] if kind.managed else []
    assert history.notes == ()
    assert [(event.kind, event.old, event.new) for event in history.events] == [
        ("adopted", None, "web"),
        ("drifted", 2, 3),
        ("accepted", 2, 3),
        ("begun", before, after),
        *successor,
        ("applied", before, after),
    ]
