"""The hold that someone with only the cloud's console can set: a tag on the group."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Final

from bot.core.model.group import Group
from bot.core.model.manual_holds import LONGEST_HOLD, ManualHold
from bot.core.model.state import Record

HOLD_TAG: Final = "poolwarden-hold-until"


def tag_holds(groups: Sequence[Group], record: Record | None, now: float) -> Iterator[ManualHold]:
    """Those that have ended too."""
    first_seen = hold_tags_seen(groups, record, now)
    for group in groups:
        if (text := group.tags.get(HOLD_TAG)) in first_seen and text is not None:
            since, until = first_seen[text], _parse(text)
            if until is None:
                reason = f"Its value {text[:40]!r} is not a time; write one such as 2026-01-31T09:00Z"
                yield ManualHold(since, since + LONGEST_HOLD, reason=reason, tag_on=group.name)
            else:
                reason = "A hold lasts 30 days at most" if until > since + LONGEST_HOLD else ""
                yield ManualHold(since, until, reason=reason, tag_on=group.name)


def hold_tags_seen(groups: Sequence[Group], record: Record | None, now: float) -> dict[str, float]:
    """As `Record.hold_tags`. A tag whose time has passed needs no remembering."""
    texts = [group.tags[HOLD_TAG] for group in groups if HOLD_TAG in group.tags]
    known = record.hold_tags if record else {}
    return {text: known.get(text, now) for text in texts if (until := _parse(text)) is None or until > now}


def _parse(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").rstrip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
