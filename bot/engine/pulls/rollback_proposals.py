"""The proposals that take a failed change back. The bot never merges one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Final

from bot.core.model.proposal import Proposal
from bot.core.ports.operator_wording import OperatorWording, Undoing
from bot.core.ports.specs import Tree
from bot.core.stages.order import Order
from bot.core.stages.progress import progress_of
from bot.core.values import Value, digest
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pulls.edits import MOST_CHECKED, EditForecasts, edit_pools
from bot.engine.wiring import Ports

ROLLBACK_TOPIC: Final = "rollback/"


@dataclass(frozen=True, slots=True)
class RollbackEdits:
    proposals: tuple[Proposal, ...] = ()
    notes: tuple[str, ...] = ()


def rollback_topic(commit: str) -> str:
    return ROLLBACK_TOPIC + commit[:10]


class RollbackProposals:
    def __init__(self, ports: Ports, decisions: PoolDecisions, wording: OperatorWording) -> None:
        self._specs, self._decisions, self._wording = ports.specs, decisions, wording
        self._forecasts = EditForecasts(decisions.forecast_observer)

    def gather(self, tree: Tree) -> RollbackEdits:
        """For a pass over all pools."""
        proposals, notes = [], list[str]()
        for order in self._decisions.stages.open:
            if not order.failures:
                continue
            files, failures = edit_pools(self._decisions, order.to_take_back, tree, self._specs)
            notes += (
                f"The rollback can't be proposed for {pool}: {error}" for pool, error in failures.items()
            )
            if edits := {
                pool: each for pool, each in sorted(order.to_take_back.items()) if pool not in failures
            }:
                proposals.append(self._proposal(order, edits, files))
        return RollbackEdits(tuple(proposals), tuple(notes))

    def _proposal(
        self, order: Order, edits: Mapping[str, Mapping[str, Value]], files: Mapping[str, bytes]
    ) -> Proposal:
        parts, entries = order.change.pools, self._decisions.entries
        reached = [name for name in edits if parts[name].touched or parts[name].finished]
        undoings = []
        for name, values in edits.items():
            undoing = Undoing(
                name, {field: (parts[name].fields[field].after, values[field]) for field in values}
            )
            if name in reached:
                undoing = self._with_forecast(undoing, values, checked=name in reached[:MOST_CHECKED])
            undoings.append(undoing)
        left_out = sorted(name for name in parts if name not in edits and order.is_due(name))
        text = self._wording.rollback(progress_of(order), undoings, left_out)
        return Proposal(
            rollback_topic(order.change.commit),
            text.title,
            text.body,
            files,
            digest(edits, length=16),
            held=all(entries[name].hold for name in edits),
            partial=any(entries[name].situation is None for name in reached),
            keeps_markers=True,
        )

    def _with_forecast(self, undoing: Undoing, values: Mapping[str, Value], *, checked: bool) -> Undoing:
        entry, undoing = self._decisions.entries[undoing.pool], replace(undoing, reached=True)
        if entry.situation is None:
            return replace(undoing, remark="Not known, as the pool can't be read now.")
        if entry.decision.in_flight:
            return replace(undoing, remark="It is being changed now, and then goes back.")
        forecast, remark = self._forecasts.forecast(entry, entry.situation, values, checked=checked)
        return replace(undoing, forecast=forecast, remark=remark)
