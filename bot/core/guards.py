"""Putting guards on a group before its nodes are touched, and taking them off again."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bot.core import zones
from bot.core.group import Group, Health, Node
from bot.core.job import Job, ensure_marks, releases
from bot.core.marks import (
    DIGESTS_PER_TAG,
    MOST_PROTECTED,
    PAUSED,
    PAUSED_UNEVEN,
    SURGE_TAG,
    Lift,
    Marks,
    at_rest,
    node_digest,
    removal_note,
    resize_note,
    surge_note,
)
from bot.core.situation import Act, Situation
from bot.core.steps import Remove, Resize, SetProtection, SetRebalancing, Tag, Tidy


def resize(
    group: Group, count: int | None = None, lowest: int | None = None, highest: int | None = None
) -> list[Act]:
    """Names only what changes."""
    step = Resize(
        expected=group.count or 0,
        count=None if count == group.count else count,
        min=None if lowest == group.min else lowest,
        max=None if highest == group.max else highest,
    )
    return [Act(step, group)] if (step.count, step.min, step.max) != (None, None, None) else []


def set_count(group: Group, marks: Marks, count: int, surge: int) -> list[Act]:
    """Change the count together with the note of how much of it is borrowed."""
    noted = surge_note(surge) != group.tags.get(SURGE_TAG)
    step = Resize(
        expected=group.count or 0,
        count=count,
        tags={SURGE_TAG: surge_note(surge)} if noted else {},
        tags_ahead={SURGE_TAG: resize_note(marks.surge, count, surge)} if noted else {},
    )
    return [Act(step, group)]


def remove(group: Group, marks: Marks, nodes: Sequence[Node], surge_at: Callable[[int], int]) -> list[Act]:
    """Remove nodes, having noted which of them will come off the surge."""
    count = group.count or 0
    # The count can't go below min, which raise_guards lowered only as far as the floor.
    ids = tuple(node.id for node in nodes[: max(0, min(DIGESTS_PER_TAG, count - (group.min or 0)))])
    if not ids:
        return []
    returned = ids[: marks.surge - surge_at(count - len(ids))]
    note = removal_note(marks.surge, count, returned) if returned else surge_note(marks.surge)
    noting = [Act(Tag({SURGE_TAG: note}), group)] if note != group.tags.get(SURGE_TAG) else []
    return [*noting, Act(Remove(ids), group)]


def raise_guards(job: Job, group: Group, marks: Marks) -> list[Act]:
    """The tag comes first: a guard that isn't written down could never be lifted."""
    nodes, budget = group.present, job.budget
    lowest, highest = group.min, group.max
    wanted = replace(marks, aims=job.aims)
    if lowest is not None and (needed := min(budget.floor, job.min or 0)) < lowest:
        wanted, lowest = replace(wanted, min=Lift(at_rest(lowest, marks.min) or 0, needed)), needed
    if highest is not None and (needed := max(budget.ceiling, len(nodes), job.max or 0)) > highest:
        wanted, highest = replace(wanted, max=Lift(at_rest(highest, marks.max) or 0, needed)), needed

    moves_subnets = job.model is not None and job.model.subnets is not None
    acts = []
    if group.rebalancing and nodes and (job.stale or moves_subnets):
        paused = marks.rebalancing or (PAUSED if zones.is_even(group) else PAUSED_UNEVEN)
        wanted = replace(wanted, rebalancing=paused)
        acts.append(Act(SetRebalancing(allowed=False), group))
    if moves_subnets and group.rebalancing is not None:
        # Only a node in service can be protected.
        serving = (node for node in nodes if node.health is Health.HEALTHY)
        exposed = [node.id for node in serving if node.id in job.stale and not node.protected]
        kept = marks.protected & {node_digest(node.id) for node in nodes if node.protected}
        if exposed := exposed[: max(0, MOST_PROTECTED - len(kept))]:
            wanted = replace(wanted, protected=kept | {node_digest(node) for node in exposed})
            acts.append(Act(SetProtection(tuple(exposed), protected=True), group))

    acts += resize(group, None, lowest, highest)
    return ensure_marks(job.situation, group, wanted) + acts if acts or wanted != marks else []


def lift_guards(
    situation: Situation,
    group: Group,
    marks: Marks,
    sizes: list[Act],
    *,
    tidy: bool,
    keep: Marks,
) -> list[Act]:
    """The tag goes last, for the same reason."""
    acts = releases(situation, group.present) + sizes
    ours = tuple(
        node.id for node in group.present if node.protected and node_digest(node.id) in marks.protected
    )
    if ours:
        acts.append(Act(SetProtection(ours, protected=False), group))
    if marks.rebalancing and not keep.rebalancing and group.rebalancing is False:
        acts.append(Act(SetRebalancing(allowed=True), group))
    if tidy:
        acts.append(Act(Tidy(), group))
    return acts + ensure_marks(situation, group, keep)
