"""The step function: from one pool's situation to where it stands and what to do next.

Progress comes from what is observed and what is recorded, never from a step counter, so a restart at any
point gives the same answer.
"""

from collections.abc import Iterator
from dataclasses import replace

from bot.core import refusals
from bot.core.abandon import undo_guards
from bot.core.assessment import Assessment, assess, standing
from bot.core.briefing import brief, uses_slot
from bot.core.flapping import explain_flapping, with_reverts_counted
from bot.core.in_place import next_in_place
from bot.core.intent import interference, open_intent
from bot.core.job import Job, Next, asking, blocked
from bot.core.lifecycle import decide_absent, decide_retirement
from bot.core.marks import Sizes
from bot.core.outcome import Status
from bot.core.policy import Action
from bot.core.replacement import begin_move, continue_move
from bot.core.situation import Decision, Preflight, Situation
from bot.core.steps import Remodel
from bot.core.succession import needs_successor
from bot.core.targets import model_of
from bot.core.values import MAX, MIN, NODE_FIELDS, digest
from bot.core.verdict import conclude


def decide(situation: Situation) -> Decision:
    group = situation.binding.group
    if group is None:
        return decide_absent(situation)
    if situation.pool.retire:
        return decide_retirement(situation, group)

    assessment = assess(situation, group)
    decision = _pursue(situation, assessment, standing(situation, assessment))
    if assessment.flapping and not decision.in_flight:
        return replace(decision, status=Status.BLOCKED, message=explain_flapping(assessment.flapping[0]))
    return decision


def _pursue(situation: Situation, assessment: Assessment, base: Decision) -> Decision:
    before, marks, away = open_intent(situation), assessment.marks, assessment.away_from_home
    midway = marks.guarded or away
    # Even with nothing left to aim for, a move is finished and a surge is given back.
    unfinished = (away or marks.surge > 0) and situation.policy.on_git_change is Action.APPLY
    paused = midway and before is not None and interference(assessment.findings, before.found)
    if not (assessment.aimed or unfinished or paused):
        return _leave_alone(situation, assessment, base)

    by_successor = away or any(
        finding.reading.differs and needs_successor(assessment.group, finding.field)
        for finding in assessment.aimed
    )
    job = brief(situation, assessment, by_successor)
    bounded = any(finding.field in (MIN, MAX) for finding in assessment.aimed) and job.budget.target in (
        job.min,
        job.max,
    )
    target = job.budget.target if bounded else None
    if midway and (meddled := interference(assessment.findings, job.intent.found, target)):
        job = replace(job, intent=replace(job.intent, nodes_at_remodel=None))
        upcoming = blocked(
            f"Paused: {' and '.join(meddled)} changed in the cloud during this rollout. Accept that in Git, "
            f"or undo it with `poolwarden reconcile --revert {situation.pool.name}`."
        )
    else:
        job, upcoming = _advance(job, assessment, by_successor)
    started = midway or before is not None
    decision = conclude(job, upcoming, base, started=started, uses_slot=uses_slot(job, by_successor))
    if decision.record and decision.record.intent:
        return replace(
            decision, record=with_reverts_counted(decision.record, assessment.aimed, situation.now)
        )
    return decision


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
