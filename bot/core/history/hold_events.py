"""Holds, releases and requests for a revert, from the holds branch before and after."""

from collections.abc import Iterator

from bot.core.durations import format_time
from bot.core.history.events import Event, EventKind, shown
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds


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
            values = ", ".join(f"{name} {shown(name, live)[0]}" for name, live in request.live.items())
            message = f"{request.by} asked in a comment to revert {values}"
            yield Event(at, pool, EventKind.REQUESTED, message, by=request.by)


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
    return f" by a tag on {hold.tag_on}" if hold.tag_on else f" by {hold.by}" if hold.by else ""
