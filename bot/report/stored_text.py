"""The results of `status`, `history`, `hold` and `release` for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from bot.core.durations import format_time
from bot.core.history.events import Event, EventKind, History, old_to_new, shown
from bot.core.model.fields import RETIRE
from bot.core.model.holds import describe_hold
from bot.core.model.manual_holds import EVERY_POOL, ManualHold
from bot.core.model.outcome import Status
from bot.core.model.policy import Action
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.state import ReportedPull
from bot.core.stages.approving import ApprovalOutcome
from bot.core.status.hold_outcome import HoldOutcome
from bot.core.status.standing import UNSEEN, PoolStanding, RecordedChange, Standing
from bot.core.text import counted, listed
from bot.report import phrases
from bot.report.text import STATUS_STYLES, Line, image_lines, staged_lines

_MOST_NAMES: Final = 20
_WIDEST_NAME: Final = 30
# By text, as what is stored may come from a newer version.
_STYLES: Final = {str(status): style for status, style in STATUS_STYLES.items()}
_WHO: Final = {str(origin): words for origin, words in phrases.WHO.items()}
_WHAT: Final = {str(action): words for action, words in phrases.WHAT.items()}
_EVENT_STYLES: Final[Mapping[EventKind, str]] = {
    EventKind.APPLIED: "green",
    EventKind.REVERTED: "green",
    EventKind.DRIFTED: "yellow",
    EventKind.BLOCKED: "magenta",
    EventKind.MISSING: "magenta",
    EventKind.ERROR: "red",
    EventKind.HELD: "cyan",
}


def standing_lines(standing: Standing) -> list[Line]:
    return _printable(_standing(standing))


def history_lines(history: History) -> list[Line]:
    width = min(_WIDEST_NAME, max((len(_name(event.pool)) for event in history.events), default=0))
    count = counted(len(history.events), "event") if history.events else "Nothing recorded"
    return _printable(
        [
            *(_event(event, width) for event in history.events),
            *(Line(f"Note: {note}") for note in history.notes),
            Line(f"{count} since {format_time(history.since)}.", "bold"),
        ]
    )


def hold_outcome_lines(outcome: HoldOutcome) -> list[Line]:
    alike: dict[str, list[str]] = {}
    for change in outcome.pools:
        alike.setdefault(change.message, []).append(_name(change.name))
    lines = [Line(f"{listed(names, _MOST_NAMES)}: {message}", "bold") for message, names in alike.items()]
    return _printable([*lines, *map(Line, outcome.notes)])


def approval_lines(outcome: ApprovalOutcome) -> list[Line]:
    return _printable([Line(outcome.message, "bold"), Line("The next pass takes it up.")])


def _printable(lines: Iterable[Line]) -> list[Line]:
    return [Line(phrases.printable(line.text), line.style) for line in lines]


def _name(pool: str) -> str:
    return "every pool" if pool == EVERY_POOL else pool


def _event(event: Event, width: int) -> Line:
    by = f" ({phrases.by_whom(event.author)})" if event.author else ""
    text = f"{format_time(event.at)}  {_name(event.pool):{width}}  {event.message}{by}"
    return Line(text, _EVENT_STYLES.get(event.kind, ""))


def _standing(standing: Standing) -> Iterator[Line]:
    if standing.hold:
        but = f" but {listed(standing.released, _MOST_NAMES)}" if standing.released else ""
        yield from (Line(f"Every pool{but}: {_held(standing.hold)}", "bold cyan"), Line(""))
    for pool in standing.pools:
        if pool.status not in (Status.SYNCED, UNSEEN) or pool.notes or pool.hold not in (None, standing.hold):
            yield from (*_pool(pool), Line(""))
    yield from staged_lines(standing.staged)
    yield from image_lines((pool.name, pool.image) for pool in standing.pools)
    if unseen := [pool.name for pool in standing.pools if pool.status == UNSEEN]:
        yield Line(f"No pass has recorded anything of {listed(unseen, _MOST_NAMES)}.")
    said = {pool.message for pool in standing.pools}
    yield from (Line(f"error: {error}", "red") for error in standing.errors if str(error) not in said)
    yield from (Line(f"Note: {note}") for note in standing.notes)
    yield Line(_tally(standing), "bold")
    if standing.recorded_at is not None:
        yield Line(
            f"As recorded at {format_time(standing.recorded_at)}, by the last pass that had news. "
            "`poolwarden plan` reads the cloud now.",
            "dim",
        )


def _tally(standing: Standing) -> str:
    if not standing.pools:
        return "No pools."
    counts = Counter(dict.fromkeys(map(str, Status), 0))
    counts.update(pool.status for pool in standing.pools)
    parts = ", ".join(f"{number} {status}" for status, number in counts.items() if number)
    on_hold = sum(pool.hold is not None for pool in standing.pools)
    return f"{counted(len(standing.pools), 'pool')}: {parts}{f'; {on_hold} held' if on_hold else ''}."


def _pool(pool: PoolStanding) -> Iterator[Line]:
    since = "" if pool.since is None else f" since {format_time(pool.since)}"
    group = f"  ({pool.cloud_name})" if pool.cloud_name not in (None, pool.name) else ""
    yield Line(f"{pool.name}: {pool.status}{since}{group}", f"bold {_STYLES.get(pool.status, '')}".strip())
    if pool.hold:
        yield Line(f"  {_held(pool.hold)}", "cyan")
    yield from (Line(f"  {_change(change)}") for change in pool.changes)
    if pool.message:
        yield Line(f"  {pool.message}")
    if pull := pool.proposal:
        yield Line(f"  proposal: {_proposal(pull)}{f' ({pull.url})' if pull.url else ''}")
    yield from (Line(f"  note: {note}") for note in pool.notes)


def _held(hold: ManualHold) -> str:
    return f"{describe_hold(hold)} The hold began {format_time(hold.since)}."


def _change(change: RecordedChange) -> str:
    if change.field == RETIRE:
        return "Git asks for its group to be deleted"
    who = _WHO.get(change.origin, change.origin) + (
        f" {phrases.by_whom(change.author)}" if change.author else ""
    )
    what = f"; {_WHAT.get(change.action, change.action)}" if change.action else ""
    if change.action in (Action.APPLY, Action.REVERT) and change.git != change.live:
        return f"{old_to_new(change.field, change.live, change.git)}: {who}{what}"
    git, live = shown(change.field, change.git, change.live)
    if change.git == change.live:
        return f"some nodes' {change.field} isn't {git}: {who}{what}"
    return f"{change.field} is {live}, and Git has {git}: {who}{what}"


def _proposal(pull: ReportedPull) -> str:
    if pull.standing not in set(ProposalStatus):
        return f"{pull.branch} is {pull.standing}"
    return phrases.proposal_standing(ProposalLink(pull.branch, ProposalStatus(pull.standing), pull.number))
