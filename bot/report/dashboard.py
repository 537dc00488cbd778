"""The dashboard issue: each pool that needs a person, is held, or is being rolled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from bot.core.durations import format_time
from bot.core.model.holds import WaitKind, describe_hold
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.outcome import Status
from bot.core.model.proposal import ProposalStatus
from bot.core.model.state import Difference, Report, ReportedPull
from bot.core.text import listed
from bot.report import phrases
from bot.report.commands import ON_DASHBOARD
from bot.report.markdown import code, prose

_HEADINGS: Final[Mapping[str, str]] = {
    Status.ERROR: "Error",
    Status.BLOCKED: "Blocked",
    Status.MISSING: "Missing",
    Status.DRIFTED: "Drifted",
    Status.ROLLING: "Rolling",
}
_MOST_NAMED: Final = 30


def overview(reports: Mapping[str, Report], holds: ManualHolds, files: Sequence[str]) -> str:
    return "\n\n".join(_blocks(reports, holds, files))


def _blocks(reports: Mapping[str, Report], holds: ManualHolds, files: Sequence[str]) -> Iterator[str]:
    # These come first, in case the body has to be cut.
    yield f"This issue is edited when its list changes, and closed while the list is empty. {ON_DASHBOARD}"
    if held := list(_held(reports, holds)):
        yield "### Held"
        yield "\n".join(held)
    if files:
        yield "### Broken files\n\n`poolwarden validate` gives lines and remedies."
        yield "\n".join(f"- {code(file)}" for file in files)
    for status, heading in _HEADINGS.items():
        if pools := {name: report for name, report in sorted(reports.items()) if report.status == status}:
            yield f"### {heading}"
            yield "\n".join(_together({name: _standing(report) for name, report in pools.items()}))
    if gated := {name: each for name, each in sorted(reports.items()) if each.waits_for == WaitKind.GATE}:
        yield "### Waiting for a gate"
        yield "\n".join(_together({name: _standing(report) for name, report in gated.items()}))


def _held(reports: Mapping[str, Report], holds: ManualHolds) -> Iterator[str]:
    if every := holds.pools.get(EVERY_POOL):
        but = f" but {listed([code(name) for name in holds.released], _MOST_NAMED)}" if holds.released else ""
        yield f"- **Every pool**{but}: {_hold(every)}"
    named = {name: hold for name, hold in sorted(holds.pools.items()) if name != EVERY_POOL}
    tagged = {name: each.hold for name, each in sorted(reports.items()) if each.hold and each.hold.tag_on}
    for pools in (named, tagged):
        yield from _together(
            {name: _hold(hold) + _waiting(reports.get(name)) for name, hold in pools.items()}
        )


def _hold(hold: ManualHold) -> str:
    return prose(describe_hold(hold))


def _waiting(report: Report | None) -> str:
    waits = report is not None and report.status == Status.PENDING and report.changes
    return f" Waiting: {_changes(report)}." if report and waits else ""


def _together(texts: Mapping[str, str]) -> Iterator[str]:
    """Pools of which the same is said share a line, so that an outage doesn't fill the issue."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, text in texts.items():
        names[text].append(code(name))
    return (f"- {listed(pools, _MOST_NAMED)}: {text}" for text, pools in names.items())


def _standing(report: Report) -> str:
    parts = [
        f"{_changes(report)}." if report.changes else "",
        prose(report.message),
        _pull(report.pull) if report.pull else "",
        f"Since {format_time(report.since)}.",
    ]
    return " ".join(filter(None, parts))


def _changes(report: Report) -> str:
    return ", ".join(_change(name, each) for name, each in sorted(report.changes.items()))


def _change(name: str, difference: Difference) -> str:
    git, live = (code(phrases.show(name, value)) for value in (difference.git, difference.live))
    if difference.action in ("apply", "revert"):
        return f"{prose(name)} {live} → {git}"
    return f"{prose(name)} is {live}, and {git} in Git"


def _pull(pull: ReportedPull) -> str:
    place = f"#{pull.number}" if pull.number else f"branch {code(pull.branch)}"
    texts: Mapping[str, str] = {
        ProposalStatus.OPEN: f"Merge {place}, or revert.",
        ProposalStatus.EDITED: f"See {place}, which a person has changed.",
        ProposalStatus.DECLINED: f"{place} was closed. Change the spec, or revert.",
        ProposalStatus.DUE: "It isn't proposed yet.",
        ProposalStatus.FAILED: "It could not be proposed; the latest report says why.",
    }
    return texts.get(pull.standing, f"See {place}.")
