"""The latest decision about every pool, and the state that those decisions add up to."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from bot.core.compare.assessment import with_author
from bot.core.errors import PoolwardenError, TemporaryError
from bot.core.model.catalog import Catalog
from bot.core.model.fields import policy_keys
from bot.core.model.holds import DELETION_LIMIT_HOLD, Hold, manual_hold, queue_hold, window_hold
from bot.core.model.images import ImageHistory
from bot.core.model.manual_holds import ManualHold, ManualHolds
from bot.core.model.merged_changes import MergedChanges
from bot.core.model.outcome import Status
from bot.core.model.policy import Action, Policy
from bot.core.model.pool import Pool
from bot.core.model.state import Record, State
from bot.core.observed.binding import Binding
from bot.core.observed.situation import Decision, Situation
from bot.core.observed.zones import has_nodes_in_dropped_zone
from bot.core.stages.observing import Observation
from bot.engine.defects import defects_as_errors
from bot.engine.pools import slots
from bot.engine.pools.background import Call
from bot.engine.pools.halts import as_halted, asks_the_same
from bot.engine.pools.manual import hold_on, revert_request, with_hold_tags
from bot.engine.pools.observer import Observer
from bot.engine.pools.questions import Questions
from bot.engine.pools.reader import Reader
from bot.engine.pools.records import (
    RecordIndex,
    placeholder_pool,
    slot_of,
    unclaimed,
    without_slot,
    without_tags,
)
from bot.engine.pools.sources import source_of
from bot.engine.pools.stages import Stages
from bot.engine.wiring import Options, Ports

_ONLY_UNDO = Policy("none", Action.REPORT, dict.fromkeys(policy_keys(), Action.IGNORE))


@dataclass(frozen=True, slots=True)
class PoolEntry:
    pool: Pool
    decision: Decision
    situation: Situation | None = None
    """None if it couldn't be read or bound."""
    orphan: bool = False
    """No spec names the group any more, and it is here only to have its guards lifted."""
    record_id: str = ""

    @property
    def hold(self) -> ManualHold | None:
        return (
            next((each.manual for each in self.situation.holds if each.manual), None)
            if self.situation
            else None
        )


class PoolDecisions:
    """A pool whose source keeps it waiting for longer than `patience` stays pending until a `take_up`."""

    def __init__(
        self, ports: Ports, options: Options, default_owner: str, patience: float = math.inf
    ) -> None:
        self._ports, self._selected, self._default_owner = ports, options.pools, default_owner
        self._catalog = Catalog()
        self._specs: set[str] = set()
        """The pools that have a spec, sound or not."""
        self._entries: dict[str, PoolEntry] = {}
        self._reverting = set(options.revert)
        self._halted: dict[str, tuple[Status, str]] = {}
        self._proposed_names: dict[str, str] = {}
        self._records = RecordIndex(State())
        self._retiring: set[str] = set()
        self._reader, self._questions = Reader(ports, patience), Questions(ports.clock, patience)
        self._promised: dict[str, str] = {}
        """The pending pools that were woken for a free slot, each with its policy."""
        self._orphans_due = False
        self._moving: set[str] = set()
        self._troubled: set[str] = set()
        self._decided_at: dict[str, float] = {}
        self.manual_holds = ManualHolds()
        """Set before `read_all`."""
        self.proposed: Collection[str] = ()
        """The pools that have a drift branch. Set before `read_all`."""
        self.stages = Stages(MergedChanges(), Catalog(), {})
        self._deadline = ports.clock.now() + options.wait
        self._observed: dict[str, Observation] = {}
        """The decisions that `stages` has yet to be told of."""
        self.images = ImageHistory()
        """As stored, until the lookups have added to it."""
        self.writing: set[str] = set()
        """The entries whose steps are being performed. A read of them would be out of date as it came."""

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @property
    def entries(self) -> Mapping[str, PoolEntry]:
        """By pool name; orphans by their group's id."""
        return self._entries

    @property
    def state(self) -> State:
        return replace(self._records.state, images=self.images, merged=self.stages.merged)

    @property
    def owner(self) -> str:
        return self._catalog.settings.owner or self._default_owner

    @property
    def forecast_observer(self) -> Observer:
        return self._reader.forecast_observer

    @property
    def pending(self) -> Collection[str]:
        """The entries that wait for a read. They have no steps."""
        return self._reader.pending.keys()

    @property
    def awaited(self) -> set[str]:
        """The pending entries, but for those whose source has timed out and hangs again."""
        return set(self.pending) - self._reader.hopeless if self.pending else set()

    @property
    def unread(self) -> set[str]:
        """The pending entries of which nothing is known since `read_all`."""
        return {key for key in self.pending if key not in self._decided_at}

    @property
    def in_flight(self) -> set[str]:
        """As last decided, with those whose gate may open or whose soak ends while the pass waits."""
        moving, now = self._moving, self._ports.clock.now()
        if now < self._deadline:
            soaking = self.stages.soaked_by(self._deadline) & self._entries.keys()
            moving = moving | self._troubled | {key for key in soaking if not self._entries[key].hold}
        return moving & self._entries.keys()

    @property
    def calls(self) -> list[Call]:
        """When one of these has ended, `take_up` has work."""
        return [*self._reader.calls, *self._questions.calls]

    def older_than(self, age: float) -> set[str]:
        now = self._ports.clock.now()
        return {key for key, at in self._decided_at.items() if now - at > age and key not in self.pending}

    def halt(self, key: str, status: Status, message: str) -> None:
        """Take no more steps for this entry in this pass, while its spec and policy stay as they are."""
        self._halted[key] = status, message

    def note_started(self, key: str) -> None:
        """--revert applies once. From the first step on, the recorded intent carries it."""
        self._reverting.discard(key)

    def note_written(self, key: str, *, failed: bool) -> None:
        """Its steps have all been performed, or one has `failed` in a way that may pass."""
        entry = self._entries[key]
        if failed:
            self._note_failures({entry.pool.name})
        elif record := self._records.records.get(entry.record_id):
            self._records.put(entry.record_id, slots.recovered(record))

    def note_proposed_names(self, names: Mapping[str, str]) -> None:
        """These cloud names are in a pull request, which counts as having reached Git."""
        self._proposed_names = dict(names)

    def amend(self, key: str, edit: Callable[[Record], Record]) -> None:
        """Put what has been learnt elsewhere into a pool's record. Nothing is decided again."""
        entry = self._entries[key]
        if record := self._records.records.get(entry.record_id):
            record = edit(record)
            self._records.put(entry.record_id, record)
            changes = tuple(with_author(change, record) for change in entry.decision.changes)
            self._entries[key] = replace(
                entry, decision=replace(entry.decision, record=record, changes=changes)
            )

    def read_all(self, catalog: Catalog, state: State, *, keep_reads: bool = False) -> None:
        """With `keep_reads`, those under way are still used if the files say what they said."""
        if not (keep_reads and catalog == self._catalog):
            for key in list(self.pending):
                self._finish(key)
            self._reader.start_over(catalog)
        for key in list(self._halted):
            bound_name = self._entries[key].decision.name if key in self._entries else None
            if not asks_the_same(key, bound_name, self._catalog, catalog):
                del self._halted[key]
        self._catalog, self._records, self.images = catalog, RecordIndex(state), state.images
        self._specs = {pool.name for pool in catalog.pools} | {each.pool or "" for each in catalog.problems}
        # A pool whose spec is broken may stay so for days, and must not keep other rollouts queued.
        if catalog.problems:
            sound = {pool.name for pool in catalog.pools}
            for name in {record.pool for record in state.groups.values()} - sound:
                self._records.give_up_slots(name)
        selected = self._selected
        pools = {pool.name: pool for pool in catalog.pools if not selected or pool.name in selected}
        self._entries = {key: entry for key, entry in self._entries.items() if key in pools}
        self._decided_at, self._orphans_due = {}, not selected
        self.stages, self._observed = (
            Stages(state.merged, catalog, self.manual_holds.approvals, self.proposed),
            {},
        )
        self.stages.observe({}, unread=pools)
        self._reader.ask(pools)
        self.take_up()

    def read_again(self, keys: Collection[str]) -> None:
        """Read these entries again, and any whose hold has passed."""
        woken = self._wake_held()
        self._reader.ask({key: self._entries[key].pool for key in keys if key not in self.writing} | woken)
        self.take_up()

    def take_up(self, *, give_up: bool = False) -> None:
        """Decide what has been read. With `give_up`, the pools that aren't `awaited` get their last error."""
        self._advance(give_up=give_up)
        if self._orphans_due:
            self._orphans_due = bool(self.unread)
            self._reader.ask(self._orphans())
            self._advance()
        # One pool's decision can end another's hold, as when a finished rollout frees its slot.
        while woken := self._wake_held():
            self._reader.ask(woken)
            self._advance()

    def _wake_held(self) -> dict[str, Pool]:
        held = {
            key: entry.situation
            for key, entry in self._entries.items()
            if entry.situation
            and entry.situation.holds
            and (entry.decision.status is Status.PENDING or entry.hold or entry.decision.waiting)
        }
        woken = {}
        for key in sorted(held, key=lambda key: slots.turn(held[key].record)):
            situation = held[key]
            if key in self.pending or key in self.writing:
                continue
            policy = situation.policy
            if passed := set(situation.holds) - set(
                self._holds(key, policy, situation.binding, self._entries[key].decision.record)
            ):
                woken[key] = self._entries[key].pool
                # Each free slot wakes one pool, so that a long queue isn't read again for every slot.
                if queue_hold(policy) in passed:
                    self._promised[key] = policy.name
        return woken

    def _holds(self, key: str, policy: Policy, binding: Binding, record: Record | None) -> tuple[Hold, ...]:
        now = self._ports.clock.now()
        manual = hold_on(key, binding, record, self.manual_holds, now)
        free = self._records.free_slots(policy)
        promised = sum(name == policy.name for other, name in self._promised.items() if other != key)
        queued = slot_of(record) != policy.name and free is not None and free <= promised
        at_limit = len(self._retiring) >= self._catalog.settings.max_deletions_per_pass
        holds = (
            manual_hold(manual) if manual else None,
            *self.stages.holds(key, binding),
            window_hold(policy, now),
            queue_hold(policy) if queued else None,
            DELETION_LIMIT_HOLD if at_limit and key not in self._retiring else None,
        )
        return tuple(hold for hold in holds if hold)

    def _orphans(self) -> dict[str, Pool]:
        """Groups that no spec names are forgotten, once any change on them has been undone."""
        entries, records = self._entries.values(), self._records
        bindings = (entry.situation.binding for entry in entries if entry.situation)
        claimed = {group.id for binding in bindings for group in binding.groups}
        claimed |= {entry.record_id for entry in entries}
        unread = [entry.pool for entry in entries if entry.situation is None]
        left = unclaimed(self._catalog, records.records, claimed, unread)
        silent = {source_of(self._reader.pending[key].location) for key in self.unread}
        for source in silent:  # any of its groups may yet prove to be a pool's
            left = {key: each for key, each in left.items() if not source.may_be(source_of(each.location))}
        for group_id, record in left.items():
            records.put(group_id, without_slot(record) if record.intent else None)
        return {group_id: placeholder_pool(record) for group_id, record in left.items() if record.intent}

    def _advance(self, *, give_up: bool = False) -> None:
        reader, records = self._reader, self._records
        if not (self.pending or self.calls):
            return
        failures = reader.advance(self.owner, self.state, give_up=give_up)
        failed = {self._fail(*failure) for failure in failures}
        self._questions.take_ended()
        pools = {key: pool for key, pool in reader.pending.items() if key in reader.ready}
        bindings = {key: reader.binding(key) for key in pools}
        ids = {
            key: records.find(pools[key], binding, self.owner, self._specs)
            for key, binding in bindings.items()
        }
        for key in sorted(bindings, key=lambda key: slots.turn(records.records.get(ids[key]))):
            try:
                with defects_as_errors():
                    self._decide(key, pools[key], bindings[key], ids[key])
            except PoolwardenError as error:
                failed.add(self._fail(key, pools[key], error))
        self._note_failures(failed)
        for key, pool in reader.pending.items():
            self._entries[key] = self._while_pending(key, pool)
        self.stages.observe(self._observed, self.unread)
        self._observed = {}

    def _while_pending(self, key: str, pool: Pool) -> PoolEntry:
        if key in self._decided_at:
            entry = self._entries[key]
            return replace(entry, decision=replace(entry.decision, steps=()))
        # As an error, it has nothing withdrawn or forgotten. As in flight, its merged change gets no verdict.
        message = f"No answer yet from {self._reader.waits_for(key)}."
        return PoolEntry(pool, Decision(Status.ERROR, message, in_flight=True), orphan=key != pool.name)

    def _decide(self, key: str, pool: Pool, binding: Binding, record_id: str) -> None:
        orphan, record, reader = key != pool.name, self._records.records.get(record_id), self._reader
        decided = self._questions.decide(
            key, reader.ready[key], self._situation(key, pool, binding, record), reader.named[pool.location]
        )
        if decided is None:
            return
        situation, decision = decided
        if orphan:
            unfinished = (
                decision.in_flight
                or any(hold.manual for hold in situation.holds)
                or situation.cluster_error
                or any(map(has_nodes_in_dropped_zone, binding.groups))
            )
            if record and not binding.lost_tags:
                record = without_tags(record)  # The bot itself is about to take them off.
            decision = replace(decision, record=record if unfinished else None, name=None)
        elif record is None and not binding.lost_tags:
            self._records.give_up_changes(binding)
        if key in self._halted:
            decision = as_halted(decision, *self._halted[key])
        if decision.record:
            timed = slots.after_decision(
                record, decision.record, has_steps=bool(decision.steps), now=situation.now
            )
            timed = with_hold_tags(timed, situation, self.manual_holds)
            decision = decision if timed is decision.record else replace(decision, record=timed)
        if pool.retire and decision.in_flight:
            self._retiring.add(key)

        self._records.put(record_id, None)
        record_id = decision.group.id if decision.group else record_id
        self._records.put(record_id, decision.record)
        self._conclude(key, PoolEntry(pool, decision, situation, orphan, record_id))

    def _situation(self, key: str, pool: Pool, binding: Binding, record: Record | None) -> Situation:
        policy = self._catalog.policies[pool.policy] if key == pool.name else _ONLY_UNDO
        return Situation(
            pool,
            policy,
            self.owner,
            self._ports.clock.now(),
            binding,
            record,
            recorded_name=self._proposed_names.get(key, pool.cloud_name),
            revert=key in self._reverting,
            revert_request=revert_request(key, record, self.manual_holds, self._ports.clock.now()),
            holds=self._holds(key, policy, binding, record),
            made_again=self._records.has_earlier_life(binding),
            staging=self.stages.staging(key, binding),
        )

    def _fail(self, key: str, pool: Pool, error: PoolwardenError) -> str:
        temporary = isinstance(error, TemporaryError)
        if not temporary:
            self._records.give_up_slots(pool.name)  # it may be days until someone mends it
        decision = Decision(Status.ERROR, str(error), in_flight=temporary and key in self._moving)
        self._conclude(key, PoolEntry(pool, decision, orphan=key != pool.name))
        return pool.name

    def _note_failures(self, pools: Collection[str]) -> None:
        slots.note_failures(self._records, pools, self._catalog.policies, self._ports.clock.now())

    def _conclude(self, key: str, entry: PoolEntry) -> None:
        self._entries[key], self._decided_at[key] = entry, self._ports.clock.now()
        moving = entry.decision.in_flight or entry.decision.steps
        (self._moving.add if moving else self._moving.discard)(key)
        record = entry.decision.record
        is_troubled = record and record.trouble and entry.decision.status is Status.PENDING and not entry.hold
        (self._troubled.add if is_troubled else self._troubled.discard)(key)
        self._observed[key] = entry.situation, entry.decision
        self._finish(key)

    def _finish(self, key: str) -> None:
        self._reader.finish(key)
        self._questions.drop(key)
        self._promised.pop(key, None)
