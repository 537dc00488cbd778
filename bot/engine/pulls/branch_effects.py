"""What merging a branch would do, where the bot didn't write its head or may not update it."""

from dataclasses import replace

from bot.core.compare.drift_record import as_changed_in_git
from bot.core.decide import decide
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.fields import same
from bot.core.model.pool import Pool
from bot.core.ports.operator_wording import MergeEffect
from bot.core.ports.repo import Snapshot
from bot.core.ports.wording import Text
from bot.engine.changes import changed_pools
from bot.engine.defects import defects_as_errors
from bot.engine.pools.decisions import PoolDecisions, PoolEntry
from bot.engine.pools.summary import describe
from bot.engine.pulls.edits import DRIFT_TOPIC, MergeForecasts, as_decided, proposed, saying_if_it_resumes
from bot.engine.wiring import OperatorPorts, Ports

MOST_FORECAST = 20
_SEE_PLAN = "Run `poolwarden plan` on this branch to see what that does."


class BranchEffects:
    def __init__(
        self, ports: Ports, decisions: PoolDecisions, operator: OperatorPorts, forecasts: MergeForecasts
    ) -> None:
        self._specs, self._decisions, self._operator, self._forecasts = (
            ports.specs,
            decisions,
            operator,
            forecasts,
        )
        self._merged: dict[tuple[str, str], Catalog | None] = {}
        """By base commit and head."""

    def describe(self, snapshot: Snapshot, topic: str, offered: frozenset[str]) -> Text:
        head, name = snapshot.branches[topic], topic.removeprefix(DRIFT_TOPIC)
        entry = self._decisions.entries.get(name) if name != topic else None
        if (snapshot.commit, head) not in self._merged:
            tree = self._operator.merges.merged_tree(snapshot, head)
            self._merged[snapshot.commit, head] = self._specs.load(tree) if tree else None
        merged = self._merged[snapshot.commit, head]
        effects = None if merged is None else self._effects(merged, entry, offered)
        return self._operator.wording.branch(head, describe(entry) if entry else None, effects)

    def _effects(self, merged: Catalog, own: PoolEntry | None, offered: frozenset[str]) -> list[MergeEffect]:
        catalog = self._decisions.catalog
        changed = changed_pools(catalog, merged)
        known = {problem.message for problem in catalog.problems}
        effects = [
            MergeEffect(problem.pool or problem.file or "", remark=f"This is then in error: {problem}")
            for problem in merged.problems
            if problem.message not in known
        ]
        effects += (
            MergeEffect(name, remark="It is no longer managed, and its group is left as it is.")
            for name in sorted(changed.removed)
        )
        first = own.pool.name if own else ""
        pools = [pool for pool in merged.pools if pool.name in changed.edited or pool.name == first]
        pools.sort(key=lambda pool: pool.name != first)
        effects += (
            self._effect(pool, merged, offered if pool.name == first else frozenset())
            for pool in pools[:MOST_FORECAST]
        )
        return effects + [
            MergeEffect(pool.name, remark=f"It changes. {_SEE_PLAN}") for pool in pools[MOST_FORECAST:]
        ]

    def _effect(self, pool: Pool, merged: Catalog, offered: frozenset[str]) -> MergeEffect:
        entry = self._decisions.entries.get(pool.name)
        if entry is None or entry.situation is None or not _is_same_group(pool, entry):
            return MergeEffect(pool.name, remark=f"It is new, or its group hasn't been read. {_SEE_PLAN}")
        now, values = as_decided(entry.situation, entry), pool.values()
        record = now.record
        if record:
            kept = [
                each.field for each in proposed(entry) if same(each.field, values.get(each.field), each.git)
            ]
            record = as_changed_in_git(record, sorted(offered.intersection(kept)))
        then = replace(now, pool=pool, policy=merged.policies[pool.policy], record=record, objections=None)
        try:
            with defects_as_errors():  # A spec that nobody has merged must not stop the pass.
                ahead = saying_if_it_resumes(self._forecasts.forecast(then), now, then)
                return MergeEffect(pool.name, decide(then).changes, ahead)
        except PoolwardenError as error:
            return MergeEffect(pool.name, remark=f"What it does is not known: {error}")


def _is_same_group(pool: Pool, entry: PoolEntry) -> bool:
    was = entry.pool
    named = pool.cloud_name in (was.cloud_name, entry.decision.name)
    return named and (pool.location, pool.context) == (was.location, was.context)
