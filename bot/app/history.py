"""`history`: what happened, from the commits of the state branch and the holds branch."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Final

from bot.app.stored_root import StoredRoot, stored_root
from bot.core.durations import format_time
from bot.core.history.events import Event, History
from bot.core.history.hold_events import expiries, hold_events
from bot.core.history.timeline import as_one_story, state_events
from bot.core.model.manual_holds import EVERY_POOL, ManualHolds
from bot.core.ports.clock import Clock
from bot.core.text import counted, listed
from bot.repo.logs import MOST_COMMITS, Log

MOST_EVENTS: Final = 100_000
"""From each branch."""


def run_history(
    repo: str,
    root: str,
    *,
    pools: Collection[str],
    seconds: float,
    clock: Clock,
    select: Mapping[str, str] | None = None,
) -> History:
    """No `pools` means all."""
    with stored_root(repo, root, clock) as stored:
        now = clock.now()
        pools = stored.select(pools, select) if select else pools
        reader = _Reader(stored, pools, max(0.0, now - seconds))
        events = [*reader.chosen(reader.of_holds(now)), *reader.chosen(reader.of_state())]
        if unmatched := reader.unmatched():
            stored.choose(unmatched)  # A pool with no events is fine. A name that no pool has is an error.
    return History(reader.since, tuple(as_one_story(events)), reader.complete, tuple(reader.notes))


class _Reader:
    def __init__(self, stored: StoredRoot, patterns: Collection[str], since: float) -> None:
        self._stored, self._patterns, self.since = stored, set(patterns), since
        self._globs = {pattern for pattern in patterns if set(pattern) & set("*?[")}
        self._matched: set[str] = set()
        self.notes: list[str] = []
        self.complete = True

    def of_state(self) -> Iterator[Event]:
        log, steps = self._stored.view.state_log(self.since)
        damaged = []
        for step in steps:
            if step.states:
                yield from state_events(*step.states, step.commit.at, self._stored.owner)
            else:
                damaged.append(step.commit.id)
        self._note_gaps("state", log, damaged)

    def of_holds(self, now: float) -> Iterator[Event]:
        log, start, steps = self._stored.view.holds_log(self.since)
        holds, last, damaged = start or ManualHolds(), self.since, []
        for step in steps:
            if step.holds is None:
                damaged.append(step.commit.id)
                continue
            yield from expiries(holds, last, step.commit.at)
            yield from hold_events(holds, step.holds, step.commit.at, step.by)
            holds, last = step.holds, max(last, step.commit.at)
        yield from expiries(holds, last, now)
        self._note_gaps("holds", log, damaged)

    def chosen(self, events: Iterator[Event]) -> deque[Event]:
        is_chosen = cache(self._is_chosen)
        latest = deque((e for e in events if e.at >= int(self.since) and is_chosen(e.pool)), MOST_EVENTS + 1)
        if len(latest) > MOST_EVENTS:
            self._cut(f"more than {MOST_EVENTS:,} events", latest.popleft().at, " Choose pools with --pool.")
        return latest

    def unmatched(self) -> set[str]:
        return self._patterns - self._matched

    def _is_chosen(self, pool: str) -> bool:
        if not self._patterns or pool == EVERY_POOL:
            return True
        found = {glob for glob in self._globs if fnmatchcase(pool, glob)} | (self._patterns & {pool})
        self._matched |= found
        return bool(found)

    def _note_gaps(self, branch: str, log: Log, damaged: list[str]) -> None:
        if log.cut:
            self._cut(f"more than {MOST_COMMITS:,} commits on the {branch} branch", log.commits[0].at)
        if damaged:
            self.notes.append(
                f"The {branch} branch has {counted(len(damaged), 'commit')} that can't be read "
                f"({listed([commit[:12] for commit in damaged])}). "
                "What changed there shows at the next sound one."
            )

    def _cut(self, excess: str, at: float, remedy: str = "") -> None:
        self.complete = False
        self.notes.append(f"There are {excess}, so some events up to {format_time(at)} are left out.{remedy}")
