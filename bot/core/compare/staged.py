"""Which of a pool's differences wait for its stage."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.compare.drift import Comparison, stale_nodes
from bot.core.compare.origin import Finding
from bot.core.compare.replacement_progress import fields_between_groups, needs_successor
from bot.core.model.fields import SETTING_PREFIX, as_names, field_named, is_setting, node_fields, same
from bot.core.model.group import Group
from bot.core.model.holds import Hold
from bot.core.model.policy import Action
from bot.core.observed.marks import Marks, aim_digest
from bot.core.observed.situation import Situation
from bot.core.values import folded


def replaces_nodes(group: Group, comparison: Comparison) -> bool:
    name, upgrade = comparison.field, group.self_upgrade
    if field_named(name).replaces_nodes or needs_successor(group, name):
        return True
    patch = {name.removeprefix(SETTING_PREFIX): comparison.git}
    return is_setting(name) and upgrade is not None and upgrade.is_begun_by(patch)


def stage_hold(situation: Situation, group: Group, findings: Sequence[Finding]) -> Hold | None:
    """The first that keeps any of these from replacing nodes."""
    due = {each.field for each in findings if each.acted_on and replaces_nodes(group, each.comparison)}
    return next((hold for hold in situation.holds if hold.fields & due), None)


def with_waits(situation: Situation, group: Group, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    held = {name for hold in situation.holds for name in hold.fields}
    due = [each for each in findings if each.acted_on and replaces_nodes(group, each.comparison)]
    # Where the model has a waiting value already, the nodes of any other rollout would get it too.
    spreads = any(each.field in held and not each.comparison.differs for each in due)
    waiting = {each.field for each in due if spreads or each.field in held}
    return tuple(replace(each, waits=True) if each.field in waiting else each for each in findings)


def is_half_way(situation: Situation, group: Group, marks: Marks, findings: Sequence[Finding]) -> bool:
    """A rollout is under way in a field that now waits. It can only pause, with its guards and its groups."""
    moving = fields_between_groups(situation)
    if any(hold.fields & moving for hold in situation.holds):
        return True
    free = (each for each in with_waits(situation, group, findings) if each.acted_on)
    # The tags also name a count that Git has since changed, so the nodes must show a rollout too.
    others = marks.aims - {aim_digest(each.field, each.comparison.declared) for each in free}
    mixed = (
        stale_nodes(field.name, live, group)[0] for field in node_fields() if (live := field.read(group))
    )
    return bool(others) and not situation.staging.undone and (marks.surge > 0 or any(mixed))


def is_still_due(situation: Situation, comparison: Comparison) -> bool:
    """With no record: whether the group is just as Git had it before a change that is going round."""
    name, earlier = comparison.field, situation.staging.earlier.get(comparison.field)
    if (
        situation.record
        or not earlier
        or situation.policy.drift_action(name) not in (Action.PROPOSE, Action.REVERT)
    ):
        return False
    if comparison.differs:
        return any(value is not None and same(name, value, comparison.live) for value in earlier)
    names = {each for value in earlier for each in folded(as_names(value))} if comparison.stale else set()
    on_nodes = {(field_named(name).read_node(node) or "").casefold() for node in comparison.stale}
    return bool(on_nodes) and on_nodes <= names
