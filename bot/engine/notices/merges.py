"""Which merged pull requests changed which pools, and what has become of those changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

from bot.core.model.catalog import Catalog
from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.pool import Pool
from bot.core.model.state import Merge, Origin, State
from bot.core.ports.wording import MergeResult, MergeStatus
from bot.engine.changes import blueprint_digests, changed_blueprints, changed_pools, field_digests

Touched = dict[str, dict[str, str]]
"""As Merge.pools."""

MOST_FOLLOWED: Final = 100


def touched_pools(before: Catalog, after: Catalog, state: State) -> Touched:
    """Leaves out pools that only observe, and names that the bot itself proposed."""
    changed = changed_pools(before, after)
    old, new = _by_name(before), _by_name(after)
    passive = {name: before.policies[pool.policy].only_observes for name, pool in old.items()}
    passive |= {name: after.policies[pool.policy].only_observes for name, pool in new.items()}
    all_passive = all(passive.values())
    bound = {(record.pool, record.name) for record in state.groups.values()}
    blueprints, touched = changed_blueprints(before, after), {}
    for name in sorted(changed.edited | changed.removed | changed.lost):
        was, now = old.get(name), new.get(name)
        if passive.get(name, all_passive) or (was and now and _is_only_named(was, now, bound)):
            continue
        earlier = field_digests(was)
        touched[name] = {key: value for key, value in field_digests(now).items() if earlier.get(key) != value}
        if name in blueprints and not _may_create(new[name], state):
            touched[name] |= blueprints[name]
    return touched


def _may_create(pool: Pool, state: State) -> bool:
    if pool.cloud_name:
        return False
    report = state.reports.get(pool.name)
    is_missing = report is not None and report.status == Status.MISSING
    return is_missing or all(record.pool != pool.name for record in state.groups.values())


def _is_only_named(was: Pool, now: Pool, bound: Collection[tuple[str, str]]) -> bool:
    return (
        was.cloud_name != now.cloud_name
        and (now.name, now.cloud_name) in bound
        and replace(was, cloud_name=now.cloud_name, source=now.source) == now
    )


def with_merge(merges: Sequence[Merge], number: int, touched: Touched) -> list[Merge]:
    """A pull request that was rebased arrives one commit at a time."""
    known = next((merge for merge in merges if merge.number == number), Merge(number))
    pools = known.pools | {name: known.pools.get(name, {}) | fields for name, fields in touched.items()}
    others = [merge for merge in merges if merge.number != number]
    return [*others, replace(known, pools=pools)][-MOST_FOLLOWED:]


class MergeResults:
    """The outcome must cover every pool of the catalog that it is asked about."""

    def __init__(self, catalog: Catalog, outcome: Outcome, state: State | None = None) -> None:
        self._state = state or State()
        self._catalog, self._specs = catalog, _by_name(catalog)
        self._outcomes = {pool.name: pool for pool in outcome.pools}
        self._unreadable = next((each for each in catalog.problems if each.file and not each.pool), None)

    def results(self, merge: Merge) -> Iterator[MergeResult]:
        for name, fields in sorted(merge.pools.items()):
            spec, outcome = self._specs.get(name), self._outcomes.get(name)
            if spec and self._catalog.policies[spec.policy].only_observes:
                continue
            if outcome:
                yield MergeResult(name, self._status(spec, outcome, fields), outcome, tuple(fields))
            elif self._unreadable:
                yield MergeResult(
                    name, MergeStatus.BLOCKED, PoolOutcome(name, Status.ERROR, str(self._unreadable))
                )
            else:
                yield MergeResult(name, MergeStatus.REMOVED)

    def _status(self, spec: Pool | None, outcome: PoolOutcome, fields: Mapping[str, str]) -> MergeStatus:
        if spec is None:
            return MergeStatus.BLOCKED
        current = field_digests(spec) | blueprint_digests(spec)
        if fields and all(current.get(name) != value for name, value in fields.items()):
            return MergeStatus.SUPERSEDED
        if outcome.in_flight:
            return MergeStatus.UNDER_WAY
        if outcome.status is Status.SYNCED:
            return MergeStatus.APPLIED
        if outcome.status is Status.DRIFTED:
            # Drift in another field, or drift that came after the change, doesn't hold the change up.
            records = (record for record in self._state.groups.values() if record.pool == spec.name)
            overtaken = {name for record in records for name, drift in record.drift.items() if drift.overtook}
            contested = {each.field for each in outcome.changes if each.origin is not Origin.CLOUD}
            held = (contested | overtaken) & fields.keys()
            return MergeStatus.BLOCKED if held else MergeStatus.APPLIED
        if outcome.status in (Status.PENDING, Status.ROLLING):
            applies = self._catalog.policies[spec.policy].on_git_change is Action.APPLY
            return MergeStatus.UNDER_WAY if applies else MergeStatus.BLOCKED
        return MergeStatus.BLOCKED


def _by_name(catalog: Catalog) -> dict[str, Pool]:
    return {pool.name: pool for pool in catalog.pools}
