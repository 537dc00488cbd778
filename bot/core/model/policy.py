"""A policy: what the bot may do about a difference, how much of it, and when."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, tzinfo
from enum import StrEnum

from bot.core.model.fields import field_named, policy_keys
from bot.core.model.pool import Amount


class Action(StrEnum):
    APPLY = "apply"
    PROPOSE = "propose"
    REVERT = "revert"
    REPORT = "report"
    IGNORE = "ignore"


@dataclass(frozen=True, slots=True)
class Limits:
    allowed_skus: tuple[str, ...] | None = None
    """Shell-style patterns, matched without case."""
    max_count: int | None = None
    max_scale_down: Amount | None = None
    max_concurrent_rollouts: int | None = None


@dataclass(frozen=True, slots=True)
class Window:
    days: frozenset[int]
    """The days on which it opens; Monday is 0."""
    opens: time
    closes: time
    """At or before `opens` means on the next day."""
    zone: tzinfo

    def contains(self, moment: float) -> bool:
        local = datetime.fromtimestamp(moment, self.zone)
        if self.opens < self.closes:
            return local.weekday() in self.days and self.opens <= local.time() < self.closes
        if local.time() >= self.opens:
            return local.weekday() in self.days
        return local.time() < self.closes and (local.weekday() - 1) % 7 in self.days

    def next_opening(self, moment: float) -> datetime:
        today = datetime.fromtimestamp(moment, self.zone).date()
        openings = (datetime.combine(today + timedelta(days), self.opens, self.zone) for days in range(8))
        return next(at for at in openings if at.weekday() in self.days and at.timestamp() > moment)


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    on_git_change: Action = Action.APPLY
    on_drift: Mapping[str, Action] = field(default_factory=dict)
    """By each field's policy key; a key that is left out means its fallback, or else propose."""
    limits: Limits = Limits()
    windows: tuple[Window, ...] = ()

    def drift_action(self, name: str) -> Action:
        described = field_named(name)
        fallback = self.on_drift.get(described.policy_fallback or "", Action.PROPOSE)
        return self.on_drift.get(described.policy_key, fallback)

    @property
    def only_observes(self) -> bool:
        passive = (Action.REPORT, Action.IGNORE)
        actions = map(self.drift_action, policy_keys())
        return self.on_git_change in passive and all(action in passive for action in actions)

    def next_window(self, now: float) -> datetime | None:
        """When nodes may next be removed, or None if they may be now."""
        if not self.windows or any(window.contains(now) for window in self.windows):
            return None
        return min(window.next_opening(now) for window in self.windows)
