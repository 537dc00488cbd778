"""Which changes have ended with Git's values in place, as two states show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.core.model.fields import CLOUD_NAME, RETIRE, is_setting, same
from bot.core.model.outcome import Status
from bot.core.model.policy import Action
from bot.core.model.state import Aim, Finished, Intent, Origin, Record, Report, Seen, State
from bot.core.values import Value


def with_finished(before: State, after: State) -> State:
    """`after`, with the changes that have ended since `before` added to those still to be told."""
    finished = dict(after.notices.finished)
    for change in finished_between(before, after):
        key = f"{change.pool} {'reverted' if change.reverted else 'applied'}"
        earlier = finished[key].changes if key in finished else {}
        finished[key] = replace(change, changes=earlier | change.changes)
    return replace(after, notices=replace(after.notices, finished=finished))


def finished_between(before: State, after: State) -> Iterator[Finished]:
    new: dict[str, list[Record]] = defaultdict(list)
    had_group = {record.pool for record in before.groups.values()}
    for key, record in after.groups.items():
        earlier = before.groups.get(key)
        if earlier is None:
            new[record.pool].append(record)
        if earlier and _is_gone(record) and not _is_gone(earlier):
            yield Finished(record.pool, False, {RETIRE: [False, True]})
        elif record.pool not in had_group and _was_being_created(before.reports.get(record.pool)):
            yield Finished(record.pool, False, {CLOUD_NAME: [None, record.name]})
    for key, record in before.groups.items():
        if record.intent and (now := after.groups.get(key) or _successor(record, new[record.pool])):
            yield from _ended(record.intent, now)


def _is_gone(record: Record) -> bool:
    return record.retired and not (record.intent or record.seen)


def _was_being_created(report: Report | None) -> bool:
    """A creation has no intent, and leaves the same record as an adoption, so only its report shows it."""
    return bool(
        report
        and report.status == Status.ROLLING
        and all(each.live is None and each.action == Action.APPLY for each in report.changes.values())
        and report.changes
    )


def _successor(record: Record, candidates: Sequence[Record]) -> Record | None:
    moving = record.intent is not None and record.intent.move is not None
    return next((each for each in candidates if moving or record.name in each.former_names), None)


def _ended(intent: Intent, record: Record) -> Iterator[Finished]:
    if record.intent or not all(
        _is_reached(name, aim, record.seen.get(name)) for name, aim in intent.aims.items()
    ):
        return
    by_kind: dict[bool, dict[str, list[Value]]] = defaultdict(dict)
    for name, aim in intent.aims.items():
        by_kind[aim.origin is not Origin.GIT][name] = [aim.own[0], aim.own[-1]]
    yield from (Finished(record.pool, reverted, changes) for reverted, changes in by_kind.items())


def _is_reached(name: str, aim: Aim, seen: Seen | None) -> bool:
    """A field has no origin once it matches Git and no node is stale."""
    if not aim.own:
        return False
    if seen is None:
        # A setting that the spec no longer names is compared until it has been cleared.
        return is_setting(name) and same(name, aim.own[-1], None)
    if seen.origin is not None:
        return False
    target = aim.own[-1]
    within_bounds = isinstance(seen.git, list) and isinstance(target, int)
    return within_bounds or same(name, seen.git, target)
