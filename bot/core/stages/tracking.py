"""From commits to the changes that they merged."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Final

from bot.core.model.catalog import Catalog
from bot.core.model.fields import field_named, is_setting, same
from bot.core.model.merged_changes import FieldChange, MergedChange, Part
from bot.core.model.pool import Pool
from bot.core.model.state import Origin, Record
from bot.core.values import Value

REMEMBERED_FOR: Final = 30 * 86400.0
"""How long after a change going back counts as a rollback."""

Edits = Mapping[str, Part]
"""By pool, with nothing but `fields`, `stage` and `unread`."""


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


def mended(changes: Iterable[MergedChange], catalog: Catalog) -> tuple[list[MergedChange], dict[str, Part]]:
    """A pool that a merge left unreadable takes part in it by whatever it turns out to have changed.

    Also gives those parts, as the commit that mends the pool may be what changed it.
    """
    sound, broken = {pool.name: pool for pool in catalog.pools}, {each.pool for each in catalog.problems}
    result, parts, last_read = [], {}, dict[str, dict[str, Value]]()
    for change in changes:
        pools = dict(change.pools)
        for name, part in change.pools.items():
            if part.unread is None or name in broken or (None in broken and name not in sound):
                continue
            before = last_read.setdefault(name, part.unread)
            if name in sound and (fields := _differences(before, model_values(sound[name]))):
                pools[name] = parts[name] = Part(fields, sound[name].stage)
            else:
                del pools[name]
        result.append(replace(change, pools=pools))
    return result, parts


def with_names(changes: Iterable[MergedChange], names: Mapping[str, str]) -> list[MergedChange]:
    return [
        replace(change, pools={names.get(name, name): part for name, part in change.pools.items()})
        for change in changes
    ]


def with_change(
    changes: Sequence[MergedChange], new: MergedChange, *, outcomes_known: bool = True
) -> list[MergedChange]:
    """Each field that `new` sets passes to it from the change that set it last.

    Without `outcomes_known`, that change is taken to have been proved.
    """
    earlier = [replace(change, pools=dict(change.pools)) for change in changes]
    pools = {}
    for name, part in new.pools.items():
        fields = dict(part.fields)
        for change in earlier:
            last = change.pools.get(name)
            for field in fields.keys() & last.fields.keys() if last else ():
                assert last
                # An equal value comes from a spec that has been mended, which belongs to both changes.
                if not (
                    last.fields[field].superseded
                    or same(field, last.fields[field].after, fields[field].after)
                ):
                    is_recent = new.seen_at - change.seen_at <= REMEMBERED_FOR or not last.finished
                    fields[field] = _following(
                        field, fields[field], last, recent=is_recent, proved=last.proved or not outcomes_known
                    )
                    passed_on = {field: replace(last.fields[field], superseded=True)}
                    last = change.pools[name] = replace(last, fields=last.fields | passed_on)
        pools[name] = replace(part, fields=fields)
    for index, change in enumerate(earlier):
        if change.commit == new.commit:
            earlier[index] = replace(change, pools=change.pools | pools)
            return earlier
    return [*earlier, replace(new, pools=pools)] if pools else earlier


def _following(field: str, new: FieldChange, last: Part, *, recent: bool, proved: bool) -> FieldChange:
    previous = last.fields[field]
    if previous.undone:  # Undoing a rollback makes the change anew.
        return new
    if recent and previous.before is not None and same(field, previous.before, new.after):
        return replace(new, undone=[*previous.between, previous.after])
    if proved or (last.finished and not last.touched) or previous.before is None:
        return new
    return replace(new, before=previous.before, between=[*previous.between, previous.after])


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
