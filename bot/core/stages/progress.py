"""Each open change as people see it: in `plan`, `status`, the dashboard and the merged pull request."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from bot.core.model.catalog import Catalog
from bot.core.model.manual_holds import Approval
from bot.core.model.merged_changes import MergedChange, PartStatus
from bot.core.model.outcome import Outcome, PoolOutcome
from bot.core.model.pool import Pool
from bot.core.model.stage_progress import ChangeProgress, StageProgress, StageStatus
from bot.core.model.stages import Stage
from bot.core.stages.order import LEFT, STUCK, CatalogIndex, Order
from bot.core.values import Value


def open_orders(
    changes: Iterable[MergedChange], catalog: Catalog, approvals: Mapping[str, Approval]
) -> list[Order]:
    specs = CatalogIndex(catalog)
    return [order for change in changes if (order := Order(change, specs, approvals)).is_open]


def staged_progress(orders: Iterable[Order], pools: Collection[str] = ()) -> tuple[ChangeProgress, ...]:
    """Of those with any of `pools`, if given. One with no staged pool is shown only once it fails."""
    chosen = (order for order in orders if not pools or any(name in pools for name in order.change.pools))
    return tuple(
        progress_of(order) for order in chosen if order.failures or any(map(order.stage, order.change.pools))
    )


def progress_of(order: Order) -> ChangeProgress:
    change, by_stage = order.change, defaultdict[Stage | None, list[str]](list)
    values: dict[str, list[Value]] = defaultdict(list)
    for name, part in sorted(change.pools.items()):
        by_stage[order.stage(name)].append(name)
        for field, each in part.fields.items():
            values[field] += [] if each.after in values[field] else [each.after]
    stages = (stage for stage in (*order.specs.stages, None) if stage in by_stage)
    return ChangeProgress(
        change.commit,
        change.pull or None,
        {field: tuple(each) for field, each in values.items()},
        tuple(_stage(order, stage, by_stage[stage]) for stage in stages),
        order.failures,
        is_rollback=any(part.rolls_back for part in change.pools.values()),
    )


def _stage(order: Order, stage: Stage | None, names: Sequence[str]) -> StageProgress:
    pools = {name: order.statuses[name] for name in names}
    approval = order.approvals.get(stage.name) if stage else None
    progress = StageProgress(
        stage, StageStatus.ROLLING, pools, approved_by=(approval and approval.by) or None
    )
    notes = {name: order.change.pools[name].waits_for for name in names if pools[name] not in LEFT}
    progress = replace(progress, notes={name: note for name, note in notes.items() if note})
    wait = order.wait(stage) if stage and any(map(order.may_wait, names)) else None
    unproved = {name: status for name, status in pools.items() if not order.has_proved(name)}
    if any(name in order.failures for name in names):
        return replace(progress, status=StageStatus.STOPPED, takes_approval=wait is not None)
    if wait:
        return replace(
            progress,
            status=StageStatus.AWAITING_APPROVAL if wait.only_approval else StageStatus.WAITING,
            waits_for="" if wait.only_approval else wait.reason,
            until=wait.until,
            takes_approval=wait.stuck or wait.only_approval,
        )
    going = {
        name: status for name, status in unproved.items() if status not in (PartStatus.DONE, PartStatus.EMPTY)
    }
    if not going:
        return replace(progress, status=StageStatus.DONE)
    if all(status is PartStatus.WAITING for status in going.values()):
        return replace(progress, status=StageStatus.PENDING)
    if all(status in STUCK for status in going.values()):
        return replace(progress, status=StageStatus.STOPPED)
    if all(status is PartStatus.SOAKING or status in LEFT for status in going.values()):
        ends = [order.soak_ends(name) for name, status in going.items() if status is PartStatus.SOAKING]
        if None in ends:
            return replace(
                progress, status=StageStatus.SOAKING, waits_for="the soak counts only while all is well"
            )
        return replace(progress, status=StageStatus.SOAKING, until=max(each or 0.0 for each in ends))
    has_begun = any(status not in (PartStatus.PENDING, PartStatus.UNSEEN) for status in pools.values())
    return progress if has_begun else replace(progress, status=StageStatus.PENDING)


def with_estimates(outcome: Outcome, catalog: Catalog, now: float) -> Outcome:
    """For an outcome whose pools have their forecasts."""
    outcomes = {pool.name: pool for pool in outcome.pools}
    return replace(outcome, staged=tuple(_estimated(each, outcomes, catalog, now) for each in outcome.staged))


def _estimated(
    progress: ChangeProgress, outcomes: Mapping[str, PoolOutcome], catalog: Catalog, now: float
) -> ChangeProgress:
    pools = {pool.name: pool for pool in catalog.pools}
    stages = (
        _with_estimate(each, outcomes, pools, catalog, now, progress.is_rollback) for each in progress.stages
    )
    return replace(progress, stages=tuple(stages))


def _with_estimate(
    stage: StageProgress,
    outcomes: Mapping[str, PoolOutcome],
    pools: Mapping[str, Pool],
    catalog: Catalog,
    now: float,
    is_rollback: bool,
) -> StageProgress:
    due = [
        name
        for name, status in stage.pools.items()
        if status not in (*LEFT, PartStatus.DONE, PartStatus.SOAKING)
    ]
    if any(name not in outcomes or name not in pools for name in due):
        return stage
    waves = {name: forecast.waves if (forecast := outcomes[name].forecast) else 0 for name in due}
    by_policy: dict[str, list[float]] = defaultdict(list)
    for name in due:
        by_policy[pools[name].policy].append(waves[name] * _least_per_wave(pools[name]))
    rolling = [0.0]
    for policy, times in by_policy.items():
        slots = catalog.policies[policy].limits.max_concurrent_rollouts or len(times)
        rolling.append(max(*times, sum(times) / slots))
    soak = (
        stage.stage.soak if stage.stage and stage.status is not StageStatus.DONE and not is_rollback else 0.0
    )
    if stage.status is StageStatus.SOAKING and stage.until is not None:
        soak = max(0.0, stage.until - now)
    return replace(stage, waves=sum(waves.values()), least_time=max(rolling) + soak)


def _least_per_wave(pool: Pool) -> float:
    """What the spec itself asks for. Booting and draining come on top."""
    drains = pool.context is not None and pool.rollout.drain
    return max(pool.rollout.min_ready, pool.rollout.connection_drain if drains else 0.0)
