"""Performs each pool's steps, several pools at a time, and remembers what was tried."""

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Final

from bot.core.errors import Conflict, LeaseLost, PoolwardenError, Refused, TemporaryError, Throttled
from bot.core.model.fields import as_names, node_fields
from bot.core.model.outcome import Status
from bot.core.model.steps import (
    CancelDrain,
    ClusterStep,
    CopyAttachments,
    Cordon,
    Create,
    Delete,
    Remove,
    Resize,
    UpdateModel,
)
from bot.core.observed.marks import RAISED_TAG
from bot.core.observed.situation import PlannedStep
from bot.core.text import counted, listed
from bot.engine.defects import defects_as_errors
from bot.engine.pools.background import Background, Call
from bot.engine.pools.decisions import PoolDecisions, PoolEntry
from bot.engine.pools.narration import purposes
from bot.engine.pools.sources import CloudSource, source_of
from bot.engine.wiring import Ports

WORKERS: Final = 8
"""For each source, so that one that hangs can't take them all."""


class Executor:
    """Steps that take longer than `patience` go on in the background, until a `take_up` or `finish`."""

    def __init__(self, ports: Ports, decisions: PoolDecisions, patience: float = math.inf) -> None:
        self._ports, self._decisions = ports, decisions
        self._background: Background[str, PoolwardenError | None] = Background(ports.clock, patience)
        self._threads: dict[CloudSource, ThreadPoolExecutor] = defaultdict(
            lambda: ThreadPoolExecutor(WORKERS)
        )
        self._performing: dict[str, PoolEntry] = {}
        self._ended: set[str] = set()
        self._tried: dict[str, set[str]] = defaultdict(set)
        self._not_before: dict[str, float] = {}
        self._failures: dict[str, tuple[str, TemporaryError]] = {}
        self._purposes_told: dict[str, set[object]] = defaultdict(set)
        self.done: dict[str, list[str]] = defaultdict(list)

    @property
    def calls(self) -> list[Call]:
        return list(self._background.calls.values())

    def due(self) -> list[str]:
        """The same steps are repeated only after a pause, as the read that asks for them may be stale."""
        now = self._ports.clock.now()
        return [
            key
            for key, entry in self._decisions.entries.items()
            if entry.decision.steps
            and key not in self._performing
            and _signature(entry) not in self._tried[key]
            and self._not_before.get(key, now) <= now
        ]

    def paused(self) -> None:
        self._tried.clear()

    def failure(self, key: str) -> TemporaryError | None:
        """Why the entry's steps failed, while they are still the ones due."""
        signature, error = self._failures.get(key, ("", None))
        return error if error and signature == _signature(self._decisions.entries[key]) else None

    def perform(self, keys: list[str], before_write: Callable[[], None]) -> None:
        for key in keys:
            entry = self._performing[key] = self._decisions.entries[key]
            self._decisions.writing.add(key)
            threads = self._threads[source_of(entry.pool.location)]
            self._background.start(key, partial(self._perform_entry, key, entry, before_write), threads)
        self._background.wait(keys)
        self._note_ended()

    def take_up(self) -> set[str]:
        """The entries whose steps have ended since the last call. They must be read again."""
        self._note_ended()
        ended, self._ended = self._ended, set()
        return ended

    def finish(self) -> None:
        """Wait for the steps that have begun, and drop those that haven't."""
        wait([call for call in self.calls if not call.cancel()])
        self._note_ended()
        self._ended.clear()

    def _note_ended(self) -> None:
        ended = [
            (key, self._performing.pop(key), call) for key, call in self._background.take_ended().items()
        ]
        self._decisions.writing.intersection_update(self._performing)
        self._ended.update(key for key, _, _ in ended)
        if not self._performing:
            while self._threads:
                self._threads.popitem()[1].shutdown()
        results = [(key, entry, call.result()) for key, entry, call in ended if not call.cancelled()]
        for key, entry, error in results:
            self._note_result(key, entry, error)
        if lost := next((error for _, _, error in results if isinstance(error, LeaseLost)), None):
            raise lost

    def _note_result(self, key: str, entry: PoolEntry, error: PoolwardenError | None) -> None:
        decisions = self._decisions
        self._tried[key].add(_signature(entry))
        self._failures.pop(key, None)
        decisions.note_started(key)
        match error:
            case LeaseLost():
                pass
            case TemporaryError():
                self._failures[key] = _signature(entry), error
                decisions.note_written(key, failed=True)
                if isinstance(error, Throttled):
                    self._not_before[key] = self._ports.clock.now() + error.retry_after
            case PoolwardenError():
                decisions.halt(
                    key, Status.BLOCKED if isinstance(error, Refused) else Status.ERROR, str(error)
                )
            case None:
                decisions.note_written(key, failed=False)
                if entry.decision.status is Status.BLOCKED:
                    decisions.halt(key, Status.BLOCKED, entry.decision.message)

    def _perform_entry(
        self, key: str, entry: PoolEntry, before_write: Callable[[], None]
    ) -> PoolwardenError | None:
        try:
            for planned in entry.decision.steps:
                with defects_as_errors():
                    self._perform(entry, planned, before_write)
                if told := describe_step(planned):
                    self._tell(key, entry, told)
        except PoolwardenError as error:
            return error
        return None

    def _tell(self, key: str, entry: PoolEntry, step: str) -> None:
        """A pool's first step in a pass follows what it is for."""
        new = [each for each in purposes(entry.decision) if each.key not in self._purposes_told[key]]
        self._purposes_told[key].update(each.key for each in new)
        for line in (*(each.text for each in new), step):
            self.done[key].append(line)
            self._ports.progress.did(entry.pool.name, line)

    def _perform(self, entry: PoolEntry, planned: PlannedStep, before_write: Callable[[], None]) -> None:
        assert entry.situation is not None
        step, pool = planned.step, entry.situation.pool
        if isinstance(step, ClusterStep):
            assert pool.context is not None
            self._ports.clusters().perform(pool.context, step, before_write)
        elif isinstance(step, Create):
            self._ports.cloud(pool.location.provider).create(step, before_write)
        else:
            assert planned.group is not None
            self._ports.cloud(pool.location.provider).perform(planned.group, step, before_write)


def is_harmless(failure: TemporaryError) -> bool:
    """Nothing went wrong: the write only has to wait its turn."""
    return isinstance(failure, Throttled | Conflict)


def _signature(entry: PoolEntry) -> str:
    steps = (replace(step, at=0.0) if isinstance(step, Cordon) else step for step, _ in entry.decision.steps)
    return repr([step.name if isinstance(step, Create) else step for step in steps])


def describe_step(planned: PlannedStep) -> str | None:
    step, group = planned
    if isinstance(step, Create):
        return f"created {step.name} with {counted(step.count)}"
    if isinstance(step, Cordon):
        return f"cordoned {step.node}"
    if isinstance(step, CancelDrain):
        return f"called off the drain of {step.node}"
    if group is None:
        return None
    match step:
        case Resize(count=None, min=int(lowest)) if RAISED_TAG in step.tags_ahead:
            return f"set count {group.count} -> {lowest} on {group.name}, by raising min for a moment"
        case Resize():
            sizes = (
                ("count", group.count, step.count),
                ("min", group.min, step.min),
                ("max", group.max, step.max),
            )
            moved = (
                f"{name} {'none' if old is None else old} -> {new}"
                for name, old, new in sizes
                if new is not None
            )
            return f"set {', '.join(moved)} on {group.name}"
        case UpdateModel():
            values = ((field.name, as_names(field.read(step))) for field in node_fields())
            parts = [
                f"{name} to {', '.join(each.rpartition('/')[2] for each in names)}"
                for name, names in values
                if names
            ]
            return f"set {' and '.join([*parts, *step.settings])} on {group.name}"
        case Remove():
            return f"removed {listed([node.label for node in group.nodes if node.id in step.nodes])}"
        case CopyAttachments():
            return f"copied what was attached to {step.predecessor.name} to {group.name}"
        case Delete():
            return f"deleted {group.name}"
    return None
