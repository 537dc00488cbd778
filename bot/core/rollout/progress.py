"""What the intent must remember of the nodes and their pods, because a later read can't show it."""

from collections.abc import Collection
from dataclasses import replace

from bot.core.compare.replacement_progress import is_outdated, needs_successor
from bot.core.model.fields import field_named
from bot.core.model.group import Group, Health
from bot.core.model.pool import Pool
from bot.core.model.state import Evicted, FailedLaunch, Intent
from bot.core.observed.readiness import taint_name
from bot.core.observed.situation import Situation
from bot.core.rollout.job import Job
from bot.core.values import digest


def change_digest(pool: Pool, group: Group) -> str:
    """Of the values that take new nodes, so that a new count isn't a new change."""
    fields = ((name, field_named(name), value) for name, value in pool.values().items())
    return digest(
        {
            name: field.canonical(value)
            for name, field, value in fields
            if field.replaces_nodes or needs_successor(group, name)
        }
    )


def failed_launch(situation: Situation, stale: Collection[str] = ()) -> FailedLaunch | None:
    """The first failure of this change since one of its nodes last came up."""
    group, successor = situation.binding.group, situation.binding.successor
    intent = situation.record.intent if situation.record else None
    if group is None or intent is None:
        return None
    nodes = (node for each in situation.binding.groups for node in each.present)
    earlier = {*intent.original_nodes, *stale}
    new = [node for node in nodes if node.id not in earlier]
    healthy = [node.id for node in new if node.health is Health.HEALTHY]
    change, last = change_digest(situation.pool, group), intent.failed_launch
    if last and last.change == change and set(healthy) <= set(last.healthy):
        return last
    if successor and is_outdated(situation, successor):
        return None
    failures = [node.problem or "it gave no reason" for node in new if node.health is Health.FAILED]
    if successor and successor.failure and not healthy:
        failures.insert(0, successor.failure)
    return FailedLaunch(change, failures[0], healthy) if failures else None


def with_old_taints(intent: Intent, situation: Situation, outgoing: Collection[str]) -> Intent:
    """A taint that every old node has belongs to the pool, so a new node is ready in spite of it.

    So does one that the spec gives a successor. One that the old group declares and its nodes lack is lifted
    at start-up, and must be lifted from the new nodes too.
    """
    found = situation.kube_nodes.keys() & set(intent.original_nodes)
    old = [situation.kube_nodes[key] for key in found & set(outgoing) or found]
    if not old:
        return intent
    each = (
        {taint_name(taint) for taint in node.taints if taint.repels and not taint.is_condition}
        for node in old
    )
    older, newer = situation.binding.group, situation.binding.successor
    added = set(newer.taints) - set(older.taints) if older and newer else ()
    return replace(
        intent, taints=sorted({*(intent.taints or ()), *set.intersection(*each), *map(taint_name, added)})
    )


def ready_since(job: Job) -> dict[str, float]:
    readiness, before = job.readiness, job.intent.ready_since
    if job.situation.signals is None or job.situation.unreadable:
        return before
    timed = (node for node in job.nodes if readiness.min_ready and node.id not in readiness.originals)
    return {
        node.id: before.get(node.id, job.situation.now) for node in timed if readiness.passes_checks(node)
    }


def evicted_so_far(job: Job) -> Evicted | None:
    """Kept for the whole change, since a pod may be ready for a moment and then crash."""
    situation, before = job.situation, job.intent.evicted
    if situation.pool.rollout.strand_pods or not job.readiness.drains or not job.budget.target:
        return None
    if before is None:
        before = Evicted(job.change)
    elif before.change != job.change:
        before = Evicted(job.change, {}, before.returned, before.ready | before.earlier)
    ready, returned = dict(before.ready), set(before.returned)
    for node in situation.kube_nodes.values():
        if node.drain and node.drain.change == job.change:
            ready |= {name: max(count, ready.get(name, 0)) for name, count in node.drain.ready.items()}
            pods = situation.workloads[node.name].details if node.name in situation.workloads else ()
            returned |= {pod.uid for pod in pods if node.has_returned(pod)}
    return replace(before, ready=ready, returned=sorted(returned)) if ready or before.earlier else None


def with_furthest_progress(job: Job) -> Intent:
    intent, progress = job.intent, list(job.progress)
    scaled = job.situation.pool.count is None and job.demand != intent.start_count
    if job.outgoing and (scaled or set(intent.seen_nodes) - {node.id for node in job.nodes}):
        intent = replace(intent, churn=True)
    if intent.progress is None or progress > intent.progress:
        return replace(intent, progress=progress, progress_at=job.situation.now, relaunched=False)
    if job.has_lost_launches and not intent.relaunched:
        # The first relaunch gets the whole timeout, as the last run may have been hours ago.
        return replace(intent, progress_at=job.situation.now, relaunched=True)
    return intent


def last_nodes(job: Job) -> list[str] | None:
    group, readiness = job.destination, job.readiness
    old_in_use = any(node.id in job.outgoing and not readiness.is_draining(node) for node in job.nodes)
    if group is None or old_in_use or (group.count or 0) != job.budget.target:
        return None
    if job.intent.last_nodes is None and len(group.present) >= job.budget.target:
        return [node.id for node in group.present]
    return job.intent.last_nodes
