"""Placing and ending holds, for the commands and for comments alike. Each edit drops the expired ones."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.durations import format_duration
from bot.core.errors import PoolwardenError
from bot.core.model.manual_holds import EVERY_POOL, LONGEST_HOLD, LONGEST_REASON, ManualHold, ManualHolds


def check_hold(seconds: float, reason: str) -> None:
    if not 0 < seconds <= LONGEST_HOLD:
        raise PoolwardenError(
            f"A hold must last more than 0 and at most {format_duration(LONGEST_HOLD)}. "
            "Give a time such as 6h, and hold again if that proves too short."
        )
    if len(reason) > LONGEST_REASON:
        raise PoolwardenError(
            f"The reason has {len(reason):,} characters, and the limit is {LONGEST_REASON}. Shorten it."
        )
    if reason.encode(errors="replace").decode() != reason:
        raise PoolwardenError("The reason holds bytes that aren't UTF-8. Remove them.")


def with_hold(holds: ManualHolds, pools: Sequence[str], hold: ManualHold) -> ManualHolds:
    """It replaces each pool's own hold. One on EVERY_POOL covers the released pools again.

    It cancels a revert that hasn't begun, which nobody would expect hours later.
    """
    holds = unexpired(holds, hold.since)
    released = [] if EVERY_POOL in pools else holds.released
    reverts = {pool: each for pool, each in holds.reverts.items() if not {pool, EVERY_POOL} & set(pools)}
    return replace(holds, pools=holds.pools | dict.fromkeys(pools, hold), released=released, reverts=reverts)


def without_hold(holds: ManualHolds, pools: Sequence[str], now: float) -> ManualHolds:
    """EVERY_POOL ends them all. Any other pool is also let out of the hold on every pool."""
    if EVERY_POOL in pools:
        return replace(holds, pools={}, released=[])
    holds, named = unexpired(holds, now), set(pools)
    kept = {pool: hold for pool, hold in holds.pools.items() if pool not in named}
    return replace(
        holds, pools=kept, released=sorted({*holds.released, *named}) if EVERY_POOL in kept else []
    )


def unexpired(holds: ManualHolds, now: float) -> ManualHolds:
    pools = {pool: hold for pool, hold in holds.pools.items() if hold.applies(now)}
    return replace(holds, pools=pools, released=holds.released if EVERY_POOL in pools else [])
