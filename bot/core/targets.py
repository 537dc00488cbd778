"""From the fields that policy lets the bot change to the numbers and the model that it is to reach."""

from collections.abc import Mapping, Sequence

from bot.core.arithmetic import Budget
from bot.core.origin import Finding
from bot.core.pool import Amount, Pool
from bot.core.situation import Situation
from bot.core.steps import Remodel
from bot.core.values import COUNT, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS, Value, clamp, is_setting


def sizes_to_reach(aimed: Sequence[Finding], live: Mapping[str, Value]) -> tuple[int, int | None, int | None]:
    """(count, min, max). A count that Git sets widens the bounds; otherwise the bounds hold the count."""
    git = {finding.field: finding.reading.git for finding in aimed if finding.reading.live is not None}
    lowest, highest = git.get(MIN, live[MIN]), git.get(MAX, live[MAX])
    count = git.get(COUNT, live[COUNT]) or 0
    if COUNT not in git and live[COUNT] is not None:
        # A bound that Git sets wins over one that has drifted.
        count = clamp(clamp(count, lowest, highest), git.get(MIN), git.get(MAX))
    return (
        count,
        None if lowest is None else min(lowest, count),
        None if highest is None else max(highest, count),
    )


def model_of(values: Mapping[str, Value]) -> Remodel | None:
    model = Remodel(
        sku=tuple(values[SKU]) if SKU in values else None,
        subnets=tuple(values[SUBNETS]) if SUBNETS in values else None,
        settings={
            name.removeprefix(SETTING_PREFIX): value for name, value in values.items() if is_setting(name)
        },
    )
    return None if model == Remodel() else model


def rollout_budget(pool: Pool, target: int, *, by_successor: bool, old_nodes: int) -> Budget:
    rollout = pool.rollout
    default = Amount(100, percent=True) if by_successor else Amount(1)
    budget = Budget.of(target, rollout.max_surge or default, rollout.max_unavailable)
    if by_successor and rollout.max_surge is None:
        return Budget(target, max(budget.surge, old_nodes), budget.unavailable)
    return budget


def gate_for(situation: Situation, *, needs_slot: bool) -> str | None:
    policy = situation.policy
    if opening := policy.next_window(situation.now):
        return f"Waiting for the next window of policy {policy.name}, {opening:%a %d %b %H:%M %Z}."
    if needs_slot and not situation.slot_free:
        limit = policy.limits.max_concurrent_rollouts
        return f"Queued: policy {policy.name} runs at most {limit} at once (maxConcurrentRollouts)."
    return None
