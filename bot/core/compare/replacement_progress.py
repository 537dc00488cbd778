"""A replacement under way: which of the pool's two groups is being emptied, and how many nodes it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.compare.drift import compare_fields, live_values
from bot.core.compare.replacement_bounds import track_bounds, with_asked_bounds
from bot.core.model.fields import MAX, MIN, SETTING_PREFIX, field_named, is_setting, same
from bot.core.model.group import Group
from bot.core.model.state import ReplacementRecord
from bot.core.model.steps import Remove, Resize
from bot.core.observed.marks import Sizes, read_marks
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import PlannedStep, Situation
from bot.core.values import Value, clamp


@dataclass(frozen=True, slots=True)
class Replacement:
    source: Group | None
    """None once it is gone."""
    destination: Group
    whole: Group
    """The older group's model with the sizes that the pool needs, for comparing with Git."""
    record: ReplacementRecord
    falls_back: bool = False
    """Neither group matches Git, and the nodes return to the older because the newer failed their pods."""


def needs_successor(group: Group, field: str) -> bool:
    return group.mutable is not None and field not in group.mutable and not field_named(field).is_size


def find_replacement(situation: Situation) -> Replacement | None:
    older, newer = situation.binding.group, situation.binding.successor
    if older is None:
        return None
    noted = (read_marks(group, situation.owner).sizes for group in (newer, older) if group)
    sizes = next(filter(None, noted), None)
    if newer is None and sizes is None:
        return None
    intent = situation.record.intent if situation.record else None
    failed = newer is not None and _has_failed_pods(situation, older, newer, intent.move if intent else None)
    source, destination = _direction(situation, older, newer, failed) if newer else (None, older)
    sizes = sizes or _untagged_sizes(situation, older)
    groups = [group for group in (source, destination) if group]
    most = max(sizes.nodes, *(group.count or 0 for group in groups))
    last = (intent.move if intent else None) or ReplacementRecord(most)
    highest = max(most, last.demand, sizes.max or 0, situation.pool.max or 0, situation.pool.count or 0)
    tracked = _track_demand(situation, last, groups, sizes)
    record = track_bounds(tracked, last, groups, highest, pool_max=sizes.max or 0)
    whole = replace(
        older,
        count=record.demand,
        min=record.their_bounds.get(MIN, sizes.min),
        max=record.their_bounds.get(MAX, sizes.max),
        settings=_settings_of_both(situation, older, newer),
    )
    falls_back = failed and destination is older and is_outdated(situation, older)
    return Replacement(source, destination, whole, replace(record, successor_failed=failed), falls_back)


def _untagged_sizes(situation: Situation, older: Group) -> Sizes:
    """No tag records the sizes, so take those of the group that the spec names."""
    groups = situation.binding.groups
    home = next((group for group in groups if group.name == situation.binding.name), older)
    return Sizes(max(group.count or 0 for group in groups), home.min, home.max)


def _has_failed_pods(
    situation: Situation, older: Group, newer: Group, last: ReplacementRecord | None
) -> bool:
    """The note on the node is lifted when Git moves on, so from then on the state remembers it."""
    nodes = (situation.kube_nodes.get(node.id) for node in older.present)
    noted = any(node and node.drain_failure for node in nodes)
    return noted or (last is not None and last.successor_failed and is_outdated(situation, newer))


def _settings_of_both(situation: Situation, older: Group, newer: Group | None) -> Mapping[str, Value]:
    """The older group's, but for one that someone has changed in place on the newer."""
    if newer is None or newer.busy or newer.deleting:
        return older.settings
    seen = situation.record.seen if situation.record else {}
    changed = (
        each.field.removeprefix(SETTING_PREFIX)
        for each in compare_fields(situation.pool, newer, live_values(newer), seen)
        if each.differs and is_setting(each.field) and not needs_successor(newer, each.field)
    )
    # One that has changed in Git since is not the cloud's doing.
    settled = {
        each.field
        for each in compare_fields(situation.pool, older, live_values(older), seen)
        if not each.differs
    }
    return {
        **older.settings,
        **{key: newer.settings.get(key) for key in changed if SETTING_PREFIX + key in settled},
    }


def _direction(situation: Situation, older: Group, newer: Group, newer_failed: bool) -> tuple[Group, Group]:
    """(source, destination). Nodes go to the group that matches Git, which after a revert is the older."""
    if older.deleting or newer.deleting:
        return (older, newer) if older.deleting else (newer, older)
    older_mismatches, newer_mismatches = _mismatches(situation, older), _mismatches(situation, newer)
    if older_mismatches.keys() < newer_mismatches.keys() and not older_mismatches:
        return newer, older
    if not newer_mismatches:
        back_home = not older_mismatches and newer.name == situation.pool.rollout.temporary_name
        return (newer, older) if back_home else (older, newer)
    if older_mismatches == newer_mismatches and newer.present:
        return older, newer
    # Both are outdated: gather the nodes where most are and their pods serve, then start again from there.
    readiness = Readiness(situation, ())
    healthier = readiness.count_ready(newer.present) > readiness.count_ready(older.present)
    return (older, newer) if healthier and not newer_failed else (newer, older)


def is_outdated(situation: Situation, group: Group) -> bool:
    return bool(_mismatches(situation, group))


def _mismatches(situation: Situation, group: Group) -> dict[str, object]:
    seen = situation.record.seen if situation.record else {}
    compared = compare_fields(situation.pool, group, live_values(group), seen)
    # A field that waits for its stage is no reason for a successor, unless one has been made for it.
    waiting = {name for hold in situation.holds for name in hold.fields}
    ignored = waiting - fields_between_groups(situation) if waiting else waiting
    differing = (item for item in compared if item.differs and item.field not in ignored)
    return {item.field: item.live for item in differing if needs_successor(group, item.field)}


def fields_between_groups(situation: Situation) -> set[str]:
    """The managed fields in which a successor differs from its predecessor."""
    older, newer = situation.binding.group, situation.binding.successor
    if older is None or newer is None:
        return set()
    seen = situation.record.seen if situation.record else {}
    one, other = (
        {each.field: each.live for each in compare_fields(situation.pool, group, live_values(group), seen)}
        for group in (older, newer)
    )
    return {name for name in one.keys() | other.keys() if not same(name, one.get(name), other.get(name))}


def _track_demand(
    situation: Situation, last: ReplacementRecord, groups: Sequence[Group], sizes: Sizes
) -> ReplacementRecord:
    """The demand follows the changes to either count that the bot didn't make. The destination is last."""
    live, destination = {group.name: group.count or 0 for group in groups}, groups[-1]
    demand, counts, asked, removing = last.demand, dict(live), dict(last.asked), dict(last.removing)
    total = sum(live.values())
    for group in (group for group in groups if group.name in last.counts):
        name, going = group.name, removing.pop(group.name, [])
        if group.busy or group.deleting:  # its count and its nodes may disagree for now
            counts[name], removing[name] = last.counts[name], going
            continue
        # The bot's own steps explain any count from `lowest` to `highest`.
        removing[name] = sorted(node.id for node in group.present if node.id in going)
        lowest = last.counts[name] - (len(going) - len(removing[name]))
        wanted = asked.pop(name, 0)
        landed = _may_have_grown(situation, last, group, wanted)
        if group is destination and (live[name] < wanted or not landed):
            asked[name] = wanted
        highest = max(lowest, wanted if landed else 0)
        if live[name] > highest:
            demand += live[name] - highest
        elif live[name] < lowest and group is not destination:  # there it may be a stale read
            # A decrease comes out of the surge first.
            demand = clamp(total, demand - (lowest - live[name]), demand)
    # A tampered or outdated record must not grow the pool beyond what the tags and the cloud show.
    demand = min(demand, max(sizes.nodes, total + situation.pool.rollout.max_unavailable.rounded_up(total)))
    return ReplacementRecord(
        max(demand, live[destination.name]),
        counts,
        {name: count for name, count in asked.items() if name in live},
        {name: nodes for name, nodes in removing.items() if nodes and name in live},
    )


def _may_have_grown(situation: Situation, last: ReplacementRecord, group: Group, count: int) -> bool:
    """The bot raises the min with the count, which an autoscaler never does. Earlier versions didn't."""
    no_autoscaler = situation.pool.count is not None or group.min is None
    return no_autoscaler or not last.bounds or (group.min or 0) >= count


def with_planned_counts(record: ReplacementRecord, steps: Sequence[PlannedStep]) -> ReplacementRecord:
    """Note the counts that these acts will record, so that they aren't taken for someone else's doing."""
    asked, removing = dict(record.asked), dict(record.removing)
    for step, group in steps:
        if group and isinstance(step, Resize):
            record = with_asked_bounds(record, group, step)
        if group and isinstance(step, Resize) and step.count is not None:
            asked[group.name] = max(asked.get(group.name, 0), step.count)
        elif group and isinstance(step, Remove):
            removing[group.name] = sorted({*removing.get(group.name, ()), *step.nodes})
    return replace(record, asked=asked, removing=removing)
