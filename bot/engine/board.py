"""The board: the latest decision about every pool, and the state that those decisions add up to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from bot.core.binding import Binding, bind, is_ours
from bot.core.catalog import Catalog
from bot.core.decide import decide
from bot.core.errors import PoolwardenError, TemporaryError
from bot.core.outcome import Status
from bot.core.policy import DRIFT_KEYS, Action, Policy
from bot.core.pool import Pool, Source
from bot.core.ports.cloud import Sighting
from bot.core.situation import Decision, Situation
from bot.core.state import Record, State
from bot.engine.observer import Observer
from bot.engine.wiring import Options, Ports

_HANDS_OFF = Policy("none", Action.REPORT, dict.fromkeys(DRIFT_KEYS, Action.IGNORE))


@dataclass(frozen=True, slots=True)
class Entry:
    pool: Pool
    decision: Decision
    situation: Situation | None = None
    """None if it couldn't be read or bound."""
    orphan: bool = False
    """No spec names the group any more, and it is here only to have its guards lifted."""


class Board:
    def __init__(self, ports: Ports, options: Options, default_owner: str) -> None:
        self._ports, self._selected, self._default_owner = ports, options.pools, default_owner
        self.catalog = Catalog()
        self.entries: dict[str, Entry] = {}
        """By pool name; orphans by their group's id."""
        self.records: dict[str, Record] = {}
        self.reverting = set(options.revert)
        self.halted: dict[str, tuple[Status, str]] = {}
        """Entries that take no more steps in this pass."""
        self.proposed_names: dict[str, str] = {}
        self._retiring: set[str] = set()
        self._reserved_names: frozenset[str] = frozenset()

    @property
    def state(self) -> State:
        return State(dict(self.records))

    @property
    def owner(self) -> str:
        return self.catalog.settings.owner or self._default_owner

    def read_all(self, catalog: Catalog, state: State) -> None:
        self.catalog, self.records = catalog, dict(state.groups)
        names = (name for pool in catalog.pools for name in (pool.cloud_name, pool.rollout.temporary_name))
        self._reserved_names = frozenset(name.casefold() for name in names if name)
        pools = {
            pool.name: pool for pool in catalog.pools if not self._selected or pool.name in self._selected
        }
        self.entries = {key: entry for key, entry in self.entries.items() if key in pools}
        self._appraise(pools)
        if not self._selected:
            self._appraise(dict(self._orphans()))

    def read_again(self, keys: Collection[str]) -> None:
        self._appraise({key: self.entries[key].pool for key in keys})
        # A rollout that has ended lets a queued one in, and only then is that one worth a read.
        while admitted := self._admitted():
            self._appraise(admitted)

    def _admitted(self) -> dict[str, Pool]:
        used, admitted = self._slots_used(), {}
        for key, entry in self.entries.items():
            situation = entry.situation
            if situation and not situation.slot_free and entry.decision.status is Status.PENDING:
                policy = situation.policy
                if used[policy.name] < (policy.limits.max_concurrent_rollouts or 0):
                    used[policy.name] += 1
                    admitted[key] = entry.pool
        return admitted

    def _slots_used(self) -> Counter[str]:
        intents = (record.intent for record in self.records.values())
        return Counter(intent.policy for intent in intents if intent and intent.holds_slot)

    def _appraise(self, pools: dict[str, Pool]) -> None:
        if not pools:
            return
        observer, state = Observer(self._ports), self.state
        bound: dict[str, tuple[Binding, Sighting]] = {}
        for (key, pool), sighting in zip(pools.items(), observer.sight(list(pools.values())), strict=True):
            try:
                if isinstance(sighting, PoolwardenError):
                    raise sighting
                bound[key] = bind(pool, sighting, self.owner, state), sighting
            except PoolwardenError as error:
                self._fail(key, pool, error)
        for key, clash in list(self._double_claims(pools, bound)):
            self._fail(key, pools[key], clash)
            bound.pop(key, None)

        by_pool = defaultdict(list)
        for group_id, record in self.records.items():
            by_pool[record.pool].append(group_id)
        found = {key: self._record_id(pools[key], bound[key][0], by_pool[pools[key].name]) for key in bound}
        slots = self._slots_used()
        # Those under way go first, so that a slot that they give up is free for the rest.
        for key in sorted(bound, key=lambda key: _slot(self.records.get(found[key])) is None):
            try:
                self._decide(observer, key, pools[key], bound[key], found[key], slots)
            except PoolwardenError as error:
                self._fail(key, pools[key], error)

    def _record_id(self, pool: Pool, binding: Binding, own_records: Sequence[str]) -> str:
        """Where the state keeps what it knows of this pool: under its group, or one that it has just left."""
        if known := next((group.id for group in binding.groups if group.id in self.records), None):
            return known
        for group_id in own_records:
            record = self.records[group_id]
            if record.location != pool.location:
                continue
            if (
                binding.group is None
                and (pool.cloud_name or record.name).casefold() == record.name.casefold()
            ):
                return group_id
            if (
                binding.group
                and record.intent
                and record.intent.move
                and is_ours(binding.group, pool.name, self.owner)
            ):
                return group_id
        return ""

    def _decide(
        self,
        observer: Observer,
        key: str,
        pool: Pool,
        seen: tuple[Binding, Sighting],
        record_id: str,
        slots: Counter[str],
    ) -> None:
        binding, sighting = seen
        orphan, record = key != pool.name, self.records.get(record_id)
        policy = _HANDS_OFF if orphan else self.catalog.policies[pool.policy]
        limit = policy.limits.max_concurrent_rollouts
        temporary = sighting.named.get(pool.rollout.temporary_name or "")
        situation = observer.complete(
            Situation(
                pool,
                policy,
                self.owner,
                self._ports.clock.now(),
                binding,
                record,
                recorded_name=self.proposed_names.get(key, pool.cloud_name),
                revert=key in self.reverting,
                slot_free=limit is None or _slot(record) == policy.name or slots[policy.name] < limit,
                may_retire=key in self._retiring
                or len(self._retiring) < self.catalog.settings.max_deletions_per_pass,
                temporary_name_taken=temporary is not None and temporary not in binding.groups,
            )
        )
        while question := (decision := decide(situation)).question:
            situation = observer.answer(situation, question, self._reserved_names)
        if key in self.halted:
            decision = _halted(decision, *self.halted[key])
        if orphan:
            decision = replace(
                decision, record=record if decision.acts or situation.cluster_error else None, name=None
            )
        if pool.retire and decision.in_flight:
            self._retiring.add(key)

        self.records.pop(record_id, None)
        if decision.record:
            self.records[decision.group.id if decision.group else record_id] = decision.record
        slots.subtract(filter(None, [_slot(record)]))
        slots.update(filter(None, [_slot(decision.record)]))
        self.entries[key] = Entry(pool, decision, situation, orphan)

    def _fail(self, key: str, pool: Pool, error: PoolwardenError) -> None:
        before = self.entries.get(key)
        retry = before is not None and before.decision.in_flight and isinstance(error, TemporaryError)
        self.entries[key] = Entry(
            pool, Decision(Status.ERROR, str(error), in_flight=retry), orphan=key != pool.name
        )

    def _double_claims(
        self, pools: dict[str, Pool], bound: dict[str, tuple[Binding, Sighting]]
    ) -> Iterator[tuple[str, PoolwardenError]]:
        """A pool that names its group keeps it against one that only found it."""
        named = {
            (pool.location, pool.cloud_name.casefold()): pool
            for pool in self.catalog.pools
            if pool.cloud_name
        }
        claims = defaultdict(list)
        for key, (binding, _) in bound.items():
            for group in binding.groups:
                claims[group.id].append(pools[key])
        for key, (binding, _) in bound.items():
            pool = pools[key]
            for group in binding.groups:
                others = [*claims[group.id], named.get((pool.location, group.name.casefold()), pool)]
                rivals = {
                    each.name
                    for each in others
                    if each.name != pool.name and (each.cloud_name or not pool.cloud_name)
                }
                if rivals:
                    cause = f"{group.name} is also the group of pool {', '.join(sorted(rivals))}"
                    yield key, PoolwardenError(f"{cause}. Give each pool its own cloudName.")

    def _orphans(self) -> Iterator[tuple[str, Pool]]:
        """Forget the groups that no spec names any more, once any guards on them are lifted."""
        claimed = {
            group.id
            for entry in self.entries.values()
            if entry.situation
            for group in entry.situation.binding.groups
        }
        remembered = {id(entry.decision.record) for entry in self.entries.values()}
        unread = [entry.pool for entry in self.entries.values() if entry.situation is None]
        unread_places = {pool.location for pool in unread}
        doubtful = {pool.name for pool in unread} | {problem.pool for problem in self.catalog.problems}
        # A broken file, or a broken pool under a new name, may be the one that names the group.
        if {problem.pool for problem in self.catalog.problems} - {
            record.pool for record in self.records.values()
        }:
            return
        for group_id, record in list(self.records.items()):
            kept = group_id in claimed or id(record) in remembered or record.retired
            if kept or record.pool in doubtful or record.location in unread_places:
                continue
            if record.intent is None:
                del self.records[group_id]
            else:
                self.records[group_id] = replace(record, intent=replace(record.intent, holds_slot=False))
                yield (
                    group_id,
                    Pool(
                        record.pool,
                        record.location,
                        Source("", 0),
                        record.name,
                        context=record.intent.context,
                    ),
                )


def _slot(record: Record | None) -> str | None:
    return record.intent.policy if record and record.intent and record.intent.holds_slot else None


def _halted(decision: Decision, status: Status, message: str) -> Decision:
    record = decision.record
    if record and record.intent:
        record = replace(record, intent=replace(record.intent, holds_slot=False))
    return replace(decision, status=status, message=message, acts=(), in_flight=False, record=record)
