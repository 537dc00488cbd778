"""`reconcile`: read, and if anything is due take the lease, read again, record, perform, and repeat."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Final

from bot.core.catalog import Problem
from bot.core.errors import Conflict, LeaseHeld, LeaseLost, PoolwardenError, TemporaryError
from bot.core.outcome import Outcome, PoolOutcome, Status
from bot.core.ports.forge import Forge
from bot.core.ports.repo import Repository, Snapshot, Writer
from bot.core.ports.wording import Wording
from bot.core.state import State
from bot.engine.audit import differs_beyond_timers, log_message
from bot.engine.board import Board, Entry
from bot.engine.edits import DRIFT_TOPIC, NAMES_TOPIC
from bot.engine.herald import Chore, Herald
from bot.engine.observer import Observer
from bot.engine.performer import Performer, is_harmless
from bot.engine.proposals import ProposalDesk
from bot.engine.scribe import Scribe
from bot.engine.summary import describe, summarise, with_forecast, with_name_due
from bot.engine.wiring import Options, Ports

PUSH_RACES: Final = 5
TIMERS_SAVED_EVERY: Final = 300.0
LEASE_CHECKED_EVERY: Final = 10.0
NOTICES_ONLY: Final = "Keep track of comments and the dashboard"


class Pass:
    """One run of `reconcile`. Nothing in it outlives `run`: the next pass starts from Git and the cloud."""

    def __init__(
        self, ports: Ports, repository: Repository, forge: Forge | None, wording: Wording, options: Options
    ) -> None:
        self._ports, self._repository, self._options = ports, repository, options
        self._board = Board(ports, options, repository.default_owner)
        self._performer = Performer(ports, self._board)
        self._scribe = Scribe(ports, options, self._board, ProposalDesk(repository, forge), wording)
        self._herald = Herald(ports, options, self._board, repository, forge, wording)
        self._deadline = ports.clock.now() + options.wait
        self._writer: Writer | None = None
        self._trouble: PoolwardenError | None = None
        """What kept the last round from its work."""
        self._races = 0
        self._saved_at = ports.clock.now()
        self._snapshot: Snapshot
        self._saved = State()

    def run(self) -> Outcome:
        """Raises PoolwardenError if the repository can't be read at all."""
        self._read_everything(self._first_fetch())
        if self._options.dry_run:
            return self._outcome()
        try:
            self._work(self._write_what_is_due)
            while self._should_wait():
                self._work(self._wait_and_step)
            if self._writer and self._trouble is None:
                self._work(self._save_state)
        finally:
            if self._writer:
                self._writer.release()
        return self._outcome()

    def _work(self, stage: Callable[[], None]) -> None:
        try:
            stage()
            self._trouble = None
        except PoolwardenError as error:
            self._trouble = error
            if isinstance(error, LeaseLost):
                self._writer = None

    def _first_fetch(self) -> Snapshot:
        self._ports.progress.phase("Fetching the repository")
        snapshot = self._repository.fetch()
        settings = self._ports.specs.settings(snapshot.tree)
        if settings and settings.base_branch not in (None, snapshot.base_branch):
            return self._repository.fetch(settings.base_branch)
        return snapshot

    def _fetch(self) -> Snapshot:
        return self._repository.fetch(self._snapshot.base_branch)

    def _read_everything(self, snapshot: Snapshot, state: State | None = None) -> None:
        self._snapshot, self._saved = snapshot, snapshot.state
        catalog = self._ports.specs.load(snapshot.tree)
        self._ports.progress.phase("Reading the clouds")
        self._board.read_all(catalog, state or snapshot.state)
        self._herald.review(snapshot, state or snapshot.state)
        self._scribe.review(snapshot)

    def _catch_up(self, keys: set[str], *, fetch: bool) -> None:
        """Read the pools in `keys` again; all of them if Git has moved."""
        snapshot = self._fetch() if fetch else self._snapshot
        foreign_state = fetch and snapshot.state != self._saved
        if snapshot.commit != self._snapshot.commit or foreign_state:
            self._read_everything(snapshot, None if foreign_state else self._herald.state)
        else:
            self._snapshot = snapshot
            self._board.read_again(keys)
            self._scribe.review(snapshot)

    def _is_anything_due(self) -> bool:
        state_is_due = (
            differs_beyond_timers(self._board.state, self._saved)
            if self._writer
            else self._herald.state != self._saved
        )
        return bool(self._performer.due()) or self._scribe.has_work or state_is_due or bool(self._news())

    def _news(self) -> list[Chore]:
        ending = self._ports.clock.now() >= self._deadline or not self._in_flight()
        return self._herald.chores(
            lambda: summarise(self._board, self._options, self._pools()), ending=ending
        )

    def _write_what_is_due(self) -> None:
        while self._is_anything_due() and not self._options.stopping():
            if self._writer is None:
                self._ports.progress.phase("Taking the lease")
                self._writer = self._repository.acquire()
                self._scribe.forget()
                self._read_under_lease(self._writer)
            else:
                self._round(self._writer)

    def _read_under_lease(self, writer: Writer) -> None:
        try:
            self._read_everything(self._fetch())
        except PoolwardenError:
            # What was read before the lease was taken authorises nothing.
            self._writer = None
            writer.release()
            raise

    def _round(self, writer: Writer) -> None:
        due = self._performer.due()
        if differs_beyond_timers(self._board.state, self._saved):
            self._save_state()
        if due:
            self._ports.progress.phase("Applying changes")
            self._performer.perform(due, writer.check)
            self._catch_up(set(due), fetch=False)
        if self._scribe.has_work:
            try:
                self._scribe.write(self._snapshot, writer)
            except Conflict:
                self._races += 1
                if self._races >= PUSH_RACES:
                    raise
            self._catch_up(self._in_flight(), fetch=True)
        elif not self._performer.due():
            for tell in self._news():
                tell(writer, self._save_state)

    def _save_state(self) -> None:
        state = self._herald.state
        if self._writer and state != self._saved:
            of_groups = state.groups != self._saved.groups
            self._writer.save_state(state, log_message(self._saved, state) if of_groups else NOTICES_ONLY)
            self._saved, self._saved_at = state, self._ports.clock.now()

    def _in_flight(self) -> set[str]:
        entries = self._board.entries.items()
        return {key for key, entry in entries if entry.decision.in_flight or entry.decision.acts}

    def _should_wait(self) -> bool:
        if self._ports.clock.now() >= self._deadline or self._options.stopping():
            return False
        if self._trouble:
            return isinstance(self._trouble, TemporaryError)
        return bool(self._in_flight())

    def _wait_and_step(self) -> None:
        clock, entries = self._ports.clock, self._board.entries
        flying = self._in_flight()
        self._ports.progress.waiting([self._describe(key, entries[key]) for key in sorted(flying)])
        wake = min(clock.now() + self._options.poll, self._deadline)
        while (left := wake - clock.now()) > 0 and not self._options.stopping():
            clock.sleep(min(left, LEASE_CHECKED_EVERY))
            if self._writer:
                with suppress(TemporaryError):  # a lost lease shows at the next write
                    self._writer.check()
        if self._options.stopping():
            return
        if clock.now() - self._saved_at >= TIMERS_SAVED_EVERY:
            self._save_state()
        self._performer.paused()
        self._catch_up(flying | self._windows_opened(), fetch=True)
        self._write_what_is_due()

    def _windows_opened(self) -> set[str]:
        now = self._ports.clock.now()
        return {
            key
            for key, entry in self._board.entries.items()
            if (situation := entry.situation)
            and entry.decision.status is Status.PENDING
            and situation.policy.next_window(situation.now)
            and not situation.policy.next_window(now)
        }

    def _describe(self, key: str, entry: Entry) -> PoolOutcome:
        scribe, outcome = self._scribe, describe(entry)
        done = list(self._performer.done.get(key, ()))
        if key in scribe.names_written:
            done.append(f"wrote cloudName: {scribe.names_written[key]}")
        outcome = replace(outcome, done=tuple(done), proposal=scribe.links.get(DRIFT_TOPIC + key))
        outcome = with_name_due(outcome, scribe.edits.names)
        if key in scribe.edits.failures:
            return replace(outcome, status=Status.ERROR, message=scribe.edits.failures[key])
        if isinstance(self._trouble, LeaseHeld | LeaseLost) and (
            entry.decision.acts or key in scribe.edits.names
        ):
            return replace(outcome, status=Status.PENDING, message=str(self._trouble))
        if setback := self._performer.setback(key):
            status = outcome.status if is_harmless(setback) else Status.ERROR
            return replace(outcome, status=status, message=str(setback))
        return outcome

    def _pools(self) -> list[PoolOutcome]:
        return [self._describe(key, entry) for key, entry in self._board.entries.items() if not entry.orphan]

    def _outcome(self) -> Outcome:
        entries, pools = self._board.entries, self._pools()
        if self._options.dry_run:
            observer = Observer(self._ports)
            pools = [with_forecast(self._ports, observer, entries[pool.name], pool) for pool in pools]
        outcome = summarise(self._board, self._options, pools)
        notes, errors = [*outcome.notes, *self._herald.notes], list(outcome.errors)
        if isinstance(self._trouble, LeaseHeld | LeaseLost):
            notes.append(str(self._trouble))
        elif self._trouble:
            errors.append(Problem(str(self._trouble)))
        errors += map(Problem, self._scribe.survey.errors if self._scribe.survey else ())
        return replace(
            outcome,
            notes=tuple(notes),
            errors=tuple(errors),
            names_proposal=self._scribe.links.get(NAMES_TOPIC),
            base_branch=self._snapshot.base_branch,
            commit=self._snapshot.commit,
        )
