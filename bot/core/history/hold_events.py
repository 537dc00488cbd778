"""Holds, releases, approvals and requests for a revert, from the holds branch or a record's tags."""

from collections.abc import Iterator

from bot.core.durations import format_time
from bot.core.history.events import Event, EventKind, shown
from bot.core.model.group import Group
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.state import Record
from bot.core.observed.hold_tag import HOLD_TAG, tag_holds
from bot.core.text import listed


def hold_events(before: ManualHolds, after: ManualHolds, at: float, by: str = "") -> Iterator[Event]:
    """`by` made the edit. The file itself doesn't say who released a pool."""
    for pool, hold in after.pools.items():
        if hold != before.pools.get(pool):
            yield held(pool, hold, at)
    ended = {
        pool: hold for pool, hold in before.pools.items() if pool not in after.pools and hold.applies(at)
    }
    if everything := after.pools.get(EVERY_POOL):
        ended = dict.fromkeys(sorted(set(after.released) - set(before.released)), everything) | ended
    for pool, hold in ended.items():
        yield hold_ended(pool, hold, at, by)
    for pool, request in after.reverts.items():
        if request != before.reverts.get(pool):
            values = ", ".join(f"{name} from {shown(name, live)[0]}" for name, live in request.live.items())
            message = f"{request.by} asked in a comment to revert {values}"
            yield Event(at, pool, EventKind.REQUESTED, message, by=request.by)
    for key, approval in after.approvals.items():
        if approval != before.approvals.get(key):
            commit, _, stage = key.partition(" ")
            waived = f", although unproved on {listed(approval.waived, 10)}" if approval.waived else ""
            message = f"{approval.by} approved commit {commit[:10]} for stage {stage}{waived}"
            yield Event(at, EVERY_POOL, EventKind.APPROVED, message, by=approval.by)


def recorded_tags(record: Record | None) -> list[ManualHold]:
    """The holds by tags that its group had. A report shows only the longest of a pool's holds."""
    if record is None:
        return []
    tagged = (
        (Group("", record.name, record.location, tags={HOLD_TAG: text}), since)
        for text, since in record.hold_tags.items()
    )
    return [hold for group, since in tagged for hold in tag_holds([group], record, since)]


def tag_events(before: Record | None, after: Record, at: float) -> Iterator[Event]:
    if (before.hold_tags if before else {}) != after.hold_tags:
        old, new = recorded_tags(before), recorded_tags(after)
        yield from (held(after.pool, hold, at) for hold in new if hold not in old)
        if old and not new:
            yield hold_ended(after.pool, max(old, key=lambda hold: hold.ends), at)


def expiries(holds: ManualHolds, start: float, end: float) -> Iterator[Event]:
    """The holds that ran out after `start` and by `end`. No commit marks that."""
    for pool, hold in holds.pools.items():
        if start < hold.ends <= end:
            yield hold_ended(pool, hold, hold.ends)


def held(pool: str, hold: ManualHold, at: float) -> Event:
    reason = f": {hold.reason}" if hold.reason else ""
    message = f"held until {format_time(hold.ends)}{_source(hold)}{reason}"
    return Event(at, pool, EventKind.HELD, message, by=hold.by or None, hold=hold)


def hold_ended(pool: str, hold: ManualHold, at: float, by: str = "") -> Event:
    if not hold.applies(at):
        return Event(hold.ends, pool, EventKind.EXPIRED, f"the hold{_source(hold)} ran out", hold=hold)
    message = f"released by {by}" if by else f"the hold{_source(hold)} has ended"
    return Event(at, pool, EventKind.RELEASED, message, by=by or None, hold=hold)


def _source(hold: ManualHold) -> str:
    return f" by the tag on {hold.tag_on}" if hold.tag_on else f" by {hold.by}" if hold.by else ""
