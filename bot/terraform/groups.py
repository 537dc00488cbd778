"""The groups that a state holds, and what a plan does to them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from bot.core.model.fields import IMAGE
from bot.core.model.pool import Provider
from bot.core.terraform.model import GroupChange, TerraformGroup
from bot.terraform import aws, azure
from bot.terraform.configuration import Configured
from bot.terraform.formats import Json, Plan, ResourceChange, ShownModule, ShownState, StateFile
from bot.terraform.resources import Resource, Resources

READERS: Final[Mapping[str, Callable[[Resource, Resources], TerraformGroup]]] = {
    "aws_autoscaling_group": aws.auto_scaling_group,
    "aws_eks_node_group": aws.node_group,
    "azurerm_kubernetes_cluster": azure.default_pool,
    "azurerm_kubernetes_cluster_node_pool": azure.node_pool,
    "azurerm_linux_virtual_machine_scale_set": azure.scale_set,
    "azurerm_orchestrated_virtual_machine_scale_set": azure.scale_set,
    "azurerm_windows_virtual_machine_scale_set": azure.scale_set,
}


def groups_in(document: StateFile | ShownState | Plan) -> list[TerraformGroup]:
    """Of a plan: each group as it is now, or as it will be if it is yet to be made."""
    if isinstance(document, Plan):
        sides = (change.before or change.after for change in changes_in(document, groups_only=True))
        return [group for group in sides if group]
    resources = list(
        _stored(document) if isinstance(document, StateFile) else _shown(document.values.root_module)
    )
    others = Resources(resources)
    return [READERS[each.type](each, others) for each in resources if _is_group(each)]


def changes_in(plan: Plan, *, groups_only: bool = False) -> list[GroupChange]:
    """`groups_only` leaves out lone autoscale settings, and what a failed replacement left to be deleted."""
    entries = [each for each in plan.resource_changes if not (groups_only and each.deposed)]
    prior = list(_shown(plan.prior_state.values.root_module))
    data = [each for each in prior if each.is_data]
    befores = [_before(entry) for entry in entries]
    configured = Configured(plan.configuration, [*filter(None, befores), *prior])
    afters = [after and configured.complete(after) for after in map(_after, entries)]
    forgotten = [
        each for entry, each in zip(entries, befores, strict=True) if entry.change.actions == ["forget"]
    ]
    now, then = (Resources([*filter(None, side), *data]) for side in (befores, afters + forgotten))
    gone = (_before(each) for each in plan.resource_drift if each.change.actions == ["delete"])
    lost = {each.address: READERS[each.type](each, now) for each in gone if each and _is_group(each)}
    changes = []
    for entry, before, after in zip(entries, befores, afters, strict=True):
        if (either := before or after) and _is_group(either):
            read, actions = READERS[either.type], entry.change.actions
            changes.append(
                GroupChange(
                    read(before, now) if before else None,
                    _as_applied(before, after, then) if after else None,
                    deletes="delete" in actions,
                    creates="create" in actions,
                    lost=lost.get(either.address),
                    causes=tuple(dict.fromkeys(filter(None, map(_attribute, entry.change.replace_paths)))),
                    rotations=azure.rotations(before, after),
                )
            )
        elif either and either.type == azure.AUTOSCALE_SETTING and not groups_only:
            changes += _lone_setting(either, before, after, entry.change.actions, now)
    return changes


def _as_applied(before: Resource | None, after: Resource, others: Resources) -> TerraformGroup:
    """EKS and AKS change the image with some updates whose plan doesn't say so."""
    group = READERS[after.type](aws.as_applied(before, after), others)
    if group.location.provider is Provider.EKS:
        image = aws.node_group_image(after, others, before)
    elif group.location.provider is Provider.AKS:
        image = azure.agent_pool_image(after, before)
    else:
        return group
    return replace(group, readings={**group.readings, IMAGE: image})


def _lone_setting(
    setting: Resource, before: Resource | None, after: Resource | None, actions: Sequence[str], now: Resources
) -> Iterator[GroupChange]:
    """Its scale set has been handed over, or is in another state."""
    target = setting.text("target_resource_id")
    if "forget" not in actions and not any(now.having(kind, "id", target) for kind in READERS):
        unbounded = replace(azure.bounds_only(setting), readings={}, scaled=False)
        old, new = (azure.bounds_only(side) if side else unbounded for side in (before, after))
        yield GroupChange(old, new)


def _attribute(path: list[Any]) -> str | None:
    """No deeper than the schema's own words are sure to go, as a map's key is the user's."""
    within = "default_node_pool[0]." if path[:2] == ["default_node_pool", 0] and len(path) > 2 else ""
    name = path[2 if within else 0] if path else None
    return within + name if isinstance(name, str) and re.fullmatch(r"[a-z0-9_]+", name) else None


def _is_group(resource: Resource) -> bool:
    return resource.type in READERS and not resource.is_data


def _before(entry: ResourceChange) -> Resource | None:
    change = entry.change
    return None if change.before is None else _side(entry, change.before, None, change.before_sensitive)


def _after(entry: ResourceChange) -> Resource | None:
    change = entry.change
    if change.after is None or change.actions == ["forget"]:
        return None
    return _side(entry, change.after, change.after_unknown, change.after_sensitive)


def _side(entry: ResourceChange, values: Json, unknown: Any, sensitive: Any) -> Resource:
    is_data = entry.mode != "managed"
    return Resource(
        entry.module_address, entry.type, entry.name, entry.index, values, unknown, sensitive, is_data
    )


def _stored(state: StateFile) -> Iterator[Resource]:
    for each in state.resources:
        for instance in each.instances:
            if not instance.deposed:
                yield Resource(
                    each.module,
                    each.type,
                    each.name,
                    instance.index_key,
                    instance.attributes or {},
                    sensitive=_marks(instance.sensitive_attributes or ()),
                    is_data=each.mode != "managed",
                )


def _marks(paths: Iterable[list[Json]]) -> Json:
    """A state file lists paths where the other formats mirror the values."""
    marks: Json = {}
    for path in filter(None, paths):
        steps = (step.get("value") for step in path)
        *parents, last = (str(step.get("value") if isinstance(step, dict) else step) for step in steps)
        holder: Any = marks
        for step in parents:
            holder = holder.setdefault(step, {}) if isinstance(holder, dict) else None
        if isinstance(holder, dict):
            holder[last] = True
    return marks


def _shown(module: ShownModule) -> Iterator[Resource]:
    for each in module.resources:
        if not each.deposed_key:
            yield Resource(
                module.address,
                each.type,
                each.name,
                each.index,
                each.values or {},
                sensitive=each.sensitive_values,
                is_data=each.mode != "managed",
            )
    for child in module.child_modules:
        yield from _shown(child)
