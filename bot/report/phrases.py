"""The words that text and Markdown share."""

import re
from collections.abc import Mapping

from bot.core.durations import format_time
from bot.core.model.author import Author
from bot.core.model.fields import RETIRE
from bot.core.model.outcome import Change, Forecast, Outcome, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.state import Origin
from bot.core.model.value_text import show as show
from bot.core.model.value_text import show_pair as show_pair
from bot.core.text import counted

WHO: Mapping[Origin, str] = {
    Origin.GIT: "changed in Git",
    Origin.CLOUD: "changed in the cloud",
    Origin.BOTH: "changed on both sides",
    Origin.UNKNOWN: "differed at first contact",
}
WHAT: Mapping[Action, str] = {
    Action.APPLY: "apply Git's value",
    Action.REVERT: "revert to Git's value",
    Action.PROPOSE: "propose the live value",
    Action.REPORT: "report only",
    Action.IGNORE: "ignore",
}

_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
_WORKFLOW_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)")


def printable(text: str) -> str:
    """On one line, with nothing that a terminal, a browser or a workflow runner would obey."""
    escaped = _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1], text)
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", escaped)


def who_changed(change: Change) -> str:
    """It may hold the cloud's text."""
    return f"{WHO[change.origin]} {by_whom(change.author)}" if change.author else WHO[change.origin]


def by_whom(author: Author) -> str:
    return f"by {author.who}{f' with {author.tool}' if author.tool else ''}, {format_time(author.at)}"


def show_values(change: Change) -> tuple[str, str]:
    """(Git, live)."""
    return show_pair(change.field, change.git, change.live)


def cost(forecast: Forecast) -> str:
    extra, fewer = forecast.added - forecast.replaced, forecast.removed - forecast.replaced
    moves = (
        (forecast.replaced, "replaces"),
        (forecast.reimaged, "reimages"),
        (extra, "adds"),
        (fewer, "removes"),
    )
    what = " and ".join(f"{verb} {counted(number)}" for number, verb in moves if number) or "touches no node"
    if not (forecast.removed or forecast.reimaged):
        return what
    route = ", by way of a new group" if forecast.new_group else ""
    return (
        f"{what} in {counted(forecast.waves, 'wave')}{route}; "
        f"at most {counted(forecast.peak_total)} in all, at least {forecast.lowest_ready} ready"
    )


def retirement(pool: PoolOutcome) -> str | None:
    if not any(change.field == RETIRE and change.action is Action.APPLY for change in pool.changes):
        return None
    return f"RETIRE: this DELETES {pool.cloud_name or pool.name} and its {counted(pool.nodes)}."


def proposal_standing(link: ProposalLink) -> str:
    request = f"pull request #{link.number}"
    place = request if link.number else link.branch
    standing = {
        ProposalStatus.OPEN: f"{request} is open",
        ProposalStatus.BRANCH: f"pushed as branch {link.branch}",
        ProposalStatus.EDITED: f"{place} has a person's commit and is left alone",
        ProposalStatus.DECLINED: f"{request} was closed, so it isn't proposed again",
        ProposalStatus.DUE: f"to be proposed on branch {link.branch}",
        ProposalStatus.FAILED: f"could not be proposed on branch {link.branch}",
    }[link.standing]
    return f"{standing}: {link.note}" if link.note else standing


def needs_a_mention(pool: PoolOutcome) -> bool:
    return bool(pool.status is not Status.SYNCED or pool.done or pool.notes or pool.message)


def tally(outcome: Outcome) -> str:
    if not outcome.pools:
        return "No pools."
    parts = ", ".join(f"{number} {status}" for status, number in outcome.counts.items() if number)
    return f"{counted(len(outcome.pools), 'pool')}: {parts}."
