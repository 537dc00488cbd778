"""Scale sets and their parts as ARM's JSON, with ids in the mixed case that Azure gives them."""

from datetime import UTC, datetime

from bot.sandbox.azure.arm import Json, resource_id, subnet_id
from bot.sandbox.azure.health import instance_view_of
from bot.sandbox.azure.images import IMAGES, reference_to
from bot.sandbox.azure.scale_set import LAUNCH_ERRORS, SCALE_SETS, VMS, SimScaleSet
from bot.sandbox.fleet import Cause, Machine, State

NICS = "Microsoft.Network/networkInterfaces"
AUTOSCALE_SETTINGS = "Microsoft.Insights/autoscalesettings"

_STATES = {
    State.BOOTING: ("Creating", "starting"),
    State.RUNNING: ("Succeeded", "running"),
    State.UNHEALTHY: ("Succeeded", "stopped"),
    State.FAILED: ("Failed", None),
    State.TERMINATING: ("Deleting", "running"),
    State.GONE: ("Deleting", None),
}


def default_properties(name: str, subscription: str, *, flexible: bool, balancer: str = "front") -> Json:
    """A new scale set's properties. A load-balancer pool and a second NIC expose writes that drop them."""
    balancer_id = resource_id(subscription, "Network", "Microsoft.Network/loadBalancers", balancer)
    main = {
        "subnet": {"id": subnet_id("a", subscription=subscription)},
        "loadBalancerBackendAddressPools": [{"id": f"{balancer_id}/backendAddressPools/{name}"}],
    }
    storage = {"primary": True, "subnet": {"id": subnet_id("storage", subscription=subscription)}}
    return {
        "orchestrationMode": "Flexible" if flexible else "Uniform",
        "upgradePolicy": {"mode": "Manual"},
        "virtualMachineProfile": {
            "osProfile": {
                "computerNamePrefix": name,
                "adminUsername": "azureuser",
                "linuxConfiguration": {"disablePasswordAuthentication": True},
            },
            "storageProfile": {
                "imageReference": reference_to(IMAGES[0]),
                "osDisk": {"createOption": "FromImage", "diskSizeGB": 64},
            },
            "networkProfile": {
                "networkInterfaceConfigurations": [_nic("storage", False, storage), _nic("main", True, main)]
            },
        },
    }


def scale_set(group: SimScaleSet, *, late_capacity: bool = False, shouting: bool = False) -> Json:
    """A subscription's list gives resource groups in upper case."""
    leaving = sum(machine.removed_by in (Cause.API, Cause.AUTOSCALER) for machine in group.machines)
    resource_group = group.resource_group.upper() if shouting else group.resource_group
    size = {"name": "Mix"} if group.mix else {"name": group.sku[0], "tier": "Standard"}
    body = {
        "id": resource_id(group.subscription, resource_group, SCALE_SETS, group.set_name),
        "name": group.set_name,
        "type": SCALE_SETS,
        "location": group.region,
        "etag": group.etag,
        "tags": group.wire_tags(),
        "zones": list(group.zones),
        "plan": group.plan,
        "sku": size | {"capacity": group.desired + (leaving if late_capacity else 0)},
        "properties": group.wire_properties()
        | {
            "provisioningState": group.state,
            "uniqueId": group.unique_id,
            "timeCreated": datetime.fromtimestamp(group.created_at, UTC).isoformat(),
        },
    }
    if "virtualMachineProfile" not in group.properties:
        del body["sku"]
    return {key: value for key, value in body.items() if value}


def member(group: SimScaleSet, machine: Machine, *, expanded: bool) -> Json:
    """A machine as the scale set's own API lists it. For a Flexible set that leaves out most details."""
    instance = machine.details["instance"]
    properties: Json = {"protectionPolicy": {"protectFromScaleIn": True}} if machine.protected else {}
    body = {"id": f"{group.id}/virtualMachines/{instance}", "instanceId": instance, "name": instance}
    if group.flexible:
        return body | {"properties": properties}
    nics = [
        _nic("storage", False, {"primary": True, "subnet": {"id": subnet_id("storage")}}),
        _nic("main", True, {"subnet": {"id": machine.subnet}}),
    ]
    properties |= _common(machine, expanded, with_health=True) | {
        "latestModelApplied": group.has_latest_model(machine),
        "networkProfileConfiguration": {"networkInterfaceConfigurations": nics},
    }
    return body | {
        "name": f"{group.set_name}_{instance}",
        "sku": {"name": machine.sku, "tier": "Standard"},
        "zones": [machine.zone] if machine.zone else None,
        "properties": properties,
    }


def flexible_vm(group: SimScaleSet, machine: Machine, *, expanded: bool, listed: bool = True) -> Json:
    """In a list, the instance view says nothing of extensions or of the application's health."""
    name = machine.details["instance"]
    nic_id = resource_id(group.subscription, group.resource_group.upper(), NICS, nic_name(machine))
    properties = _common(machine, expanded, with_health=not listed)
    if expanded and "standby" in machine.details and (group.bystanders.flag_in_lists or not listed):
        properties["instanceView"]["isVMInStandbyPool"] = machine.details["standby"]
    return {
        "id": resource_id(group.subscription, group.resource_group.upper(), VMS, name),
        "name": name,
        "zones": [machine.zone] if machine.zone else None,
        "properties": properties
        | {
            "virtualMachineScaleSet": {"id": group.id},
            "networkProfile": {"networkInterfaces": [{"id": nic_id, "properties": {"primary": True}}]},
        },
    }


def nic_name(machine: Machine) -> str:
    return f"{machine.details['instance']}-Nic"


def nic(group: SimScaleSet, machine: Machine) -> Json:
    body = _nic(nic_name(machine), True, {"primary": True, "subnet": {"id": machine.subnet}})
    return body | {"id": resource_id(group.subscription, group.resource_group, NICS, nic_name(machine))}


def autoscale_name(group: SimScaleSet) -> str:
    return f"{group.name}-Autoscale"


def autoscale_setting(group: SimScaleSet) -> Json:
    capacity = {"minimum": str(group.min), "maximum": str(group.max), "default": str(group.min)}
    return {
        "id": resource_id(
            group.subscription, group.autoscale_resource_group, AUTOSCALE_SETTINGS, autoscale_name(group)
        ),
        "name": autoscale_name(group),
        "location": group.region,
        "properties": {
            "enabled": True,
            "targetResourceUri": group.id.replace("Microsoft.Compute", "microsoft.compute"),
            "profiles": [*group.scheduled_profiles, {"name": "default", "capacity": capacity, "rules": []}],
            **group.autoscale_extras,
        },
    }


def failure_status(error: Json) -> Json:
    return {
        "code": f"ProvisioningState/failed/{error['code']}",
        "level": "Error",
        "message": error["message"],
    }


def _nic(name: str, primary: bool, address: Json) -> Json:
    addresses = [{"name": name, "properties": address}]
    return {"name": name, "properties": {"primary": primary, "ipConfigurations": addresses}}


def _common(machine: Machine, expanded: bool, *, with_health: bool) -> Json:
    state, power = _STATES[machine.state]
    if machine.details.get("deallocated"):
        power = "deallocated"
    statuses = [{"code": f"ProvisioningState/{state.lower()}", "level": "Info"}]
    if state == "Failed":
        statuses = [failure_status(LAUNCH_ERRORS[machine.failure or "stock"])]
    if power:
        statuses.append({"code": f"PowerState/{power}", "level": "Info", "displayStatus": f"VM {power}"})
    properties: Json = {
        "provisioningState": state,
        "vmId": machine.details.get("vm_id"),
        "hardwareProfile": {"vmSize": machine.sku},
        "osProfile": {"computerName": machine.hostname},
        "timeCreated": datetime.fromtimestamp(machine.launched_at, UTC).isoformat(),
    }
    if reference := machine.details.get("reference"):
        exact = {"exactVersion": version} if (version := machine.details.get("version")) else {}
        properties["storageProfile"] = {"imageReference": reference | exact}
    view = {
        "hyperVGeneration": machine.details.get("generation", "V2"),
        "statuses": statuses,
        **(instance_view_of(machine) if with_health else {}),
    }
    return properties | ({"instanceView": view} if expanded else {})
