"""A pool under a person's hold: it is compared as ever, and nothing is done to it."""

from dataclasses import replace

from bot.core.compare.assessment import assess, idle_decision
from bot.core.model.holds import Hold
from bot.core.model.outcome import Status
from bot.core.model.state import Record
from bot.core.observed.situation import Decision, SchedulesRequest, Situation


def freeze(situation: Situation, hold: Hold, unheld: Decision) -> Decision:
    """`unheld` is the decision without the hold. A question in it shows that there is work to do."""
    if isinstance(unheld.question, SchedulesRequest):
        return unheld
    record, group = situation.record, situation.binding.group
    under_way = record is not None and record.intent is not None
    if not (under_way or unheld.question or unheld.steps or unheld.in_flight):
        return replace(unheld, message=f"{hold.reason} {unheld.message}".strip())
    held = Decision(Status.PENDING, hold.reason, changes=unheld.changes, record=record and paused(record))
    if group is None or unheld.group is None or situation.pool.retire:
        return held
    idle = idle_decision(situation, assess(situation, group))
    if record and under_way:
        # Its last-seen values stay too, so that what changes meanwhile is news when the change goes on.
        recorded = next((each for each in situation.binding.groups if each.name == record.name), None)
        return replace(held, stale_nodes=idle.stale_nodes, group=recorded)
    return replace(idle, status=Status.PENDING, message=hold.reason)


def paused(record: Record) -> Record:
    """Its change gives up its slot, and its timeouts start afresh when it goes on."""
    if record.intent is None:
        return record
    intent = replace(
        record.intent, holds_slot=False, waiting_for=None, waiting_since=None, failing_since=None
    )
    return replace(record, intent=replace(intent, progress=None, progress_at=None))
