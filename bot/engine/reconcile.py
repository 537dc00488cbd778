"""`reconcile`: read, and if anything is due take the lease, read again, record, perform, and repeat."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Final

from bot.core.errors import Conflict, HoldPlaced, LeaseHeld, LeaseLost, PoolwardenError, TemporaryError
from bot.core.model.catalog import Problem
from bot.core.model.outcome import Outcome
from bot.core.model.state import State
from bot.core.ports.forge import Forge
from bot.core.ports.repo import Repository, Snapshot, Writer
from bot.core.ports.specs import Specs
from bot.core.ports.wording import Wording
from bot.core.stages.progress import with_estimates
from bot.engine.commands.runner import CommandRunner
from bot.engine.merged_changes import ChangeReader
from bot.engine.notices.authors import AuthorSearch
from bot.engine.notices.notifier import NoticeTask, Notifier
from bot.engine.pools.audit import differs_beyond_timers, log_message
from bot.engine.pools.background import PATIENCE, TICK, Call
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pools.executor import Executor
from bot.engine.pools.images import ImageLookups
from bot.engine.pools.manual import bear_the_same, holds_more
from bot.engine.pools.summary import with_forecast
from bot.engine.pulls.edits import DRIFT_TOPIC, NAMES_TOPIC
from bot.engine.pulls.spec_writer import SpecWriter
from bot.engine.pulls.sync import PullRequestSync
from bot.engine.standings import Standings
from bot.engine.wiring import OperatorPorts, Options, Ports

PUSH_RACES: Final = 5
TIMERS_SAVED_EVERY: Final = 300.0
LEASE_CHECKED_EVERY: Final = 10.0
CALLS_CHECKED_EVERY: Final = 0.5
ALL_READ_EVERY: Final = 300.0
OLDEST_READ_REPORTED: Final = 30.0
HOLDS_FRESH_FOR: Final = 1.0


def fetch_base(repository: Repository, specs: Specs) -> Snapshot:
    """The default branch's settings may name another."""
    snapshot = repository.fetch()
    settings = specs.settings(snapshot.tree)
    if settings and settings.base_branch not in (None, snapshot.base_branch):
        return repository.fetch(settings.base_branch)
    return snapshot


class Pass:
    """One run of `reconcile`. Nothing in it outlives `run`: the next pass starts from Git and the cloud."""

    def __init__(
        self,
        ports: Ports,
        repository: Repository,
        forge: Forge | None,
        wording: Wording,
        options: Options,
        operator: OperatorPorts | None = None,
    ) -> None:
        self._ports, self._repository, self._options = ports, repository, options
        self._decisions = PoolDecisions(ports, options, repository.default_owner, PATIENCE)
        self._executor = Executor(ports, self._decisions, PATIENCE)
        self._images, sync = ImageLookups(ports, self._decisions), PullRequestSync(repository, forge)
        self._spec_writer = SpecWriter(ports, options, self._decisions, sync, wording, operator, self._images)
        self._notifier = Notifier(ports, options, self._decisions, repository, forge, wording, operator)
        self._standings = Standings(options, self._decisions, self._executor, self._spec_writer)
        self._operator, self._authors = operator, AuthorSearch(ports, self._decisions)
        self._changes = ChangeReader(ports, repository, forge, operator.merges if operator else None)
        self._commands: CommandRunner | None = None
        if forge and operator and operator.comments:
            self._commands = CommandRunner(
                ports,
                options,
                self._decisions,
                repository,
                forge,
                operator.comments,
                operator,
                lambda: self._notifier.notices,
            )
        self._hold_placed = False
        self._deadline = ports.clock.now() + options.wait
        self._writer: Writer | None = None
        self._failure: PoolwardenError | None = None
        """What kept the last round from its work."""
        self._races = 0
        self._has_looked_last = False
        """Old reads were renewed for the report, and no change has been followed since."""
        self._saved_at = ports.clock.now()
        self._snapshot: Snapshot
        self._saved = State()

    def run(self) -> Outcome:
        """Raises PoolwardenError if the repository can't be read at all."""
        self._ports.progress.phase("Fetching the repository")
        self._read_everything(fetch_base(self._repository, self._ports.specs))
        if not self._options.dry_run:
            try:
                self._work(self._begin)
                while stage := self._next_stage():
                    self._work(stage)
                if self._failure is None:
                    self._work(self._wind_up)
            finally:
                self._stop_writing()
        self._finish_reading()
        return self._outcome()

    def _next_stage(self) -> Callable[[], None] | None:
        failure, decisions = self._failure, self._decisions
        if self._options.stopping() or not isinstance(failure, TemporaryError | None):
            return None
        in_time = self._ports.clock.now() < self._deadline
        if in_time and (failure or decisions.in_flight):
            return self._wait_and_step
        if self._is_last_look_due():
            return self._look_last
        if failure or not (decisions.pending or decisions.writing):
            return None
        return self._wait_and_step if in_time and decisions.awaited else self._await_last_calls

    def _begin(self) -> None:
        if self._commands and self._commands.run(self._snapshot):
            self._catch_up(set(), fetch=True)
        self._write_what_is_due()

    def _wind_up(self) -> None:
        self._executor.finish()
        if not self._options.stopping() and (self._images.look_up() | self._authors.search(wait=True)):
            self._review()
            self._write_what_is_due()
        self._save_state()
        if self._writer and self._notifier.is_alert_due:
            self._writer.check()
            self._notifier.send_alert()
            self._save_state()

    def _stop_writing(self) -> None:
        """A write that is still out must not outlast the lease."""
        try:
            with suppress(LeaseLost):
                self._executor.finish()
        finally:
            if self._writer:
                self._writer.release()

    def _finish_reading(self) -> None:
        """For the report alone, where nothing more can be written."""
        decisions = self._decisions
        while decisions.awaited and not self._options.stopping():
            if wait(decisions.calls, TICK, FIRST_COMPLETED).done:
                decisions.take_up()
        if set(decisions.pending) - decisions.awaited:
            decisions.take_up(give_up=True)
        if not (self._images.have_begun or self._options.stopping()) and self._images.look_up():
            with suppress(PoolwardenError):
                self._review()

    def _work(self, stage: Callable[[], None]) -> None:
        try:
            stage()
            self._failure = None
        except PoolwardenError as error:
            self._failure = error
            if isinstance(error, LeaseLost):
                self._writer = None

    def _fetch(self) -> Snapshot:
        return self._repository.fetch(self._snapshot.base_branch)

    def _read_everything(self, snapshot: Snapshot, state: State | None = None) -> None:
        """With a `state`, the pass goes on from its own, and so from the reads that it has begun."""
        self._snapshot, self._saved = snapshot, snapshot.state
        catalog = self._ports.specs.load(snapshot.tree)
        self._ports.progress.phase("Reading the clouds")
        self._decisions.manual_holds, self._hold_placed = snapshot.holds, False
        self._decisions.proposed = {topic.removeprefix(DRIFT_TOPIC) for topic in snapshot.branches}
        known = self._changes.read(snapshot, state or snapshot.state, catalog)
        self._decisions.read_all(catalog, known, keep_reads=state is not None)
        self._notifier.review(snapshot, state or snapshot.state)
        self._review()

    def _review(self) -> None:
        self._authors.amend_records()
        self._images.remember()
        self._notifier.note_denials(self._authors.denials)
        self._spec_writer.review(self._snapshot)
        while self._spec_writer.merged_over:
            self._notifier.follow(*self._spec_writer.merged_over.pop())

    def _catch_up(self, keys: set[str], *, fetch: bool) -> None:
        """Read the pools in `keys` again; all of them if Git has moved."""
        fetch = fetch or self._hold_placed
        snapshot = self._fetch() if fetch else self._snapshot
        other_holds = self._hold_placed or not bear_the_same(snapshot.holds, self._snapshot.holds)
        foreign_state = fetch and snapshot.state != self._saved
        if snapshot.commit != self._snapshot.commit or foreign_state or other_holds:
            self._executor.finish()
            if other_holds:  # steps that a hold cut short are due again
                self._executor.paused()
            self._read_everything(snapshot, None if foreign_state else self._notifier.state)
        else:
            self._snapshot = snapshot
            self._decisions.read_again(keys | self._executor.take_up())
            self._review()

    def _is_anything_due(self) -> bool:
        self._notifier.update_reports(self._standings.of_remarkable().pools, ending=self._is_ending())
        state_is_due = (
            differs_beyond_timers(self._decisions.state, self._saved) or self._is_news_unsaved()
            if self._writer
            else self._notifier.state != self._saved or (self._is_ending() and self._notifier.is_alert_due)
        )
        return (
            bool(self._executor.due()) or self._are_edits_due() or state_is_due or bool(self._notices_due())
        )

    def _is_news_unsaved(self) -> bool:
        """While a pass goes on, `status` shows what it has saved."""
        return not self._is_ending() and self._notifier.state.reports != self._saved.reports

    def _is_ending(self) -> bool:
        decisions = self._decisions
        ending = self._ports.clock.now() >= self._deadline or not decisions.in_flight
        waits = decisions.pending or decisions.writing or self._is_last_look_due()
        return ending and not (waits or self._executor.due())

    def _are_edits_due(self) -> bool:
        plan = self._spec_writer.plan
        rewrites_names = plan and NAMES_TOPIC in plan.tasks and NAMES_TOPIC in self._snapshot.branches
        # One proposal holds the names of all pools, and would lose those of the unread ones.
        return self._spec_writer.has_work and not (rewrites_names and self._decisions.unread)

    def _notices_due(self) -> list[NoticeTask]:
        outcome_now, changes = partial(self._standings.of_all, self._failure), self._standings.of_changes()
        return self._notifier.tasks(outcome_now, ending=self._is_ending(), changes=changes)

    def _write_what_is_due(self) -> None:
        while self._is_anything_due() and not self._options.stopping():
            if self._writer is None:
                with suppress(LeaseLost):
                    self._executor.finish()
                self._ports.progress.phase("Taking the lease")
                self._writer = self._repository.acquire()
                self._spec_writer.forget()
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
        due = self._executor.due()
        if differs_beyond_timers(self._decisions.state, self._saved) or (due and self._is_news_unsaved()):
            self._save_state()
        if due:
            self._ports.progress.phase("Applying changes")
            self._executor.perform(due, partial(self._check_before_write, writer))
            self._catch_up(set(), fetch=False)
        if self._are_edits_due():
            try:
                self._spec_writer.write(self._snapshot, writer)
            except Conflict:
                self._races += 1
                if self._races >= PUSH_RACES:
                    raise
            self._catch_up(self._decisions.in_flight, fetch=True)
        elif not self._executor.due():
            for task in self._notices_due():
                task(writer, self._save_state)
            if self._is_news_unsaved():
                self._save_state()

    def _check_before_write(self, writer: Writer) -> None:
        """Called from the executor's threads."""
        writer.check()
        if self._operator and holds_more(self._operator.holds.read(HOLDS_FRESH_FOR), self._snapshot.holds):
            self._hold_placed = True
            raise HoldPlaced("A hold has just been placed, so every pool is decided again.")

    def _save_state(self) -> None:
        if self._writer and (state := self._notifier.state_to_save(self._saved)) != self._saved:
            self._writer.save_state(state, log_message(self._saved, state))
            self._saved, self._saved_at = state, self._ports.clock.now()

    def _wait_and_step(self) -> None:
        clock, decisions = self._ports.clock, self._decisions
        following = bool(decisions.in_flight or self._failure)
        # The service publishes and starts afresh once a pass waits, which would starve a slow source.
        if following and not decisions.unread & decisions.awaited:
            moving = (self._standings.of(key, self._failure) for key in sorted(decisions.in_flight))
            self._ports.progress.waiting(list(self._images.with_images(moving)))
        wake = min(clock.now() + self._options.poll, self._deadline)
        while (left := wake - clock.now()) > 0 and not self._options.stopping():
            if self._failure or decisions.in_flight - decisions.writing - set(decisions.pending):
                clock.sleep(min(left, CALLS_CHECKED_EVERY if self._calls() else LEASE_CHECKED_EVERY))
            elif decisions.in_flight or decisions.awaited:
                wait(self._calls(), TICK, FIRST_COMPLETED)
            else:
                return
            self._take_up_calls()
        if self._options.stopping():
            return
        if clock.now() - self._saved_at >= TIMERS_SAVED_EVERY:
            self._save_state()
        self._executor.paused()
        self._has_looked_last &= not following
        old = decisions.older_than(ALL_READ_EVERY) if following else set()
        if self._commands:
            self._commands.run(self._snapshot)
        self._authors.search(wait=False)
        self._images.look_up()
        self._catch_up(decisions.in_flight | old, fetch=True)
        self._write_what_is_due()

    def _calls(self) -> list[Call]:
        return [*self._decisions.calls, *self._executor.calls]

    def _take_up_calls(self) -> None:
        if self._writer:
            with suppress(TemporaryError):  # a lost lease shows at the next write
                self._writer.check()
        if any(call.done() for call in self._calls()):
            self._catch_up(set(), fetch=False)
            if self._failure is None:  # otherwise Git must be read first
                self._write_what_is_due()

    def _await_last_calls(self) -> None:
        if self._decisions.awaited or self._decisions.writing:
            wait(self._calls(), TICK, FIRST_COMPLETED)
            self._take_up_calls()
        else:
            self._decisions.take_up(give_up=True)
            self._review()
            self._write_what_is_due()

    def _is_last_look_due(self) -> bool:
        decisions = self._decisions
        if self._has_looked_last or decisions.awaited or decisions.writing:
            return False
        return bool(decisions.older_than(OLDEST_READ_REPORTED))

    def _look_last(self) -> None:
        self._has_looked_last = True
        self._catch_up(self._decisions.older_than(OLDEST_READ_REPORTED), fetch=True)
        self._write_what_is_due()

    def _outcome(self) -> Outcome:
        entries, outcome = self._decisions.entries, self._standings.of_all(self._failure)
        if self._options.dry_run:
            observer = self._decisions.forecast_observer
            pools = (
                with_forecast(self._ports, observer, entries[pool.name], pool)
                if pool.name in entries
                else pool
                for pool in outcome.pools
            )
            outcome = replace(outcome, pools=tuple(pools))
            outcome = with_estimates(outcome, self._decisions.catalog, self._ports.clock.now())
        outcome = self._images.report(outcome)
        outcome = replace(outcome, pools=tuple(map(self._spec_writer.with_image_link, outcome.pools)))
        notes = [*outcome.notes, *self._spec_writer.notes, *self._notifier.notes]
        errors = list(outcome.errors)
        notes += self._commands.notes if self._commands else ()
        if isinstance(self._failure, LeaseHeld | LeaseLost):
            notes.append(str(self._failure))
        elif self._failure:
            errors.append(Problem(str(self._failure)))
        errors += map(Problem, self._spec_writer.plan.errors if self._spec_writer.plan else ())
        return replace(
            outcome,
            notes=tuple(notes),
            errors=tuple(errors),
            names_proposal=self._spec_writer.links.get(NAMES_TOPIC),
            base_branch=self._snapshot.base_branch,
            commit=self._snapshot.commit,
        )
