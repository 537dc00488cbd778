"""A person's hold, a requested revert, and telling one incident from the next."""

from dataclasses import replace

import pytest

from bot.core.compare.drift_record import as_changed_in_git, drift_digests
from bot.core.decide import decide
from bot.core.model.holds import manual_hold
from bot.core.model.manual_holds import LONGEST_HOLD, ManualHold, RevertRequest
from bot.core.model.policy import Action, Policy
from bot.core.observed.binding import Binding
from bot.core.observed.hold_tag import HOLD_TAG, hold_tags_seen, tag_holds
from tests.support.situations import a_group, a_pool, a_situation, remembered

HELD = (manual_hold(ManualHold(0, 3600, "on-call", "incident")),)
ENFORCE = Policy("enforce", on_drift={"count": Action.REVERT})
NINE_AM = 1_769_850_000.0  # 2026-01-31


@pytest.mark.parametrize(
    "changes",
    [
        {"pool": a_pool(count=5)},
        {"pool": a_pool(sku=("large",))},
        {"pool": a_pool(retire=True)},
        {"group": a_group(count=8), "policy": ENFORCE},
        {"pool": a_pool(cloud_name=None, blueprint={}), "binding": Binding(None), "fresh_name": "new"},
    ],
    ids=["count", "sku", "retire", "revert", "create"],
)
def test_a_hold_stops_every_kind_of_step_and_the_work_waits(changes):
    situation = a_situation(record=remembered(), **changes)
    held = decide(replace(situation, holds=HELD))
    assert (held.status, held.steps, held.in_flight, held.record.intent) == ("pending", (), False, None)
    assert held.message == "Held until 1970-01-01 01:00 UTC by on-call: incident."
    assert decide(replace(situation, record=held.record)).steps == decide(situation).steps != ()


def test_a_hold_overrides_revert():
    situation = a_situation(group=a_group(count=8), record=remembered(), revert=True, holds=HELD)
    decision = decide(situation)
    assert (decision.status, decision.steps) == ("drifted", ())


@pytest.mark.parametrize(
    "text", ["2026-01-31T09:00Z", " 2026-01-31 09:00 ", "2026-01-31t10:00:00+01:00", "2026-01-31 09:00 UTC"]
)
def test_a_tags_time_as_people_write_it(text):
    groups = [a_group(tags={HOLD_TAG: text})]
    assert [hold.ends for hold in tag_holds(groups, None, NINE_AM - 60)] == [NINE_AM]
    assert list(tag_holds(groups, None, NINE_AM)) == []


@pytest.mark.parametrize(
    ("text", "words"), [("monday", "not a time"), ("", "not a time"), ("2099-01-01", "30 days")]
)
def test_a_tag_with_no_usable_time_holds_for_thirty_days_from_when_it_was_seen(text, words):
    groups = [a_group(tags={HOLD_TAG: text})]
    record = replace(remembered(), hold_tags=hold_tags_seen(groups, None, NINE_AM))
    (hold,) = tag_holds(groups, record, NINE_AM + 86400)
    assert hold.ends == NINE_AM + LONGEST_HOLD and words in hold.reason


def test_a_requested_revert_covers_its_fields_at_those_values_and_is_taken_up_once():
    record, _, later = records_after(7, 3, 7)
    request = RevertRequest(41, "on-call", 0, {"count": 7}, drift_digests(record, ["count"]))
    situation = a_situation(group=a_group(count=7, subnets=("b",)), record=record, revert_request=request)
    decision = decide(situation)
    assert {each.field: each.action for each in decision.changes} == {"subnets": "propose", "count": "revert"}
    assert decision.record.revert_comment == 41
    moved_on = decide(replace(situation, binding=Binding(a_group(count=9), name="web")))
    assert (moved_on.steps, moved_on.record.revert_comment) == ((), 41)
    for other in (None, later, replace(record, drift={})):
        assert {change.action for change in decide(replace(situation, record=other)).changes} == {"propose"}


def records_after(*counts):
    record = remembered()
    for now, count in enumerate(counts, 1):
        record = decide(a_situation(group=a_group(count=count), record=record, now=float(now))).record
        yield record


def test_the_same_values_in_a_later_incident_have_another_digest():
    first, other, back, _, later = (drift_digests(each, ["count"]) for each in records_after(7, 8, 7, 3, 7))
    assert first == back and len({first["count"], other["count"], later["count"]}) == 3


def test_an_author_is_sought_only_since_the_value_before():
    *_, record = records_after(7, 3, 3, 7)
    assert (record.drift["count"].after, record.changed_at["count"]) == (2, 4)


def test_drift_that_was_stored_without_a_start_or_found_at_first_contact_is_inherited():
    (record,) = records_after(7)
    assert not record.drift["count"].inherited
    for earlier in (replace(record, drift={}, changed_at={}), None):
        assert decide(a_situation(group=a_group(count=7), record=earlier)).record.drift["count"].inherited


def test_gits_value_that_was_merged_over_drift_is_applied_unless_the_cloud_has_moved_on():
    (record,) = records_after(7)
    asked = as_changed_in_git(record, ["count"])
    for count, action in ((7, "apply"), (9, "propose")):
        assert decide(a_situation(group=a_group(count=count), record=asked)).changes[0].action == action
