"""What `hold` and `release` have done to each pool, and what still holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.durations import format_time
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.state import State
from bot.core.status.standing import hold_on, tag_hold


@dataclass(frozen=True, slots=True)
class HoldChange:
    name: str
    """EVERY_POOL for the hold on them all."""
    message: str
    hold: ManualHold | None
    """What holds it now, which may be another hold than the one just placed."""
    before: ManualHold | None


@dataclass(frozen=True, slots=True)
class HoldOutcome:
    pools: tuple[HoldChange, ...] = ()
    notes: tuple[str, ...] = ()


def after_hold(
    before: ManualHolds, after: ManualHolds, state: State, pools: Sequence[str], hold: ManualHold
) -> Iterator[HoldChange]:
    now = hold.since
    for pool in pools:
        sentences = [f"Held until {format_time(hold.ends)}."]
        if (old := before.pools.get(pool)) and old.applies(now):
            verb = "shortens" if old.ends > hold.ends else "replaces"
            sentences.append(f"This {verb} the hold {_described(old)}.")
        if pool == EVERY_POOL and before.released and before.on(pool, now):
            sentences.append("The pools that were released from that one are held again.")
        longest = hold_on(state, after, pool, now) or hold
        if longest.ends > hold.ends:
            sentences.append(_still_held(longest, "After that it is"))
        yield HoldChange(pool, " ".join(sentences), longest, hold_on(state, before, pool, now))


def after_release(
    before: ManualHolds, after: ManualHolds, state: State, pools: Sequence[str], now: float
) -> Iterator[HoldChange]:
    if EVERY_POOL in pools:
        held = {pool for pool, hold in before.pools.items() if hold.applies(now)}
        pools = sorted(held | {pool for pool in state.reports if tag_hold(state, pool, now)})
    for pool in pools:
        ended, left = before.on(pool, now), hold_on(state, after, pool, now)
        sentences = [f"Released from the hold {_described(ended)}."] if ended else []
        if left:
            sentences.append(_still_held(left, "It is"))
        yield HoldChange(
            pool, " ".join(sentences) or "It wasn't held.", left, hold_on(state, before, pool, now)
        )


def _described(hold: ManualHold) -> str:
    by, reason = f"by {hold.by} " if hold.by else "", f" ({hold.reason})" if hold.reason else ""
    return f"{by}until {format_time(hold.ends)}{reason}"


def _still_held(hold: ManualHold, subject: str) -> str:
    if not hold.tag_on:
        return f"{subject} still under the hold on every pool, {_described(hold)}."
    return (
        f"{subject} still held until {format_time(hold.ends)} by the tag poolwarden-hold-until "
        f"on {hold.tag_on}, as last recorded. Only removing the tag ends that sooner."
    )
