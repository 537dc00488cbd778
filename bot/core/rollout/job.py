"""A job: the change that policy has allowed, with its targets worked out, and its next steps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Final, NamedTuple

from bot.core.compare.replacement_progress import with_planned_counts
from bot.core.durations import format_duration
from bot.core.model.group import Group, Node
from bot.core.model.holds import Hold, Work
from bot.core.model.outcome import Status
from bot.core.model.state import Intent
from bot.core.model.steps import Create, Delete, Remove, Resize, Tag, UpdateModel
from bot.core.observed.identity import group_key
from bot.core.observed.marks import own_tags
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import Decision, PlannedStep, Question, Situation
from bot.core.rollout.budget import Budget
from bot.core.rollout.phases import Mechanism, Phase
from bot.core.text import counted
from bot.core.values import merge_patch

_FOR_NODES: Final = "nodes"


class JobStatus(Enum):
    WORKING = auto()
    HELD = auto()
    """A hold applies, and will pass without anyone's help."""
    BLOCKED = auto()
    DONE = auto()


class Progress(NamedTuple):
    """Counts of nodes, in order of weight. Each is signed so that higher is further."""

    old: int
    ready: int
    passing: int
    """They pass their checks, though perhaps not yet for long enough."""
    asked: int
    leaving: int


@dataclass(frozen=True, slots=True)
class NextSteps:
    status: JobStatus
    message: str = ""
    steps: tuple[PlannedStep, ...] = ()
    waiting_for: str | None = None
    """Names what is waited for. A timeout starts again whenever it changes."""
    name: str | None = None
    """A new cloudName for the spec."""
    question: Question | None = None
    is_harm: bool = False
    """If it is blocked, that is because the new nodes or their workloads don't serve."""


def working(message: str, steps: Iterable[PlannedStep] = ()) -> NextSteps:
    return NextSteps(JobStatus.WORKING, message, tuple(steps))


def blocked(message: str, steps: Iterable[PlannedStep] = ()) -> NextSteps:
    return NextSteps(JobStatus.BLOCKED, message, tuple(steps))


def delete_group(group: Group) -> NextSteps:
    steps = [PlannedStep(Delete(), group)]
    if group.delete_failure:
        words = group.delete_failure.rstrip(".")
        return blocked(f"The cloud could not delete {group.name}: {words}. Each pass tries again.", steps)
    return working(f"Deleting {group.name}.", steps)


def held(hold: Hold) -> NextSteps:
    return NextSteps(JobStatus.HELD, hold.reason)


def asking(question: Question) -> NextSteps:
    return NextSteps(JobStatus.WORKING, question=question)


@dataclass(frozen=True, slots=True)
class Job:
    situation: Situation
    intent: Intent
    readiness: Readiness
    budget: Budget
    demand: int
    """The count without the bot's surge."""
    min: int | None = None
    max: int | None = None
    """The bounds to end with."""
    model: UpdateModel | None = None
    """What of the model has yet to change."""
    stale: frozenset[str] = frozenset()
    """The nodes to replace."""
    aims: frozenset[str] = frozenset()
    """For the group's tags, a digest of each value being rolled out. Empty if no guard is needed."""
    hold: Hold | None = None
    """Why no model change, surge or drain may begin now."""
    unreported: tuple[Node, ...] = ()
    """Nodes whose values the cloud didn't give, so they may yet turn out stale."""
    phase: Phase = Phase.NOT_STARTED
    mechanism: Mechanism = Mechanism.IN_PLACE
    work: Work = Work.UPDATE
    outgoing: frozenset[str] = frozenset()
    """The nodes that the change does away with: the stale ones, or all of a group that is being replaced."""
    destination: Group | None = None
    """The group in which new nodes are launched, once it exists."""
    change: str = ""
    """As in a DrainRecord."""
    checks_pods: bool = False
    """The pods of drained nodes must have somewhere to run, and serve again."""
    reimaging: tuple[Node, ...] = ()
    """The stale nodes that the group's service builds again by itself."""

    @property
    def nodes(self) -> list[Node]:
        return [node for group in self.situation.binding.groups for node in group.present]

    @property
    def replaces_nodes(self) -> bool:
        return self.mechanism is Mechanism.REPLACEMENT or bool(self.stale)

    @property
    def changes_subnets(self) -> bool:
        return self.model is not None and self.model.subnets is not None

    @property
    def progress(self) -> Progress:
        groups, target, nodes = self.situation.binding.groups, self.budget.target, self.nodes
        passing = list(filter(self.readiness.passes_checks, nodes))
        ready = self.readiness.count_ready(passing) if self.readiness.min_ready else len(passing)
        return Progress(
            old=-len(self.outgoing),
            ready=ready - target,
            passing=len(passing) - target,
            asked=sum(group.count or 0 for group in groups) - target,
            leaving=len(nodes) - sum(len(group.nodes) for group in groups),
        )

    @property
    def has_lost_launches(self) -> bool:
        """Nodes that it launched have been taken away before they could relieve an old one."""
        if (
            not self.outgoing
            or self.intent.progress is None
            or any(map(self.readiness.is_draining, self.nodes))
        ):
            return False
        now, furthest = self.progress, Progress(*self.intent.progress)
        return now.old == furthest.old and now.asked < furthest.asked

    @property
    def is_overdue(self) -> bool:
        return self._since_progress() > self.situation.pool.rollout.ready_timeout

    def _since_progress(self) -> float:
        since = self.intent.progress_at
        return (0.0 if since is None else self.situation.now - since) - self.readiness.min_ready

    def has_last_nodes_ready(self) -> bool:
        if self.intent.last_nodes is None:
            return False
        last, nodes = set(self.intent.last_nodes), self.nodes
        if any(self.readiness.is_coming_up(node) for node in nodes if node.id in last):
            return False
        return not self.budget.target or not all(map(self.readiness.is_coming_up, nodes))

    def waited(self, key: str) -> float:
        since = self.intent.waiting_since
        return self.situation.now - since if since is not None and self.intent.waiting_for == key else 0.0

    def wait(
        self, key: str, what: str, way_out: str, *, draining: bool = False, left: int | None = None
    ) -> NextSteps:
        """`left` is how much is still to do. The timeout starts again only when that reaches a new low."""
        if left is not None:
            earlier, _, lowest = (self.intent.waiting_for or "").rpartition(" left ")
            key = f"{key} left {min(left, int(lowest)) if earlier == key and lowest.isdecimal() else left}"
        rollout = self.situation.pool.rollout
        setting, limit = (
            ("drainTimeout", rollout.drain_timeout) if draining else ("readyTimeout", rollout.ready_timeout)
        )
        return _waiting(key, what, way_out, setting, limit, self.waited(key))

    def wait_for_nodes(self, what: str, way_out: str) -> NextSteps:
        """Its timeout runs from the last real progress, whatever other nodes come and go meanwhile."""
        limit = self.situation.pool.rollout.ready_timeout
        return _waiting(_FOR_NODES, what, way_out, "readyTimeout", limit, self._since_progress())

    def wait_for_operation(self, group: Group) -> NextSteps:
        """In an upgrade that the service runs, each node that it has finished starts the timeout again."""
        left = len(self.reimaging) or None
        return self.wait(
            f"busy {group.name} {group.count}",
            f"the cloud is still {'deleting' if group.deleting else 'working on'} {group.name}"
            + (f", with {counted(left)} still to reimage" if left else ""),
            "Check the group's activity log; the change resumes when the operation ends.",
            left=left,
        )


def _waiting(key: str, what: str, way_out: str, setting: str, limit: float, waited: float) -> NextSteps:
    if waited > limit:
        message = f"Past {setting} ({format_duration(limit)}): {what}. {way_out}"
        return NextSteps(JobStatus.BLOCKED, message, waiting_for=key)
    return NextSteps(JobStatus.WORKING, f"Waiting: {what}.", waiting_for=key)


def to_decision(job: Job, next_steps: NextSteps, idle: Decision) -> Decision:
    """`idle` is the decision if nothing were done."""
    if next_steps.question:
        return replace(idle, question=next_steps.question)
    if next_steps.status is JobStatus.DONE:
        return idle
    record = idle.record
    if record and _needs_intent(job, next_steps):
        record = replace(record, intent=_intent_after(job, next_steps))
    return replace(
        idle,
        status=_pool_status(job, next_steps),
        message=next_steps.message,
        steps=next_steps.steps,
        record=record,
        name=next_steps.name or idle.name,
        in_flight=next_steps.status is JobStatus.WORKING,
        failure=next_steps.message if next_steps.is_harm and next_steps.status is JobStatus.BLOCKED else "",
    )


def _pool_status(job: Job, next_steps: NextSteps) -> Status:
    if next_steps.status is JobStatus.BLOCKED:
        return Status.BLOCKED
    under_way = next_steps.status is JobStatus.WORKING and job.phase is not Phase.NOT_STARTED
    return Status.ROLLING if under_way else Status.PENDING


def _needs_intent(job: Job, next_steps: NextSteps) -> bool:
    """A change that is refused or held before it begins leaves the state as it was."""
    # --revert is asked for once, so it must be remembered while a hold delays it.
    delayed_revert = next_steps.status is JobStatus.HELD and any(
        aim.forced for aim in job.intent.aims.values()
    )
    begins = bool(next_steps.steps or next_steps.waiting_for)
    return job.phase is not Phase.NOT_STARTED or begins or delayed_revert


def _intent_after(job: Job, next_steps: NextSteps) -> Intent:
    intent, since = job.intent, job.intent.waiting_since
    if next_steps.waiting_for != intent.waiting_for:
        since = job.situation.now if next_steps.waiting_for else None
    rolling = job.work is Work.ROLLOUT and next_steps.status is JobStatus.WORKING
    return replace(
        _with_timers(job, next_steps),
        tags=_tags_after(job, next_steps),
        holds_slot=rolling and (job.hold is None or intent.holds_slot),
        move=intent.move and with_planned_counts(intent.move, next_steps.steps),
        waiting_for=next_steps.waiting_for,
        waiting_since=since,
    )


def _with_timers(job: Job, next_steps: NextSteps) -> Intent:
    removed = {node for step, _ in next_steps.steps if isinstance(step, Remove) for node in step.nodes}
    seen = [node.id for node in job.nodes if node.id not in removed] if job.outgoing else []
    intent = replace(job.intent, seen_nodes=seen)
    # Counts alone can miss these: an old node removed, any node once none is old, and a new successor.
    going = {node.id for node in job.nodes if node.id in removed and not node.stopped}
    creates = any(isinstance(step, Create) for step, _ in next_steps.steps)
    moved = creates or bool(going & job.outgoing if job.outgoing else going)
    goes_on = next_steps.status is JobStatus.WORKING or next_steps.waiting_for == _FOR_NODES
    return intent if goes_on and not moved else replace(intent, progress=None, progress_at=None)


def _tags_after(job: Job, next_steps: NextSteps) -> dict[str, dict[str, str]]:
    """A resize may not land, so of its tags only those that hold either way are remembered beforehand."""
    tags = {group_key(group): dict(group.tags) for group in job.situation.binding.groups}
    for step, group in next_steps.steps:
        if group and isinstance(step, Tag | Resize):
            edits = (
                step.edits
                if isinstance(step, Tag)
                else {**step.tags_ahead, **{key: None for key, value in step.tags.items() if not value}}
            )
            tags[group_key(group)] = merge_patch(tags[group_key(group)], dict(edits))
    return {key: own for key, each in tags.items() if (own := own_tags(each))}
