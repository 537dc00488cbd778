"""A pool against its group: every finding, and where the pool stands if nothing is done."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.core.drift import live_values, readings
from bot.core.flapping import given_up, is_flapping, recent_reverts
from bot.core.group import Group
from bot.core.marks import Marks, aim_digest, read_marks
from bot.core.origin import Finding, judge
from bot.core.outcome import Status
from bot.core.policy import Action
from bot.core.roster import counted
from bot.core.situation import Decision, Situation
from bot.core.state import Origin, Record, Seen
from bot.core.succession import Succession, find_succession, needs_successor
from bot.core.values import NODE_FIELDS, Value, is_setting


@dataclass(frozen=True, slots=True)
class Assessment:
    group: Group
    """During a move, the two groups as one."""
    marks: Marks
    live: Mapping[str, Value]
    findings: tuple[Finding, ...]
    succession: Succession | None
    away_from_home: bool
    """Part of the pool is in a group that it can't stay in."""
    flapping: tuple[str, ...]

    @property
    def aimed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.acted_on]


def assess(situation: Situation, group: Group) -> Assessment:
    pool, record = situation.pool, situation.record
    succession = find_succession(situation)
    away = succession is not None or group.name == pool.rollout.temporary_name
    marks = read_marks(group, situation.owner, fixed_count=pool.count is not None)
    resumed = set().union(*(read_marks(each, situation.owner).aims for each in situation.binding.groups))
    if succession:
        group, marks = succession.whole, Marks()
    live = live_values(group, marks)
    compared = list(readings(pool, group, live, record.seen if record else {}))
    for reading in compared:
        # What the cloud can't have changed, or already agrees on, is Git's whatever the tags recall of it.
        agreed = marks.guarded and reading.field in NODE_FIELDS and not reading.differs
        if agreed or (away and needs_successor(group, reading.field)):
            resumed.add(aim_digest(reading.field, reading.declared))
    findings = tuple(judge(situation, reading, frozenset(resumed), group.sku_ranked) for reading in compared)
    flapping = tuple(finding.field for finding in findings if is_flapping(situation, finding))
    findings = tuple(given_up(finding) if finding.field in flapping else finding for finding in findings)
    return Assessment(group, marks, live, findings, succession, away, flapping)


def standing(situation: Situation, assessment: Assessment) -> Decision:
    group = assessment.succession.destination if assessment.succession else assessment.group
    heeded = [finding for finding in assessment.findings if finding.action is not Action.IGNORE]
    changes = tuple(finding.change() for finding in heeded if finding.reading.differs)
    stale = {node.id for finding in assessment.findings for node in finding.reading.stale}
    status, message = _describe(
        situation, [each for each in heeded if each.reading.differs or each.reading.stale]
    )
    record = _record(situation, assessment, group)
    return Decision(status, message, (), changes, len(stale), group, record, situation.binding.name)


def _describe(situation: Situation, findings: list[Finding]) -> tuple[Status, str]:
    if any(finding.origin is Origin.GIT for finding in findings):
        return Status.PENDING, f"Policy {situation.policy.name} only reports changes from Git."
    if any(finding.reading.differs for finding in findings):
        return Status.DRIFTED, ""
    if stale := {node.id for finding in findings for node in finding.reading.stale}:
        fields = " and ".join(finding.field for finding in findings)
        return Status.DRIFTED, (
            f"The group matches Git, but its nodes differ in {fields}. To replace {counted(len(stale))}, run "
            f"`poolwarden reconcile --revert {situation.pool.name}`."
        )
    return Status.SYNCED, ""


def _record(situation: Situation, assessment: Assessment, group: Group) -> Record:
    pool, before = situation.pool, situation.record
    seen: dict[str, Seen] = {}
    for finding in assessment.findings:
        unknown = finding.reading.live is None and not is_setting(finding.field)
        earlier = before.seen.get(finding.field) if before else None
        # A change made while the live value can't be known must still count when it can.
        seen[finding.field] = earlier if unknown and earlier else finding.seen()
    names = (*(before.former_names if before else ()), read_marks(group, situation.owner).predecessor)
    former = [name for name in dict.fromkeys(names) if name and name != group.name]
    record = Record(pool.name, group.name, pool.location, seen, None, recent_reverts(situation))
    return replace(record, former_names=former[-10:], named_in_git=pool.cloud_name is not None)
