"""The progress board on a merged pull request, and the pull request that takes its change back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from bot.core.model.stage_progress import ChangeProgress, StageProgress, StageStatus
from bot.core.ports.operator_wording import Undoing
from bot.core.ports.wording import Text
from bot.core.text import listed
from bot.report import phrases, stages
from bot.report.markdown import code, prose

_MOST_NAMED: Final = 60


def board(change: ChangeProgress, *, on_its_pull: bool) -> str:
    """Holds nothing that changes between two transitions."""
    rows = ["| Stage | Status | Pools |", "|---|---|---|", *(_row(each, change) for each in change.stages)]
    notes = (
        f"- {listed([code(name) for name in names], _MOST_NAMED)}: {prose(note)}"
        for stage in change.stages
        for note, names in stages.notes(stage).items()
    )
    blocks = ["\n".join(rows), *filter(None, ["\n".join(notes)]), *_failures(change)]
    if link := change.rollback:
        place = f"#{link.number}" if link.number else f"Branch {code(link.branch)}"
        is_closed = link.standing == "declined"
        blocks.append(
            f"{place}, which would have taken it back, was closed."
            if is_closed
            else f"{place} takes it back."
        )
    for stage in change.stages:
        if stage.takes_approval:
            commit = "" if on_its_pull else f" {change.commit[:10]}"
            comment = code(f"/poolwarden approve {stages.stage_name(stage)}{commit}")
            purpose = "To approve" if stage.status is StageStatus.AWAITING_APPROVAL else "To go on regardless"
            command = code(f"{stages.approve_command(stage)} --commit {change.commit[:10]}")
            blocks.append(f"**{purpose}**, comment {comment}, or run {command}.")
    return "\n\n".join(blocks)


def headline(changes: Sequence[ChangeProgress]) -> str:
    statuses = {stage.status for change in changes for stage in change.stages}
    if StageStatus.STOPPED in statuses or any(change.failures for change in changes):
        return "Stopped"
    return "Awaiting approval" if StageStatus.AWAITING_APPROVAL in statuses else "Under way"


def _row(stage: StageProgress, change: ChangeProgress) -> str:
    pools = stages.pool_list(stage, _MOST_NAMED, code)
    ahead = stages.ahead(stage, change)
    status = f"{stages.standing(stage)}{f'. Ahead: {ahead}' if ahead else ''}"
    return f"| {code(stage.stage.name) if stage.stage else stages.NO_STAGE} | {prose(status)} | {pools} |"


def _failures(change: ChangeProgress) -> Iterator[str]:
    pools = defaultdict(list)
    for name, failure in sorted(change.failures.items()):
        pools[failure].append(code(name))
    return (
        f"**Failed on {listed(names, _MOST_NAMED)}:** {prose(failure)}" for failure, names in pools.items()
    )


def rollback_pull(change: ChangeProgress, undoings: Sequence[Undoing], left_out: Sequence[str]) -> Text:
    subject = f"#{change.pull}" if change.pull else f"Commit {code(change.commit[:10])}"
    fields = " and ".join(sorted({field.partition(".")[0] for each in undoings for field in each.values}))
    blocks = [
        f"{subject} has stopped. This takes it back.",
        *_failures(change),
        "- **Merge** it to go back. That waits for no stage, soak, approval or gate; windows and holds still "
        "apply.\n"
        "- **To fix forward**, merge another value for these pools. This closes then, or if the cause "
        "clears.\n"
        "- **Close** it to keep the change in Git. It stays stopped.",
        "\n".join(_pools(undoings)),
    ]
    blocks += (
        f"**Would block {code(each.pool)}:** {prose(each.forecast.blocked_by)}"
        for each in undoings
        if each.forecast and each.forecast.blocked_by
    )
    if left_out:
        names = listed([code(name) for name in left_out], _MOST_NAMED)
        blocks.append(f"**Not taken back here:** {names}. Edit those specs by hand.")
    return Text(f"Take back the {fields} change of commit {change.commit[:10]}", "\n\n".join(blocks))


def _pools(undoings: Sequence[Undoing]) -> Iterator[str]:
    alike = defaultdict(list)
    for each in undoings:
        pairs = ((field, phrases.show_pair(field, *values)) for field, values in each.values.items())
        edit = ", ".join(f"{prose(field)} {code(now)} → {code(back)}" for field, (now, back) in pairs)
        alike[not each.reached, edit, _effect(each)].append(code(each.pool))
    yield from ("| Pools | In Git | Merging, for each |", "|---|---|---|")
    for (_, edit, effect), pools in sorted(alike.items()):
        yield f"| {', '.join(pools)} | {edit} | {effect} |"


def _effect(undoing: Undoing) -> str:
    if not undoing.reached:
        return "nothing: the bot hasn't changed it"
    if undoing.remark:
        return prose(undoing.remark)
    if undoing.forecast is None:
        return "replaces no node"
    return "**would be blocked**" if undoing.forecast.blocked_by else phrases.cost(undoing.forecast)
