"""A scale set's virtual machines, Uniform or Flexible, as nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from bot.clouds.azure.bodies import (
    VMS,
    Json,
    Scope,
    dig,
    dig_lower,
    primary,
    state_of,
    subnet_of,
    unique_id_of,
)
from bot.clouds.azure.bystanders import is_attached, spare_ids, without_standby
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NotFound, describe_error
from bot.clouds.azure.health_check import HealthCheck, Reading, health_check_of, reading_of
from bot.clouds.azure.image_reference import ImageReference
from bot.core.errors import Conflict
from bot.core.model.group import Group, Health, Node

SCALE_SETS: Final = "Microsoft.Compute/virtualMachineScaleSets"

_OFF: Final = ("powerstate/stopped", "powerstate/deallocated")


@dataclass(frozen=True, slots=True)
class Machine:
    node: Node
    instance_id: str
    """What the scale set calls it."""
    hostname: str | None
    generation: str | None
    nic: str | None
    """For a Flexible VM, the primary NIC's id in lower case: only the NIC knows the subnet."""
    deallocated: bool = False
    reading: Reading | None = None
    """None unless its set has a health check."""
    spare: bool = False
    """Overprovisioning has started more VMs than were asked for, and this one stands for one too many."""
    image_reference: Json | None = field(default=None, compare=False, repr=False)
    """As Azure gave it. Most reads have no use for it."""

    @property
    def image(self) -> ImageReference | None:
        """The exact image that it booted from."""
        return ImageReference.booted(self.image_reference)


def is_flexible(scale_set: Json) -> bool:
    """Older sets name no mode, but only a Flexible one can lack a profile."""
    mode = dig_lower(scale_set, "properties", "orchestrationMode")
    return mode == "flexible" or not (mode or dig(scale_set, "properties", "virtualMachineProfile"))


def read_machines(clients: Clients, scale_set: Json) -> list[Machine]:
    scope, query = Scope.of(scale_set["id"]), {"$expand": "instanceView"}
    if is_flexible(scale_set):
        path = scope.path(VMS)
        query["$filter"] = f"'virtualMachineScaleSet/id' eq '{scale_set['id']}'"
    else:
        path = scope.path(SCALE_SETS, scale_set["name"]) + "/virtualMachines"
    check = health_check_of(scale_set, flexible=is_flexible(scale_set))
    try:
        vms = [vm for vm in clients.all(path, query) if _belongs(vm, scale_set)]
    except NotFound:
        if state_of(scale_set) == "deleting":
            return []
        raise Conflict(f"{scale_set['name']} was deleted while it was being read.") from None
    if is_flexible(scale_set):
        vms = without_standby(clients, scale_set, vms)
    spares = spare_ids(scale_set, vms, clients.clock.now())
    return [_machine(vm, scale_set, check, spare=vm["id"] in spares) for vm in vms]


def require_same_group(group: Group, scale_set: Json) -> None:
    if group.unique_id and unique_id_of(scale_set) not in (None, group.unique_id):
        raise Conflict(f"{group.name} has been deleted and made again since it was read.")


def machines_meant(group: Group, ids: Sequence[str], machines: Sequence[Machine]) -> list[Machine]:
    """Those with these ids that aren't going. An id may have passed to a new VM since `group` was read."""
    seen = {node.id: node.unique_id for node in group.nodes}
    meant = [one for one in machines if one.node.id in ids and one.node.health is not Health.LEAVING]
    for node in (one.node for one in meant):
        if node.unique_id and seen.get(node.id) not in (None, node.unique_id):
            raise Conflict(f"{node.label} is now another machine than the one that was read.")
    return meant


def count_without_deleting(capacity: int, nodes: Sequence[Node]) -> int:
    """The capacity less the machines being deleted, unless Azure has already subtracted them."""
    leaving = sum(node.health is Health.LEAVING for node in nodes)
    unaccounted = max(0, capacity - (len(nodes) - leaving))
    return capacity - min(leaving, unaccounted)


def is_protected(vm: Json) -> bool:
    policy = dig(vm, "properties", "protectionPolicy") or {}
    return bool(policy.get("protectFromScaleIn") or policy.get("protectFromScaleSetActions"))


def _belongs(vm: Json, scale_set: Json) -> bool:
    """Checked again here: if Azure ignored the list's filter, other sets' machines would count."""
    owner = dig_lower(vm, "properties", "virtualMachineScaleSet", "id")
    return not is_flexible(scale_set) or owner == scale_set["id"].lower()


def _machine(vm: Json, scale_set: Json, check: HealthCheck | None, *, spare: bool) -> Machine:
    properties, flexible = vm.get("properties"), is_flexible(scale_set)
    health, problem = _health(vm)
    codes = {dig_lower(status, "code") for status in dig(properties, "instanceView", "statuses") or ()}
    node = Node(
        id=vm["id"].lower(),
        health=health,
        sku=dig(properties, "hardwareProfile", "vmSize") or dig(vm, "sku", "name"),
        subnet=subnet_of(
            primary(dig(properties, "networkProfileConfiguration", "networkInterfaceConfigurations"))
        ),
        zone=next(iter(vm.get("zones") or ()), None),
        protected=is_protected(vm),
        attached=flexible and is_attached(vm, scale_set),
        problem=problem,
        # A Flexible VM's name is random, but a Uniform set hands out its instance ids again.
        unique_id=None if flexible else dig_lower(properties, "vmId") or None,
        # An update or a reimage powers a VM off too, and then starts it again.
        stopped=health is Health.UNHEALTHY and state_of(vm) == "succeeded" and not codes.isdisjoint(_OFF),
    )
    nic = dig_lower(primary(dig(properties, "networkProfile", "networkInterfaces")), "id")
    return Machine(
        node,
        instance_id=vm["name"] if flexible else vm["instanceId"],
        hostname=dig(properties, "osProfile", "computerName")
        or dig(properties, "instanceView", "computerName"),
        generation=dig(properties, "instanceView", "hyperVGeneration"),
        nic=nic if flexible and nic else None,
        deallocated=any(code.startswith("powerstate/deallocat") for code in codes),
        reading=reading_of(vm, check) if check else None,
        spare=spare,
        image_reference=dig(properties, "storageProfile", "imageReference"),
    )


def _health(vm: Json) -> tuple[Health, str | None]:
    view = dig(vm, "properties", "instanceView")
    statuses = {dig_lower(status, "code").partition("/")[0]: status for status in dig(view, "statuses") or ()}
    provisioning = statuses.get("provisioningstate")
    states = {state_of(vm), *dig_lower(provisioning, "code").split("/")[1:2]}
    power = dig_lower(statuses.get("powerstate"), "code").partition("/")[2]
    if "deleting" in states:
        return Health.LEAVING, None
    if "failed" in states:
        # A running VM may have workloads. It launched, and only an update or an extension failed.
        return Health.UNHEALTHY if power == "running" else Health.FAILED, describe_error(provisioning)
    if "creating" in states or power == "starting":
        return Health.STARTING, None
    if unknown := states - {"succeeded", "updating"}:
        return Health.UNHEALTHY, f"ProvisioningState/{min(unknown)}"
    if power != "running":
        return Health.UNHEALTHY, dig(
            statuses.get("powerstate"), "displayStatus"
        ) or "Azure reports no power state"
    return _application_health(dig(view, "vmHealth", "status"))


def _application_health(status: Json | None) -> tuple[Health, str | None]:
    verdict = dig_lower(status, "code").partition("/")[2]
    if verdict in ("", "healthy"):
        return Health.HEALTHY, None
    if verdict == "initializing":
        return Health.STARTING, None
    return Health.UNHEALTHY, describe_error(status)
