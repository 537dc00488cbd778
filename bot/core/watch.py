"""Watching a pool: its gates while it rolls, and its gates, nodes and workloads while it soaks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Final

from bot.core.durations import format_duration
from bot.core.model.fields import field_named, is_setting
from bot.core.model.holds import Hold, WaitKind, Work
from bot.core.model.outcome import Status
from bot.core.model.state import Intent, Record, Trouble
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import (
    ControllersRequest,
    Decision,
    GatesRequest,
    Serving,
    SignalsRequest,
    Situation,
)
from bot.core.rollout.recovery import Shortfall
from bot.core.text import listed

PASSING_DIP: Final = 120.0
"""Nodes and pods come and go in ordinary running. A dip shorter than this doesn't restart a soak."""


def has_settled(record: Record, fields: Iterable[str]) -> bool:
    """Whether the group and all its nodes are known to have Git's value of each field."""
    seen = ((name, record.seen.get(name)) for name in fields)
    return all(
        is_setting(name)
        if each is None
        else each.origin is None and (each.live is not None or is_setting(name))
        for name, each in seen
    )


def watch(situation: Situation, decide: Callable[[Situation], Decision]) -> Decision:
    decision = decide(situation)
    record, staging = decision.record, situation.staging
    if decision.question or record is None:
        return decision
    if record.intent:
        rolls = record.intent.holds_slot or (decision.stale_nodes and not decision.waiting)
        only_undoes = staging.undone and not _new_fields(situation, record.intent)
        is_gated = situation.pool.rollout.gates and not (only_undoes or situation.pool.retire)
        return _gated(situation, decision, decide) if rolls and is_gated else decision
    is_at_rest = decision.group is not None and not (decision.steps or decision.in_flight)
    if is_at_rest and any(has_settled(record, fields) for fields in staging.watched):
        return _soaking(situation, decision)
    return decision


def _new_fields(situation: Situation, intent: Intent) -> frozenset[str]:
    return frozenset(name for name in intent.aims if not field_named(name).is_size) - situation.staging.undone


def _gated(situation: Situation, decision: Decision, decide: Callable[[Situation], Decision]) -> Decision:
    gates = situation.gates
    if gates is None:
        return replace(decision, question=GatesRequest(_trouble_began(situation)))
    if not gates.shut:
        return decision
    hold = Hold(f"Waiting for a gate: {listed(gates.shut)}.", frozenset({Work.ROLLOUT}), kind=WaitKind.GATE)
    if situation.staging.undone and decision.record and decision.record.intent:  # The rollback goes on alone.
        hold = replace(hold, applies_to=frozenset(), fields=_new_fields(situation, decision.record.intent))
        return decide(replace(situation, holds=(hold, *situation.holds)))
    held = decide(replace(situation, holds=(hold, *situation.holds)))
    return held if held.question else _troubled(situation, held, listed(gates.shut), gate=True)


def _soaking(situation: Situation, decision: Decision) -> Decision:
    staging, gates = situation.staging, situation.gates
    if gates is None and situation.pool.rollout.gates:
        return replace(decision, question=GatesRequest(staging.serving_since or _trouble_began(situation)))
    if situation.signals is None:
        return replace(decision, question=SignalsRequest())
    if situation.controllers is None and staging.replicas:
        return replace(decision, question=ControllersRequest(tuple(sorted(staging.replicas))))
    if gates and gates.shut:
        troubled = _troubled(situation, decision, listed(gates.shut), gate=True)
        return replace(troubled, serving=Serving(False, restarts_soak=True))
    if reason := next(_not_serving(situation), None):
        troubled = _troubled(situation, decision, reason, gate=False)
        has_lasted = situation.now - _since(situation) >= PASSING_DIP
        return replace(troubled, serving=Serving(False, restarts_soak=has_lasted))
    has_nodes = any(group.present for group in situation.binding.groups)
    return replace(decision, serving=Serving(True, False, gates.last_shut if gates else None, has_nodes))


def _not_serving(situation: Situation) -> Iterator[str]:
    if unread := situation.cluster_error or situation.unreadable:
        yield f"what runs on the nodes can't be read: {unread.rstrip('.')}"
    staging, group, readiness = situation.staging, situation.binding.group, Readiness(situation, ())
    nodes = group.present if group else ()
    # An autoscaler's new nodes take time to come up, so only as many as there were must be ready.
    needed = min(group.count or 0 if group else 0, len(nodes) if staging.nodes is None else staging.nodes)
    if (ready := readiness.count_ready(nodes)) < needed:
        why = listed([readiness.why_unready(node) for node in nodes if not readiness.is_ready(node)])
        yield f"{ready} of {needed} nodes are ready{f' ({why})' if why else ''}"
    for name, controller in sorted((situation.controllers or {}).items()):
        ready = sum(replica.ready for replica in controller.replicas)
        if ready < (needed := min(staging.replicas.get(name, 0), controller.desired)):
            yield Shortfall(controller, ready, needed).describe("has")


def _trouble_began(situation: Situation) -> float | None:
    return situation.record.trouble.since if situation.record and situation.record.trouble else None


def _since(situation: Situation) -> float:
    """A gate that is shut at two passes may have been open in between."""
    began, opened = _trouble_began(situation), situation.gates and situation.gates.last_open
    return situation.now if began is None else min(max(began, opened or began), situation.now)


def _troubled(situation: Situation, decision: Decision, reason: str, *, gate: bool) -> Decision:
    since, limit = _since(situation), situation.pool.rollout.ready_timeout
    record = decision.record and replace(decision.record, trouble=Trouble(since))
    decision = replace(decision, record=record, wait_kind=decision.wait_kind or WaitKind.GATE)
    is_idle = not decision.in_flight and decision.status is not Status.BLOCKED
    if gate and situation.gates and situation.gates.misconfigured:
        return replace(decision, status=Status.ERROR, message=situation.gates.misconfigured, record=record)
    if situation.now - since <= limit:
        message = f"Waiting for a gate: {reason}." if gate else f"Waiting for it to serve again: {reason}."
        return replace(decision, status=Status.PENDING, message=message) if is_idle else decision
    what = "A gate has been shut" if gate else "It hasn't served"
    failure = f"{what} for longer than readyTimeout ({format_duration(limit)}): {reason}."
    message = f"{failure} The change resumes when that clears; revert it in Git to roll back."
    decision = replace(decision, failure=decision.failure or failure)
    return replace(decision, status=Status.BLOCKED, message=message) if is_idle else decision
