"""From an assessment to the job that it calls for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.core.compare.assessment import Assessment
from bot.core.compare.drift import Comparison
from bot.core.compare.origin import Finding
from bot.core.model.fields import (
    COUNT,
    MAX,
    MIN,
    field_named,
    with_values,
)
from bot.core.model.holds import Work, first_hold
from bot.core.model.state import Intent
from bot.core.model.steps import UpdateModel
from bot.core.observed.marks import aim_digest
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import Situation
from bot.core.rollout.budget import Budget, rollout_budget
from bot.core.rollout.intent import updated_intent
from bot.core.rollout.job import Job
from bot.core.rollout.phases import Mechanism, Phase, find_phase
from bot.core.rollout.progress import (
    change_digest,
    evicted_so_far,
    failed_launch,
    last_nodes,
    ready_since,
    with_furthest_progress,
    with_old_taints,
)
from bot.core.values import Value, clamp, digest


def build_job(situation: Situation, assessment: Assessment, mechanism: Mechanism) -> Job:
    aimed = [finding.comparison for finding in assessment.aimed]
    demand = assessment.live[COUNT] or 0
    target, lowest, highest = sizes_to_reach(assessment.aimed, assessment.live)
    upgrade = assessment.group.self_upgrade
    by_service = [each for each in aimed if upgrade and each.field in upgrade.fields]
    by_bot = [each for each in aimed if each not in by_service]
    stale = frozenset(node.id for each in by_bot for node in each.stale)
    outgoing = _outgoing(assessment) if mechanism is Mechanism.REPLACEMENT else stale
    intent = with_old_taints(updated_intent(situation, assessment.findings, demand), situation, outgoing)
    intent = replace(intent, failed_launch=failed_launch(situation, stale))
    job = Job(
        situation,
        intent,
        Readiness.of(situation, intent, assessment.marks),
        Budget(target),
        demand,
        lowest,
        highest,
        model=model_of({each.field: each.git for each in aimed if each.differs}),
        stale=stale,
        unreported=tuple(node for each in by_bot for node in each.unreported),
        reimaging=tuple(node for each in by_service for node in each.stale),
        phase=find_phase(situation, assessment),
        mechanism=mechanism,
        outgoing=outgoing,
        destination=assessment.replacement.destination if assessment.replacement else assessment.group,
        change=_change(situation, assessment),
    )
    rolls = job.replaces_nodes or _evens_out_zones(job, assessment)
    budget = _rollout_budget(job, assessment) if rolls else job.budget
    takes_slot = mechanism is Mechanism.REPLACEMENT or budget.ceiling > budget.floor or intent.holds_slot
    # A new version has never taken a slot. It is a rollout only where gates must be able to hold it.
    patch = job.model.settings if job.model and situation.pool.rollout.gates else {}
    upgrades = job.reimaging or (upgrade and upgrade.is_begun_by(patch))
    work = Work.ROLLOUT if takes_slot or upgrades else Work.UPDATE
    job = replace(
        job,
        intent=replace(
            _with_progress(job, assessment), ready_since=ready_since(job), evicted=evicted_so_far(job)
        ),
        budget=budget,
        aims=_digests(aimed) if rolls or _needs_guards(job, by_bot) else frozenset(),
        work=work,
        hold=assessment.stage_hold if assessment.pauses else first_hold(situation.holds, work),
        checks_pods=rolls and target > 0 and job.readiness.drains and not situation.pool.rollout.strand_pods,
    )
    if job.phase.has_work_to_undo:
        job = replace(job, intent=replace(job.intent, last_nodes=last_nodes(job)))
    return replace(job, intent=with_furthest_progress(job))


def _change(situation: Situation, assessment: Assessment) -> str:
    """Falling back counts as a new change, so that the drain which failed doesn't stop it."""
    change = change_digest(situation.pool, assessment.group)
    return digest(change, "back") if assessment.replacement and assessment.replacement.falls_back else change


def _outgoing(assessment: Assessment) -> frozenset[str]:
    source = assessment.replacement.source if assessment.replacement else assessment.group
    return frozenset(node.id for node in source.present) if source else frozenset()


def _evens_out_zones(job: Job, assessment: Assessment) -> bool:
    """Nodes may have to move between zones although none is stale."""
    return assessment.marks.rebalancing is not None or job.changes_subnets


def _rollout_budget(job: Job, assessment: Assessment) -> Budget:
    source = assessment.replacement.source if assessment.replacement else assessment.group
    old_nodes = (source.count or 0) if source else 0
    return rollout_budget(job.situation.pool, job.budget.target, job.mechanism, old_nodes)


def _needs_guards(job: Job, aimed: Sequence[Comparison]) -> bool:
    """Even with no rollout, a change gets guards and tags if it may leave something to undo."""
    changes_new_nodes = any(each.differs and field_named(each.field).replaces_nodes for each in aimed)
    drains = job.readiness.drains and job.budget.target < job.demand
    return job.phase is Phase.GUARDED or changes_new_nodes or drains


def _digests(aimed: Sequence[Comparison]) -> frozenset[str]:
    return frozenset(aim_digest(each.field, each.declared) for each in aimed)


def _with_progress(job: Job, assessment: Assessment) -> Intent:
    """The intent, with the counts of a replacement or the nodes that the group has at a turning point."""
    intent, group, replacement = job.intent, assessment.group, assessment.replacement
    if job.phase is Phase.REPLACING:
        return replace(intent, move=replacement.record if replacement else None)
    if job.model is not None:
        return replace(intent, nodes_at_remodel=None, nodes_at_balancing=None, move=None)
    ids = [node.id for node in group.present]
    if len(ids) < (group.count or 0):
        return intent  # a node that is still launching may have the old model
    if job.stale and intent.nodes_at_remodel is None:
        return replace(intent, nodes_at_remodel=ids)
    if not job.stale and assessment.marks.rebalancing and intent.nodes_at_balancing is None:
        return replace(intent, nodes_at_balancing=ids)
    return intent


def sizes_to_reach(aimed: Sequence[Finding], live: Mapping[str, Value]) -> tuple[int, int | None, int | None]:
    """(count, min, max). A count that Git sets widens the bounds; otherwise the bounds hold the count."""
    git = {finding.field: finding.comparison.git for finding in aimed if finding.comparison.live is not None}
    lowest, highest = git.get(MIN, live[MIN]), git.get(MAX, live[MAX])
    count = git.get(COUNT, live[COUNT]) or 0
    if COUNT not in git and live[COUNT] is not None:
        # A bound that Git sets wins over one that has drifted.
        count = clamp(clamp(count, lowest, highest), git.get(MIN), git.get(MAX))
    return (
        count,
        None if lowest is None else min(lowest, count),
        None if highest is None else max(highest, count),
    )


def model_of(values: Mapping[str, Value]) -> UpdateModel | None:
    of_model = {name: value for name, value in values.items() if not field_named(name).is_size}
    model = with_values(UpdateModel(), of_model)
    return None if model == UpdateModel() else model
