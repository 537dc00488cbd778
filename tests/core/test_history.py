"""Events, from one stored state and the next."""

from dataclasses import replace
from itertools import pairwise

import pytest

from bot.core.history.hold_events import expiries, hold_events
from bot.core.history.timeline import as_one_story, state_events
from bot.core.model.author import Author
from bot.core.model.manual_holds import ManualHold, ManualHolds, RevertRequest
from bot.core.model.state import Difference, Drift, Intent, ReplacementRecord, Report, ReportedPull, State
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import NameRule
from bot.engine.pools.audit import log_message
from tests.support.stored import by_id, record

DANA = Author("dana@example.com", "the console", 5.0)
HOLD = ManualHold(0, 3600, "dana", "incident")
A, B, C = ["m5.large"], ["m6i.large"], ["c5.large"]


def story(*steps, owner=None):
    def state(step):
        if isinstance(step, Report):
            return State(reports={"web": step})
        return State(by_id(step)) if step else State()

    pairs = enumerate(pairwise(map(state, steps)))
    return as_one_story(event for at, pair in pairs for event in state_events(*pair, at, owner))


def told(*steps, **options):
    return [f"{event.kind}: {event.message}" for event in story(*steps, **options)]


def sku(*values, **options):
    return record(*values, field="sku", **options)


def drifted(live=7, standing="open", number=4, **more):
    pull = standing and ReportedPull("poolwarden/drift/web", standing, number)
    return Report("drifted", 0, changes={"count": Difference(3, live, "cloud", "propose")}, pull=pull, **more)


RECORDS = {
    "a change from Git, step by step": (
        [record(), record(6, 3, "git", own=[3, 6]), record(6, 5, "git", own=[3, 6]), record(6, 6)],
        ["begun: began count 3 -> 6, as Git asks", "applied: applied count 3 -> 6"],
    ),
    "a revert is not taken for more drift as it goes": (
        [record(), record(3, 8, "cloud", own=[8, 3]), record(3, 5, "cloud", own=[8, 3]), record()],
        [
            "drifted: count 3 -> 8, changed in the cloud",
            "reverting: began to revert count 8 -> 3, under policy strict",
            "reverted: reverted count 8 -> 3",
        ],
    ),
    "a revert that someone asked for": (
        [record(3, 8, "cloud"), record(3, 8, "cloud", own=[8, 3], forced=True)],
        ["reverting: began to revert count 8 -> 3, as someone asked"],
    ),
    "a rollback": (
        [sku(B, B, "git", own=[A, B]), sku(A, B, "git", own=[A, B, A]), sku(A, A)],
        [
            "retargeted: the target of the change has moved: sku m6i.large -> m5.large",
            "applied: applied sku m6i.large -> m5.large",
        ],
    ),
    "a change that Git took back at once is not called applied": (
        [record(6, 3, "git", own=[3, 6]), record()],
        ["abandoned: gave up count 3 -> 6; the group has 3, and Git has 3"],
    ),
    "a change that a policy stopped with old nodes left": (
        [sku(B, B, "git", own=[A, B]), sku(B, B, "git")],
        ["abandoned: gave up sku m5.large -> m6i.large before every node had it"],
    ),
    "drift during a rollout": (
        [
            sku(B, B, "git", own=[A, B]),
            replace(sku(B, C, "cloud"), intent=sku(B, B, "git", own=[A, B]).intent),
        ],
        ["drifted: sku m6i.large -> c5.large, changed in the cloud"],
    ),
    "drift that moves on, and is accepted": (
        [record(), record(3, 7, "cloud"), record(3, 9, "cloud"), record(9, 9)],
        [
            "drifted: count 3 -> 7, changed in the cloud",
            "drifted: count 7 -> 9, changed in the cloud; Git has 3",
            "accepted: Git accepted the drift: count 3 -> 9",
        ],
    ),
    "accepted drift that replaces nodes": (
        [sku(A, B, "cloud"), sku(B, B, "git", own=[B, B])],
        [
            "accepted: Git accepted the drift: sku m5.large -> m6i.large",
            "begun: began sku m6i.large on the nodes that differed, as Git asks",
        ],
    ),
    "drift that is undone by hand": (
        [record(3, 7, "cloud"), record()],
        ["resolved: the difference is gone: count 7 -> 3 in the cloud"],
    ),
    "first contact": (
        [None, record(3, 7, "unknown")],
        [
            "adopted: now manages the group web",
            "drifted: count is 7 and Git has 3; it differed at first contact",
        ],
    ),
    "a change that waits, and is withdrawn": (
        [record(), record(5, 3, "git"), record()],
        [
            "due: Git asks for count 3 -> 5, which hasn't begun",
            "resolved: Git went back to the live value: count 5 -> 3",
        ],
    ),
    "a successor": (
        [
            record(),
            record(name="web-2", intent=Intent(0, "p", move=ReplacementRecord(3))),
            record(name="web-2"),
        ],
        ["replaced: the group web-2 takes over from web"],
    ),
    "another group is no successor": (
        [record(), record(name="other")],
        ["forgotten: no longer manages the group web", "adopted: now manages the group other"],
    ),
    "a tag": (
        [record(), record(hold_tags={"1970-01-01T01:00Z": 0}), record()],
        [
            "held: held until 1970-01-01 01:00 UTC by the tag on web",
            "released: the hold by the tag on web has ended",
        ],
    ),
    "retirement": (
        [record(), record(retired=True), replace(record(retired=True), seen={}), None],
        ["retired: retired the group web"],
    ),
}
REPORTS = {
    "a block, reworded and cleared": (
        [None, Report("blocked", 0, "No quota."), Report("blocked", 0, "No subnet."), Report("rolling", 1)],
        ["blocked: blocked: No quota.", "blocked: blocked: No subnet.", "cleared: no longer blocked"],
    ),
    "a hold doesn't clear a block, or repeat it": (
        [
            Report("blocked", 0, "No quota."),
            Report("blocked", 0, hold=HOLD),
            Report("blocked", 0, "No quota."),
        ],
        [],
    ),
    "an error": (
        [None, Report("error", 0, "Denied."), None],
        ["error: in error: Denied.", "cleared: no longer in error"],
    ),
    "a pull request's life": (
        [None, drifted(standing="due", number=None), drifted(), drifted(8), drifted(8, "edited"), None],
        [
            "proposed: pull request #4 proposes count 3 -> 7",
            "proposed: pull request #4 proposes count 3 -> 8",
            "edited: a person has committed to pull request #4",
            "closed: pull request #4 is no longer open",
        ],
    ),
    "an outage neither closes a pull request nor opens it again": (
        [None, drifted(), Report("error", 0, "Down."), drifted(), drifted(standing="declined"), None],
        [
            "proposed: pull request #4 proposes count 3 -> 7",
            "error: in error: Down.",
            "cleared: no longer in error",
            "declined: a person closed pull request #4 without merging it",
        ],
    ),
    "words from a newer version": ([None, Report("napping", 0), drifted(standing="queued")], []),
}


@pytest.mark.parametrize(("steps", "expected"), (RECORDS | REPORTS).values(), ids=RECORDS | REPORTS)
def test_the_story(steps, expected):
    assert told(*steps) == expected


def test_an_author_who_arrives_later_joins_the_drift():
    steps = [record(), record(3, 7, "cloud", drift={"count": Drift(0)})]
    steps.append(record(3, 7, "cloud", drift={"count": Drift(0, author=DANA)}))

    assert [(e.kind, e.old, e.new, e.author) for e in story(*steps)] == [("drifted", 3, 7, DANA)]
    assert [(e.kind, e.new, e.author) for e in story(*steps[1:])] == [("attributed", 7, DANA)]


def test_only_a_name_that_this_root_makes_counts_as_created():
    made = record(name=next(candidate_names("web", "infra", None, NameRule(12, False))), named_in_git=False)

    assert [story(None, made, owner=owner)[0].kind for owner in ("infra", "other")] == ["created", "adopted"]


@pytest.mark.parametrize("value", [None, 7, "x", {"a": [1]}, [1, None, {}]])
def test_values_of_any_shape_can_be_told(value):
    assert story(sku(A, A), sku(value, B, "cloud"), sku(C, value, "git", own=[value, C]), sku(value, value))


def test_holds_releases_and_requests():
    both = ManualHolds({"web": HOLD, "*": HOLD})
    asked = ManualHolds(reverts={"web": RevertRequest(1, "lee", 0, {"count": 7})})

    def said(before, after, at):
        return [(event.pool, event.message) for event in hold_events(before, after, at, "lee")]

    assert said(ManualHolds(), both, 0)[0] == ("web", "held until 1970-01-01 01:00 UTC by dana: incident")
    assert said(both, ManualHolds({"*": HOLD}, ["api", "web"]), 9) == [
        ("api", "released by lee"),
        ("web", "released by lee"),
    ]
    assert said(both, asked, 4000) == [("web", "lee asked in a comment to revert count from 7")]
    assert [(event.kind, event.at) for event in expiries(both, 0, 4000)] == [("expired", 3600)] * 2
    assert list(expiries(both, 3600, 4000)) == []


def test_a_commit_message_tells_the_events_as_plain_text():
    hostile = Report("error", 0, "Ask @dana\x1b[2J\nabout #12, or dana@example.com")
    moving = [State(by_id(record(6, live, "git", own=[3, 6]))) for live in (3, 4)]
    outage = State(reports={f"p{n:03}": hostile for n in range(205)})

    assert log_message(State(), State(reports={"web": hostile})) == (
        "web: in error: Ask dana [2J about 12, or dana@example.com"
    )
    assert log_message(*moving) == "web: the change of count goes on"
    assert (
        log_message(State(), State(reports={"web": Report("synced", 0, hold=HOLD)}))
        == "web: is synced and held"
    )
    lines = log_message(State(), outage).splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("Record changes to 205 pools", "and 5 more", 203)
