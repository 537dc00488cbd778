"""What the merged changes ask of one pool's next decision."""

from collections.abc import Iterator, Sequence

from bot.core.model.fields import as_names, field_named, is_setting, same
from bot.core.model.group import Group
from bot.core.model.holds import Hold, WaitKind
from bot.core.model.merged_changes import Part
from bot.core.observed.situation import Staging
from bot.core.stages.order import Order, Wait
from bot.core.values import Value, folded

_UNREAD = Wait("the earlier stages are being read")


def stage_holds(orders: Sequence[Order], name: str, groups: Sequence[Group]) -> Iterator[Hold]:
    """`orders` are those that the pool has a part in."""
    for order in orders:
        part, stage, fields = order.change.pools[name], order.stage(name), order.due_fields(name)
        fields -= undone_fields(part, groups)
        # A pool that has failed stays as it is, so that it shows when the cause has cleared.
        if stage is None or not fields or part.failure:
            continue
        if wait := order.wait(stage) or (None if stage.name in order.change.begun else _UNREAD):
            approve = f"`poolwarden approve --stage {stage.name}`"
            way_on = f" Run {approve}." if wait.only_approval else ""
            way_on = f" Mend or revert it, or override that with {approve}." if wait.stuck else way_on
            yield Hold(
                f"Waiting at stage {stage.name}: {wait.reason}.{way_on}",
                frozenset(),
                wait.until,
                fields=fields,
                kind=WaitKind.APPROVAL if wait.only_approval else WaitKind.STAGE,
            )


def undone_fields(part: Part, groups: Sequence[Group]) -> frozenset[str]:
    """Only a pool that got the change which is taken back may hurry. To another, the old value may be new."""
    undone = {field: each.undone for field, each in part.fields.items() if each.undone}
    had = (_has(group, field, value) for group in groups for field in undone for value in undone[field])
    return frozenset(undone) if part.rolls_back or any(had) else frozenset()


def _has(group: Group, name: str, value: Value) -> bool:
    if is_setting(name):
        return same(name, value, group.settings.get(name.partition(".")[2]))
    field, names = field_named(name), set(folded(as_names(value)))
    on_nodes = not isinstance(value, list) or len(value) == 1
    return same(name, value, field.read(group)) or (
        on_nodes and any((field.read_node(node) or "").casefold() in names for node in group.present)
    )


def staging(orders: Sequence[Order], name: str, groups: Sequence[Group], *, proposed: bool) -> Staging:
    """`proposed`: it has a drift branch, and so had drifted before any loss of the state."""
    parts = [(order, order.change.pools[name]) for order in orders]
    watched = [part for order, part in parts if order.is_watched(name)]
    due = [(order, part) for order, part in parts if order.due_fields(name)]
    return Staging(
        watched=tuple(frozenset(part.fields) for part in watched),
        serving_since=min((part.serving_since for part in watched if part.serving_since), default=None),
        nodes=min((part.nodes for part in watched if part.nodes is not None), default=None),
        replicas={workload: count for part in watched for workload, count in part.replicas.items()},
        undone=frozenset().union(
            *(undone_fields(part, groups) & order.due_fields(name) for order, part in due)
        ),
        earlier={
            field: [part.fields[field].before, *part.fields[field].between]
            for order, part in due
            if order.change.recovered and order.stage(name) and not proposed
            for field in order.due_fields(name)
        },
    )
