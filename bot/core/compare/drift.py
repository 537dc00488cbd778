"""What differs: each managed field in Git and in the cloud, and the nodes that don't fit it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bot.core.model.fields import (
    COUNT,
    FIELDS,
    MAX,
    MIN,
    SETTING_PREFIX,
    as_names,
    field_named,
    is_setting,
    same,
)
from bot.core.model.group import Group, Health, Node
from bot.core.model.pool import Pool
from bot.core.model.state import Seen
from bot.core.observed.marks import Marks, original_bound
from bot.core.values import Value, clamp, folded


@dataclass(frozen=True, slots=True)
class Comparison:
    """One managed field on both sides."""

    field: str
    git: Value
    live: Value
    differs: bool
    stale: tuple[Node, ...] = ()
    unreported: tuple[Node, ...] = ()
    """Starting or running nodes whose value the cloud didn't give, and which may yet turn out stale."""
    bounds: list[int | None] | None = None
    """For a count that must merely lie within bounds, of which `git` is the nearest value."""

    @property
    def declared(self) -> Value:
        return self.bounds or self.git


def live_values(group: Group, marks: Marks | None = None) -> dict[str, Value]:
    """The group's values; given its marks, as they would be without the bot's surge and lifted bounds."""
    marks = marks or Marks()
    read = (field for name, field in FIELDS.items() if name in group.extra or not field.on_request)
    return {field.name: field.read(group) for field in read} | {
        COUNT: None if group.count is None else max(0, group.count - marks.surge),
        MIN: marks.original_min(group),
        MAX: original_bound(group.max, marks.max),
    }


def compare_fields(
    pool: Pool, group: Group, live: Mapping[str, Value], seen: Mapping[str, Seen]
) -> Iterator[Comparison]:
    managed = pool.values()
    for name, git in managed.items():
        if is_setting(name):
            yield _setting(name, git, group, seen.get(name))
        else:
            value = live.get(name)
            differs = value is not None and not same(name, git, value, ranked=group.sku_ranked)
            yield Comparison(name, git, value, differs, *stale_nodes(name, git, group))
    for name, before in seen.items():
        if (
            is_setting(name)
            and name not in managed
            and (cleared := _setting(name, None, group, before)).differs
        ):
            yield cleared
    if pool.count is None and MAX in managed and live[MAX] is None and live[COUNT] is not None:
        nearest = clamp(live[COUNT], pool.min, pool.max)
        yield Comparison(COUNT, nearest, live[COUNT], nearest != live[COUNT], bounds=[pool.min, pool.max])


def stale_nodes(name: str, git: Value, group: Group) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The nodes whose value Git doesn't name, and the live ones whose value the cloud didn't give."""
    field = field_named(name)
    if not field.replaces_nodes:
        return (), ()
    named, stale, unreported = set(folded(as_names(git))), [], []
    for node in group.present:
        value = field.read_node(node)
        if node.attached:
            continue
        if value is None and node.health in (Health.HEALTHY, Health.STARTING):
            unreported.append(node)
        elif value is not None and value.casefold() not in named:
            stale.append(node)
    return tuple(stale), tuple(unreported)


def _setting(name: str, git: Value, group: Group, before: Seen | None) -> Comparison:
    key = name.removeprefix(SETTING_PREFIX)
    whole = group.settings.get(key)
    git = _with_removals(git, before.git if before else None, whole)
    live = named_part(whole, git)
    defaulted = (
        git is None and key in group.setting_defaults and same(name, live, group.setting_defaults[key])
    )
    return Comparison(name, git, live, not defaulted and not same(name, git, live))


def _with_removals(git: Value, before: Value, live: Value) -> Value:
    """Git's mapping, plus a null for each key that it used to name and the cloud still has."""
    if not (isinstance(before, dict) and isinstance(live, dict) and isinstance(git, dict | None)):
        return git
    removed = {key: None for key in before if live.get(key) is not None}
    if git is None:
        return None if removed.keys() == live.keys() else removed
    return removed | {
        key: _with_removals(value, before.get(key), live.get(key)) for key, value in git.items()
    }


def kept_settings(pool: Pool, group: Group, seen: Mapping[str, Seen]) -> Iterator[tuple[str, Value]]:
    """Each setting that the spec has just stopped naming, and what the group keeps of it all the same."""
    for name, before in seen.items():
        key = name.removeprefix(SETTING_PREFIX)
        if not is_setting(name) or (live := group.settings.get(key)) is None:
            continue
        written = pool.settings.get(key)
        compared = _setting(name, written, group, before)
        if compared.differs:
            yield from _kept_parts(name, written, compared.git, live)
        elif written is None and not isinstance(before.git, dict | None) and same(name, before.git, live):
            yield name, live  # Its default is the service's to choose, so there is nothing to go back to.


def _kept_parts(name: str, written: Value, patch: Value, live: Value) -> Iterator[tuple[str, Value]]:
    if not (isinstance(patch, dict) and isinstance(live, dict) and patch):
        return
    if written:
        for key in written:
            yield from _kept_parts(f"{name}.{key}", written[key], patch.get(key), live.get(key))
    elif kept := {key: value for key, value in live.items() if key not in patch}:
        yield name, kept


def named_part(live: Value, git: Value) -> Value:
    """Keys that the spec doesn't name are the cloud's own business."""
    if not (isinstance(live, dict) and isinstance(git, dict)):
        return live
    return {key: named_part(live[key], value) for key, value in git.items() if key in live}
