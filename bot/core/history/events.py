"""One thing that happened to a pool, and how its values read in a sentence."""

import json
from dataclasses import dataclass
from enum import StrEnum

from bot.core.model.author import Author
from bot.core.model.fields import as_names, field_named
from bot.core.model.manual_holds import ManualHold
from bot.core.model.state import ReportedPull
from bot.core.values import Value


class EventKind(StrEnum):
    CREATED = "created"
    ADOPTED = "adopted"
    REPLACED = "replaced"
    RETIRING = "retiring"
    RETIRED = "retired"
    FORGOTTEN = "forgotten"

    DUE = "due"
    BEGUN = "begun"
    RETARGETED = "retargeted"
    APPLIED = "applied"
    REVERTING = "reverting"
    REVERTED = "reverted"
    ABANDONED = "abandoned"

    DRIFTED = "drifted"
    ATTRIBUTED = "attributed"
    ACCEPTED = "accepted"
    RESOLVED = "resolved"

    WAITING = "waiting"
    BLOCKED = "blocked"
    MISSING = "missing"
    ERROR = "error"
    CLEARED = "cleared"

    HELD = "held"
    RELEASED = "released"
    EXPIRED = "expired"
    APPROVED = "approved"
    REQUESTED = "requested"

    PROPOSED = "proposed"
    EDITED = "edited"
    DECLINED = "declined"
    CLOSED = "closed"


@dataclass(frozen=True, slots=True)
class Event:
    at: float
    pool: str
    """EVERY_POOL for a hold on them all."""
    kind: EventKind
    message: str
    """Says it all but the time, the pool and the author. It may hold the cloud's text or a user's."""
    field: str | None = None
    old: Value = None
    new: Value = None
    origin: str | None = None
    author: Author | None = None
    """Who changed it in the cloud."""
    by: str | None = None
    """Who held, released or asked."""
    hold: ManualHold | None = None
    proposal: ReportedPull | None = None


@dataclass(frozen=True, slots=True)
class History:
    since: float
    events: tuple[Event, ...] = ()
    """Oldest first."""
    complete: bool = True
    """False if a limit was reached, so that the oldest are left out."""
    notes: tuple[str, ...] = ()


def shown(field: str, *values: Value) -> list[str]:
    """Resource ids are cut to the part that tells them apart. Stored values may be of any shape."""
    if not field_named(field).replaces_nodes:
        return [_plain(value) for value in values]
    sides = [[_plain(name) for name in as_names(value)] for value in values]
    alike = len({name.rpartition("/")[0].casefold() for side in sides for name in side}) == 1
    return [
        ", ".join(name.rpartition("/")[2] if alike else name for name in side) or "none" for side in sides
    ]


def old_to_new(field: str, old: Value, new: Value) -> str:
    """As in "count 8 -> 3"."""
    return f"{field} {' -> '.join(shown(field, old, new))}"


def _plain(value: Value) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
