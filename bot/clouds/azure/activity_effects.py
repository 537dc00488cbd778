"""What the operations in the Activity Log did, or may have done, to one field of a group."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Final

from bot.clouds.authors import Write, fits, plain, start_of
from bot.clouds.azure.activity_log import Activity
from bot.clouds.azure.bodies import Json, Scope, dig, dig_lower, folded_tags, last_part
from bot.clouds.azure.bounds import bounds_of
from bot.clouds.azure.image_reference import ImageReference
from bot.clouds.azure.scale_set_group import ScaleSetDetails
from bot.clouds.azure.scale_set_model import profile_of, sizes_of, subnets_of
from bot.core.model.author import Author
from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS
from bot.core.ports.audit_log import AuthorQuery
from bot.core.values import Value

AUTOSCALE_LAG: Final = 30.0
"""The most between autoscale's own event and its write to the scale set."""

_SETS: Final = "microsoft.compute/virtualmachinescalesets"
_CLUSTERS: Final = "microsoft.containerservice/managedclusters"
_SETTINGS: Final = "microsoft.insights/autoscalesettings"
_RESIZES: Final = {
    f"{_SETS}/delete/action",
    f"{_SETS}/evictspotvm/action",
    f"{_SETS}/scale/action",
    f"{_SETS}/virtualmachines/delete",
    "microsoft.compute/virtualmachines/delete",
    f"{_CLUSTERS}/agentpools/deletemachines/action",
}
_AUTOSCALE_ACTIONS: Final = (f"{_SETTINGS}/scaleup/action", f"{_SETTINGS}/scaledown/action")
_POOL_PROPERTIES: Final = {
    COUNT: "count",
    MIN: "minCount",
    MAX: "maxCount",
    SKU: "vmSize",
    SUBNETS: "vnetSubnetID",
}
_OWNERS: Final = (
    # A scale set's members and tags, and a Flexible set's VMs.
    (re.compile(rf"(.*/{_SETS}/[^/]+)/(?:virtualmachines|providers/microsoft\.resources/tags)/[^/]+"), r"\1"),
    (re.compile(r"(.*)/microsoft\.compute/virtualmachines/([^/]+)_[0-9a-f]{8}"), rf"\1/{_SETS}/\2"),
)
_BACKING_SET: Final = re.compile(rf".*/{_SETS}/aks(?:-([a-z0-9]+)-\d+-vmss|([a-z0-9]+))")


class Activities:
    """Those that weren't refused, by what they act on."""

    def __init__(self, activities: Iterable[Activity]) -> None:
        self._on: dict[str, list[Activity]] = defaultdict(list)
        self._behind: dict[tuple[Scope, str], list[Activity]] = defaultdict(list)
        for activity in activities:
            if not activity.refused:
                subject = _subject(activity)
                self._on[subject].append(activity)
                if backing := _BACKING_SET.fullmatch(subject):
                    self._behind[Scope.of(subject), backing[1] or backing[2]].append(activity)

    def on(self, resource: str) -> list[Activity]:
        return self._on.get(resource, [])

    def behind(self, node_scope: Scope, pool: str) -> list[Activity]:
        return self._behind.get((node_scope, pool.lower()), [])


def scale_set_writes(query: AuthorQuery, log: Activities, setting: str | None) -> Iterator[Write]:
    """`setting` is the id of its autoscale setting."""
    if setting and query.field in (MIN, MAX):
        for activity in log.on(setting):
            if activity.operation == f"{_SETTINGS}/write":
                yield from _write(query, activity, _bound_in_setting(query.field, activity.body))
    elif query.field == IMAGE:
        yield from _image_writes(query, log.on(query.group.id))
    elif query.field in (COUNT, MIN, MAX, SKU, SUBNETS):
        yield from _writes_to_set(query, log.on(query.group.id))
        # Attaching a VM to a Flexible set raises its capacity.
        attached = (node.id for node in query.group.nodes if node.attached and query.field == COUNT)
        for activity in (activity for vm in attached for activity in log.on(vm)):
            if activity.operation.endswith("/virtualmachines/write"):
                yield from _write(query, activity, None)


def agent_pool_writes(query: AuthorQuery, log: Activities, node_scope: Scope | None) -> Iterator[Write]:
    group, cluster = query.group, query.group.id.rpartition("/agentpools/")[0]
    if query.field == IMAGE:
        yield from _node_image_writes(query, [*log.on(group.id), *log.on(cluster)])
        return
    for activity in log.on(group.id):
        if activity.operation == f"{_CLUSTERS}/agentpools/write":
            yield from _write(query, activity, _in_pool(query.field, dig(activity.body, "properties")))
        elif activity.operation in _RESIZES and query.field == COUNT:
            yield from _write(query, activity, None)
    for activity in log.on(cluster):
        if activity.operation == f"{_CLUSTERS}/write":
            profiles = dig(activity.body, "properties", "agentPoolProfiles") or ()
            profile = next((each for each in profiles if dig_lower(each, "name") == group.name.lower()), None)
            yield from _write(query, activity, _in_pool(query.field, profile))
    if node_scope and query.field == COUNT:
        # AKS's own writes there carry out what someone asked of the pool.
        direct = [each for each in log.behind(node_scope, group.name) if not each.by_aks]
        for position, activity in enumerate(direct):
            if group.autoscaled and activity.identity_of == cluster:
                direct[position] = replace(
                    activity, author=replace(activity.author, tool="cluster-autoscaler")
                )
        yield from _writes_to_set(query, direct)


def _image_writes(query: AuthorQuery, activities: list[Activity]) -> Iterator[Write]:
    details: ScaleSetDetails = query.group.native
    if details.follows_latest:
        return  # A release moves the image with no write to the scale set.
    for activity in (each for each in activities if each.operation == f"{_SETS}/write"):
        profile = profile_of(activity.body or {})
        # A patch may hold only the version.
        if dig(profile, "storageProfile", "imageReference") or not (activity.body and activity.is_patch):
            sent = ImageReference.of(profile)
            yield from _write(query, activity, str(sent) if sent else None)


def _node_image_writes(query: AuthorQuery, activities: list[Activity]) -> Iterator[Write]:
    """A write may have brought a version or a rollback. AKS's own upgrades aren't sure to be logged."""
    for activity in activities:
        if activity.operation == f"{_CLUSTERS}/agentpools/upgradenodeimageversion/action":
            yield from _write(query, activity, None)
        elif activity.operation in (f"{_CLUSTERS}/write", f"{_CLUSTERS}/agentpools/write"):
            yield from (replace(each, nameable=False) for each in _write(query, activity, None))


def _writes_to_set(query: AuthorQuery, activities: list[Activity]) -> Iterator[Write]:
    writes = [each for each in activities if each.operation == f"{_SETS}/write"]
    for action in (each for each in activities if each.operation in _AUTOSCALE_ACTIONS):
        # Autoscale's write comes from a service principal, like any program's.
        gaps = {
            at: abs(each.author.at - action.author.at) for at, each in enumerate(writes) if not each.by_person
        }
        nearest = min(gaps, key=gaps.__getitem__, default=None)
        if nearest is not None and gaps[nearest] <= AUTOSCALE_LAG:
            del writes[nearest]
        if query.field == COUNT:
            author = Author(
                f"autoscale setting {plain(last_part(action.resource))}", "Azure autoscale", action.author.at
            )
            count = str(action.properties.get("NewInstancesCount"))
            yield from _write(
                query, replace(action, author=author), int(count) if count.isdecimal() else None
            )
    for activity in writes:
        sent = _in_set(query.field, activity.body) if activity.body else None
        if sent is not None or not (activity.body and activity.is_patch):
            yield from _write(query, activity, sent)
    for activity in activities:
        retags = activity.operation == "microsoft.resources/tags/write" and query.field in (MIN, MAX)
        if retags or (activity.operation in _RESIZES and query.field == COUNT):
            yield from _write(query, activity, None)


def _write(query: AuthorQuery, activity: Activity, sent: Value) -> Iterator[Write]:
    """`sent` is None if the event doesn't hold the field's value."""
    author = activity.author
    if activity.reach is not None and sent is None:
        # The window's ends are the bot's own reads, so a write at either isn't between them.
        within = start_of(query) < author.at < query.before
        if not (within and activity.reach.covers(query.field)):
            return
    fit = None if sent is None else fits(query, sent)
    if activity.succeeded or fit is not False:
        yield Write(author, fit, nameable=activity.succeeded)


def _subject(activity: Activity) -> str:
    if activity.operation in _AUTOSCALE_ACTIONS:
        return dig_lower(activity.properties, "ResourceName")
    for pattern, owner in _OWNERS:
        if match := pattern.fullmatch(activity.resource):
            return match.expand(owner)
    return activity.resource


def _in_set(field: str, body: Json) -> Value:
    if field == COUNT:
        return dig(body, "sku", "capacity")
    if field in (MIN, MAX):
        text = folded_tags(body).get(field, "").strip()
        return int(text) if text.isdecimal() else None
    # A patch of an instance mix needn't repeat that it is one.
    mix = {"sku": {"name": "Mix"}} if dig(body, "properties", "skuProfile", "vmSizes") else {}
    names = sizes_of(body | mix) if field == SKU else subnets_of(body)
    return list(names) if names else None


def _bound_in_setting(field: str, body: Json | None) -> Value:
    bounds = bounds_of({}, body) if dig(body, "properties", "profiles") else None
    return getattr(bounds, field) if bounds else None


def _in_pool(field: str, properties: Json | None) -> Value:
    value = dig(properties, _POOL_PROPERTIES.get(field) or field.removeprefix(SETTING_PREFIX))
    return [value] if value and field in (SKU, SUBNETS) else value
