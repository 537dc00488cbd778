"""The AWS provider's resources as groups."""

import re
from dataclasses import replace
from typing import Final, NamedTuple

from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS
from bot.core.model.pool import Location, Provider
from bot.core.terraform.model import PROCESSES, TAGS, UNKNOWN, Attribute, Reading, TerraformGroup
from bot.core.values import Value
from bot.terraform.resources import Resource, Resources, Shape, mapping, name_set, names, number, string

_TEMPLATE: Final = "launch_template"
_POLICY: Final = "mixed_instances_policy"
_CONFIGURATION: Final = "launch_configuration"
_IN_POLICY: Final = f"{_POLICY}[0].launch_template[0]"
_RELEASE: Final = "release_version"


class _Held(NamedTuple):
    """An attribute that launch templates and launch configurations both have."""

    path: str
    shape: Shape


_TYPE: Final = _Held("instance_type", names)
_AMI: Final = _Held("image_id", string)

_SETTINGS: Final = {
    "amiType": ("ami_type", string),
    "capacityType": ("capacity_type", string),
    "diskSize": ("disk_size", lambda size: number(size or None)),
    "labels": ("labels", mapping),
    "nodeRole": ("node_role_arn", string),
    "releaseVersion": ("release_version", string),
    "version": ("version", string),
}
_BLOCKS: Final = {
    "nodeRepairConfig": "node_repair_config",
    "remoteAccess": "remote_access",
    "updateConfig": "update_config",
}


def place_of(resource: Resource) -> tuple[str | None, str | None]:
    """(region, account)."""
    arn = re.match(r"arn:aws[a-z-]*:[\w-]+:([a-z0-9-]+):(\d{12}):", resource.text("arn") or "")
    if arn:
        return arn[1], arn[2]
    return resource.text("region") or resource.provider.get("region"), resource.provider.get("account")


def auto_scaling_group(resource: Resource, others: Resources) -> TerraformGroup:
    name = resource.text("name") or resource.text("id")
    scalers = ("aws_autoscaling_policy", "aws_autoscaling_schedule")
    return TerraformGroup(
        resource.address,
        Location(Provider.AWS, *place_of(resource)),
        name,
        {
            SKU: replace(_types(resource, others), rivals=(_TEMPLATE, _POLICY)),
            SUBNETS: resource.reading("vpc_zone_identifier", name_set),
            IMAGE: replace(_image(resource, others), rivals=(_TEMPLATE, _POLICY)),
            COUNT: resource.reading("desired_capacity", number),
            MIN: resource.reading("min_size", number),
            MAX: resource.reading("max_size", number),
            PROCESSES: resource.reading("suspended_processes", name_set),
            TAGS: resource.holding("tag", _tags(resource)),
        },
        sku_ranked=_is_ranked(resource),
        scaled=any(
            _is_beside(each, resource)
            for kind in scalers
            for each in others.having(kind, "autoscaling_group_name", name)
        ),
        name_is_sensitive=resource.is_sensitive("name"),
    )


def node_group(resource: Resource, others: Resources) -> TerraformGroup:
    types = resource.reading("instance_types", names)
    if resource.blocks(_TEMPLATE) and not resource.blocks("instance_types"):
        held = _in_template(_TYPE, resource, others, _TEMPLATE, f"{_TEMPLATE}[0].")
        # With neither, the template is what the plan changes, unless the types are yet to be worked out.
        types = types if types.value is UNKNOWN and held.value == [] else held
    sizes = {COUNT: "desired_size", MIN: "min_size", MAX: "max_size"}
    settings = {key: resource.reading(path, shape) for key, (path, shape) in _SETTINGS.items()}
    settings |= {key: resource.opaque(path) for key, path in _BLOCKS.items()}
    settings["taints"] = resource.reading("taint", _taints)
    settings["launchTemplate"] = resource.reading(f"{_TEMPLATE}[0]", mapping)
    settings["launchTemplate"] = replace(
        settings["launchTemplate"], attribute=Attribute(resource.address, _TEMPLATE)
    )
    return TerraformGroup(
        resource.address,
        Location(Provider.EKS, *place_of(resource), cluster=resource.text("cluster_name")),
        resource.text("node_group_name"),
        {
            SKU: types,
            SUBNETS: resource.reading("subnet_ids", name_set),
            IMAGE: node_group_image(resource, others),
            **{name: resource.reading(f"scaling_config[0].{key}", number) for name, key in sizes.items()},
            **{SETTING_PREFIX + key: reading for key, reading in settings.items()},
            TAGS: resource.reading("tags", mapping),
        },
        sku_ranked=resource.text("capacity_type") in (None, "ON_DEMAND"),
        name_is_sensitive=any(map(resource.is_sensitive, ("node_group_name", "cluster_name"))),
    )


def node_group_image(group: Resource, others: Resources, before: Resource | None = None) -> Reading:
    """`before` is the group ahead of an update. A plan goes on showing a release that the update will end."""
    changed = [
        path for path in (_RELEASE, "version", _TEMPLATE) if before and before.get(path) != group.get(path)
    ]
    image = release = group.reading(_RELEASE, string)
    has_template = bool(group.blocks(_TEMPLATE))
    held = _in_template(_AMI, group, others, _TEMPLATE, f"{_TEMPLATE}[0].") if has_template else None
    runs_ami = str(release.value).startswith("ami-")  # EKS gives a custom AMI as the release.
    if held and (runs_ami or group.text("ami_type") == "CUSTOM" or isinstance(held.value, str)):
        image = held
        if runs_ami and _TEMPLATE not in changed:
            image = replace(held, value=release.value, sensitive=held.sensitive or release.sensitive)
    elif changed and _RELEASE not in changed:
        # The provider sends a release only if that has changed, and without one EKS takes its newest.
        image = group.holding(changed[0], UNKNOWN)
    # An image of another architecture takes another AMI type.
    return replace(image, rivals=(_RELEASE, "ami_type", *[_TEMPLATE] * has_template))


def as_applied(before: Resource | None, after: Resource) -> Resource:
    """A group launches from one of three things. A plan that goes over to another still lists the old one."""
    if before is None or after.type != "aws_autoscaling_group":
        return after
    given = [each for each in (_TEMPLATE, _POLICY, _CONFIGURATION) if after.get(each)]
    old = [each for each in given if after.get(each) == before.get(each)]
    return replace(after, values=after.values | dict.fromkeys(old)) if len(old) < len(given) else after


def _types(group: Resource, others: Resources) -> Reading:
    if overrides := group.blocks(f"{_IN_POLICY}.override"):
        listed = [group.get(f"{each}.instance_type") for each in overrides]
        # An override without a type picks them by attributes.
        types = names([each for each in listed if each])
        return group.holding(_POLICY, types)
    if group.is_unknown(f"{_IN_POLICY}.override") and group.blocks(_POLICY):
        return group.holding(_POLICY, UNKNOWN)
    return _launched_with(_TYPE, group, others)


def _image(group: Resource, others: Resources) -> Reading:
    """An override may have a template of its own. The group has an image only if all of them agree."""
    usual = _launched_with(_AMI, group, others)
    readings = [
        _in_template(_AMI, group, others, _POLICY, f"{own[0]}.", "launch_template_")
        if (own := group.blocks(f"{override}.launch_template_specification"))
        else usual
        for override in group.blocks(f"{_IN_POLICY}.override")
    ] or [usual]
    first, bases = readings[0], [each.basis for each in readings]
    agree = all(each.value == first.value for each in readings)
    return replace(
        first,
        value=first.value if agree else UNKNOWN,
        sensitive=any(each.sensitive for each in readings),
        basis=None if None in bases else sorted(set(map(repr, bases))),
        through=first.through if all(each.through == first.through for each in readings) else None,
    )


def _launched_with(held: _Held, group: Resource, others: Resources) -> Reading:
    if group.blocks(_POLICY):
        specification = f"{_IN_POLICY}.launch_template_specification[0]."
        return _in_template(held, group, others, _POLICY, specification, "launch_template_")
    if group.blocks(_TEMPLATE):
        return _in_template(held, group, others, _TEMPLATE, f"{_TEMPLATE}[0].")
    if not group.get(_CONFIGURATION):
        return group.holding(_TEMPLATE, UNKNOWN)
    name, kind = group.text(_CONFIGURATION), "aws_launch_configuration"
    found = (
        _named(others, kind, "name", name, group) if name else others.referred_to(kind, group, _CONFIGURATION)
    )
    return _held_by(held, found, group.holding(_CONFIGURATION, UNKNOWN), basis=name)


def _in_template(
    held: _Held, group: Resource, others: Resources, attribute: str, within: str, prefix: str = ""
) -> Reading:
    """A template's resource shows only its latest version, so what any other holds is unknown."""
    kind = "aws_launch_template"
    known = {key: text for key in ("id", "name") if (text := group.text(within + prefix + key))}
    # A plan keeps the old value of whichever of the two isn't configured, so they may disagree.
    candidates = [_named(others, kind, key, text, group) for key, text in known.items()]
    template = candidates[0] if candidates else others.referred_to(kind, group, attribute)
    agree = all(each is template for each in candidates)
    version = group.get(f"{within}version") or "$Default"
    is_latest = False
    if template and agree:
        latest, is_new = template.get("latest_version"), template.get("id") is UNKNOWN
        aliases = {"$Latest": latest, "$Default": template.get("default_version")}
        version = aliases.get(str(version), version)
        is_latest = is_new or str(version) == str(latest)
    basis = None if version is UNKNOWN or not known else [known, str(version)]
    return _held_by(held, template if is_latest else None, group.holding(attribute, UNKNOWN), basis)


def _held_by(held: _Held, source: Resource | None, pointer: Reading, basis: Value) -> Reading:
    if source is None:
        return replace(pointer, basis=basis)
    read = source.reading(*held)
    through = None if source.is_data else read.attribute
    return replace(pointer, value=read.value, sensitive=read.sensitive, basis=basis, through=through)


def _named(others: Resources, kind: str, key: str, text: str, group: Resource) -> Resource | None:
    found = (each for each in others.having(kind, key, text) if each.text(key) == text)
    return next((each for each in found if _is_beside(each, group)), None)


def _is_beside(one: Resource, other: Resource) -> bool:
    """One state may hold the same name in several regions and accounts."""
    return all(a == b for a, b in zip(place_of(one), place_of(other), strict=True) if a and b)


def _is_ranked(group: Resource) -> bool:
    distribution = f"{_POLICY}[0].instances_distribution[0]"
    if group.get(f"{distribution}.on_demand_percentage_above_base_capacity") == 0 and not group.get(
        f"{distribution}.on_demand_base_capacity"
    ):
        return group.text(f"{distribution}.spot_allocation_strategy") == "capacity-optimized-prioritized"
    return group.text(f"{distribution}.on_demand_allocation_strategy") in (None, "prioritized")


def _tags(group: Resource) -> Value:
    """Before version 5, the provider also had a list called tags."""
    if group.is_unknown("tag") or group.is_unknown("tags"):
        return UNKNOWN
    blocks = (*group.blocks("tag"), *group.blocks("tags"))
    return {key: group.text(f"{each}.value") or "" for each in blocks if (key := group.text(f"{each}.key"))}


def _taints(value: Value) -> Value:
    """EKS leaves out an empty value."""
    taints: list[Value] = (
        [mapping(each) for each in value or ()] if isinstance(value, list | None) else [UNKNOWN]
    )
    if UNKNOWN in taints:
        return UNKNOWN
    return [{key: each[key] for key in ("key", "value", "effect") if each.get(key)} for each in taints]
