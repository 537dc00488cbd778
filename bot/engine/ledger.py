"""The state as a pass works on it: which record is whose, and which rollouts hold a slot."""

from collections import Counter, defaultdict
from dataclasses import replace

from bot.core.binding import Binding, is_ours
from bot.core.policy import Policy
from bot.core.pool import Pool
from bot.core.state import Record, State


class Ledger:
    def __init__(self, state: State) -> None:
        self.records: dict[str, Record] = {}
        """By group id."""
        self._by_pool: dict[str, set[str]] = defaultdict(set)
        self._slots: Counter[str | None] = Counter()
        for group_id, record in state.groups.items():
            self.put(group_id, record)

    @property
    def state(self) -> State:
        return State(dict(self.records))

    def put(self, group_id: str, record: Record | None) -> None:
        if before := self.records.pop(group_id, None):
            self._by_pool[before.pool].discard(group_id)
            self._slots[slot_of(before)] -= 1
        if record:
            self.records[group_id] = record
            self._by_pool[record.pool].add(group_id)
            self._slots[slot_of(record)] += 1

    def find(self, pool: Pool, binding: Binding, owner: str) -> str:
        """The id under which the pool is remembered: its group's, or that of one it has lost. Else empty."""
        if known := next((group.id for group in binding.groups if group.id in self.records), None):
            return known
        for group_id in sorted(self._by_pool[pool.name]):
            record = self.records[group_id]
            if binding.group is None:
                lost = (pool.cloud_name or record.name).casefold() == record.name.casefold()
            else:
                lost = bool(record.intent and record.intent.move) and is_ours(binding.group, pool.name, owner)
            if lost and record.location == pool.location:
                return group_id
        return ""

    def free_slots(self, policy: Policy) -> int | None:
        """None if the policy sets no limit."""
        limit = policy.limits.max_concurrent_rollouts
        return None if limit is None else max(0, limit - self._slots[policy.name])

    def give_up_slots(self, pool: str) -> None:
        for group_id in list(self._by_pool[pool]):
            self.put(group_id, without_slot(self.records[group_id]))


def slot_of(record: Record | None) -> str | None:
    """The policy whose maxConcurrentRollouts it counts against."""
    return record.intent.policy if record and record.intent and record.intent.holds_slot else None


def without_slot(record: Record) -> Record:
    return replace(record, intent=replace(record.intent, holds_slot=False)) if record.intent else record
