"""Blocks, errors, waits and pull requests, from a pool's report before and after."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Final

from bot.core.history.events import Event, EventKind, old_to_new
from bot.core.model.fields import RETIRE
from bot.core.model.outcome import Status
from bot.core.model.policy import Action
from bot.core.model.proposal import ProposalStatus
from bot.core.model.state import Report, ReportedPull, State

_SYNCED: Final = Report(Status.SYNCED, 0.0)
_TROUBLE: Final[Mapping[str, tuple[EventKind, str]]] = {
    Status.BLOCKED: (EventKind.BLOCKED, "blocked"),
    Status.MISSING: (EventKind.MISSING, "missing"),
    Status.ERROR: (EventKind.ERROR, "in error"),
}
_OPEN: Final = (ProposalStatus.OPEN, ProposalStatus.BRANCH, ProposalStatus.EDITED)


def report_events(before: State, after: State, at: float) -> Iterator[Event]:
    for pool in sorted(before.reports.keys() | after.reports.keys()):
        was, report = before.reports.get(pool, _SYNCED), after.reports.get(pool, _SYNCED)
        if was != report:
            yield from _status(pool, was, report, at)
            if _is_retiring(report) and not _is_retiring(was) and not _is_deleted(pool, after):
                yield Event(at, pool, EventKind.RETIRING, "is retiring its group, as Git asks")
            yield from _proposal(pool, was, report, at)


def _status(pool: str, was: Report, report: Report, at: float) -> Iterator[Event]:
    event = partial(Event, at, pool)
    # A held pool's report may lack its message, and `pending` then says nothing of what kept it before.
    reworded = bool(report.message) and report.message != was.message and bool(was.message or not was.hold)
    is_news = report.status != was.status or reworded
    if report.status in _TROUBLE and is_news:
        kind, words = _TROUBLE[report.status]
        yield event(kind, f"{words}: {report.message}" if report.message else words)
    elif was.status in _TROUBLE and is_news and not (report.hold and report.status == Status.PENDING):
        yield event(EventKind.CLEARED, f"no longer {_TROUBLE[was.status][1]}")
    if report.status == Status.PENDING and report.message and report.message != was.message:
        yield event(EventKind.WAITING, f"pending: {report.message}")


def _is_retiring(report: Report) -> bool:
    return report.status == Status.ROLLING and RETIRE in report.changes


def _is_deleted(pool: str, state: State) -> bool:
    return any(record.retired for record in state.groups.values() if record.pool == pool)


def _proposal(pool: str, was: Report, report: Report, at: float) -> Iterator[Event]:
    old, pull = was.pull, report.pull
    if old and old.standing in _OPEN and _is_over(old, report):
        ended = "is no longer open" if old.number else "is no longer proposed"
        yield Event(at, pool, EventKind.CLOSED, f"{_name(old)} {ended}", proposal=old)
    if pull is None:
        return
    event, values = partial(Event, at, pool, proposal=pull), _proposed(report)
    if pull.standing in (ProposalStatus.OPEN, ProposalStatus.BRANCH):
        if pull != old or (values and values != _proposed(was)):
            yield event(EventKind.PROPOSED, f"{_name(pull)} proposes {values or 'the live values'}")
    elif pull != old and pull.standing == ProposalStatus.EDITED:
        yield event(EventKind.EDITED, f"a person has committed to {_name(pull)}")
    elif pull != old and pull.standing == ProposalStatus.DECLINED:
        yield event(EventKind.DECLINED, f"a person closed {_name(pull)} without merging it")
    elif pull != old and pull.standing == ProposalStatus.FAILED:
        yield event(EventKind.ERROR, f"the drift could not be proposed on the branch {pull.branch}")


def _is_over(old: ReportedPull, report: Report) -> bool:
    """While a pool can't be read, or its work is held, nothing is known of its proposal."""
    if report.pull is None:
        return not (report.status == Status.ERROR or (report.hold and report.status == Status.PENDING))
    return None not in (old.number, report.pull.number) and old.number != report.pull.number


def _name(pull: ReportedPull) -> str:
    return f"pull request #{pull.number}" if pull.number else f"the branch {pull.branch}"


def _proposed(report: Report) -> str:
    changes = sorted(report.changes.items())
    return ", ".join(
        old_to_new(name, each.git, each.live) for name, each in changes if each.action == Action.PROPOSE
    )
