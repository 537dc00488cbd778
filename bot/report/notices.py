"""The comment on a merged pull request, and the dashboard issue."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from bot.core.model.outcome import PoolOutcome, Status
from bot.core.model.providers import BLUEPRINT_KEYS
from bot.core.ports.wording import MergeResult, MergeStatus
from bot.report import phrases
from bot.report.markdown import code, prose

_ADVICE: Final[Mapping[Status, str]] = {
    Status.ERROR: "These can't be read or changed.",
    Status.BLOCKED: "A change has stopped, and resumes when its cause clears.",
    Status.MISSING: "These have no group in the cloud.",
    Status.DRIFTED: "The cloud differs from Git. Merge the pool's pull request, or revert the drift.",
}
_FIXED: Final[Mapping[MergeStatus, str]] = {
    MergeStatus.UNDER_WAY: "is still to be finished.",
    MergeStatus.SUPERSEDED: "has since been given other values by a later commit.",
    MergeStatus.REMOVED: "is no longer managed. Its group is left as it is.",
}


def merged_comment(root: str, verdicts: Sequence[MergeResult]) -> str:
    statuses = {result.status for result in verdicts}
    where = f" in {code(root)}" if root else ""
    if MergeStatus.BLOCKED in statuses:
        heading = f"**Blocked**{where}. This comment is updated once the change has been applied."
    elif MergeStatus.UNDER_WAY in statuses:
        heading = f"**Under way**{where}. This comment is updated once the change has been applied."
    elif unused := [result for result in verdicts if _unused_keys(result)]:
        nothing_else = len(unused) == len(verdicts) and all(
            set(each.fields) <= BLUEPRINT_KEYS for each in unused
        )
        heading = f"**{'Not' if nothing_else else 'Partly'} applied**{where}."
    else:
        heading = f"**{'Superseded' if statuses == {MergeStatus.SUPERSEDED} else 'Applied'}**{where}."
    return "\n".join([heading, "", *result_lines(verdicts)])


def result_lines(results: Sequence[MergeResult]) -> Iterator[str]:
    """What is blocked comes first, in case the comment has to be cut."""
    ordered = sorted(results, key=lambda result: result.status is not MergeStatus.BLOCKED)
    return (f"- {code(each.name)} {_said_of(each)}" for each in ordered)


def _unused_keys(result: MergeResult) -> list[str]:
    is_current = result.status not in (MergeStatus.SUPERSEDED, MergeStatus.REMOVED)
    return [name for name in result.fields if name in BLUEPRINT_KEYS and is_current]


def _said_of(result: MergeResult) -> str:
    unused = [f"{code(key)} is only used to create a group" for key in _unused_keys(result)]
    if not unused:
        return _standing(result)
    if result.status is MergeStatus.APPLIED and set(result.fields) <= BLUEPRINT_KEYS:
        return f"keeps its group as it is: {unused[0]}."
    return f"{_standing(result)} {unused[0]}, so that change doesn't reach this one."


def _standing(result: MergeResult) -> str:
    pool = result.outcome
    if pool is None or result.status in _FIXED:
        return _FIXED[result.status]
    if result.status is MergeStatus.BLOCKED:
        return f"is **{pool.status}**. {prose(pool.message) or _contested(pool)}"
    if pool.status is Status.DRIFTED:
        return "took the change, but the cloud differs from Git in another way."
    live = pool.live or {}
    values = [
        f"{prose(name)} {code(phrases.show(name, live[name]))}" for name in result.fields if name in live
    ]
    return f"matches Git{': ' if values else ''}{', '.join(values)}. {prose(pool.message)}".rstrip()


def _contested(pool: PoolOutcome) -> str:
    fields = (f"{code(each.field)} {phrases.WHO[each.origin]}" for each in pool.changes)
    return f"{', '.join(fields)}, so the policy's onDrift decides."


def dashboard_body(root_flag: str, pools: Mapping[str, Status], files: Sequence[str]) -> str:
    return "\n\n".join(_dashboard_blocks(root_flag, pools, files))


def _dashboard_blocks(root_flag: str, pools: Mapping[str, Status], files: Sequence[str]) -> Iterator[str]:
    yield (
        f"For each reason and its way out, run {code(f'poolwarden plan{root_flag}')} or read the latest "
        "report. This issue is edited when its list changes, and closed when the list is empty."
    )
    if files:
        yield f"### Broken files\n\n{code(f'poolwarden validate{root_flag}')} gives lines and remedies."
        yield "\n".join(f"- {code(file)}" for file in files)
    for status, advice in _ADVICE.items():
        if names := sorted(name for name, each in pools.items() if each is status):
            yield f"### {status.capitalize()}\n\n{advice}"
            yield "\n".join(f"- {code(name)}" for name in names)
