"""Opening and retargeting the intent: the record that tells the bot's own work from drift."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.core.drift import Finding
from bot.core.policy import Action
from bot.core.situation import Situation
from bot.core.state import Aim, Intent, Origin
from bot.core.values import Value, same


def open_intent(situation: Situation) -> Intent | None:
    return situation.record.intent if situation.record else None


def aim_at(situation: Situation, findings: Sequence[Finding], count: int) -> Intent:
    """The open intent, or a new one, brought up to date with Git."""
    before = open_intent(situation)
    found = {finding.field: finding.reading.live for finding in findings if finding.reading.differs}
    intent = before or Intent(
        started_at=situation.now,
        policy=situation.policy.name,
        start_count=count,
        found=found,
        original_nodes=[node.id for group in situation.binding.groups for node in group.present],
    )
    aims: dict[str, Aim] = {}
    for finding in findings:
        earlier = intent.aims.get(finding.field)
        if finding.acted_on:
            aims[finding.field] = _aim(finding, earlier)
        elif earlier and not finding.own:
            aims[finding.field] = earlier  # paused by drift, and taken up again if that is undone
    intent = replace(intent, aims=aims, policy=situation.policy.name, context=situation.pool.context)
    retargeted = any(finding.acted_on and (finding.git_changed or not finding.own) for finding in findings)
    if before is None or not retargeted:
        return intent
    return replace(
        intent,
        started_at=situation.now,
        found=found,
        nodes_at_remodel=None,
        nodes_at_balancing=None,
        waiting_for=None,
        waiting_since=None,
    )


def _aim(finding: Finding, earlier: Aim | None) -> Aim:
    own = list(earlier.own) if earlier and finding.own else [finding.reading.live]
    if finding.reading.git not in own:
        own.append(finding.reading.git)
    return Aim(finding.origin or Origin.GIT, own, finding.forced)


def interference(findings: Sequence[Finding], found: Mapping[str, Value]) -> list[str]:
    """The fields that someone else has changed since the intent began, and that nobody has ruled on."""
    return [
        finding.field
        for finding in findings
        if finding.reading.differs
        and finding.action in (Action.PROPOSE, Action.REPORT)
        and finding.origin is not Origin.GIT
        and not finding.own
        and not (finding.field in found and same(finding.field, found[finding.field], finding.reading.live))
    ]
