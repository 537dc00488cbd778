"""Notifications: telling people, away from the forge, that a pool's standing has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from bot.core.values import Value


class AlertKind(StrEnum):
    """The most urgent comes first."""

    ERROR = "error"
    BLOCKED = "blocked"
    MISSING = "missing"
    AWAITING_APPROVAL = "awaiting approval"
    REVERTED = "reverted"
    APPLIED = "applied"
    RECOVERED = "recovered"


@dataclass(frozen=True, slots=True)
class Alert:
    """The pools, or the broken files, to which one thing has happened for one cause."""

    kind: AlertKind
    names: tuple[str, ...]
    of_files: bool = False
    reason: str = ""
    """The first one's message. For pools that have recovered, their status now."""
    reasons_differ: bool = False
    """The others' messages give the same cause, with other names or ids."""
    changes: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    """As in `Finished`."""


class Delivery(NamedTuple):
    ok: bool
    """At least one destination took the message, or could."""
    notes: tuple[str, ...] = ()


class AlertChannel(Protocol):
    """Its methods don't raise, and its notes hold no secret."""

    def check(self) -> Delivery:
        """Sends nothing. Says whether a message could be sent, and what is wrong with the destinations."""

    def send(self, alerts: Sequence[Alert]) -> Delivery:
        """As one message, in a bounded time. The notes leave out those of `check`."""
