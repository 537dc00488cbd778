"""The released names and signatures of `bot.core`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from types import MappingProxyType
from typing import Any

from bot.compat.renaming import restore, with_keywords
from bot.core.compare import assessment, origin, replacement_progress
from bot.core.compare.drift import Comparison
from bot.core.model import fields, steps
from bot.core.model.group import Group
from bot.core.model.holds import DELETION_LIMIT_HOLD, Hold, Work, first_hold, queue_hold, window_hold
from bot.core.model.kube_node import KubeNode, Workload
from bot.core.model.policy import Policy
from bot.core.model.pool import Pool
from bot.core.model.state import Record
from bot.core.observed import binding, marks, situation, zones
from bot.core.observed.binding import Binding
from bot.core.observed.readiness import Readiness
from bot.core.ports.wording import MergeResult
from bot.core.rollout import budget, guards, in_place, refusals, replacement
from bot.core.rollout import job as jobs
from bot.core.rollout.build_job import build_job
from bot.core.rollout.phases import Mechanism, Phase

_NONE: Mapping[str, Any] = MappingProxyType({})

NODE_FIELDS = tuple(field.name for field in fields.node_fields() if not field.on_request)
SIZE_FIELDS = tuple(name for name, field in fields.FIELDS.items() if field.is_size)
DRIFT_KEYS = tuple(key for key in fields.policy_keys() if not fields.field_named(key).on_request)

for step in (steps.Cordon, steps.Evict, steps.DisableScaleDown, steps.RestoreNode):
    restore(step, member="node")
restore(MergeResult, fate="status")
restore(marks.MovedBound, rest="original", reach="furthest")
restore(situation.Situation, members="kube_nodes")
restore(replacement_progress.Replacement, move="record")
restore(situation.Decision, acts="steps")
restore(Readiness, member="kube_node")
restore(Comparison, unplaced="unreported")
restore(origin.Finding, reading="comparison")
restore(assessment.Assessment, succession="replacement", away_from_home="in_replacement")
restore(jobs.NextSteps, stage="status", acts="steps")
restore(jobs.Job, roster="readiness", unplaced="unreported", gate="hold")

bind = with_keywords(binding.bind, sighting="matches")
at_rest = with_keywords(marks.original_bound, lift="moved")
misplaced = with_keywords(zones.surplus_nodes, roster="readiness")
judge = with_keywords(origin.classify, reading="comparison")
expecting = with_keywords(replacement_progress.with_planned_counts, move="record", acts="steps")
query_for = with_keywords(binding.query_for, moving="replacing")
working = with_keywords(jobs.working, acts="steps")
blocked = with_keywords(jobs.blocked, acts="steps")
lift_guards = with_keywords(guards.remove_guards, tidy="delete_templates")
continue_move = with_keywords(replacement.continue_replacement, succession="replacement")


# A released situation has a boolean for each reason to wait, and a released job has the reason as text.


def _slot_free(self: situation.Situation) -> bool:
    return queue_hold(self.policy) not in self.holds


def _may_retire(self: situation.Situation) -> bool:
    return DELETION_LIMIT_HOLD not in self.holds


def _gate(self: jobs.Job) -> str | None:
    return self.hold.reason if self.hold else None


for owner, name, read in (
    (situation.Situation, "slot_free", _slot_free),
    (situation.Situation, "may_retire", _may_retire),
    (jobs.Job, "gate", _gate),
):
    setattr(owner, name, property(read))

_init_job = jobs.Job.__init__


@wraps(_init_job)
def _init_job_with_gate(self: jobs.Job, *args: Any, **keywords: Any) -> None:
    _init_job(self, *args, **keywords)
    hold: object = self.hold
    if isinstance(hold, str):
        object.__setattr__(self, "hold", Hold(hold))


jobs.Job.__init__ = _init_job_with_gate  # type: ignore[method-assign]


@dataclass(frozen=True, init=False)
class Situation(situation.Situation):
    """Works its holds out from the policy's windows and the two booleans."""

    slot_free: bool = True
    may_retire: bool = True

    def __init__(
        self,
        pool: Pool,
        policy: Policy,
        owner: str,
        now: float,
        binding: Binding,
        record: Record | None = None,
        members: Mapping[str, KubeNode] = _NONE,
        cluster_error: str | None = None,
        workloads: Mapping[str, Workload] = _NONE,
        launch_failure: str | None = None,
        recorded_name: str | None = None,
        revert: bool = False,
        slot_free: bool = True,
        may_retire: bool = True,
        objections: Sequence[str] | None = None,
        fresh_name: str | None = None,
        **current: Any,
    ) -> None:
        """`current` takes today's fields, which dataclasses.replace passes."""
        holds = (
            window_hold(policy, now),
            None if slot_free else queue_hold(policy),
            None if may_retire else DELETION_LIMIT_HOLD,
        )
        if members is not _NONE:
            current["kube_nodes"] = members
        # Released callers answer no question about what runs on the nodes.
        current.setdefault("signals", situation.Signals())
        current.setdefault("placement", situation.Placement())
        current.setdefault("controllers", {})
        current.setdefault("scheduled", {})
        current |= {"holds": tuple(filter(None, holds)), "workloads": workloads, "revert": revert}
        current |= {"cluster_error": cluster_error, "launch_failure": launch_failure}
        current |= {"recorded_name": recorded_name, "objections": objections, "fresh_name": fresh_name}
        super().__init__(pool, policy, owner, now, binding, record, **current)
        vars(self).update(slot_free=slot_free, may_retire=may_retire)


def gate_for(situation: Situation, *, needs_slot: bool) -> str | None:
    hold = first_hold(situation.holds, Work.ROLLOUT if needs_slot else Work.UPDATE)
    return hold.reason if hold else None


# The released functions were told the mechanism and the phase by their arguments, not by the job.


def _mechanism(by_successor: bool) -> Mechanism:
    return Mechanism.REPLACEMENT if by_successor else Mechanism.IN_PLACE


def brief(situation: Situation, assessment: assessment.Assessment, by_successor: bool) -> jobs.Job:
    return build_job(situation, assessment, _mechanism(by_successor))


def uses_slot(job: jobs.Job, by_successor: bool) -> bool:
    return by_successor or job.budget.surge + job.budget.unavailable > 0 or job.intent.holds_slot


def rollout_budget(pool: Pool, target: int, *, by_successor: bool, old_nodes: int) -> budget.Budget:
    return budget.rollout_budget(pool, target, _mechanism(by_successor), old_nodes)


def group_refusals(job: jobs.Job, group: Group, *, replacing: bool, by_successor: bool) -> Iterator[str]:
    return refusals.group_refusals(
        replace(job, mechanism=_mechanism(by_successor)), group, replacing=replacing
    )


def next_in_place(job: jobs.Job, group: Group, marks: marks.Marks) -> jobs.NextSteps:
    phase = Phase.GUARDED if marks.guarded else Phase.RECORDED
    return in_place.next_in_place(replace(job, phase=phase), group, marks)


def conclude(
    job: jobs.Job,
    upcoming: jobs.NextSteps,
    base: situation.Decision,
    *,
    started: bool,
    uses_slot: bool = False,
) -> situation.Decision:
    phase, work = Phase.RECORDED if started else Phase.NOT_STARTED, Work.ROLLOUT if uses_slot else Work.UPDATE
    return jobs.to_decision(replace(job, phase=phase, work=work), upcoming, base)
