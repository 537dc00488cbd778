"""Results for a terminal: per pool, Git against live, who changed it, and what will happen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from bot.core.model.fields import RETIRE
from bot.core.model.images import ImageStanding
from bot.core.model.outcome import APPLYING, REVERTING, Change, Outcome, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.stage_progress import ChangeProgress
from bot.core.text import counted
from bot.report import phrases
from bot.report.images import image_facts
from bot.report.stages import change_facts, heading
from bot.report.unmanaged import unmanaged_facts, unmanaged_heading

STATUS_STYLES: Mapping[Status, str] = {
    Status.SYNCED: "green",
    Status.PENDING: "cyan",
    Status.DRIFTED: "yellow",
    Status.ROLLING: "cyan",
    Status.BLOCKED: "magenta",
    Status.MISSING: "magenta",
    Status.ERROR: "red",
}
MOST_DONE = 12


class Line(NamedTuple):
    text: str
    style: str = ""


def text_lines(outcome: Outcome) -> list[Line]:
    return [Line(phrases.printable(line.text), line.style) for line in _lines(outcome)]


def _lines(outcome: Outcome) -> Iterator[Line]:
    shown = {pool.message for pool in outcome.pools if pool.status is Status.ERROR}
    for pool in filter(phrases.needs_a_mention, outcome.pools):
        yield from _pool(pool)
        yield Line("")
    yield from staged_lines(outcome.staged)
    yield from image_lines((pool.name, pool.image) for pool in outcome.pools)
    if unmanaged := outcome.unmanaged:
        yield Line(unmanaged_heading(unmanaged), "bold")
        yield from (
            Line(f"  {each.name}  ({each.location}): {unmanaged_facts(each)}") for each in unmanaged.groups
        )
        yield Line("")
    if link := outcome.names_proposal:
        yield Line(f"Names: {phrases.proposal_standing(link)}{f' ({link.url})' if link.url else ''}")
    yield from (Line(f"Note: {note}") for note in outcome.notes)
    yield from (Line(f"error: {error}", "red") for error in outcome.errors if str(error) not in shown)
    yield Line(phrases.tally(outcome), "bold")


def staged_lines(changes: Iterable[ChangeProgress]) -> Iterator[Line]:
    for change in changes:
        yield Line(heading(change), "bold")
        yield from (Line(f"{'  ' + '   ' * depth}{text}") for depth, text in change_facts(change))
        yield Line("")


def image_lines(pools: Iterable[tuple[str, ImageStanding | None]]) -> Iterator[Line]:
    if facts := list(image_facts(pools)):
        yield Line("Images", "bold")
        for image, newer in facts:
            yield Line(f"  {image}")
            yield from [Line(f"    newer: {newer}", "cyan")] if newer else ()
        yield Line("")


def _pool(pool: PoolOutcome) -> Iterator[Line]:
    place = (
        f"  ({', '.join(str(part) for part in (pool.cloud_name, pool.location) if part)})"
        if pool.location
        else ""
    )
    yield Line(f"{pool.name}: {pool.status}{place}", f"bold {STATUS_STYLES[pool.status]}")
    if warning := phrases.retirement(pool):
        yield Line(f"  {warning}", "bold red")
    for change in pool.changes:
        if change.field != RETIRE:
            yield from _change(change, creating=pool.live is None)
    yield from _done(pool.done)
    if pool.stale_nodes:
        yield Line(f"  stale: {pool.stale_nodes} of {counted(pool.nodes)}")
    if pool.message:
        yield Line(f"  {'next: ' if pool.status is Status.PENDING and pool.in_flight else ''}{pool.message}")
    if forecast := pool.forecast:
        yield Line(f"  {'if released' if pool.is_held_back else 'forecast'}: {phrases.cost(forecast)}")
        if forecast.blocked_by:
            yield Line(f"  would block: {forecast.blocked_by}", "magenta")
        yield from (Line(f"  warning: {warning}", "yellow") for warning in forecast.warnings)
    if link := pool.proposal:
        yield Line(f"  proposal: {phrases.proposal_standing(link)}{f' ({link.url})' if link.url else ''}")
    yield from (Line(f"  note: {note}") for note in pool.notes)


def _done(done: Sequence[str]) -> Iterator[Line]:
    """What the steps were for is never cut."""
    earlier, latest = done[:-MOST_DONE], done[-MOST_DONE:]
    purposes = [line for line in earlier if line.startswith((APPLYING, REVERTING))]
    yield from (Line(f"  done: {line}") for line in purposes)
    if cut := len(earlier) - len(purposes):
        yield Line(f"  done: {counted(cut, 'earlier step')}", "dim")
    yield from (Line(f"  done: {line}") for line in latest)


def _change(change: Change, *, creating: bool) -> Iterator[Line]:
    """As in a diff, - is the value that would go and + the one that would replace it."""
    git, live = phrases.show_values(change)
    if creating:
        yield Line(f"  + {change.field}: {git}", "green")
        return
    yield Line(f"  {change.field}: {phrases.who_changed(change)}; {phrases.WHAT[change.action]}")
    sides = [f"live  {live}", f"git   {git}"]
    if change.action is Action.REPORT:
        yield from (Line(f"      {side}") for side in reversed(sides))
    else:
        going, coming = reversed(sides) if change.action is Action.PROPOSE else sides
        yield Line(f"    - {going}", "red")
        yield Line(f"    + {coming}", "green")
