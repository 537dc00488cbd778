"""Changing a group in place: guard it, change its model, surge, drain, remove by id, lift the guards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from bot.core import guards, zones
from bot.core.drain import drain, tend_members
from bot.core.group import Group, Node, Operation
from bot.core.job import Job, Next, Stage, blocked, ensure_marks, lasting_marks, working
from bot.core.marks import PAUSED, Marks
from bot.core.roster import counted, listed
from bot.core.situation import Act
from bot.core.steps import Remove
from bot.core.targets import rollout_budget
from bot.core.values import SKU, clamp
from bot.core.wave import explain_standstill, failed_nodes, launch_failed, plan_wave

CLOUD_SETTLES_IN: Final = 120.0
"""Seconds that a cloud gets to bring its nodes to the count before the bot takes the gap as lasting."""


def next_in_place(job: Job, group: Group, marks: Marks) -> Next:
    old = _old_nodes(job, group, marks)
    if job.model is None and not old and _has_arrived(job, group, marks):
        if job.unplaced:
            what = f"the cloud gives no SKU or subnet for {listed([node.label for node in job.unplaced])}"
            return job.wait("unplaced", what, "Check that the bot may read them.")
        return _finish(job, group, marks)
    if group.busy:
        return job.wait_for_operation(group)
    if job.model is not None and job.gate is None:
        guard = (
            guards.raise_guards(job, group, marks) if job.aims else ensure_marks(job.situation, group, marks)
        )
        return working("Changing what new nodes are built from.", [*guard, Act(job.model, group)])
    if job.aims and (marks.guarded or job.gate is None) and (guard := guards.raise_guards(job, group, marks)):
        return working("Guarding the group.", guard)

    upcoming = _move_nodes(job, group, marks, old)
    if marks.guarded and not any(act.group for act in upcoming.acts):
        # Settle a note left by a count change now, before an autoscaler's move can blur it.
        return replace(upcoming, acts=(*ensure_marks(job.situation, group, marks), *upcoming.acts))
    return upcoming


def _old_nodes(job: Job, group: Group, marks: Marks) -> list[Node]:
    if job.stale or job.model or job.unplaced or not job.aims or marks.rebalancing != PAUSED:
        return [node for node in group.present if node.id in job.stale]
    return zones.misplaced(group, job.budget.target, job.roster, set(job.intent.nodes_at_balancing or ()))


def _has_arrived(job: Job, group: Group, marks: Marks) -> bool:
    if group.count is not None and group.count != job.budget.target:
        return False
    # Guards stay on until the last new node has proved itself.
    nodes = group.present
    complete = len(nodes) >= job.budget.target and not any(map(job.roster.is_coming_up, nodes))
    return complete or not marks.guarded


def _finish(job: Job, group: Group, marks: Marks) -> Next:
    bounds = guards.resize(group, None, job.min, job.max)
    keep = lasting_marks(job.situation, group, marks)
    if marks != keep or any(member.marked for member in job.situation.members.values()):
        tidy = marks.guarded and SKU in job.intent.aims
        acts = guards.lift_guards(job.situation, group, marks, bounds, tidy=tidy, keep=keep)
        message = "Lifting the guards."
    else:
        acts = bounds and ensure_marks(job.situation, group, marks) + bounds
        message = "Moving the bounds."
    if not acts:
        return Next(Stage.DONE)
    return job.wait_for_operation(group) if group.busy else working(message, acts)


def _move_nodes(job: Job, group: Group, marks: Marks, old: Sequence[Node]) -> Next:
    count, target, nodes = group.count or 0, job.budget.target, group.present
    if count < target and (job.model is not None or (not old and not marks.guarded)):
        return _grow(job, group, marks)
    if gap := _close_gap(job, group, marks, old):
        return gap

    going = {node.id for node in old}
    new = [node for node in nodes if node.id not in going]
    if marks.guarded and (failed := failed_nodes(job, new)) and (old or len(new) <= target):
        return blocked(launch_failed(failed[0].problem), _remove(job, group, marks, failed))
    unlaunched, leaving = count - len(nodes), len(group.nodes) - len(nodes)
    wave = plan_wave(job, old, new, unlaunched, leaving)
    tending = tend_members(job, nodes, wave.victims, new if old else ())
    if wave.launch:
        acts = _set_count(job, group, marks, count + wave.launch)
        return working(f"Launching {counted(wave.launch)}.", tending + acts)
    drained = drain(job, wave.victims)
    if drained.empty:
        acts = _remove(job, group, marks, drained.empty)
        return working(f"Removing {listed([node.label for node in drained.empty])}.", tending + acts)
    if drained.next:
        upcoming = drained.next
    elif job.gate and (wave.held or job.model):
        upcoming = Next(Stage.HELD, job.gate)
    else:
        upcoming = explain_standstill(job, old, new, unlaunched, leaving)
    return _after(tending, upcoming)


def _grow(job: Job, group: Group, marks: Marks) -> Next:
    """All at once, but for the room that machines still shutting down take up."""
    target, leaving = job.budget.target, len(group.nodes) - len(group.present)
    ceiling = rollout_budget(job.situation.pool, target, by_successor=False, old_nodes=0).ceiling
    count = min(target, ceiling - leaving)
    if count > (group.count or 0):
        return working(f"Growing to {counted(count)}.", _set_count(job, group, marks, count))
    what = f"{counted(leaving)} still shutting down or on standby"
    return job.wait(f"leaving {leaving}", what, "Raise rollout.maxSurge to grow beside them.")


def _after(tending: list[Act], upcoming: Next) -> Next:
    if tending and upcoming.stage is Stage.BLOCKED:
        return working("Updating the marks on nodes.", tending)  # an uncordoned node may change the picture
    return replace(upcoming, acts=(*tending, *upcoming.acts))


def _close_gap(job: Job, group: Group, marks: Marks, old: Sequence[Node]) -> Next | None:
    """Handle a count that the nodes don't match in a way that removal by id can't mend."""
    count, nodes = group.count or 0, len(group.present)
    if nodes > count:
        goal, what = nodes, f"the cloud holds {counted(nodes)} for a count of {count}"
    elif count - len(old) > job.budget.target >= nodes - len(old) and count > nodes:
        goal, what = max(nodes, job.budget.target + len(old)), f"the cloud has {count - nodes} more to launch"
    else:
        return None
    key = f"gap {count} {nodes}"
    hopeless = goal < count and (job.situation.launch_failure or Operation.GROW in group.refusals)
    if (hopeless or job.waited(key) >= CLOUD_SETTLES_IN) and (goal < count or marks.guarded):
        return working(f"Setting the count to {goal}, as {what}.", _set_count(job, group, marks, goal))
    if job.waited(key) < CLOUD_SETTLES_IN:
        return Next(Stage.WORKING, f"Waiting: {what}.", waiting_for=key)
    return job.wait(key, what, "Lift any scale-in protection, or remove the extra nodes yourself.")


def _surge_at(job: Job, count: int) -> int:
    """A count between the demand and the target is progress; only what lies beyond is borrowed or owed."""
    ends = (job.demand, job.budget.target)
    return count - clamp(count, min(ends), max(ends))


def _set_count(job: Job, group: Group, marks: Marks, count: int) -> list[Act]:
    if not marks.guarded:
        lowest = None if job.min is None else min(job.min, count)
        highest = None if job.max is None else max(job.max, count)
        return ensure_marks(job.situation, group, marks) + guards.resize(group, count, lowest, highest)
    return guards.set_count(group, marks, count, _surge_at(job, count))


def _remove(job: Job, group: Group, marks: Marks, nodes: Sequence[Node]) -> list[Act]:
    if not marks.guarded:
        lowest = job.min if job.min is not None and job.min < (group.min or 0) else None
        room = ensure_marks(job.situation, group, marks) + guards.resize(group, None, lowest)
        return [*room, Act(Remove(tuple(node.id for node in nodes)), group)]
    return guards.remove(group, marks, nodes, lambda count: _surge_at(job, count))
