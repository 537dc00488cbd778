"""Which of people's holds and requests bear on one pool."""

from dataclasses import replace
from typing import Final

from bot.core.model.manual_holds import ManualHold, ManualHolds, RevertRequest
from bot.core.model.state import Record
from bot.core.observed.binding import Binding
from bot.core.observed.hold_tag import hold_tags_seen, tag_holds
from bot.core.observed.situation import Situation

REQUEST_LASTS: Final = 86400.0


def hold_on(
    key: str, binding: Binding, record: Record | None, holds: ManualHolds, now: float
) -> ManualHold | None:
    """The one that ends last. A pool that is renamed or removed stays held under the name in its record."""
    named = (holds.on(name, now) for name in {key, record.pool if record else key} if "/" not in name)
    tagged = (hold for hold in tag_holds(binding.groups, record, now) if hold.applies(now))
    return max((*filter(None, named), *tagged), key=lambda hold: (hold.ends, hold.since), default=None)


def with_hold_tags(record: Record, situation: Situation, holds: ManualHolds) -> Record:
    """Keeps in the new record what `hold_on` needs of the old one."""
    before, now = situation.record, situation.now
    tags = hold_tags_seen(situation.binding.groups, before, now)
    name = (
        before.pool if before and before.pool in holds.pools and holds.on(before.pool, now) else record.pool
    )
    return (
        record
        if (tags, name) == (record.hold_tags, record.pool)
        else replace(record, hold_tags=tags, pool=name)
    )


def revert_request(key: str, record: Record | None, holds: ManualHolds, now: float) -> RevertRequest | None:
    request = holds.reverts.get(key)
    if request is None or now - request.at > REQUEST_LASTS:
        return None
    return None if record and record.revert_comment == request.comment else request


def holds_more(new: ManualHolds, old: ManualHolds) -> bool:
    """Whether some pool may be held that wasn't, or for longer."""
    changed = any(old.pools.get(name) != hold for name, hold in new.pools.items())
    return changed or (bool(new.pools) and not set(old.released) <= set(new.released))


def bear_the_same(one: ManualHolds, other: ManualHolds) -> bool:
    """The record of commands bears on no pool."""
    return replace(one, commands={}) == replace(other, commands={})
