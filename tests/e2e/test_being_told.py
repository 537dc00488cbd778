"""People learn who caused a drift, and are notified when a pool's standing changes."""

import pytest

from bot.sandbox.http import Network
from tests.e2e.test_notices import quiet_pass
from tests.support.inbox import Inbox
from tests.support.kinds import ASG, SERVICES, creatable
from tests.support.rig import HOUR

pytestmark = pytest.mark.sweep


def audit_calls(rig):
    return [call for call in rig.sandbox.calls if call.operation in ("LookupEvents", "ListActivityLog")]


@pytest.mark.parametrize("kind", SERVICES, ids=repr)
def test_the_pull_request_names_the_author_once_the_event_arrives(rig, kind):
    group = rig.adopt(kind)
    assert audit_calls(rig) == []
    rig.clock.advance(HOUR)
    with group.console("sam@example.com", "cli"):
        group.set_count(5)
    rig.clock.advance(120)
    assert rig.step().changes[0].author is None
    rig.clock.advance(25 * 60)
    assert "sam@example.com" in rig.step().changes[0].author.who
    (pull,) = rig.github.pulls()
    assert "changed in the cloud by `sam@example.com`" in pull.body and "CLI" in pull.body
    asked = len(audit_calls(rig))
    quiet_pass(rig)
    assert len(audit_calls(rig)) == asked > 0


def test_an_earlier_incidents_author_is_not_blamed_for_the_same_value(rig):
    group = rig.adopt(ASG)
    with group.console("sam@example.com"):
        group.set_count(5)
    rig.clock.advance(600)
    rig.step()
    rig.settle(revert=["web"])
    rig.clock.advance(600)
    rig.step()
    with group.console("lee@example.com"):
        group.set_count(5)
    assert rig.step().changes[0].author is None
    rig.clock.advance(600)
    assert "lee@example.com" in rig.step().changes[0].author.who


def test_a_missing_permission_is_said_once_and_a_failure_never(rig):
    group = rig.adopt(ASG)
    rig.sandbox.aws.denied.add("cloudtrail:LookupEvents")
    notes = []
    for count in (5, 5, 6):
        group.set_count(count)
        notes += rig.reconcile().notes
    assert len(notes) == 1 and "cloudtrail:LookupEvents" in notes[0]
    asked = len(audit_calls(rig))
    quiet_pass(rig)
    assert len(audit_calls(rig)) == asked

    rig.sandbox.aws.denied.clear()
    rig.faults.inject(500, "aws", "LookupEvents", times=None)
    group.set_count(7)
    outcome = rig.reconcile()
    assert (outcome.failed, outcome.notes, rig.github.pulls()[0].title) == (
        False,
        (),
        "Accept live count 7 for web",
    )
    rig.clock.advance(2 * HOUR)
    asked = len(audit_calls(rig))
    quiet_pass(rig)
    assert len(audit_calls(rig)) == asked


def test_each_transition_is_one_real_delivery(rig):
    inbox = Inbox()

    def told(**options):
        inbox.received.clear()
        rig.reconcile(**options)
        assert len(inbox.received) <= 1
        return "".join(f"{each['title']}\n{each['message']}" for each in inbox.received)

    with Network() as network:
        rig.patch.setenv("POOLWARDEN_NOTIFY_URLS", network.serve(inbox).replace("http", "json") + "/hook")
        for number in range(12):
            rig.adopt(ASG, f"pool{number}", bind=False)
        group = rig.adopt(ASG, policy=rig.policy(onDrift="revert", limits={"maxCount": 9}))
        assert told() == ""

        group.set_count(8)
        assert "8 -> 3" in told(wait=HOUR)
        rig.merge(count=10)
        assert told(dry_run=True) == ""
        assert "maxCount" in told()
        assert told() == ""
        rig.merge(count=4)
        rig.write_spec(ASG, "new", count=1, **creatable(ASG, rig))
        text = told(wait=HOUR)
        assert "3 -> 4" in text and "recovered" in text.lower() and "new" in text

        rig.faults.inject(403, "aws", "DescribeAutoScalingGroups", times=None)
        assert "14 pools" in told()
        quiet_pass(rig)
        rig.faults.clear()
        assert "14 pools" in told()
