"""The loop through the installed program, in real processes."""

import json
import os
import pty
import signal
import subprocess
import threading
from collections import Counter

import pytest

from bot.cli.main import main
from tests.support.cli import PROGRAM, WAIT, pools, poolwarden, start, without_delays
from tests.support.git import git
from tests.support.kinds import ASG, UNIFORM


def test_the_whole_loop_on_both_clouds(rig):
    without_delays(rig)
    web = rig.adopt(ASG, cloudName=None, bind=False, group={"min": 1, "max": 5})
    api = rig.adopt(UNIFORM, "api", cloudName=None, bind=False)
    clone = rig.person.folder
    assert "done: wrote cloudName: web" in poolwarden("reconcile", clone).stdout
    assert git(clone, "status", "--porcelain") == ""

    rig.merge("api", count=2)
    web.set_sku("c5.large")
    assert "    - live  3\n    + git   2\n" in poolwarden("plan", clone, "--detailed-exitcode", code=2).stdout
    reported = pools("reconcile", rig.remote, *WAIT)
    assert (reported["api"]["status"], api.desired) == ("synced", 2)
    assert {
        "name": "web",
        "cloudName": "web",
        "status": "drifted",
        "message": "",
        "live": {"sku": ["c5.large"], "subnets": ASG.subnets[0], "count": 3, "min": 1, "max": 5},
        "changes": [
            {
                "field": "sku",
                "git": ["m5.large"],
                "live": ["c5.large"],
                "origin": "cloud",
                "action": "propose",
            }
        ],
        "staleNodes": 0,
    }.items() <= reported["web"].items()

    rig.github.merge(reported["web"]["proposal"]["number"])
    done = poolwarden("reconcile", rig.remote, *WAIT)
    assert ("web: removed i-" in done.stderr, done.stdout.endswith("2 pools: 2 synced.\n")) == (True, True)
    assert {machine.sku for machine in web.machines} == {"c5.large"}
    with rig.invariants.no_writes():
        assert poolwarden("reconcile", rig.remote).stdout == "2 pools: 2 synced.\n"


@pytest.mark.sweep
def test_two_racing_processes_make_each_write_once(rig):
    without_delays(rig)
    web = rig.adopt(ASG)
    rig.adopt(ASG, "api").set_count(4)
    rig.adopt(ASG, "new", cloudName=None, bind=False)
    rig.merge(count=2)
    # Neither goes on until both have read the cloud, so both find the same work to do.
    both_have_read, readers = threading.Barrier(2, timeout=60), []

    def meet(call):
        if call.operation == "DescribeInstances" and len(readers) < 2:
            readers.append(call)
            both_have_read.wait()

    rig.sandbox.network.after.append(meet)
    racers = [
        start("reconcile", rig.remote, *WAIT, env=os.environ | {"XDG_CACHE_HOME": str(rig.folder / name)})
        for name in "ab"
    ]
    assert [(racer.communicate(timeout=180)[0].splitlines()[-1], racer.returncode) for racer in racers] == [
        ("3 pools: 2 synced, 1 drifted.", 0)
    ] * 2
    assert Counter(call.operation for call in rig.cloud_writes()) == {
        "CreateOrUpdateTags": 1,
        "TerminateInstanceInAutoScalingGroup": 1,
    }
    assert (web.desired, len(rig.github.pulls("all"))) == (2, 1)
    assert git(rig.remote, "log", "--format=%s", "main").count("Record the cloud name") == 1


@pytest.mark.sweep
def test_kill_9_in_the_middle_of_a_rollout(rig):
    without_delays(rig)
    group = rig.adopt(ASG, nodes=2, group={"min": 2, "max": 2})
    rig.invariants.expect("web", count=2)
    rig.merge(sku=ASG.skus[1], subnets=ASG.subnets[1])
    rig.patch.setenv("POOLWARDEN_LEASE_TTL", "3s")
    rig.sandbox.network.after.append(lambda call: call.write and group.desired == 3 and victim.kill())
    victim = start("reconcile", rig.remote, *WAIT)
    victim.communicate(timeout=180)
    assert (victim.returncode, bool(rig.invariants.leftovers())) == (-signal.SIGKILL, True)

    rig.sandbox.network.after.clear()
    rig.restart()
    rig.patch.setenv("POOLWARDEN_LEASE_TTL", "1m")
    assert pools("reconcile", rig.remote, *WAIT)["web"]["status"] == "synced"
    assert rig.assert_at_rest(count=2, sku=ASG.skus[1], subnets=ASG.subnets[1]).max == 2


def test_a_terminal_shows_each_pools_progress_and_an_interrupt_frees_the_lease(rig):
    rig.adopt(ASG)
    rig.merge(sku=ASG.skus[1])
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = subprocess.Popen(
        [PROGRAM, "reconcile", rig.remote, *WAIT], stdout=subprocess.PIPE, stderr=terminal, env=environment
    )
    os.close(terminal)
    shown = b""
    while b"1/4 up to date  Waiting: i-" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    with pytest.raises(OSError, match="Input/output"):
        while True:
            os.read(screen, 4096)
    os.close(screen)
    assert (b"web: rolling" in process.communicate()[0], process.returncode) == (True, 0)
    assert "refs/poolwarden/lease" not in rig.person.refs()


def test_exit_codes(rig, capsys):
    rig.write_spec(ASG, cloudName="gone")
    clone = str(rig.person.folder)
    assert main(["validate", clone]) == main(["plan", clone]) == main(["reconcile", rig.remote]) == 0
    assert main(["plan", clone, "--detailed-exitcode"]) == 2
    assert main(["reconcile", rig.remote, "--fail-on", "blocked, Missing"]) == 1
    rig.merge(count=True)
    capsys.readouterr()
    for command in (["validate", clone], ["plan", clone, "--detailed-exitcode"], ["reconcile", rig.remote]):
        assert main([*command, "--format", "json"]) == 1
        (error,) = json.loads(capsys.readouterr().out)["errors"]
        assert (error["file"], error["pool"], error["line"] > 1) == ("pools/web.yaml", "web", True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "--bogus"], "--bogus"),
        (["plan", "--format", "xml"], "markdown"),
        (["plan", "nowhere"], "nowhere is not a directory"),
        (["validate", "--root", "../elsewhere"], "leaves the repository"),
        (["reconcile", "--wait", "soon"], "--wait: 'soon' is not a duration"),
        (["reconcile", "--poll", "0s"], "more than 0"),
        (["reconcile", "--fail-on", "sad"], "Choose from"),
        (["reconcile", "nowhere"], "nowhere"),
    ],
)
def test_bad_usage_exits_1_and_says_why(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    assert words in capsys.readouterr().err
