"""What each commit of the state branch changed.

The file has a line for each group and report, so Git's diff gives the few that changed, and only those are
parsed. A commit that changed anything else is read whole.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Final

from bot.core.errors import StateUnreadable
from bot.core.model.state import State
from bot.repo.logs import Log, Logged, file_versions
from bot.repo.mirror import Mirror
from bot.repo.state_format import STATE_FILE, VERSION, decode

_BATCH: Final = 200
"""Commits for each Git process, which bounds its time and our memory."""
_KEY = re.compile(r'("(?:[^"\\]|\\.)*"): (?=\{)')
_REPORTS: Final = '"reports": {'
_CLOSING = re.compile(r"\}{0,2},?")
_JSON = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class StateStep:
    commit: Logged
    states: tuple[State, State] | None
    """Before and after, perhaps without what is the same in both. None if the file can't be read."""


def state_steps(mirror: Mirror, log: Log) -> Iterator[StateStep]:
    """Oldest first. After damaged commits, the next sound one is compared with the last sound one."""
    sound = log.start
    known: State | None = None
    """The whole state at `sound`, if that has been read."""
    for commit, changed in _diffs(mirror, log.commits):
        states = _parse_diff(changed) if commit.parent and commit.parent == sound else None
        if states:
            sound, known = commit.id, None
        elif after := _read_whole(mirror, commit.id):
            states = known or _read_whole(mirror, sound) or after, after
            sound, known = commit.id, after
        yield StateStep(commit, states)


def _read_whole(mirror: Mirror, commit: str | None) -> State | None:
    if commit is None:
        return State()
    (content,) = file_versions(mirror, [commit], STATE_FILE)
    with suppress(StateUnreadable):
        return None if content is None else decode(content)
    return None


def _diffs(mirror: Mirror, commits: Sequence[Logged]) -> Iterator[tuple[Logged, list[str]]]:
    """Each with the lines that it removed and added, after a - or a +."""
    options = ("--stdin", "--patch", "--unified=0", "--text", "--no-renames", "--", STATE_FILE)
    for start in range(0, len(commits), _BATCH):
        batch = commits[start : start + _BATCH]
        changed: dict[str, list[str]] = {each.id: [] for each in batch}
        pairs = "".join(f"{each.id} {each.parent}\n" for each in batch if each.parent)
        lines: list[str] = []
        in_hunk = False
        for line in mirror.query("diff-tree", *options, stdin=pairs).split("\n"):
            if line.startswith(("+", "-")):
                lines += [line] if in_hunk else []
            elif line.startswith("@@"):
                in_hunk = True
            elif line in changed:
                lines, in_hunk = changed[line], False
        yield from ((each, changed[each.id]) for each in batch)


@dataclass(slots=True)
class _Side:
    groups: dict[str, Any] = field(default_factory=dict)
    reports: dict[str, Any] = field(default_factory=dict)
    depth: int = 0
    """The braces that its lines leave open."""

    def take(self, line: str) -> None:
        """Raises ValueError for a line that the bot wouldn't have written."""
        if line == _REPORTS:
            self.depth += 1
            return
        if found := _KEY.match(line):
            key, (value, end) = json.loads(found[1]), _JSON.raw_decode(line, found.end())
            line = line[end:]
            if "/" in key or "pool" in value:
                self.groups[key] = value
            elif "status" in value or "since" in value:
                self.reports[key] = value
        if not _CLOSING.fullmatch(line):
            raise ValueError(line)
        self.depth -= line.count("}")

    def state(self) -> State:
        return decode(
            json.dumps({"version": VERSION, "groups": self.groups, "reports": self.reports}).encode()
        )


def _parse_diff(lines: Sequence[str]) -> tuple[State, State] | None:
    before, after = _Side(), _Side()
    try:
        for line in lines:
            (before if line.startswith("-") else after).take(line[1:])
        return (before.state(), after.state()) if before.depth == after.depth else None
    except (ValueError, RecursionError, StateUnreadable):
        return None
