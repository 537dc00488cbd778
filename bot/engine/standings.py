"""Where each pool stands in a pass: its decision, with what has been done, proposed or refused since."""

from dataclasses import replace

from bot.core.errors import LeaseHeld, LeaseLost, PoolwardenError
from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.model.stage_progress import ChangeProgress
from bot.core.stages.progress import staged_progress
from bot.engine.notices.reports import is_unremarkable
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pools.executor import Executor, is_harmless
from bot.engine.pools.summary import describe, summarise, with_name_due
from bot.engine.pulls.edits import DRIFT_TOPIC
from bot.engine.pulls.rollback_proposals import rollback_topic
from bot.engine.pulls.spec_writer import SpecWriter
from bot.engine.wiring import Options


class Standings:
    """A `failure` is what kept the last round from its work."""

    def __init__(
        self, options: Options, decisions: PoolDecisions, executor: Executor, spec_writer: SpecWriter
    ) -> None:
        self._options, self._decisions = options, decisions
        self._executor, self._spec_writer = executor, spec_writer

    def of_all(self, failure: PoolwardenError | None) -> Outcome:
        keys = [key for key, entry in self._decisions.entries.items() if not entry.orphan]
        outcome = summarise(self._decisions, self._options, [self.of(key, failure) for key in keys])
        return replace(outcome, staged=self.of_changes())

    def of_changes(self) -> tuple[ChangeProgress, ...]:
        changes = staged_progress(self._decisions.stages.open, self._options.pools)
        links = self._spec_writer.links
        return tuple(replace(each, rollback=links.get(rollback_topic(each.commit))) for each in changes)

    def of_remarkable(self) -> Outcome:
        """Leaves out the pools that are simply in sync, which is nearly all of a fleet."""
        failed = self._spec_writer.edits.failures
        entries = ((key, entry) for key, entry in self._decisions.entries.items() if not entry.orphan)
        keys = [key for key, entry in entries if key in failed or not is_unremarkable(entry)]
        return summarise(self._decisions, self._options, [self.of(key, None) for key in keys])

    def of(self, key: str, failure: PoolwardenError | None) -> PoolOutcome:
        entry, spec_writer = self._decisions.entries[key], self._spec_writer
        done = list(self._executor.done.get(key, ()))
        if key in spec_writer.names_written:
            done.append(f"wrote cloudName: {spec_writer.names_written[key]}")
        outcome = replace(
            describe(entry), done=tuple(done), proposal=spec_writer.links.get(DRIFT_TOPIC + key)
        )
        outcome = with_name_due(outcome, spec_writer.edits.names)
        if key in spec_writer.edits.failures:
            return replace(outcome, status=Status.ERROR, message=spec_writer.edits.failures[key])
        if isinstance(failure, LeaseHeld | LeaseLost) and (
            entry.decision.steps or key in spec_writer.edits.names
        ):
            return replace(outcome, status=Status.PENDING, message=str(failure))
        if failed_step := self._executor.failure(key):
            status = outcome.status if is_harmless(failed_step) else Status.ERROR
            return replace(outcome, status=status, message=str(failed_step))
        return outcome
