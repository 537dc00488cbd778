"""Logs a line for each pass and step. A status, hold, note or error is logged only when it changes."""

import logging
from collections.abc import Sequence

from bot.core.durations import format_duration, format_time
from bot.core.errors import PoolwardenError
from bot.core.model.manual_holds import ManualHold
from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.service.logs import fields

_LEVELS = {Status.ERROR: logging.ERROR, Status.BLOCKED: logging.WARNING, Status.MISSING: logging.WARNING}

log = logging.getLogger(__name__)


class PassLog:
    def __init__(self) -> None:
        self._pools: dict[str, tuple[Status, str]] = {}
        self._holds: dict[str, ManualHold] = {}
        self._link_notes: dict[str | None, tuple[int | None, str]] = {}
        """By pool, or None for the proposal of names."""
        self._messages: set[str] = set()

    def did(self, pool: str, text: str) -> None:
        log.info("%s: %s", pool, text, extra=fields(pool=pool))

    def pools_moved(self, pools: Sequence[PoolOutcome]) -> None:
        for pool in pools:
            state = pool.status, _detail(pool)
            if self._pools.get(pool.name, (Status.SYNCED, "")) != state:
                self._pools[pool.name] = state
                line = ": ".join(filter(None, (f"{pool.name} is {_phrase(pool.status)}", state[1])))
                level = _LEVELS.get(pool.status, logging.INFO)
                log.log(level, "%s", line, extra=fields(pool=pool.name, status=pool.status))
            self._log_hold(pool)
            self._log_link_note(pool.name, pool.proposal)

    def _log_hold(self, pool: PoolOutcome) -> None:
        before, hold = self._holds.get(pool.name), pool.hold
        # The tag of a group that can't be read may still be there.
        if hold == before or (before and before.tag_on and not hold and pool.status is Status.ERROR):
            return
        if hold:
            self._holds[pool.name] = hold
        else:
            del self._holds[pool.name]
        log.info(
            "%s is %s", pool.name, _held(hold) if hold else "no longer held.", extra=fields(pool=pool.name)
        )

    def _log_link_note(self, pool: str | None, link: ProposalLink | None) -> None:
        # Why a proposal failed is among the pass's errors.
        if link is None or not link.note or link.standing is ProposalStatus.FAILED:
            self._link_notes.pop(pool, None)
        elif self._link_notes.get(pool) != (link.number, link.note):
            self._link_notes[pool] = link.number, link.note
            extra = fields(pool=pool) if pool else None
            log.warning("%s: %s", link.url or link.branch, link.note, extra=extra)

    def pass_ended(self, outcome: Outcome, seconds: float, pause: float) -> None:
        self.pools_moved(outcome.pools)
        names = {pool.name for pool in outcome.pools}
        self._pools = {name: state for name, state in self._pools.items() if name in names}
        self._holds = {name: hold for name, hold in self._holds.items() if name in names}
        self._log_link_note(None, outcome.names_proposal)
        self._link_notes = {key: note for key, note in self._link_notes.items() if not key or key in names}

        messages = dict.fromkeys(outcome.notes, logging.INFO)
        messages |= {str(error): logging.ERROR for error in outcome.errors if error.pool not in names}
        for message, level in messages.items():
            if message not in self._messages:
                log.log(level, "%s", message)
        self._messages = set(messages)

        counts = {status.value: count for status, count in outcome.counts.items() if count}
        log.log(
            logging.WARNING if outcome.failed else logging.INFO,
            "Pass over %.7s took %s%s: %s. Next in %s.",
            outcome.commit,
            format_duration(seconds),
            ", with errors" if outcome.failed else "",
            ", ".join(f"{count} {status}" for status, count in counts.items()) or "no pools",
            format_duration(pause),
            extra=fields(commit=outcome.commit, seconds=round(seconds, 3), pools=counts),
        )

    def pass_failed(self, error: Exception, pause: float) -> None:
        # Only poolwarden's own messages are known to hold no secret.
        cause = str(error) if isinstance(error, PoolwardenError) else f"unexpected {type(error).__name__}"
        log.error("Pass failed: %s. Next in %s.", cause.rstrip("."), format_duration(pause))


def _phrase(status: Status) -> str:
    return "in error" if status is Status.ERROR else status


def _held(hold: ManualHold) -> str:
    by = f" by the tag on {hold.tag_on}" if hold.tag_on else f" by {hold.by}" if hold.by else ""
    return f"held{by} until {format_time(hold.ends)}{f': {hold.reason}' if hold.reason else '.'}"


def _detail(pool: PoolOutcome) -> str:
    parts = [pool.message or ", ".join(change.field for change in pool.changes)]
    if pool.proposal and pool.proposal.url:
        parts.append(f"({pool.proposal.url})")
    return " ".join(filter(None, parts))
