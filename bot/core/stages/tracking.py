"""From commits to the changes that they merged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Final

from bot.core.model.catalog import Catalog
from bot.core.model.fields import field_named, is_setting, same
from bot.core.model.merged_changes import FieldChange, MergedChange, Part, PartStatus
from bot.core.model.pool import Pool
from bot.core.model.state import Origin, Record
from bot.core.values import Value

REMEMBERED_FOR: Final = 30 * 86400.0
"""How long after a change going back counts as a rollback."""


def is_tracked(catalog: Catalog) -> bool:
    return bool(catalog.settings.stages) or any(pool.rollout.gates for pool in catalog.pools)


def model_values(pool: Pool) -> dict[str, Value]:
    """Which settings replace nodes depends on the group, so all are followed."""
    return {name: value for name, value in pool.values().items() if not field_named(name).is_size}


def _differences(before: Mapping[str, Value], after: Mapping[str, Value]) -> dict[str, FieldChange]:
    names = [*after, *(name for name in before if is_setting(name) and name not in after)]
    return {
        name: FieldChange(before.get(name), after.get(name))
        for name in names
        if not same(name, before.get(name), after.get(name), ranked=True)
    }


def renamed(before: Catalog, after: Catalog) -> dict[str, str]:
    """From old name to new."""
    names, old_names = {pool.name for pool in after.pools}, {pool.name for pool in before.pools}
    gone = {
        (pool.location, pool.cloud_name or pool.name): pool.name
        for pool in before.pools
        if pool.name not in names
    }
    new = (pool for pool in after.pools if pool.name not in old_names)
    return {gone[key]: pool.name for pool in new if (key := (pool.location, pool.cloud_name or "")) in gone}


def edits_between(before: Catalog, after: Catalog, was_edited: Callable[[str], bool]) -> dict[str, Part]:
    """`was_edited` says whether the commit may bear on the pools of a file."""
    names = renamed(before, after)
    old = {names.get(pool.name, pool.name): pool for pool in before.pools}
    edits = {}
    for pool in after.pools:
        was = old.pop(pool.name, None)
        if was and not pool.retire and (fields := _differences(model_values(was), model_values(pool))):
            edits[pool.name] = Part(fields, pool.stage)
    broken = {problem.pool: problem.file for problem in after.problems}
    for name, was in old.items():
        if name in broken or None in broken:
            edits[name] = Part(stage=was.stage, unread=model_values(was))
    for stage in reversed(after.settings.stages):
        for name in after.broken_stages.get(stage.name, ()):
            if name not in old and (file := broken.get(name)) and was_edited(file):
                edits[name] = Part(stage=stage.name, unread={})
    return edits


def with_commit(
    changes: Sequence[MergedChange], new: MergedChange, catalog: Catalog, *, outcomes_known: bool = True
) -> list[MergedChange]:
    """`catalog` is the commit's. A change whose broken specs it mends becomes part of it.

    Without `outcomes_known`, each earlier change is taken to have gone through.
    """
    kept: list[MergedChange] = []
    joining: list[MergedChange] = []
    for change in changes:
        found = _mended(change, catalog)
        kept.append(
            replace(change, pools={name: part for name, part in change.pools.items() if name not in found})
        )
        if changed := {name: part for name, part in found.items() if part.fields}:
            new = replace(new, pools=changed | new.pools, pull=new.pull or change.pull)
            joining.append(change)
    result = with_change(kept, new, outcomes_known=outcomes_known)
    return [each for each in _joined(result, {each.commit for each in joining}, new.commit) if each.pools]


def _joined(changes: Sequence[MergedChange], commits: set[str], into: str) -> list[MergedChange]:
    parts: dict[str, Part] = {}
    for change in changes:
        for name, part in change.pools.items() if change.commit in {*commits, into} else ():
            parts[name] = replace(part, fields=parts[name].fields | part.fields) if name in parts else part
    others = (each for each in changes if each.commit == into or each.commit not in commits)
    return [replace(each, pools=parts) if each.commit == into else each for each in others]


def _mended(change: MergedChange, catalog: Catalog) -> dict[str, Part]:
    """The pools that it left unreadable and that no longer are, with what they turn out to have changed."""
    unread = {name: part.unread for name, part in change.pools.items() if part.unread is not None}
    sound = {pool.name: pool for pool in catalog.pools if pool.name in unread}
    broken = {each.pool for each in catalog.problems}
    return {
        name: Part(_differences(before, model_values(sound[name])), sound[name].stage)
        if name in sound
        else Part()
        for name, before in unread.items()
        if name in sound or not {name, None} & broken
    }


def with_names(changes: Iterable[MergedChange], names: Mapping[str, str]) -> list[MergedChange]:
    return [
        replace(change, pools={names.get(name, name): part for name, part in change.pools.items()})
        for change in changes
    ]


def with_change(
    changes: Sequence[MergedChange], new: MergedChange, *, outcomes_known: bool = True
) -> list[MergedChange]:
    """Each field that `new` sets passes to it from the change that set it last."""
    result, pools = [], dict(new.pools)
    for change in changes:
        parts = dict(change.pools)
        is_stopped = any(part.failure or part.status == PartStatus.WAITING for part in parts.values())
        for name in pools.keys() & parts.keys():
            last = parts[name]
            pools[name], parts[name] = _passed_on(
                pools[name],
                last,
                recent=new.seen_at - change.seen_at <= REMEMBERED_FOR or not last.finished,
                went_through=not outcomes_known
                or (last.finished and not is_stopped and not _is_unproved(last)),
            )
        result.append(replace(change, pools=parts))
    if any(change.commit == new.commit for change in result):
        return [
            replace(each, pools=each.pools | pools) if each.commit == new.commit else each for each in result
        ]
    return [*result, replace(new, pools=pools)] if pools else result


def _is_unproved(part: Part) -> bool:
    return part.status not in (PartStatus.DONE, PartStatus.EMPTY) and not part.proved


def _passed_on(new: Part, last: Part, *, recent: bool, went_through: bool) -> tuple[Part, Part]:
    shared = [name for name in new.fields if name in last.fields and not last.fields[name].superseded]
    following = {
        name: _following(name, new.fields[name], last, recent=recent, went_through=went_through)
        for name in shared
    }
    superseded = {name: replace(last.fields[name], superseded=True) for name in shared}
    return replace(new, fields=new.fields | following), replace(last, fields=last.fields | superseded)


def _following(field: str, new: FieldChange, last: Part, *, recent: bool, went_through: bool) -> FieldChange:
    previous = last.fields[field]
    if previous.undone or (previous.before is None and not is_setting(field)):
        return new  # Undoing a rollback makes the change anew.
    given = [*previous.between, previous.after]
    if recent and any(same(field, each, new.after) for each in (previous.before, *previous.proved)):
        return replace(new, undone=[each for each in given if not same(field, each, new.after)])
    if went_through:
        return new
    proved = [*previous.proved, *([previous.after] if last.proved else [])]
    return replace(new, before=previous.before, between=given, proved=proved)


def unaccounted(
    changes: Iterable[MergedChange], catalog: Catalog, records: Iterable[Record]
) -> dict[str, Part]:
    """What Git has changed by the records, and no known commit did: history can be rewritten, or too long."""
    known: dict[tuple[str, str], list[Value]] = {}
    for change in changes:
        for name, part in change.pools.items():
            for field, each in part.fields.items():
                if not each.superseded:
                    known.setdefault((name, field), []).append(each.after)
    by_group = {(each.location, each.name): each for each in records if not each.retired}
    by_pool = {(each.location, each.pool): each for each in by_group.values()}
    edits = {}
    for pool in catalog.pools:
        record = by_group.get((pool.location, pool.cloud_name or "")) or by_pool.get(
            (pool.location, pool.name)
        )
        if record is None or pool.retire:
            continue
        seen = {name: each for name, each in record.seen.items() if not field_named(name).is_size}
        before = {name: each.live if each.origin is Origin.GIT else each.git for name, each in seen.items()}
        fields = {
            name: each
            for name, each in _differences(before, model_values(pool)).items()
            if not any(same(name, each.after, value) for value in known.get((pool.name, name), ()))
        }
        if fields:
            edits[pool.name] = Part(fields, pool.stage)
    return edits
