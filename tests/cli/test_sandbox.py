import os
import signal

import pytest

from bot.app.sandbox import ADDRESS
from bot.sandbox.console import Console
from bot.sandbox.listener import Listener, Reply
from tests.support import kinds
from tests.support.commands import PROGRAM, running_sandbox


@pytest.fixture
def console(rig, run, monkeypatch):
    monkeypatch.setenv(ADDRESS, rig.sandbox.network.serve(Console(rig.sandbox)))
    return lambda line: run("sandbox", *line.split())


def test_a_second_terminal_reaches_the_sandbox_and_nothing_else(tmp_path):
    reached = []
    trap = Listener(lambda message: reached.append(message.url) or Reply(then="reset"))
    (tmp_path / "with space").mkdir()
    users = dict.fromkeys(("AWS_ENDPOINT_URL_EC2", "HTTP_PROXY", "http_proxy"), trap.url)
    users |= {
        "AWS_PROFILE": "production",
        "GITHUB_APP_ID": "1",
        "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
    }
    try:
        with running_sandbox(env={**os.environ, "TMPDIR": str(tmp_path / "with space")}) as sandbox:
            assert sandbox.script.read_text() in sandbox.printed
            done = sandbox.shell(
                """
                poolwarden reconcile
                poolwarden sandbox set web --count 5
                poolwarden reconcile --pool web
                poolwarden sandbox merge 1
                git pull --quiet
                cat pools/web.yaml
                """,
                env={**os.environ, **users},
            )
    finally:
        trap.close()

    assert (done.code, reached) == (0, []), done
    assert "cloudName: web-20260114\n" in done.out
    assert "count: 5\ncluster:" in done.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_ends_cleanly_and_leaves_nothing(tmp_path, number):
    with running_sandbox(env={**os.environ, "TMPDIR": str(tmp_path)}) as sandbox:
        assert sandbox.script.is_relative_to(tmp_path)
        sandbox.process.send_signal(number)
        _, complaints = sandbox.process.communicate(timeout=60)

    assert (sandbox.process.returncode, complaints, list(tmp_path.iterdir())) == (0, "", [])


@pytest.mark.parametrize(("kind", "subnet"), [(kinds.ASG, "subnet-0c3"), (kinds.UNIFORM, "b")])
def test_console_changes_become_a_pull_request_to_read_and_close(rig, console, kind, subnet):
    group = rig.adopt(kind, bounds=(1, 5))

    assert console(f"set web --count 4 --max 8 --sku {kind.skus[1]} --subnet {subnet}").code == 0

    assert (group.desired, group.min, group.max, group.sku) == (4, 1, 8, (kind.skus[1],))
    assert [each.rpartition("/")[2] for each in group.subnets] == [subnet]
    assert rig.step().status == "drifted"
    assert "#1  " in console("status").out
    assert f"+sku: {kind.skus[1]}" in console("show 1").out
    assert console("comment 1 Thanks").code == 0 and "you: Thanks" in console("show 1").out
    assert console("close 1").code == 0
    assert "No open pull requests" in console("status").out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("set asg", "Say what to change"),
        ("set nope --count 1", "The sandbox has asg, uniform, eks"),
        ("set asg --count -1", "'--count'"),
        ("set asg --count 1 --sku huge", "no instance type"),
        ("set asg --subnet nope", "subnet-0a1"),
        ("set asg --min 99", "above the max"),
        ("set uniform --sku huge", "no VM size"),
        ("set uniform --subnet a --subnet b", "one subnet"),
        ("set uniform --max 9", "no bounds"),
        ("set eks --sku m6i.large", "can't change"),
        ("set aks --subnet b", "can't change"),
        ("merge 7", "not an open pull request"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(rig, console, line, said):
    for kind in kinds.SERVICES:
        kind.add(rig.sandbox, kind.name)
    before = console("status")

    refused = console(line)

    assert refused.code == 1
    assert said in refused.err
    assert console("status") == before


def test_a_conflict_is_explained(rig, console):
    rig.adopt(kinds.ASG).set_count(5)
    rig.step()
    rig.merge(count=4)

    assert "conflicts with main" in console("merge 1").err


def test_without_a_running_sandbox_the_way_to_one_is_given(run, monkeypatch):
    assert "Start `poolwarden sandbox`" in run("sandbox", "status").err

    stopped = Listener(lambda message: Reply())
    stopped.close()
    monkeypatch.setenv(ADDRESS, stopped.url)
    assert "has stopped" in run("sandbox", "status").err
