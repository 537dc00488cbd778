"""The Markdown for a branch that the bot leaves as it is, for the dashboard, and for answers to commands."""

from collections.abc import Iterator, Mapping, Sequence

from bot.core.model.fields import RETIRE
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.outcome import Change, PoolOutcome
from bot.core.model.policy import Action
from bot.core.model.stage_progress import ChangeProgress
from bot.core.model.stages import Stage
from bot.core.model.state import Report
from bot.core.ports.operator_wording import ImageUpdate, MergeEffect, Undoing
from bot.core.ports.wording import MergeResult, MergeStatus, Text
from bot.report import phrases
from bot.report.board import board, headline, rollback_pull
from bot.report.commands import ON_MERGED
from bot.report.dashboard import overview
from bot.report.image_pulls import image_pull
from bot.report.markdown import code, prose
from bot.report.notices import result_lines
from bot.report.pull_requests import (
    consequence,
    dashboard_title,
    drift_blocks,
    drift_commands,
    held_block,
    title_for,
)
from bot.report.stages import heading
from bot.report.suggested import in_root


class MarkdownWording:
    def __init__(self, root: str = "") -> None:
        self._root = root

    def images(self, sources: Sequence[str], updates: Sequence[ImageUpdate], stages: Sequence[Stage]) -> Text:
        pull = image_pull(sources, updates, stages)
        return self._text(pull.title, pull.body)

    def rollback(self, change: ChangeProgress, undoings: Sequence[Undoing], left_out: Sequence[str]) -> Text:
        pull = rollback_pull(change, undoings, left_out)
        return self._text(pull.title, pull.body)

    def board(self, changes: Sequence[ChangeProgress], results: Sequence[MergeResult]) -> str:
        where = f" in {code(self._root)}" if self._root else ""
        # A failure is on the board already, and so is a pool that is only waiting or rolling.
        listed = {name for change in changes for stage in change.stages for name in stage.pools}
        failed = {name for change in changes for name in change.failures}
        others = [
            each
            for each in results
            if each.name not in listed or (each.status is MergeStatus.BLOCKED and each.name not in failed)
        ]
        blocks = [
            f"**{headline(changes)}**{where}. This comment follows the change, stage by stage.",
            *(board(change, on_its_pull=len(changes) == 1) for change in changes),
            "\n".join(result_lines(others)),
            ON_MERGED,
        ]
        return in_root("\n\n".join(filter(None, blocks)), self._root)

    def branch(self, head: str, pool: PoolOutcome | None, effects: Sequence[MergeEffect] | None) -> Text:
        drifted = pool is not None and any(change.action is Action.PROPOSE for change in pool.changes)
        blocks = ["poolwarden has nothing left to propose here."] if pool else []
        blocks = drift_blocks(pool) if pool and drifted else blocks
        blocks += held_block(pool) if pool else ()
        if effects is None:
            blocks.append(
                f"**What merging commit {code(head[:10])} does is not known:** it conflicts with the base "
                "branch, or the bot's Git is older than 2.38. Update this branch, and run `poolwarden plan`."
            )
        else:
            blocks.append(
                f"poolwarden leaves this branch as it is. **Merging commit {code(head[:10])}** does this:"
            )
            blocks.append("\n".join(map(_effect, effects)) or "- No pool changes.")
            blocks += _warnings(effects)
        if pool and drifted:
            blocks += ["Instead of merging:", drift_commands(pool.name, closes=False)]
        return self._text(_title(pool, effects or ()), "\n\n".join(blocks))

    def overview(
        self,
        reports: Mapping[str, Report],
        holds: ManualHolds,
        broken_files: Sequence[str],
        changes: Sequence[ChangeProgress] = (),
    ) -> Text:
        blocks = [overview(reports, holds, broken_files)]
        for change in changes:
            blocks += [f"### {prose(heading(change))}", board(change, on_its_pull=False)]
        return self._text(dashboard_title(self._root), "\n\n".join(blocks))

    def answer(self, text: str) -> str:
        where = f"In {code(self._root)}: " if self._root else ""
        return where + in_root("\n\n".join(map(prose, text.split("\n"))), self._root)

    def _text(self, title: str, body: str) -> Text:
        return Text(title, in_root(body, self._root))


def _applied(effect: MergeEffect) -> list[Change]:
    return [change for change in effect.changes if change.action in (Action.APPLY, Action.REVERT)]


def _title(pool: PoolOutcome | None, effects: Sequence[MergeEffect]) -> str:
    if pool is None:
        return "Change the pools' specs"
    changes = [change for effect in effects for change in _applied(effect) if change.field != RETIRE]
    if not changes or [effect.name for effect in effects] != [pool.name]:
        return f"Change the spec of {pool.name}{' and others' if len(effects) > 1 else ''}"
    return title_for(
        "Set", "Change the", pool.name, {each.field: phrases.show_values(each)[0] for each in changes}
    )


def _effect(effect: MergeEffect) -> str:
    if effect.remark:
        return f"- {code(effect.name)}: {prose(effect.remark)}"
    sentences = [_change(change) for change in effect.changes]
    if effect.forecast or not _applied(effect):
        sentences.append(consequence(effect.forecast))
    return f"- {code(effect.name)}: {' '.join(sentences)}"


def _change(change: Change) -> str:
    git, live = map(code, phrases.show_values(change))
    if change.field == RETIRE:
        return (
            "**Its group is DELETED.**"
            if change.action is Action.APPLY
            else "Its policy holds back retiring it."
        )
    if change.action in (Action.APPLY, Action.REVERT):
        return f"**{prose(change.field)} goes from {live} to {git}** in the cloud."
    later = "is proposed again" if change.action is Action.PROPOSE else "is only reported"
    return f"{prose(change.field)} stays {live} in the cloud, is {git} in Git, and {later}."


def _warnings(effects: Sequence[MergeEffect]) -> Iterator[str]:
    for effect in effects:
        for warning in effect.forecast.warnings if effect.forecast else ():
            yield f"**Warning{f' for {code(effect.name)}' if len(effects) > 1 else ''}:** {prose(warning)}"
