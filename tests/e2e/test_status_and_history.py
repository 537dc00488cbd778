"""`status`, `history`, `hold` and `release` beside real passes."""

import json

import pytest

from bot.cli.main import main
from bot.core.durations import iso_time
from bot.core.observed.hold_tag import HOLD_TAG
from tests.support.kinds import ASG, creatable
from tests.support.rig import HOUR

pytestmark = pytest.mark.sweep
DANA = "dana@example.com"


@pytest.fixture
def run(rig, capsys, monkeypatch):
    monkeypatch.setattr("bot.app.adapters.SystemClock", lambda: rig.clock)
    rig.person.git("config", "user.email", DANA)

    def run(command, *arguments):
        rig.clock.advance(60)
        assert main([command, str(rig.person.folder), *arguments]) == 0
        return capsys.readouterr().out

    return run


def story(run):
    events = json.loads(run("history", "--format", "json"))["events"]
    return [(each["kind"], each["old"], each["new"], each["by"]) for each in events]


def test_drift_a_comment_a_block_and_a_held_rollout(rig, run):
    group = rig.adopt(ASG, policy=rig.policy(limits={"maxScaleDown": 2}), group={"max": 9})
    group.set_count(5)
    rig.step()
    assert "count is 5, and Git has 3: changed in the cloud" in run("status")
    (pull,) = rig.github.pulls()
    rig.github.discussion.permissions["lee"] = "write"
    rig.github.comment(pull.number, "/poolwarden revert", author="lee")
    rig.settle()

    rig.merge(count=0)
    rig.step()
    assert "maxScaleDown" in run("status")
    rig.merge(count=3, sku=ASG.skus[1])
    rig.step()
    assert "sku m5.large -> m6i.large: changed in Git" in run("status")
    assert "In the middle of a change" in run(
        "hold", "--pool", "w*", "--for", "6h", "--reason", "incident 42"
    )
    writes = len(rig.cloud_writes())
    rig.settle()
    assert (len(rig.cloud_writes()), "incident 42" in run("status")) == (writes, True)
    rig.github.comment(rig.github.issues()[0].number, "/poolwarden release web", author="lee")
    rig.step()
    assert "Held" not in run("status")
    rig.settle()
    assert run("status").startswith("1 pool: 1 synced.")

    old, new = ([sku] for sku in ASG.skus[:2])
    assert story(run) == [
        ("adopted", None, "web", None),
        ("drifted", 3, 5, None),
        ("proposed", None, None, None),
        ("requested", None, None, "lee"),
        ("reverting", 5, 3, None),
        ("closed", None, None, None),
        ("reverted", 5, 3, None),
        ("due", 3, 0, None),
        ("blocked", None, None, None),
        ("resolved", 0, 3, None),
        ("begun", old, new, None),
        ("cleared", None, None, None),
        ("held", None, None, DANA),
        ("released", None, None, "lee"),
        ("applied", old, new, None),
    ]


def test_a_life_with_a_tag_under_a_longer_hold(rig, run):
    rig.write_spec(ASG, count=2, **creatable(ASG, rig))
    rig.settle()
    (group,) = rig.groups()
    run("hold", "--all", "--for", "2d")
    with group.console():
        group.tags[HOLD_TAG] = iso_time(rig.clock.now() + 9 * HOUR)
    rig.merge(retire=True)
    rig.step()
    assert "Only removing the tag" in run("release", "--all")
    assert f"by the tag {HOLD_TAG} on {group.name}" in run("status")
    with group.console():
        del group.tags[HOLD_TAG]
    rig.settle()

    kinds = " ".join(kind for kind, *_ in story(run))
    assert kinds == "created held held released released retiring retired"
