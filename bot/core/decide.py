"""The step function: from one pool's situation to where it stands and what to do next.

Progress comes from what is observed and what is recorded, never from a step counter, so a restart at any
point gives the same answer.
"""

from collections.abc import Iterator
from dataclasses import replace

from bot.core import refusals
from bot.core.abandon import undo_guards
from bot.core.arithmetic import Budget
from bot.core.assessment import Assessment, assess, standing
from bot.core.in_place import next_in_place
from bot.core.intent import aim_at, interference, open_intent
from bot.core.job import Job, Next, asking, blocked
from bot.core.lifecycle import decide_absent, decide_retirement
from bot.core.marks import Sizes, aim_digest
from bot.core.outcome import Status
from bot.core.policy import Action
from bot.core.replacement import begin_move, continue_move
from bot.core.roster import Roster
from bot.core.situation import Decision, Preflight, Situation
from bot.core.state import Intent
from bot.core.steps import Remodel
from bot.core.succession import needs_successor
from bot.core.targets import gate_for, model_of, rollout_budget, sizes_to_reach
from bot.core.values import COUNT, MAX, MIN, NODE_FIELDS, digest
from bot.core.verdict import conclude


def decide(situation: Situation) -> Decision:
    group = situation.binding.group
    if group is None:
        return decide_absent(situation)
    if situation.pool.retire:
        return decide_retirement(situation, situation.binding.successor or group)

    assessment = assess(situation, group)
    base = standing(situation, assessment)
    before = open_intent(situation)
    started = before is not None or assessment.marks.guarded or assessment.away_from_home
    finishes_move = assessment.away_from_home and situation.policy.on_git_change is Action.APPLY
    meddled = interference(assessment.findings, before.found) if before else []
    midway = assessment.marks.guarded or assessment.away_from_home
    if not (assessment.aimed or finishes_move or (meddled and midway)):
        return _leave_alone(situation, assessment, base)

    by_successor = assessment.away_from_home or any(
        finding.reading.differs and needs_successor(group, finding.field) for finding in assessment.aimed
    )
    job = _job(situation, assessment, by_successor)
    if midway and (meddled := interference(assessment.findings, job.intent.found)):
        job = replace(job, intent=replace(job.intent, nodes_at_remodel=None))
        upcoming = blocked(
            f"Paused: {' and '.join(meddled)} changed in the cloud during this rollout. Accept that in Git, "
            f"or undo it with `poolwarden reconcile --revert {situation.pool.name}`."
        )
    elif flap := next(refusals.flapping(situation, assessment.aimed), None):
        kept = base.record and replace(base.record, intent=before and replace(before, holds_slot=False))
        return replace(base, status=Status.BLOCKED, message=flap, record=kept)
    else:
        job, upcoming = _advance(job, assessment, by_successor)
    decision = conclude(job, upcoming, base, started=started, uses_slot=_uses_slot(job, by_successor))
    return _count_reverts(situation, assessment, decision)


def _leave_alone(situation: Situation, assessment: Assessment, base: Decision) -> Decision:
    if assessment.away_from_home:
        names = " and ".join(group.name for group in situation.binding.groups)
        message = f"Policy {situation.policy.name} holds back finishing the move; the nodes are in {names}."
        base = replace(base, status=Status.PENDING, message=message)
    if (acts := undo_guards(situation)) or (assessment.marks.guarded and assessment.group.busy):
        return replace(
            base, message="Lifting the guards of an abandoned change.", acts=tuple(acts), in_flight=True
        )
    return base


def _job(situation: Situation, assessment: Assessment, by_successor: bool) -> Job:
    group, marks, aimed = assessment.group, assessment.marks, assessment.aimed
    demand = assessment.live[COUNT] or 0
    target, lowest, highest = sizes_to_reach(aimed, assessment.live)
    model = model_of({finding.field: finding.reading.git for finding in aimed if finding.reading.differs})
    stale = frozenset(node.id for finding in aimed for node in finding.reading.stale)
    intent = _with_nodes(aim_at(situation, assessment.findings, demand), assessment, model, stale)
    roster = Roster(situation, frozenset(intent.original_nodes), marks.protected)

    rolls = bool(stale) or marks.rebalancing is not None or (model is not None and model.subnets is not None)
    if by_successor or rolls:
        source = assessment.succession.source if assessment.succession else group
        old_nodes = (source.count or 0) if source else 0
        budget = rollout_budget(situation.pool, target, by_successor=by_successor, old_nodes=old_nodes)
    else:
        budget = Budget(target)
    # Tags are worth their writes only where there will be something to undo.
    remodels_nodes = any(finding.reading.differs and finding.field in NODE_FIELDS for finding in aimed)
    guarded = by_successor or rolls or remodels_nodes or marks.guarded or (roster.drains and target < demand)
    aims = frozenset(aim_digest(finding.field, finding.reading.declared) for finding in aimed if guarded)
    job = Job(situation, intent, roster, budget, demand, lowest, highest, model, stale, aims)
    return replace(job, gate=gate_for(situation, needs_slot=_uses_slot(job, by_successor)))


def _with_nodes(
    intent: Intent, assessment: Assessment, model: Remodel | None, stale: frozenset[str]
) -> Intent:
    group, succession = assessment.group, assessment.succession
    if succession or assessment.away_from_home:
        return replace(intent, move=succession.move if succession else None)
    ids = [node.id for node in group.present]
    if model is not None:
        return replace(intent, nodes_at_remodel=None, nodes_at_balancing=None, move=None)
    if stale and intent.nodes_at_remodel is None and len(ids) >= (group.count or 0):
        return replace(intent, nodes_at_remodel=ids)
    if not stale and assessment.marks.rebalancing and intent.nodes_at_balancing is None:
        return replace(intent, nodes_at_balancing=ids) if len(ids) >= (group.count or 0) else intent
    return intent


def _uses_slot(job: Job, by_successor: bool) -> bool:
    return by_successor or job.budget.surge + job.budget.unavailable > 0 or job.intent.holds_slot


def _advance(job: Job, assessment: Assessment, by_successor: bool) -> tuple[Job, Next]:
    group, live = assessment.group, assessment.live
    if refusal := next(_refusals(job, assessment, by_successor), None):
        return job, blocked(refusal)
    if assessment.succession:
        return job, continue_move(job, assessment.succession)
    if by_successor:
        return job, begin_move(job, group, Sizes(job.demand, live[MIN], live[MAX]))

    wanted = {each.field: each.reading.git for each in assessment.aimed if each.field in NODE_FIELDS}
    if wanted and (job.stale or job.model) and job.intent.checked != digest(wanted):
        if (objections := job.situation.objections) is None:
            extra = max(0, job.budget.ceiling - (group.count or 0)) if job.stale else 0
            return job, asking(Preflight(group, model_of(wanted) or Remodel(), extra))
        if objections:
            return job, blocked(" ".join(objections))
        job = replace(job, intent=replace(job.intent, checked=digest(wanted)))
    return job, next_in_place(job, group, assessment.marks)


def _refusals(job: Job, assessment: Assessment, by_successor: bool) -> Iterator[str]:
    group, succession, pool = assessment.group, assessment.succession, job.situation.pool
    replacing = by_successor or bool(job.stale)
    if not (replacing or assessment.marks.guarded or any(each.reading.differs for each in assessment.aimed)):
        return
    if succession:
        if succession.source and not (succession.source.deleting or succession.destination.deleting):
            yield from refusals.group_refusals(job, succession.source, replacing=True, by_successor=True)
    else:
        yield from refusals.group_refusals(job, group, replacing=replacing, by_successor=by_successor)
    yield from refusals.policy_limits(job, assessment.aimed)
    if replacing and not succession:
        yield from refusals.unsettled_model(job, assessment.findings)
    if by_successor and pool.context is None and pool.rollout.drain and job.budget.surge < job.budget.target:
        yield (
            "Without a cluster, the old nodes can only go all at once, which needs maxSurge: 100%. "
            "Raise it, or add cluster: {context: NAME}."
        )
    if not by_successor:
        yield from refusals.futile(job, group)


def _count_reverts(situation: Situation, assessment: Assessment, decision: Decision) -> Decision:
    record = decision.record
    begun = [finding.field for finding in assessment.aimed if refusals.is_new_revert(finding)]
    if not (begun and record and record.intent):
        return decision
    counted = {name: [*record.reverts.get(name, ()), situation.now] for name in begun}
    return replace(decision, record=replace(record, reverts=record.reverts | counted))
