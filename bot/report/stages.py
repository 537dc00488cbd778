"""A merged change, stage by stage. The terminal, the merged pull request and JSON all say it from here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, Final

from bot.core.durations import format_duration, format_time, iso_time
from bot.core.model.stage_progress import ChangeProgress, StageProgress, StageStatus
from bot.core.stages.order import STUCK
from bot.core.text import counted, listed
from bot.report import phrases

MOST_NAMED: Final = 12
NO_STAGE: Final = "in no stage"


def heading(change: ChangeProgress) -> str:
    values = "; ".join(
        f"{field} {listed([phrases.show(field, value) for value in each])}"
        for field, each in change.values.items()
    )
    origin = f"commit {change.commit[:10]}" if change.commit else "not yet seen by a pass"
    origin += f", pull request {change.pull}" if change.pull else ""
    return f"{'Rollback' if change.is_rollback else 'Change'}{f' to {values}' if values else ''} ({origin})"


def stage_name(stage: StageProgress) -> str:
    return stage.stage.name if stage.stage else NO_STAGE


def standing(stage: StageProgress) -> str:
    """Its status, with what it waits for and until when."""
    words = str(stage.status)
    if stage.status is StageStatus.SOAKING and stage.until is not None:
        words += f" until {format_time(stage.until)}"
    words += f", as {stage.waits_for}" if stage.waits_for else ""
    return words + (f"; approved by {stage.approved_by}" if stage.approved_by else "")


def pool_list(stage: StageProgress, most: int, written: Callable[[str], str] = str) -> str:
    """With each one's status, unless the stage's own says it."""
    names = defaultdict(list)
    for name, status in stage.pools.items():
        names[status].append(written(name))
    if len(names) == 1 and not names.keys() & set(STUCK):
        return listed(next(iter(names.values())), most)
    return "; ".join(f"{listed(each, most)} ({status})" for status, each in names.items())


def notes(stage: StageProgress) -> dict[str, list[str]]:
    """The pools that each one is about."""
    pools = defaultdict(list)
    for name, note in stage.notes.items():
        pools[note].append(name)
    return pools


def ahead(stage: StageProgress, change: ChangeProgress) -> str:
    """What the stage has yet to go through."""
    spec, is_early = stage.stage, stage.status not in (StageStatus.DONE, StageStatus.SOAKING)
    to_approve = spec and spec.approval and stage.status is StageStatus.WAITING and not stage.approved_by
    parts = (
        "approval" if to_approve else "",
        counted(stage.waves, "wave") if stage.waves else "",
        f"a soak of {format_duration(spec.soak)}"
        if spec and spec.soak and is_early and not change.is_rollback
        else "",
    )
    return ", then ".join(filter(None, parts))


def least_time(change: ChangeProgress) -> str:
    if not change.least_time:
        return ""
    waits = (StageStatus.WAITING, StageStatus.AWAITING_APPROVAL)
    to_approve = any(
        e.stage and e.stage.approval and e.status in waits and not e.approved_by for e in change.stages
    )
    return (
        f"It takes at least {format_duration(change.least_time)}, plus the time for nodes to start and drain"
        f"{', and for approval' if to_approve else ''}."
    )


def approve_command(stage: StageProgress) -> str:
    return f"poolwarden approve --stage {stage_name(stage)}"


def rollback_words(change: ChangeProgress) -> str:
    link = change.rollback
    return f"{phrases.proposal_standing(link)}{f' ({link.url})' if link.url else ''}" if link else ""


def change_facts(change: ChangeProgress) -> Iterator[tuple[int, str]]:
    """Plain lines, each with its depth."""
    for number, stage in enumerate(change.stages, 1):
        yield 0, f"{f'{number}. ' if stage.stage else ''}{stage_name(stage)}: {standing(stage)}"
        yield 1, f"pools: {pool_list(stage, MOST_NAMED)}"
        yield from ((1, f"{listed(names, MOST_NAMED)}: {note}") for note, names in notes(stage).items())
        if words := ahead(stage, change):
            yield 1, f"ahead: {words}"
        if stage.takes_approval and change.commit:
            purpose = "to approve" if stage.status is StageStatus.AWAITING_APPROVAL else "to go on regardless"
            yield 1, f"{purpose}: `{approve_command(stage)}`"
    for pool, failure in change.failures.items():
        yield 0, f"failed on {pool}: {failure}"
    if words := rollback_words(change):
        yield 0, f"rollback: {words}"
    if words := least_time(change):
        yield 0, words


def change_json(change: ChangeProgress) -> dict[str, Any]:
    return {
        "commit": change.commit or None,
        "pullRequest": change.pull,
        "values": change.values,
        "isRollback": change.is_rollback,
        "stages": [_stage_json(stage) for stage in change.stages],
        "failures": change.failures,
        "leastSeconds": change.least_time,
    }


def _stage_json(stage: StageProgress) -> dict[str, Any]:
    return {
        "name": stage.stage and stage.stage.name,
        "status": stage.status,
        "pools": stage.pools,
        "waitsFor": stage.waits_for or None,
        "notes": stage.notes,
        "until": stage.until and iso_time(stage.until),
        "takesApproval": stage.takes_approval,
        "approvedBy": stage.approved_by,
        "waves": stage.waves,
        "leastSeconds": stage.least_time,
    }
