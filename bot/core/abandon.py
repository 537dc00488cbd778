"""Undoing the guards of a change that is no longer wanted. No node is removed and no group is deleted."""

from dataclasses import replace

from bot.core import guards
from bot.core.binding import is_ours
from bot.core.group import OWNER_TAG, Group, Operation
from bot.core.job import lasting_marks, releases
from bot.core.marks import at_rest, read_marks
from bot.core.outcome import Status
from bot.core.situation import Act, Decision, Situation


def undo_guards(situation: Situation) -> list[Act]:
    return [act for group in situation.binding.groups for act in _undo(situation, group)]


def leave_cluster(situation: Situation) -> Decision | None:
    """Lift the bot's marks from the pool's nodes and leave all else as it is. None if there are none."""
    acts = tuple(act for group in situation.binding.groups for act in releases(situation, group.present))
    if not acts:
        return None
    message = f"Lifting the marks on its nodes in cluster {situation.pool.context}."
    return Decision(Status.ROLLING, message, acts, record=situation.record, in_flight=True)


def _undo(situation: Situation, group: Group) -> list[Act]:
    marks = read_marks(group, situation.owner)
    if group.tags.get(OWNER_TAG) != situation.owner or Operation.ANY in group.refusals:
        return []
    keep = replace(lasting_marks(situation, group, marks), sizes=marks.sizes)
    if marks == keep or group.busy:
        return releases(situation, group.present) + _restore_min(situation, group)
    count = group.count or 0
    if marks.surge < 0:
        return guards.set_count(group, marks, count - marks.surge, surge=0)
    lowest, highest = at_rest(group.min, marks.min), at_rest(group.max, marks.max)
    sizes = guards.resize(
        group,
        count,
        None if lowest is None else min(lowest, count),
        None if highest is None else max(highest, count),
    )
    return guards.lift_guards(situation, group, marks, sizes, tidy=bool(marks.aims), keep=keep)


def _restore_min(situation: Situation, group: Group) -> list[Act]:
    """A predecessor's min was lowered to let its nodes go."""
    successor = situation.binding.successor
    sizes = read_marks(successor, situation.owner).sizes if successor and successor is not group else None
    if (
        sizes is None
        or sizes.min is None
        or group.busy
        or not is_ours(group, situation.pool.name, situation.owner)
    ):
        return []
    lowest = min(sizes.min, group.count or 0)
    return guards.resize(group, None, lowest) if lowest > (group.min or 0) else []
