"""Which notification is due: what has changed since the last one, grouped by cause."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Final, NamedTuple

from bot.core.model.catalog import Catalog
from bot.core.model.holds import WaitKind
from bot.core.model.outcome import Status
from bot.core.model.state import Finished, Notices, Report, State
from bot.core.ports.alerts import Alert, AlertKind
from bot.core.text import cause_of

_FILE: Final = "file:"
_TROUBLE: Final[Mapping[str, AlertKind]] = {
    Status.ERROR: AlertKind.ERROR,
    Status.BLOCKED: AlertKind.BLOCKED,
    Status.MISSING: AlertKind.MISSING,
}
_SYNCED: Final = Report(Status.SYNCED, 0)


class DueAlerts(NamedTuple):
    alerts: list[Alert]
    """The content of one message. Empty if none is due."""
    notices: Notices
    """To be stored once that has been sent. They may differ even if nothing is due."""


class _News(NamedTuple):
    kind: AlertKind
    key: str
    reason: str


def due_alerts(state: State, catalog: Catalog, looked_at: Collection[str]) -> DueAlerts:
    """`state.reports` must be up to date for the pools in `looked_at`. Nothing is said of the others."""
    before = state.notices.alerted
    specs = {pool.name for pool in catalog.pools} | {problem.pool for problem in catalog.problems}
    reports = {pool: state.reports.get(pool, _SYNCED) for pool in looked_at if pool in specs}
    reports |= {key: _SYNCED for key in before if key.startswith(_FILE)}
    for problem in reversed(catalog.problems):
        if problem.pool is None or problem.pool in reports:
            key = problem.pool or f"{_FILE}{problem.file or 'pools/'}"
            reports[key] = Report(Status.ERROR, 0, str(problem))

    # A file that can't be read may hold any pool's spec.
    alerted = {key: told for key, told in before.items() if key in specs or None in specs or key in reports}
    news = []
    for key, report in sorted(reports.items()):
        if kind := _TROUBLE.get(report.status):
            if alerted.get(key) != report.status:
                alerted[key] = str(report.status)
                news.append(_News(kind, key, report.message))
        elif report.waits_for == WaitKind.APPROVAL:
            if alerted.get(key) != AlertKind.AWAITING_APPROVAL:
                alerted[key] = str(AlertKind.AWAITING_APPROVAL)
                news.append(_News(AlertKind.AWAITING_APPROVAL, key, report.message))
        elif alerted.get(key) == AlertKind.AWAITING_APPROVAL:
            del alerted[key]
        elif key in alerted and _has_recovered(alerted[key], report):
            del alerted[key]
            news.append(_News(AlertKind.RECOVERED, key, str(report.status)))

    alerts = [*_by_cause(news, state), *_by_change(state.notices.finished.values())]
    alerts.sort(key=lambda alert: (list(AlertKind).index(alert.kind), -len(alert.names)))
    return DueAlerts(alerts, replace(state.notices, alerted=alerted, finished={}))


def _has_recovered(told: str, report: Report) -> bool:
    """A pool that is held, or waits for its turn, isn't trying what failed."""
    if report.status == Status.SYNCED:
        return True
    if report.hold:
        return False
    # A pool that can be read again may be pending for good, under a policy that only reports.
    readable = report.status == Status.PENDING and told == Status.ERROR
    return readable or report.status in (Status.DRIFTED, Status.ROLLING)


def _by_cause(news: Collection[_News], state: State) -> Iterator[Alert]:
    groups_of = defaultdict(list)
    for record in state.groups.values():
        groups_of[record.pool].append(record.name)
    shared = Counter(cause_of(each.reason) for each in news)
    grouped = defaultdict(list)
    for each in news:
        of_file, cause = each.key.startswith(_FILE), cause_of(each.reason)
        # Where others give the very same cause, a word in it only happens to be this pool's name.
        if shared[cause] == 1 and each.kind is not AlertKind.RECOVERED:
            cause = cause_of(_without(each.reason, [each.key.removeprefix(_FILE), *groups_of[each.key]]))
        grouped[each.kind, of_file, cause].append(each)
    for (kind, of_files, _), members in grouped.items():
        names = tuple(each.key.removeprefix(_FILE) for each in members)
        yield Alert(kind, names, of_files, members[0].reason, len({each.reason for each in members}) > 1)


def _without(message: str, names: Collection[str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![a-z0-9])(?:{longest_first})(?![a-z0-9])", "name", message, flags=re.IGNORECASE)


def _by_change(finished: Collection[Finished]) -> Iterator[Alert]:
    grouped = defaultdict(list)
    for each in sorted(finished, key=lambda each: each.pool):
        grouped[each.reverted, json.dumps(each.changes, sort_keys=True)].append(each)
    for (reverted, _), members in grouped.items():
        kind = AlertKind.REVERTED if reverted else AlertKind.APPLIED
        yield Alert(kind, tuple(each.pool for each in members), changes=members[0].changes)
