"""Noting what the latest decisions show of a change, and which stages may now begin."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bot.core.model.fields import same
from bot.core.model.holds import WaitKind
from bot.core.model.merged_changes import MergedChange, Part, PartStatus
from bot.core.model.outcome import Status
from bot.core.model.policy import Action
from bot.core.model.state import Intent, Record
from bot.core.observed.situation import Decision, Situation
from bot.core.stages.inputs import undone_fields
from bot.core.stages.order import LEFT, Order
from bot.core.watch import has_settled

Observation = tuple[Situation | None, Decision]
"""No situation if the pool couldn't be read."""
_LONGEST_MESSAGE = 500
_ENDED = (PartStatus.DONE, PartStatus.EMPTY)


def observed(order: Order, observations: Mapping[str, Observation]) -> MergedChange:
    pools = dict(order.change.pools)
    for name, part in order.change.pools.items():
        if (stage := order.stage(name)) and part.stage != stage.name:
            part = pools[name] = replace(part, stage=stage.name)
        if order.statuses[name] in LEFT:
            proved = part.proved and order.statuses[name] is not PartStatus.TAKEN_BACK
            waits = name in observations and observations[name][1].waiting & order.due_fields(name)
            is_known = name in observations or not order.due_fields(name)
            unseen = PartStatus.UNSEEN if is_known else part.status
            status = PartStatus.WAITING if waits else unseen
            pools[name] = replace(part, serving_since=None, proved=proved, status=status)
        elif name in observations and (part.status not in _ENDED or order.is_watched(name)):
            situation, decision = observations[name]
            part = _observed(order, name, part, situation, decision)
            pools[name] = replace(part, waits_for=_waits_for(part, situation, decision))
    return replace(order.change, pools=pools)


def with_begun(order: Order, unread: Collection[str]) -> MergedChange:
    """What a pool proved in an earlier pass doesn't count while this one has yet to hear of it."""
    present = {order.stage(name) for name in order.change.pools if order.is_due(name)}
    begun = [
        stage.name
        for stage in order.specs.stages
        if stage in present and stage.name not in order.change.begun and order.wait(stage) is None
        if all(name not in unread or order.is_settled(name) for name in order.earlier(stage))
    ]
    return replace(order.change, begun=[*order.change.begun, *begun]) if begun else order.change


def _observed(order: Order, name: str, part: Part, situation: Situation | None, decision: Decision) -> Part:
    record = decision.record
    if situation is None:
        return replace(part, status=PartStatus.ERROR, proved=False)
    if not part.finished and undone_fields(part, situation.binding.groups):
        part = replace(part, rolls_back=True)
    if record:
        part = _with_start(part, record, waits=bool(decision.waiting & part.fields.keys()))
    has_values = bool(record and decision.group and has_settled(record, part.fields))
    is_at_rest = has_values and not (decision.steps or (record and record.intent))
    part = replace(part, finished=part.finished or is_at_rest)
    if not (any(hold.manual for hold in situation.holds) or decision.status is Status.ERROR):
        is_cause = (part.touched or (part.finished and order.is_watched(name))) and not part.rolls_back
        part = replace(
            part, failure=(part.failure or decision.failure) if decision.failure and is_cause else ""
        )
    if not (has_values and part.finished):
        status = _unfinished(order, name, situation, decision)
        return replace(part, status=status, serving_since=None, proved=False)
    return _soaking(order, name, part, situation, decision)


def _waits_for(part: Part, situation: Situation | None, decision: Decision) -> str:
    if situation is None or part.status not in (PartStatus.PENDING, PartStatus.ROLLING, PartStatus.SOAKING):
        return ""
    if held := next((hold.reason for hold in situation.holds if hold.manual), None):
        return held
    is_kept = decision.status is Status.PENDING and not (decision.in_flight or decision.steps)
    # The message of a passing dip names pods, and would change from one look to the next.
    is_dip = decision.serving is not None and not (situation.gates and situation.gates.shut)
    return decision.message[:_LONGEST_MESSAGE] if is_kept and not is_dip else ""


def _with_start(part: Part, record: Record, *, waits: bool) -> Part:
    """What is only known while the change is under way."""
    if part.finished:
        return part
    # A field that was unmanaged goes back to what the group had.
    fields = {
        field: replace(each, before=record.seen[field].live)
        for field, each in part.fields.items()
        if each.before is None
        and not part.touched
        and field in record.seen
        and not isinstance(record.seen[field].live, dict)
    }
    part, intent = replace(part, fields=part.fields | fields), record.intent
    if intent is None or waits or not _aims_at(intent, part):
        return part
    replicas = part.replicas | (intent.evicted.ready if intent.evicted else {})
    return replace(part, touched=True, nodes=intent.start_count, replicas=replicas)


def _aims_at(intent: Intent, part: Part) -> bool:
    aims = ((field, each, intent.aims.get(field)) for field, each in part.fields.items())
    return any(aim and same(field, aim.own[-1], each.after) for field, each, aim in aims)


def _unfinished(order: Order, name: str, situation: Situation, decision: Decision) -> PartStatus:
    if decision.status is Status.ERROR:
        return PartStatus.ERROR
    if decision.waiting & order.due_fields(name) and decision.wait_kind is not WaitKind.GATE:
        return PartStatus.WAITING
    if decision.status in (Status.BLOCKED, Status.MISSING):
        return PartStatus.BLOCKED
    if situation.record and situation.record.intent and decision.record and decision.record.intent:
        return PartStatus.ROLLING
    applies = (
        decision.status in (Status.PENDING, Status.ROLLING) and situation.policy.on_git_change is Action.APPLY
    )
    return PartStatus.PENDING if applies else PartStatus.NOT_APPLIED


def _soaking(order: Order, name: str, part: Part, situation: Situation, decision: Decision) -> Part:
    serving, since, stage = decision.serving, part.serving_since, order.stage(name)
    if not order.is_watched(name) and (part.rolls_back or not part.touched):
        return replace(part, status=PartStatus.DONE, replicas={}, nodes=None)
    if decision.status in (Status.BLOCKED, Status.ERROR):
        status = PartStatus.BLOCKED if decision.status is Status.BLOCKED else PartStatus.ERROR
        return replace(part, status=status, serving_since=None, proved=False)
    if any(hold.manual for hold in situation.holds):
        return replace(part, status=PartStatus.SOAKING, serving_since=None, proved=False)
    if serving is None:  # It is busy with another change.
        return replace(part, status=PartStatus.DONE if part.proved else PartStatus.SOAKING)
    if not (serving.has_nodes or part.proved):
        return replace(part, status=PartStatus.EMPTY, serving_since=None)
    if not serving.well:
        since = None if serving.restarts_soak else since
        return replace(part, status=PartStatus.SOAKING, serving_since=since, proved=False)
    since = situation.now if since is None or since > situation.now else max(since, serving.last_shut or 0.0)
    proved = situation.now - since >= (stage.soak if stage else 0.0)
    return replace(
        part, status=PartStatus.DONE if proved else PartStatus.SOAKING, serving_since=since, proved=proved
    )
