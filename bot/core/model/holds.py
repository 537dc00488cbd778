"""Holds: reasons why a pool must wait, which pass without anyone's help.

While one applies, no model change, surge or drain begins. A drain that has begun finishes, except under a
person's hold, which stops everything.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Final

from bot.core.durations import format_time
from bot.core.model.manual_holds import ManualHold
from bot.core.model.policy import Policy


class Work(Enum):
    """The kinds of change that a hold can tell apart."""

    UPDATE = auto()
    """Changes sizes or settings, and replaces no node."""
    ROLLOUT = auto()
    RETIREMENT = auto()


class WaitKind(StrEnum):
    """The waits that the dashboard lists."""

    STAGE = "stage"
    APPROVAL = "approval"
    GATE = "gate"


@dataclass(frozen=True, slots=True)
class Hold:
    reason: str
    """Shown as the pool's message."""
    applies_to: frozenset[Work] = frozenset(Work)
    until: float | None = None
    """When it ends, if that is known."""
    manual: ManualHold | None = None
    fields: frozenset[str] = frozenset()
    """It keeps these fields from replacing nodes, and lets the pool's other changes go on."""
    kind: WaitKind | None = None


DELETION_LIMIT_HOLD: Final = Hold(
    "Queued: this pass has reached maxDeletionsPerPass.", frozenset({Work.RETIREMENT})
)


def window_hold(policy: Policy, now: float) -> Hold | None:
    opening = policy.next_window(now)
    if opening is None:
        return None
    reason = f"Waiting for the next window of policy {policy.name}, {opening:%a %d %b %H:%M %Z}."
    return Hold(reason, until=opening.timestamp())


def queue_hold(policy: Policy) -> Hold:
    limit = policy.limits.max_concurrent_rollouts
    reason = f"Queued: policy {policy.name} runs at most {limit} at once (maxConcurrentRollouts)."
    return Hold(reason, frozenset({Work.ROLLOUT}))


def manual_hold(hold: ManualHold) -> Hold:
    return Hold(describe_hold(hold), until=hold.ends, manual=hold)


def describe_hold(hold: ManualHold) -> str:
    by = f"the tag poolwarden-hold-until on {hold.tag_on}" if hold.tag_on else hold.by
    reason = f"{'.' if hold.tag_on else ':'} {hold.reason.rstrip('.')}" if hold.reason else ""
    return f"Held until {format_time(hold.ends)}{f' by {by}' if by else ''}{reason}."


def first_hold(holds: Iterable[Hold], work: Work) -> Hold | None:
    return next((hold for hold in holds if work in hold.applies_to), None)
