"""The step function: from one pool's situation to where it stands and what to do next.

Progress comes from what is observed and what is recorded, never from a step counter, so a restart at any
point gives the same answer.
"""

from dataclasses import replace

from bot.core.compare.assessment import Assessment, assess, idle_decision
from bot.core.compare.drift import stale_nodes
from bot.core.compare.flapping import explain_flapping, with_reverts_counted
from bot.core.compare.schedules import may_be_scheduled
from bot.core.freeze import freeze
from bot.core.lifecycle import decide_absent, decide_retirement
from bot.core.model.fields import MAX, MIN, field_named, is_setting
from bot.core.model.group import Operation
from bot.core.model.outcome import Status
from bot.core.model.policy import Action
from bot.core.model.steps import Tag, UpdateModel
from bot.core.observed.marks import Sizes
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import (
    Decision,
    PlannedStep,
    PreflightRequest,
    SchedulesRequest,
    SignalsRequest,
    Situation,
)
from bot.core.rollout.abandon import LIFTING_GUARDS, abandon_foreign_change, undo_guards
from bot.core.rollout.budget import Budget
from bot.core.rollout.build_job import build_job, model_of
from bot.core.rollout.guards import settle_surge
from bot.core.rollout.in_place import next_in_place
from bot.core.rollout.intent import interference, open_intent
from bot.core.rollout.job import Job, JobStatus, NextSteps, asking, blocked, to_decision, working
from bot.core.rollout.look_ahead import check_change
from bot.core.rollout.phases import Mechanism, Phase, choose_mechanism, find_phase
from bot.core.rollout.recovery import call_off_earlier_drains
from bot.core.rollout.refusals import find_refusals
from bot.core.rollout.replacement import begin_replacement, continue_replacement
from bot.core.values import digest
from bot.core.watch import watch


def decide(situation: Situation) -> Decision:
    if hold := next((each for each in situation.holds if each.manual), None):
        staged = tuple(each for each in situation.holds if each.fields)
        unheld = replace(situation, holds=staged, revert=False, revert_request=None)
        return freeze(unheld, hold, _decide(unheld))
    return watch(situation, _decide)


def is_paused_by_drift(situation: Situation) -> bool:
    group, intent = situation.binding.group, open_intent(situation)
    if group is None or intent is None or situation.pool.retire:
        return False
    assessment = assess(situation, group)
    has_begun = find_phase(situation, assessment).has_work_to_undo
    return has_begun and bool(interference(assessment.findings, intent.found))


def _decide(situation: Situation) -> Decision:
    group = situation.binding.group
    if group is None:
        return decide_absent(situation)
    for precondition in (_report_stopped, _wait_for_count, _restore_tags, abandon_foreign_change):
        if unmet := precondition(situation):
            return unmet
    if situation.pool.retire:
        return decide_retirement(situation, group)

    assessment = assess(situation, group)
    idle = idle_decision(situation, assessment)
    if situation.scheduled is None and any(map(may_be_scheduled, assessment.findings)):
        return replace(idle, question=SchedulesRequest())
    if _has_work(situation, assessment):
        decision = _carry_on(situation, assessment, idle)
    else:
        decision = _leave_alone(situation, assessment, idle)
    if assessment.flapping and not decision.in_flight:
        return replace(decision, status=Status.BLOCKED, message=explain_flapping(assessment.flapping[0]))
    return decision


def _report_stopped(situation: Situation) -> Decision | None:
    """Nothing that a stopped group shows is compared or remembered."""
    reason, record = (
        next((each.stopped for each in situation.binding.groups if each.stopped), None),
        situation.record,
    )
    if record and record.intent:
        record = replace(
            record, intent=replace(record.intent, holds_slot=False, progress=None, waiting_for=None)
        )
    return Decision(Status.BLOCKED, reason, record=record) if reason else None


def _wait_for_count(situation: Situation) -> Decision | None:
    """While its service upgrades a group there is no count to compare, or to start a change from."""
    group = next((each for each in situation.binding.groups if each.busy and each.count is None), None)
    if group is None:
        return None
    record = situation.record
    if record is None or record.intent is None:
        return Decision(
            Status.PENDING, f"Waiting: the cloud is still working on {group.name}.", record=record
        )
    values, upgrade = situation.pool.values(), group.self_upgrade
    fields = upgrade.fields & values.keys() if upgrade else ()
    behind = tuple(node for name in fields for node in stale_nodes(name, values[name], group)[0])
    job = Job(situation, record.intent, Readiness(situation, ()), Budget(0), 0, reimaging=behind)
    waiting = job.wait_for_operation(group)
    goes_on = waiting.status is JobStatus.WORKING
    since = record.intent.waiting_since if record.intent.waiting_for == waiting.waiting_for else situation.now
    intent = replace(
        record.intent,
        waiting_for=waiting.waiting_for,
        waiting_since=since,
        holds_slot=record.intent.holds_slot and goes_on,
        progress=None,
    )
    status = Status.ROLLING if goes_on else Status.BLOCKED
    record = replace(record, intent=intent, nodes_behind=len(behind))
    return Decision(status, waiting.message, stale_nodes=len(behind), record=record, in_flight=goes_on)


def _restore_tags(situation: Situation) -> Decision | None:
    lost = situation.binding.lost_tags
    # A busy group takes no write, so until then the change goes by the tags that it remembers.
    groups = [group for group in situation.binding.groups if group.id in lost]
    if not groups or any(group.busy or Operation.ANY in group.refusals for group in groups):
        return None
    steps = tuple(PlannedStep(Tag(lost[group.id]), group) for group in groups)
    return Decision(
        Status.ROLLING, "Writing the tags that it lacks.", steps, record=situation.record, in_flight=True
    )


def _has_work(situation: Situation, assessment: Assessment) -> bool:
    if assessment.aimed:
        return True
    # With nothing left to aim for, a replacement is still finished and a surge given back.
    phase, intent = find_phase(situation, assessment), open_intent(situation)
    unfinished = phase is Phase.REPLACING or assessment.marks.surge > 0
    if unfinished and situation.policy.on_git_change is Action.APPLY:
        return True
    # A rollout that drift has paused keeps its guards.
    return bool(phase.has_work_to_undo and intent and interference(assessment.findings, intent.found))


def _leave_alone(situation: Situation, assessment: Assessment, idle: Decision) -> Decision:
    if assessment.in_replacement:
        names = " and ".join(group.name for group in situation.binding.groups)
        message = (
            f"Policy {situation.policy.name} holds back finishing the replacement; the nodes are in {names}."
        )
        idle = replace(idle, status=Status.PENDING, message=message)
    # A busy group takes no write, so its guards are lifted by a later step.
    if (steps := undo_guards(situation)) or (assessment.marks.guarded and assessment.group.busy):
        return replace(idle, message=LIFTING_GUARDS, steps=tuple(steps), in_flight=True)
    return idle


def _carry_on(situation: Situation, assessment: Assessment, idle: Decision) -> Decision:
    job = build_job(situation, assessment, choose_mechanism(assessment))
    if _is_writable(job, assessment) and assessment.marks.is_raised(assessment.group):
        next_steps = working("Noting the surge.", settle_surge(situation, assessment.group, assessment.marks))
    elif calling_off := call_off_earlier_drains(job):
        next_steps = calling_off
    elif changed := _changed_meanwhile(job, assessment):
        job = replace(job, intent=replace(job.intent, nodes_at_remodel=None))
        next_steps = blocked(
            f"Paused: {' and '.join(changed)} changed in the cloud during this rollout. Accept that in Git, "
            f"or undo it with `poolwarden reconcile --revert {situation.pool.name}`."
        )
    elif refusal := next(find_refusals(job, assessment), None):
        next_steps = blocked(refusal)
    elif unread := _read_signals(job, assessment):
        next_steps = unread
    elif assessment.replacement:
        next_steps = continue_replacement(job, assessment.replacement)
    elif job.mechanism is Mechanism.REPLACEMENT:
        sizes = Sizes(job.demand, assessment.live[MIN], assessment.live[MAX])
        next_steps = begin_replacement(job, assessment.group, sizes)
    else:
        job, next_steps = _in_place_after_preflight(job, assessment)

    if next_steps.status is JobStatus.BLOCKED and not next_steps.steps and _is_writable(job, assessment):
        # The surge must follow an autoscaler's moves even while nothing else goes on.
        next_steps = replace(
            next_steps, steps=tuple(settle_surge(situation, assessment.group, assessment.marks))
        )
    decision = to_decision(job, next_steps, idle)
    if decision.record and decision.record.intent:
        return replace(
            decision, record=with_reverts_counted(decision.record, assessment.aimed, situation.now)
        )
    return decision


def _is_writable(job: Job, assessment: Assessment) -> bool:
    group = assessment.group
    return job.phase is Phase.GUARDED and not group.busy and Operation.ANY not in group.refusals


def _changed_meanwhile(job: Job, assessment: Assessment) -> list[str]:
    if not job.phase.has_work_to_undo:
        return []
    sets_bounds = any(finding.field in (MIN, MAX) for finding in assessment.aimed)
    count_follows_bounds = sets_bounds and job.budget.target in (job.min, job.max)
    target = job.budget.target if count_follows_bounds else None
    return interference(assessment.findings, job.intent.found, target)


def _read_signals(job: Job, assessment: Assessment) -> NextSteps | None:
    """They are read only where nodes may go, and only a rollout can't do without them."""
    situation, replacement = job.situation, assessment.replacement
    removes_nodes = job.replaces_nodes or job.phase.has_work_to_undo or job.budget.target < job.demand
    if situation.signals is None and removes_nodes:
        predecessor = situation.binding.group if job.mechanism is Mechanism.REPLACEMENT else None
        going_back = replacement is not None and replacement.source is not predecessor
        return asking(SignalsRequest(None if going_back else predecessor))
    # Once its last stale node has gone, a rollout shows only in that it passed preflight.
    if situation.unreadable and (job.replaces_nodes or job.checks_pods or job.intent.checked):
        return blocked(f"No node is replaced while the bot can't see what runs on it. {situation.unreadable}")
    return None


def _in_place_after_preflight(job: Job, assessment: Assessment) -> tuple[Job, NextSteps]:
    """The cloud is asked once for each target, and the job returned records that it passed."""
    group, aimed = assessment.group, assessment.aimed
    checked = (each for each in aimed if field_named(each.field).replaces_nodes or is_setting(each.field))
    wanted = {each.field: each.comparison.git for each in checked}
    if wanted and (job.stale or job.model) and job.intent.checked != digest(wanted):
        if (objections := job.situation.objections) is None:
            extra = max(0, job.budget.ceiling - (group.count or 0)) if job.stale else 0
            return job, asking(PreflightRequest(group, model_of(wanted) or UpdateModel(), extra))
        if objections:
            return job, blocked(" ".join(objections))
        job = replace(job, intent=replace(job.intent, checked=digest(wanted)))
    if (job.model or job.phase is not Phase.GUARDED) and (stranded := check_change(job, group, group.name)):
        return job, stranded
    return job, next_in_place(job, group, assessment.marks)
