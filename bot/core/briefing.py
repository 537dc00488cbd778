"""From an assessment to the job that it calls for."""

from dataclasses import replace

from bot.core.arithmetic import Budget
from bot.core.assessment import Assessment
from bot.core.intent import aim_at
from bot.core.job import Job
from bot.core.marks import aim_digest
from bot.core.roster import Roster
from bot.core.situation import Situation
from bot.core.state import Intent
from bot.core.steps import Remodel
from bot.core.targets import gate_for, model_of, rollout_budget, sizes_to_reach
from bot.core.values import COUNT, NODE_FIELDS


def brief(situation: Situation, assessment: Assessment, by_successor: bool) -> Job:
    group, marks, aimed = assessment.group, assessment.marks, assessment.aimed
    demand = assessment.live[COUNT] or 0
    target, lowest, highest = sizes_to_reach(aimed, assessment.live)
    model = model_of({finding.field: finding.reading.git for finding in aimed if finding.reading.differs})
    stale = frozenset(node.id for finding in aimed for node in finding.reading.stale)
    intent = _with_nodes(aim_at(situation, assessment.findings, demand), assessment, model, stale)
    roster = Roster.of(situation, intent, marks)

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
    unplaced = tuple(node for finding in aimed for node in finding.reading.unplaced)
    job = Job(
        situation, intent, roster, budget, demand, lowest, highest, model, stale, aims, unplaced=unplaced
    )
    return replace(job, gate=gate_for(situation, needs_slot=uses_slot(job, by_successor)))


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


def uses_slot(job: Job, by_successor: bool) -> bool:
    return by_successor or job.budget.surge + job.budget.unavailable > 0 or job.intent.holds_slot
