"""A pool's groups coming and going. Every version has stored what these need."""

from collections.abc import Iterator
from functools import partial

from bot.core.history.events import Event, EventKind
from bot.core.history.field_events import field_events
from bot.core.history.hold_events import tag_events
from bot.core.model.fields import CLOUD_NAME
from bot.core.model.state import Record, State
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import NameRule

_SUFFIX = 6
"""The length of the digest in a name."""


def record_events(before: State, after: State, at: float, owner: str | None) -> Iterator[Event]:
    gone = {key: record for key, record in before.groups.items() if key not in after.groups}
    gone_by_pool = {record.pool: key for key, record in gone.items()}
    pairs: list[tuple[Record | None, Record]] = []
    for key, record in after.groups.items():
        earlier, other = before.groups.get(key), gone.get(gone_by_pool.get(record.pool, ""))
        if earlier is None and other and _is_succession(other, record):
            earlier = gone.pop(gone_by_pool[record.pool])
        if earlier is not record and earlier != record:
            pairs.append((None if earlier and earlier.retired and not record.retired else earlier, record))
    for record in gone.values():
        if not record.retired:
            unfinished = ", and its change is left unfinished" if record.intent else ""
            message = f"no longer manages the group {record.name}{unfinished}"
            yield Event(at, record.pool, EventKind.FORGOTTEN, message, CLOUD_NAME, old=record.name)
    for earlier, record in pairs:
        yield from _of_group(earlier, record, at, owner)
        yield from tag_events(earlier, record, at)
        yield from field_events(earlier, record, at)


def _is_succession(old: Record, new: Record) -> bool:
    moving = any(each.intent and each.intent.move for each in (old, new))
    return moving or old.name in new.former_names


def _of_group(before: Record | None, after: Record, at: float, owner: str | None) -> Iterator[Event]:
    event, name = partial(Event, at, after.pool, field=CLOUD_NAME), after.name
    if before is None and _was_created(after, owner):
        yield event(EventKind.CREATED, f"now manages the group {name}, which the bot created", new=name)
    elif before is None and not after.retired:
        yield event(EventKind.ADOPTED, f"now manages the group {name}", new=name)
    elif before and before.pool != after.pool:
        yield event(
            EventKind.ADOPTED, f"now manages the group {name}, which was pool {before.pool}'s", new=name
        )
    elif before and before.name != name:
        yield event(
            EventKind.REPLACED, f"the group {name} takes over from {before.name}", old=before.name, new=name
        )
    if after.retired and not (before and before.retired):
        yield event(EventKind.RETIRED, f"retired the group {name}", old=name)


def _was_created(record: Record, owner: str | None) -> bool:
    """The state doesn't say, but the names that the bot gives end in a digest."""
    if owner is None:
        return False
    names = candidate_names(record.pool, owner, None, NameRule(max_length=64, hyphens=True))
    return any(record.name.endswith(name[-_SUFFIX:]) for name in names)
