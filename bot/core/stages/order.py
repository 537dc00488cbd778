"""One change against the stages as they are now: who waits for what, and who has yet to prove it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final

from bot.core.durations import format_time
from bot.core.model.catalog import Catalog
from bot.core.model.fields import same
from bot.core.model.manual_holds import Approval, approval_key
from bot.core.model.merged_changes import MergedChange, Part, PartStatus
from bot.core.model.pool import Pool
from bot.core.model.stages import Stage
from bot.core.text import listed

LEFT: Final = (PartStatus.TAKEN_BACK, PartStatus.SUPERSEDED, PartStatus.REMOVED)
"""The pool no longer has the change's values in Git."""
STUCK: Final = (*LEFT, PartStatus.BLOCKED, PartStatus.ERROR, PartStatus.NOT_APPLIED, PartStatus.EMPTY)
"""It will prove nothing without a person."""
MAY_WAIT: Final = (PartStatus.UNSEEN, PartStatus.WAITING, PartStatus.ERROR)


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    """A clause, as in "stage dev soaks until …"."""
    until: float | None = None
    stuck: bool = False
    only_approval: bool = False


class CatalogIndex:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.stages = catalog, catalog.settings.stages
        self.pools: Mapping[str, Pool] = {pool.name: pool for pool in catalog.pools}
        self.broken = {problem.pool for problem in catalog.problems}
        self.ranks = {stage.name: index for index, stage in enumerate(self.stages)}


class Order:
    """It describes `change` as given, so make another once that has been updated."""

    def __init__(self, change: MergedChange, specs: CatalogIndex, approvals: Mapping[str, Approval]) -> None:
        self.change, self.specs = change, specs
        keys = {stage.name: approval_key(change.commit, stage.name) for stage in specs.stages}
        self.approvals = {name: approvals[key] for name, key in keys.items() if key in approvals}
        self._waits: dict[str, Wait | None] = {}

    @cached_property
    def ranks(self) -> dict[str, int | None]:
        """By pool, the place of its stage. One that is now in none, as after a typo, stays where it was."""
        pools = self.specs.pools
        return {
            name: self.specs.ranks.get((pools[name].stage if name in pools else None) or part.stage or "")
            for name, part in self.change.pools.items()
        }

    @cached_property
    def statuses(self) -> dict[str, PartStatus]:
        return {name: self._status(name, part) for name, part in self.change.pools.items()}

    def stage(self, name: str) -> Stage | None:
        rank = self.ranks[name]
        return None if rank is None else self.specs.stages[rank]

    def _status(self, name: str, part: Part) -> PartStatus:
        """What Git says comes first, as it is known even of a pool that the pass leaves out."""
        pool = self.specs.pools.get(name)
        if pool is None and {name, None} & self.specs.broken:
            return PartStatus.ERROR
        if pool is None or pool.retire:
            return PartStatus.REMOVED
        values = pool.values()
        moved = {
            field: each
            for field, each in part.fields.items()
            if not same(field, values.get(field), each.after)
        }
        if any(same(field, values.get(field), each.before) for field, each in moved.items()):
            return PartStatus.TAKEN_BACK
        if moved:
            return PartStatus.SUPERSEDED
        return PartStatus(part.status) if part.status in set(PartStatus) else PartStatus.UNSEEN

    def due_fields(self, name: str) -> frozenset[str]:
        """Those that the pool is still to take from this change."""
        part, pool = self.change.pools[name], self.specs.pools.get(name)
        if part.finished or pool is None or pool.retire:
            return frozenset()
        values = pool.values()
        fields = part.fields.items()
        return frozenset(
            f for f, each in fields if not each.superseded and same(f, values.get(f), each.after)
        )

    def is_due(self, name: str) -> bool:
        """Also while its spec can't be read."""
        part = self.change.pools[name]
        if name in self.specs.pools or self.statuses[name] is PartStatus.REMOVED:
            return bool(self.due_fields(name))
        return not part.finished and (
            part.unread is not None or not all(e.superseded for e in part.fields.values())
        )

    def may_wait(self, name: str) -> bool:
        part = self.change.pools[name]
        waits = part.status == PartStatus.WAITING or (self.statuses[name] in MAY_WAIT and not part.rolls_back)
        return self.ranks[name] is not None and waits and self.is_due(name)

    @cached_property
    def _last_waiting(self) -> int:
        """The place of the last stage that has a pool to hold back."""
        held = (self.ranks[name] or 0 for name in self.change.pools if self.may_wait(name))
        return max(
            (rank for rank in held if self.specs.stages[rank].name not in self.change.begun), default=-1
        )

    @cached_property
    def _last_begun(self) -> int:
        return max((self.specs.ranks.get(name, -1) for name in self.change.begun), default=-1)

    def is_settled(self, name: str) -> bool:
        """A later stage has begun on its proof, which only taking the change back now undoes."""
        rank = self.ranks[name]
        return self.change.pools[name].proved and rank is not None and rank < self._last_begun

    def is_watched(self, name: str) -> bool:
        """Whether its serving counts for anything: a later stage waits for it, or its own soak isn't over."""
        part, rank = self.change.pools[name], self.ranks[name]
        if self.statuses[name] in LEFT or self.is_settled(name):
            return False
        is_awaited = rank is not None and rank < self._last_waiting
        superseded = any(each.superseded for each in part.fields.values())
        is_over = part.proved or part.rolls_back or superseded or part.status == PartStatus.EMPTY
        return is_awaited or bool(part.failure) or (part.touched and not is_over)

    def has_proved(self, name: str) -> bool:
        status = self.statuses[name]
        doubted = status is PartStatus.TAKEN_BACK or (
            status is PartStatus.ERROR and not self.is_settled(name)
        )
        return self.change.pools[name].proved and not doubted

    def soak_ends(self, name: str) -> float | None:
        since, stage = self.change.pools[name].serving_since, self.stage(name)
        return None if since is None else since + (stage.soak if stage else 0.0)

    @cached_property
    def is_open(self) -> bool:
        """Something of it is still to happen. A pool that is only reported on keeps nothing open."""
        return any(
            (self.is_due(name) or self.is_watched(name)) and status is not PartStatus.NOT_APPLIED
            for name, status in self.statuses.items()
        )

    @cached_property
    def failures(self) -> dict[str, str]:
        """A pool that has left the change keeps its failure, so that the others don't go on to it."""
        failed = ((name, part.failure) for name, part in self.change.pools.items() if part.failure)
        return {
            name: f"Before it was {self.statuses[name]}: {failure}"
            if self.statuses[name] in LEFT
            else failure
            for name, failure in failed
        }

    @cached_property
    def to_take_back(self) -> dict[str, dict[str, object]]:
        """By pool, the earlier value of each field that still has this change's."""
        edits: dict[str, dict[str, object]] = {}
        for name, part in self.change.pools.items():
            pool = self.specs.pools.get(name)
            values = pool.values() if pool and not pool.retire else None
            for field, each in part.fields.items() if values is not None else ():
                can_be_written = each.before is not None or field.startswith("settings.")
                stands = not each.superseded and same(field, (values or {}).get(field), each.after)
                if stands and can_be_written and not (each.undone or same(field, each.before, each.after)):
                    edits.setdefault(name, {})[field] = each.before
        return edits

    def _approvals_up_to(self, stage: Stage) -> list[Approval]:
        """What was overridden for an earlier stage doesn't stop a later one."""
        stages = self.specs.stages[: self.specs.ranks[stage.name] + 1]
        return [self.approvals[each.name] for each in stages if each.name in self.approvals]

    def overridden(self, stage: Stage) -> set[str]:
        return {pool for approval in self._approvals_up_to(stage) for pool in approval.overridden}

    def earlier(self, stage: Stage) -> list[str]:
        """The pools that must prove the change to this stage, earliest stage first."""
        waived = {pool for approval in self._approvals_up_to(stage) for pool in approval.waived}
        # Skipping the wait for a pool doesn't cover its change being taken back afterwards.
        waived -= {name for name, status in self.statuses.items() if status is PartStatus.TAKEN_BACK}
        waived |= self.overridden(stage)
        with_nodes = {
            self.ranks[name] for name, status in self.statuses.items() if status is not PartStatus.EMPTY
        }
        ranked = (
            (rank, name)
            for name, rank in self.ranks.items()
            if rank is not None and rank < self.specs.ranks[stage.name] and name not in waived
            if not (self.statuses[name] is PartStatus.EMPTY and rank in with_nodes)
        )
        return [name for _, name in sorted(ranked)]

    def wait(self, stage: Stage) -> Wait | None:
        """Why its pools may not take the change. None doesn't yet mean that it has `begun`."""
        if stage.name not in self._waits:
            self._waits[stage.name] = self._wait(stage)
        return self._waits[stage.name]

    def _wait(self, stage: Stage) -> Wait | None:
        if failed := sorted(self.failures.keys() - self.overridden(stage)):
            return Wait(f"the change has failed on {listed(failed)}", stuck=True)
        unproved = [name for name in self.earlier(stage) if not self.has_proved(name)]
        if stage.name in self.change.begun:
            unproved = [name for name in unproved if self.statuses[name] is PartStatus.TAKEN_BACK]
        if stuck := [name for name in unproved if self.statuses[name] in STUCK]:
            said = listed([f"{name} {_verb(self.statuses[name])} {self.statuses[name]}" for name in stuck])
            return Wait(f"{said}, so the change is unproved", stuck=True)
        if unproved:
            return self._wait_for(unproved)
        if stage.approval and stage.name not in self.approvals and stage.name not in self.change.begun:
            return Wait("it needs approval", only_approval=True)
        return None

    def _wait_for(self, unproved: list[str]) -> Wait:
        first = self.stage(unproved[0])
        ends = [self.soak_ends(name) for name in unproved if self.stage(name) == first]
        assert first
        if None in ends:
            return Wait(f"stage {first.name} has yet to finish the change and serve")
        until = max(each or 0.0 for each in ends)
        return Wait(f"stage {first.name} soaks until {format_time(until)}", until)


def _verb(status: PartStatus) -> str:
    return "was" if status in LEFT else "is"
