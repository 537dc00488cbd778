"""When each live value and each drift was first seen, so that one incident can be told from the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.core.compare.origin import Finding
from bot.core.model.fields import field_named
from bot.core.model.policy import Action
from bot.core.model.state import Drift, Origin, Record, Seen
from bot.core.values import digest


def with_drift(record: Record, before: Record | None, findings: Sequence[Finding], now: float) -> Record:
    """`record` is the new one, with its `seen` filled in."""
    earlier = before or replace(record, seen={})
    moved = {name for name, seen in earlier.seen.items() if record.seen.get(name, seen).live != seen.live}
    changed_at = {name: at for name, at in earlier.changed_at.items() if name in record.seen}
    drift = {}
    for finding in findings:
        name, known = finding.field, earlier.drift.get(finding.field)
        if _is_drift(finding):
            drift[name] = _first_seen(finding, earlier.seen, now) if known is None else known
            if name in moved and not finding.own:
                drift[name] = replace(drift[name], after=changed_at.get(name), author=None, searched=False)
        elif known and finding.comparison.live is None and record.seen[name].origin:
            drift[name] = known  # the live value is unknown for now
    return replace(record, changed_at=changed_at | dict.fromkeys(moved, now), drift=drift)


def _is_drift(finding: Finding) -> bool:
    heeded = finding.origin is not Origin.GIT and finding.action is not Action.IGNORE
    return finding.comparison.differs and heeded


def _first_seen(finding: Finding, earlier: Mapping[str, Seen], now: float) -> Drift:
    seen = earlier.get(finding.field)
    differed = seen is not None and seen.origin not in (None, Origin.GIT) and seen.git != seen.live
    overtook = seen is not None and seen.origin is Origin.GIT and seen.git != seen.live
    return Drift(now, inherited=finding.origin is Origin.UNKNOWN or differed, overtook=overtook)


def drift_digests(record: Record | None, fields: Sequence[str]) -> dict[str, str]:
    """By field, what stands for these two values in this incident. Open pull requests hold it."""
    digests = {}
    for name in fields:
        if record and name in record.drift:
            seen, canonical = record.seen[name], field_named(name).canonical
            values = [None if value is None else canonical(value) for value in (seen.git, seen.live)]
            digests[name] = digest(name, values, record.drift[name].began, length=10)
    return digests


def as_changed_in_git(record: Record, fields: Sequence[str]) -> Record:
    """Someone has merged Git's own value over these fields' drift, which asks for it as any merge does."""
    asked = {name: replace(record.seen[name], origin=Origin.GIT) for name in fields if name in record.seen}
    return replace(record, seen=record.seen | asked)
