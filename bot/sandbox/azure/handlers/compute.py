"""The Microsoft.Compute requests for scale sets and their machines."""

import re
from datetime import UTC, datetime

from bot.core.model.group import POOL_TAG
from bot.core.values import merge_patch
from bot.sandbox.azure import views
from bot.sandbox.azure.agent_pool import SimAgentPool
from bot.sandbox.azure.arm import ArmError, Json, Target, network_of, not_found
from bot.sandbox.azure.image_rules import check_image, check_image_change, reference_of
from bot.sandbox.azure.links import BUILD_VMS, DELETE_VMS, authorize_links
from bot.sandbox.azure.os_profile import take_password
from bot.sandbox.azure.scale_set import SCALE_SETS, VMS, SimScaleSet, primary_addresses
from bot.sandbox.azure.sizes import check_fit
from bot.sandbox.azure.subscriptions import Subscriptions
from bot.sandbox.fleet import Cause, Machine
from bot.sandbox.http import Response

_REPORTED = ("provisioningState", "timeCreated", "uniqueId")


def list_sets(azure: Subscriptions, target: Target) -> Response:
    groups = list(azure.scale_sets(target.subscription, target.resource_group))
    late, shouting = azure.late_capacity, not target.resource_group

    def view(group: SimScaleSet) -> Json:
        body = views.scale_set(group, late_capacity=late, shouting=shouting)
        return dict(merge_patch(body, group.set_extras)) if isinstance(group, SimAgentPool) else body

    return azure.page(target, groups, view)


def get_set(azure: Subscriptions, target: Target) -> Response:
    return Response.json(views.scale_set(_found(azure, target), late_capacity=azure.late_capacity))


def get_instance_view(azure: Subscriptions, target: Target) -> Response:
    group = _found(azure, target)
    if group.flexible:
        raise ArmError(400, "OperationNotAllowed", "A Flexible scale set has no instance view.")
    status = {"code": f"ProvisioningState/{group.state.lower()}", "level": "Info"}
    if group.state == "Failed" and group.operation and group.operation.error:
        ended = datetime.fromtimestamp(group.operation.ends_at, UTC).isoformat()
        status = views.failure_status(group.operation.error) | {"time": ended}
    return Response.json({"statuses": [status]})


def list_members(azure: Subscriptions, target: Target) -> Response:
    group, expanded = _found(azure, target), target.request.query.get("$expand") == "instanceView"
    return azure.page(target, group.listed, lambda machine: views.member(group, machine, expanded=expanded))


def get_member(azure: Subscriptions, target: Target) -> Response:
    group = _found(azure, target)
    return Response.json(views.member(group, _member(group, target.names[1]), expanded=False))


def list_vms(azure: Subscriptions, target: Target) -> Response:
    query = target.request.query
    chosen = re.fullmatch(r"'virtualMachineScaleSet/id' eq '.*/([^/]+)'", query.get("$filter", ""))
    if "$expand" in query and not chosen:
        raise ArmError(400, "BadRequest", "$expand needs a filter on virtualMachineScaleSet/id.")
    groups = azure.scale_sets(target.subscription, target.resource_group)
    members = [
        (group, machine)
        for group in ([azure.scale_set(target, chosen[1])] if chosen else groups)
        if group and group.flexible
        for machine in group.listed
    ]
    return azure.page(target, members, lambda pair: views.flexible_vm(*pair, expanded="$expand" in query))


def get_vm(azure: Subscriptions, target: Target) -> Response:
    name, expanded = target.names[0], target.request.query.get("$expand") == "instanceView"
    for group in azure.scale_sets(target.subscription, target.resource_group):
        for machine in group.listed if group.flexible else ():
            if machine.details["instance"].lower() == name.lower():
                return Response.json(views.flexible_vm(group, machine, expanded=expanded, listed=False))
    raise not_found(VMS, name)


def update_set(azure: Subscriptions, target: Target) -> Response:
    group, headers = _writable(azure, target)
    target.check_conditions(group.etag)
    patch, before = target.body, views.scale_set(group)
    body = merge_patch(before, patch)
    grows = group.flexible and body["sku"]["capacity"] > group.desired
    authorize_links(azure, patch, BUILD_VMS if grows else ())
    sizes, subnets = _model(body)
    _check_change(azure, group, body, sizes, subnets)
    reimaged = reference_of(body["properties"]) != reference_of(group.properties)
    if reimaged or sizes != group.sku:
        check_image(azure.images, body, sizes)
        check_image_change(azure.images, before, body, keeps_type=azure.refuses_image_type_change)
    remodelled = reimaged or (sizes, subnets) != (group.sku, group.subnets)
    group.sku, group.subnets, group.desired = sizes, subnets, body["sku"]["capacity"]
    group.properties = {key: value for key, value in body["properties"].items() if key not in _REPORTED}
    group.take_tags(patch.get("tags", before.get("tags")) or {})
    if remodelled and group.properties.get("upgradePolicy", {}).get("mode", "Manual") != "Manual":
        group.upgrade_all()
    return azure.accepted(target, group.begin("Updating"), 200, headers, views.scale_set(group))


def put_set(azure: Subscriptions, target: Target) -> Response:
    name, body = target.names[0], target.body
    existing = azure.scale_set(target, name)
    target.check_conditions(existing.etag if existing else None)
    if existing:
        return update_set(azure, target)
    flexible = body.get("properties", {}).get("orchestrationMode") == "Flexible"
    authorize_links(azure, body, BUILD_VMS if flexible else ())
    sizes, subnets = _model(body)
    _check_new(name, body)
    password = take_password(body["properties"]["virtualMachineProfile"])
    azure.check_sizes(sizes)
    check_image(azure.images, body, sizes)
    azure.check_quota(target.subscription, sizes[0], body["sku"]["capacity"])
    tags = body.get("tags", {})
    group = SimScaleSet(
        azure.fleet,
        name,
        subscription=target.subscription,
        resource_group=target.resource_group,
        region=body["location"],
        properties=body["properties"],
        zones=body.get("zones", ()),
        images=azure.images,
        sku=sizes,
        subnets=subnets,
        cluster=azure.contexts.get(name) or azure.contexts.get(tags.get(POOL_TAG, "")),
    )
    group.take_tags(tags)
    group.admin_password, group.plan = password, body.get("plan")
    azure.register(group, booted=False).desired = body["sku"]["capacity"]
    return azure.accepted(target, group.begin("Creating"), 201, {}, views.scale_set(group))


def delete_set(azure: Subscriptions, target: Target) -> Response:
    if azure.scale_set(target, target.names[0]) is None:
        return Response(204)
    group, headers = _writable(azure, target)
    group.destroy(Cause.API)
    return azure.accepted(target, group.begin("Deleting"), 202, headers)


def delete_members(azure: Subscriptions, target: Target) -> Response:
    """Deletes machines by id, even those that are protected from scale-in."""
    group, headers = _writable(azure, target)
    authorize_links(azure, {}, DELETE_VMS if group.flexible else ())
    active = {machine.details["instance"].lower(): machine for machine in group.active}
    wanted = [instance.lower() for instance in target.body.get("instanceIds", ())]
    if not wanted or not active.keys() >= set(wanted):
        message = "The provided instanceId is not an active Virtual Machine Scale Set VM instanceId."
        raise ArmError(400, "InvalidParameter", message)
    for instance in wanted:
        group.remove(active[instance], Cause.API, decrement=True)
    return azure.accepted(target, group.begin("Updating"), 202, headers)


def update_member(azure: Subscriptions, target: Target) -> Response:
    group, headers = _writable(azure, target)
    machine = _member(group, target.names[1])
    policy = target.body.get("properties", {}).get("protectionPolicy", {})
    machine.protected = bool(policy.get("protectFromScaleIn"))
    return azure.accepted(
        target, group.begin("Updating"), 200, headers, views.member(group, machine, expanded=False)
    )


def _found(azure: Subscriptions, target: Target) -> SimScaleSet:
    group = azure.scale_set(target, target.names[0])
    if group is None:
        raise not_found(SCALE_SETS, target.names[0])
    group.settle()
    return group


def _writable(azure: Subscriptions, target: Target) -> tuple[SimScaleSet, dict[str, str]]:
    group = _found(azure, target)
    if isinstance(group, SimAgentPool):
        raise ArmError(403, "DenyAssignmentAuthorizationFailed", "AKS has locked its node resource group.")
    if group.deleting:
        raise ArmError(409, "OperationNotAllowed", "The scale set is marked for deletion.")
    return group, group.writes.take()


def _member(group: SimScaleSet, instance: str) -> Machine:
    for machine in group.machines:
        if machine.details["instance"].lower() == instance.lower():
            return machine
    raise ArmError(404, "NotFound", "The entity was not found in this Azure location.")


def _model(body: Json) -> tuple[tuple[str, ...], tuple[str, ...]]:
    try:
        properties, size = body["properties"], body["sku"]["name"]
        if (size == "Mix") != ("skuProfile" in properties):
            raise ArmError(
                400, "InvalidParameter", "sku.name must be Mix exactly when there is a skuProfile."
            )
        mix = properties["skuProfile"]["vmSizes"] if size == "Mix" else [{"name": size}]
        subnets = {address["subnet"]["id"]: None for address in primary_addresses(properties)}
        if len({subnet.lower() for subnet in subnets}) != 1 or body["sku"]["capacity"] < 0:
            raise ArmError(
                400, "InvalidParameter", "A NIC needs one subnet, and a capacity can't be negative."
            )
        return tuple(item["name"] for item in sorted(mix, key=lambda item: item.get("rank", 0))), tuple(
            subnets
        )
    except (LookupError, TypeError) as lack:
        raise ArmError(400, "InvalidParameter", f"Required parameter {lack} is missing.") from None


def _check_change(
    azure: Subscriptions, group: SimScaleSet, body: Json, sizes: tuple[str, ...], subnets: tuple[str, ...]
) -> None:
    azure.check_sizes(set(sizes) - set(group.sku))
    for size in set(sizes) - set(group.sku):
        check_fit(size, body["properties"]["virtualMachineProfile"])
    if network_of(subnets[0]) != network_of(group.subnets[0]):
        code = "VMScaleSetCannotBeUpdatedToReferenceSubnetsFromDifferentVirtualNetworks"
        raise ArmError(400, code, "The scale set can't reference subnets of different virtual networks.")
    if azure.refuses_subnet_change and group.machines and subnets[0].lower() != group.subnets[0].lower():
        raise ArmError(
            400, "OperationNotAllowed", "The subnet can't change while the scale set has instances."
        )
    azure.check_quota(group.subscription, sizes[0], body["sku"]["capacity"] - group.desired)


def _check_new(name: str, body: Json) -> None:
    if not body.get("location"):
        raise ArmError(400, "LocationRequired", "The location property is required for this definition.")
    if len(name) > 64:
        raise ArmError(400, "InvalidParameter", "A scale set's name has at most 64 characters.")
    if "skuProfile" in body["properties"] and body["properties"].get("orchestrationMode") != "Flexible":
        raise ArmError(400, "InvalidParameter", "An instance mix needs Flexible orchestration.")
