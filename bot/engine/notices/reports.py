"""The stored reports, from which `status`, `history`, the dashboard and notifications are made.

A report changes only with news, so that a quiet pass writes nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

from bot.core.model.fields import field_named
from bot.core.model.holds import describe_hold
from bot.core.model.outcome import PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.proposal import ProposalStatus
from bot.core.model.state import Difference, Origin, Report, ReportedPull
from bot.core.text import cause_of
from bot.engine.pools.decisions import PoolDecisions, PoolEntry

LONGEST_MESSAGE: Final = 1000
_WITHOUT_FORGE: Final = (ProposalStatus.FAILED, ProposalStatus.BRANCH)
_TROUBLE: Final = (Status.BLOCKED, Status.ERROR)


def is_unremarkable(entry: PoolEntry) -> bool:
    decision = entry.decision
    return decision.status is Status.SYNCED and not (decision.in_flight or entry.hold)


def updated_reports(
    before: Mapping[str, Report],
    pools: Sequence[PoolOutcome],
    decisions: PoolDecisions,
    now: float,
    *,
    ending: bool,
) -> dict[str, Report]:
    """`pools` has every pool that was looked at and isn't unremarkable, and may have others."""
    catalog, entries = decisions.catalog, decisions.entries
    specs = {pool.name for pool in catalog.pools} | {problem.pool for problem in catalog.problems}
    # A file that can't be read may hold any pool's spec.
    reports = {
        name: each
        for name, each in before.items()
        if (name in specs or None in specs) and name not in entries
    }
    for pool in pools:
        entry, last = entries.get(pool.name), before.get(pool.name)
        provisional = entry is not None and _is_provisional(pool, entry, last, ending=ending)
        if report := last if provisional else _report(pool, entry, last, now):
            reports[pool.name] = report
    return reports


def _is_provisional(pool: PoolOutcome, entry: PoolEntry, last: Report | None, *, ending: bool) -> bool:
    """An error may pass before the pass ends, and what failed last time may fail again."""
    failed, record = last is not None and last.status in _TROUBLE, entry.decision.record
    if failed and pool.in_flight and record and record.intent and record.intent.failed_launch:
        return True
    return not ending and (pool.status is Status.ERROR or (failed and bool(entry.decision.steps)))


def _report(pool: PoolOutcome, entry: PoolEntry | None, last: Report | None, now: float) -> Report | None:
    rolling = pool.in_flight and pool.status is not Status.ERROR
    status = Status.ROLLING if rolling else pool.status
    if status is Status.SYNCED and not (pool.hold and pool.hold.tag_on):
        return None
    message = (
        "" if rolling else pool.message.removeprefix(describe_hold(pool.hold) if pool.hold else "").strip()
    )
    report = Report(
        str(status), now, message[:LONGEST_MESSAGE], _differences(pool, entry), _pull(pool), pool.hold
    )
    if status is Status.PENDING and entry and entry.decision.wait_kind:
        report = replace(report, waits_for=str(entry.decision.wait_kind))
    if rolling:
        replacing = entry is not None and entry.situation is not None and entry.situation.binding.successor
        report = replace(report, replaces_nodes=bool(pool.stale_nodes or replacing))
    if last is None:
        return report
    if status is Status.ERROR and not pool.live:  # nothing new is known of these
        report = replace(report, pull=last.pull, hold=last.hold)
    if entry and entry.decision.record is None and pool.hold and pool.hold.tag_on and last.hold:
        # With no record to say when the tag was first seen, its times would move with every pass.
        same = last.hold.reason == pool.hold.reason and (
            pool.hold.reason or last.hold.until == pool.hold.until
        )
        report = replace(report, hold=last.hold) if same and last.hold.applies(now) else report
    return _as_continued(report, last) if last.status == status else report


def _as_continued(report: Report, last: Report) -> Report:
    same_cause = report.status in _TROUBLE and cause_of(report.message) == cause_of(last.message)
    # A pull request that this pass can't look up, or has no forge for, is still what it was.
    unknown = report.pull and report.pull.standing in _WITHOUT_FORGE and last.pull and last.pull.number
    return replace(
        report,
        since=last.since,
        message=last.message if same_cause else report.message,
        pull=last.pull if unknown else report.pull,
        replaces_nodes=report.replaces_nodes or last.replaces_nodes,
    )


def _differences(pool: PoolOutcome, entry: PoolEntry | None) -> dict[str, Difference]:
    changes = {
        each.field: Difference(each.git, each.live, str(each.origin), str(each.action))
        for each in pool.changes
    }
    intent = entry.decision.record.intent if entry and entry.decision.record else None
    for name, aim in intent.aims.items() if intent else ():
        now = changes.get(name)
        if aim.own and (now is None or now.action in (Action.APPLY, Action.REVERT)):
            git = now.git if now else aim.own[-1]
            action = Action.APPLY if aim.origin is Origin.GIT else Action.REVERT
            if aim.own[0] != git or field_named(name).replaces_nodes:
                changes[name] = Difference(git, aim.own[0], str(aim.origin), str(action))
    return changes


def _pull(pool: PoolOutcome) -> ReportedPull | None:
    link = pool.proposal
    return ReportedPull(link.branch, str(link.standing), link.number, link.url) if link else None
