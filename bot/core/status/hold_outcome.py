"""What `hold` and `release` have done to each pool, and what still holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.durations import format_time
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.state import State
from bot.core.observed.hold_tag import HOLD_TAG
from bot.core.status.standing import held_by_tags, longest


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
    now, tags = hold.since, held_by_tags(state, hold.since)
    for pool in pools:
        sentences = [f"Held until {format_time(hold.ends)}."]
        if (old := before.pools.get(pool)) and old.applies(now):
            verb = "shortens" if old.ends > hold.ends else "replaces"
            sentences.append(f"This {verb} the hold {_described(old)}.")
        if pool == EVERY_POOL and before.released and before.on(pool, now):
            sentences.append("The pools that were released from that one are held again.")
        last = longest(after.on(pool, now), tags.get(pool)) or hold
        if last.ends > hold.ends:
            sentences.append(_still_held(last, "After that it is"))
        yield HoldChange(pool, " ".join(sentences), last, longest(before.on(pool, now), tags.get(pool)))


def after_release(
    before: ManualHolds, after: ManualHolds, state: State, pools: Sequence[str], now: float
) -> Iterator[HoldChange]:
    tags = held_by_tags(state, now)
    if EVERY_POOL in pools:
        held = {pool for pool, hold in before.pools.items() if hold.applies(now)}
        pools = sorted(held | tags.keys())
    for pool in pools:
        ended, left = before.on(pool, now), longest(after.on(pool, now), tags.get(pool))
        sentences = [f"Released from the hold {_described(ended)}."] if ended else []
        if left:
            sentences.append(_still_held(left, "It is"))
        yield HoldChange(pool, " ".join(sentences) or "It wasn't held.", left, longest(ended, tags.get(pool)))


def _described(hold: ManualHold) -> str:
    by, reason = f"by {hold.by} " if hold.by else "", f" ({hold.reason})" if hold.reason else ""
    return f"{by}until {format_time(hold.ends)}{reason}"


def _still_held(hold: ManualHold, subject: str) -> str:
    if not hold.tag_on:
        return f"{subject} still under the hold on every pool, {_described(hold)}."
    return (
        f"{subject} still held until {format_time(hold.ends)} by the tag {HOLD_TAG} "
        f"on {hold.tag_on}, as last recorded. Only removing the tag ends that sooner."
    )
