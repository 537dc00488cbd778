"""`approve`, for the command and for comments alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.manual_holds import Approval, ManualHolds, approval_key
from bot.core.model.merged_changes import MergedChange, PartStatus
from bot.core.model.stages import Stage
from bot.core.stages.order import LEFT, STUCK, Order
from bot.core.stages.progress import open_orders
from bot.core.text import listed

KEPT_FOR: Final = 180 * 86400.0


@dataclass(frozen=True, slots=True)
class ApprovalOutcome:
    stage: str
    commit: str
    pull: int | None
    pools: tuple[str, ...]
    """Those that wait at the stage."""
    waived: tuple[str, ...]
    """The pools whose proof it no longer waits for."""
    message: str


def approve(
    holds: ManualHolds,
    changes: Sequence[MergedChange],
    catalog: Catalog,
    stage_name: str,
    *,
    by: str,
    now: float,
    commit: str = "",
) -> tuple[ManualHolds, ApprovalOutcome]:
    """Raises PoolwardenError unless exactly one of `changes` waits at that stage."""
    stage = _stage(catalog, stage_name)
    order = _waiting(open_orders(changes, catalog, holds.approvals), stage, commit)
    wait, before = order.wait(stage), order.approvals.get(stage.name)
    assert wait
    waived = _to_waive(order, stage, is_stuck=wait.stuck)
    overridden = [name for name in waived if name in order.failures or order.statuses[name] in LEFT]
    before = before or Approval(by, now)
    approval = Approval(by, now, sorted({*before.waived, *waived}), sorted({*before.overridden, *overridden}))
    kept = {key: each for key, each in holds.approvals.items() if now - each.at < KEPT_FOR}
    change, pools = order.change, _pools(order, stage)
    message = f"Approved {describe(change)} for stage {stage.name} ({listed(pools, 10)})."
    approvals = kept | {approval_key(change.commit, stage.name): approval}
    if waived:
        message += f" That accepts it although it is unproved on {listed(waived, 10)}."
    if left := Order(change, order.specs, approvals).wait(stage):
        message += f" It still waits, as {left.reason}."
    return (
        replace(holds, approvals=approvals),
        ApprovalOutcome(stage.name, change.commit, change.pull or None, tuple(pools), tuple(waived), message),
    )


def _to_waive(order: Order, stage: Stage, *, is_stuck: bool) -> list[str]:
    """Where a stage asks for approval, giving it early skips nothing, however many people do."""
    unproved = [name for name in order.earlier(stage) if not order.has_proved(name)]
    failed = order.failures.keys() - order.overridden(stage)
    stuck = [name for name in unproved if order.statuses[name] in STUCK]
    if stage.approval and not is_stuck:
        return []
    if stage.approval and not failed and all(order.statuses[name] is PartStatus.ERROR for name in stuck):
        return sorted(stuck)  # A read may have failed only once, which says nothing against the others.
    return sorted({*unproved, *failed})


def describe(change: MergedChange) -> str:
    return f"commit {change.commit[:10]}" + (f" (pull request {change.pull})" if change.pull else "")


def _stage(catalog: Catalog, name: str) -> Stage:
    stages = catalog.settings.stages
    if stage := next((each for each in stages if each.name.casefold() == name.casefold()), None):
        return stage
    names = listed([each.name for each in stages], 20)
    if not stages:
        raise PoolwardenError("poolwarden.yaml names no stages, or can't be read, so nothing waits.")
    raise PoolwardenError(f"No stage is named {name[:70]!r}. The stages are {names}.")


def _pools(order: Order, stage: Stage) -> list[str]:
    return sorted(name for name in order.change.pools if order.stage(name) == stage and order.may_wait(name))


def _waiting(orders: Sequence[Order], stage: Stage, commit: str) -> Order:
    waiting = [order for order in orders if _pools(order, stage) and order.wait(stage)]
    chosen = [order for order in waiting if order.change.commit.startswith(commit.lower())]
    if len(chosen) == 1:
        return chosen[0]
    if not waiting:
        raise PoolwardenError(
            f"No change waits at stage {stage.name}. A merge waits only once a pass has seen it, "
            "and an approval that was given still stands."
        )
    names = listed([describe(order.change) for order in waiting], 10)
    raise PoolwardenError(
        f"At stage {stage.name} these wait: {names}. Name one with --commit, or approve on its pull request."
    )


def as_shown(stored: MergedChange, now: MergedChange) -> MergedChange:
    """A comment overrides only trouble that its writer can have been told of, and that still lasts."""
    pools = {
        name: stored.pools.get(name, part) if part.failure or part.status in STUCK else part
        for name, part in now.pools.items()
    }
    return replace(now, pools=pools)
