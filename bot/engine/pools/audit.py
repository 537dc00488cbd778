"""When the state is worth a commit, and what that commit says: the state branch's log is the audit trail."""

import re
from dataclasses import replace

from bot.core.history.timeline import state_events
from bot.core.model.state import Record, State

NOTICES_ONLY = "Keep track of comments and the dashboard"
MOST_LINES = 200
_LONGEST_SUBJECT = 100
_LONGEST_LINE = 1000
_SIGILS = re.compile(r"#+(?=\d)|(?<!\w)@+(?=\w)")


def differs_beyond_timers(one: State, other: State) -> bool:
    """Losing a timer only restarts a timeout, so timers needn't be pushed before a write."""
    if one.groups.keys() != other.groups.keys() or one.merged != other.merged:
        return True
    pairs = ((record, other.groups[key]) for key, record in one.groups.items())
    return any(mine is not theirs and _timeless(mine) != _timeless(theirs) for mine, theirs in pairs)


def _timeless(record: Record) -> Record:
    if record.intent is None:
        return record
    intent = replace(record.intent, waiting_for=None, waiting_since=None, ready_since={})
    intent = replace(intent, progress=None, progress_at=None, seen_nodes=[])
    return replace(record, intent=intent, nodes_behind=0)


def log_message(before: State, after: State) -> str:
    """In the words of `poolwarden history`."""
    if (before.groups, before.reports) == (after.groups, after.reports):
        if before.merged != after.merged:
            return "Keep track of the stages"
        return NOTICES_ONLY if before.images == after.images else "Keep track of images"
    said: dict[str, list[str]] = {}
    for event in state_events(before, after, 0.0):
        by = f" by {event.author.who}" if event.author else ""
        said.setdefault(event.pool, []).append(event.message + by)
    said = said or _without_events(before, after)
    lines = [_plain(f"{pool}: {'; '.join(said[pool])}") for pool in sorted(said)]
    if len(lines) > 1:
        more = [f"and {len(lines) - MOST_LINES} more"] if len(lines) > MOST_LINES else []
        return "\n".join([f"Record changes to {len(lines)} pools", "", *lines[:MOST_LINES], *more])
    line = lines[0] if lines else "Keep the state up to date"
    return line if len(line) <= _LONGEST_SUBJECT else f"{line[: _LONGEST_SUBJECT - 3]}...\n\n{line}"


def _without_events(before: State, after: State) -> dict[str, list[str]]:
    """What a commit is for that holds nothing for `history` to tell."""
    said = {}
    for pool in before.reports.keys() | after.reports.keys():
        if (report := after.reports.get(pool)) != before.reports.get(pool):
            said[pool] = [
                f"is {report.status}{' and held' if report.hold else ''}" if report else "is synced"
            ]
    for key, record in after.groups.items():
        if record != before.groups.get(key):
            aims = " and ".join(record.intent.aims) if record.intent else ""
            change = f"the change{f' of {aims}' if aims else ''} goes on"
            said[record.pool] = [change if record.intent else f"update what is known of {record.name}"]
    return said


def _plain(line: str) -> str:
    """A forge would link "#7" and notify "@dana", and a terminal would obey a control character."""
    return _SIGILS.sub("", "".join(each if each.isprintable() else " " for each in line[:_LONGEST_LINE]))
