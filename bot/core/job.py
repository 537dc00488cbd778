"""A job: the change that policy has allowed, with its targets worked out, and the answer to "what next?"."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from bot.core import zones
from bot.core.arithmetic import Budget
from bot.core.durations import format_duration
from bot.core.group import Group, Node
from bot.core.marks import Marks, tag_edits
from bot.core.roster import Roster
from bot.core.situation import Act, Question, Situation
from bot.core.state import Intent
from bot.core.steps import Release, Remodel, Tag


class Stage(Enum):
    WORKING = auto()
    HELD = auto()
    """By a window or a full queue, which will pass without anyone's help."""
    BLOCKED = auto()
    DONE = auto()


@dataclass(frozen=True, slots=True)
class Next:
    stage: Stage
    message: str = ""
    acts: tuple[Act, ...] = ()
    waiting_for: str | None = None
    """Timeouts run for as long as this stays the same."""
    name: str | None = None
    """A new cloudName for the spec."""
    question: Question | None = None


def working(message: str, acts: Iterable[Act] = ()) -> Next:
    return Next(Stage.WORKING, message, tuple(acts))


def blocked(message: str, acts: Iterable[Act] = ()) -> Next:
    return Next(Stage.BLOCKED, message, tuple(acts))


def asking(question: Question) -> Next:
    return Next(Stage.WORKING, question=question)


@dataclass(frozen=True, slots=True)
class Job:
    situation: Situation
    intent: Intent
    roster: Roster
    budget: Budget
    demand: int
    """The count without the bot's surge."""
    min: int | None = None
    max: int | None = None
    """The bounds to end with."""
    model: Remodel | None = None
    """What of the model has yet to change."""
    stale: frozenset[str] = frozenset()
    """The nodes to replace."""
    aims: frozenset[str] = frozenset()
    """Digests for the group's tags."""
    gate: str | None = None
    """Why no model change, surge or drain may begin now."""
    unplaced: tuple[Node, ...] = ()
    """Nodes that may or may not need replacing."""

    def waited(self, key: str) -> float:
        since = self.intent.waiting_since
        return self.situation.now - since if since is not None and self.intent.waiting_for == key else 0.0

    def wait(self, key: str, what: str, way_out: str, *, draining: bool = False) -> Next:
        rollout = self.situation.pool.rollout
        setting, limit = (
            ("drainTimeout", rollout.drain_timeout) if draining else ("readyTimeout", rollout.ready_timeout)
        )
        if self.waited(key) > limit:
            message = f"Past {setting} ({format_duration(limit)}): {what}. {way_out}"
            return Next(Stage.BLOCKED, message, waiting_for=key)
        return Next(Stage.WORKING, f"Waiting: {what}.", waiting_for=key)

    def wait_for_operation(self, group: Group) -> Next:
        return self.wait(
            f"busy {group.name} {group.count}",
            f"the cloud is still {'deleting' if group.deleting else 'working on'} {group.name}",
            "Check the group's activity log; the change resumes when the operation ends.",
        )


def ensure_marks(situation: Situation, group: Group, marks: Marks) -> list[Act]:
    edits = tag_edits(group, marks.tags(situation.pool.name, situation.owner))
    return [Act(Tag(edits), group)] if edits else []


def lasting_marks(situation: Situation, group: Group, marks: Marks) -> Marks:
    """What outlives a change, for as long as it is needed.

    The predecessor's name may be all that leads from the spec to this group. Rebalancing, if resumed,
    would take any nodes left in a dropped zone, undrained.
    """
    named = (situation.pool.cloud_name or "").casefold() == group.name.casefold()
    return Marks(
        predecessor=None if named and situation.binding.successor is None else marks.predecessor,
        rebalancing=marks.rebalancing if zones.stranded(group) else None,
    )


def releases(situation: Situation, nodes: Iterable[Node]) -> list[Act]:
    members = (situation.members.get(node.id) for node in nodes)
    return [Act(Release(member.name)) for member in members if member and member.marked]
