"""The titles and bodies of the bot's pull requests. A reviewer should be able to decide in ten seconds."""

import re
from collections.abc import Mapping, Sequence

from bot.core.model.holds import describe_hold
from bot.core.model.outcome import Change, Forecast, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.ports.wording import MergeResult, MergeStatus, Text
from bot.core.text import counted
from bot.report import phrases
from bot.report.commands import ON_MERGED
from bot.report.markdown import change_table, code, prose
from bot.report.notices import dashboard_body, merged_comment
from bot.report.suggested import in_root

LONGEST_TITLE = 72
_INERT = re.compile(r"(?!.*(?:GH-\d|www\.))[\w .,-]+", re.ASCII | re.IGNORECASE)


class PullRequestWording:
    def __init__(self, root: str = "") -> None:
        self._root = root

    def drift(self, pool: PoolOutcome, if_merged: Forecast | None) -> Text:
        values = {change.field: phrases.show_values(change)[1] for change in _proposed(pool)}
        title = title_for("Accept live", "Accept the live", pool.name, values)
        blocks = [
            *drift_blocks(pool),
            *held_block(pool),
            f"- **Merge** it unedited to accept what is live. {consequence(if_merged)}\n"
            "- **For another value**, edit this branch. The next pass says here what merging then does.\n"
            f"{drift_commands(pool.name, closes=True)}",
        ]
        blocks += (f"**Warning:** {prose(each)}" for each in (if_merged.warnings if if_merged else ()))
        return Text(title, in_root("\n\n".join(blocks), self._root))

    def names(self, names: Mapping[str, str]) -> Text:
        subject = next(iter(names)) if len(names) == 1 else counted(len(names), "pool")
        rows = "\n".join(f"| {code(pool)} | {code(name)} |" for pool, name in sorted(names.items()))
        body = (
            "The base branch is protected, so the names of these groups come as a pull request. "
            f"Merging it unedited changes nothing in the cloud.\n\n| Pool | cloudName |\n|---|---|\n{rows}"
        )
        return Text(f"Record the cloud {'name' if len(names) == 1 else 'names'} of {subject}", body)

    def merged(self, verdicts: Sequence[MergeResult]) -> str:
        comment = in_root(merged_comment(self._root, verdicts), self._root)
        unfinished = any(each.status in (MergeStatus.BLOCKED, MergeStatus.UNDER_WAY) for each in verdicts)
        return f"{comment}\n\n{ON_MERGED}" if unfinished else comment

    def dashboard(self, pools: Mapping[str, Status], broken_files: Sequence[str]) -> Text:
        return Text(dashboard_title(self._root), in_root(dashboard_body("", pools, broken_files), self._root))


def dashboard_title(root: str) -> str:
    return f"Pools that need attention{f' in {code(root)}' if root else ''}"


def title_for(verb: str, verb_alone: str, pool: str, values: Mapping[str, str]) -> str:
    """`verb_alone` goes before the bare fields, where their values can't be shown."""
    title = f"{verb} {', '.join(f'{field} {value}' for field, value in values.items())} for {pool}"
    # A title becomes a commit subject, where no code span can disarm a mention or "fixes #1".
    if len(title) > LONGEST_TITLE or not _INERT.fullmatch(title):
        return f"{verb_alone} {', '.join(values)} of {pool}"
    return title


def _proposed(pool: PoolOutcome) -> list[Change]:
    return [change for change in pool.changes if change.action is Action.PROPOSE]


def drift_blocks(pool: PoolOutcome) -> list[str]:
    group = f"{code(pool.cloud_name or '')} in {code(str(pool.location))}"
    table = "\n".join(change_table(_proposed(pool), with_action=False))
    return [f"Pool {code(pool.name)} differs from its group, {group}.", table]


def held_block(pool: PoolOutcome) -> list[str]:
    if pool.hold is None:
        return []
    return [f"**On hold.** {prose(describe_hold(pool.hold))} Even a merge is not applied until then."]


def drift_commands(pool: str, *, closes: bool) -> str:
    revert = code(f"poolwarden reconcile --revert {pool}")
    return (
        f"- **To keep Git's value**, comment `/poolwarden revert`, or run {revert}."
        f"{' This pull request then closes itself.' if closes else ''}\n"
        "- **To keep the bot off this pool**, comment `/poolwarden hold 6h REASON`. "
        "`/poolwarden release` ends that.\n"
        "- **Close** to stop this proposal until the pool is next in sync. Nothing is reverted."
    )


def consequence(forecast: Forecast | None) -> str:
    if forecast is None:
        return "Nothing changes in the cloud."
    blocked = f"**would be blocked:** {prose(forecast.blocked_by)}" if forecast.blocked_by else ""
    if not (forecast.added or forecast.removed or forecast.reimaged):
        return f"Bringing the nodes in line {blocked}" if blocked else "No node is replaced."
    what, semicolon, limits = phrases.cost(forecast).partition(";")
    return f"That **{what}**{semicolon}{limits}." + (f" It {blocked}" if blocked else "")
