"""Which handler answers a request, what the call log names it, and which role action it needs."""

import re
from collections.abc import Callable
from typing import Final, NamedTuple

from bot.sandbox.azure.activity_log import LoggedSubscriptions, list_events
from bot.sandbox.azure.arm import Target
from bot.sandbox.azure.handlers import aks, compute, images, related
from bot.sandbox.http import Request, Response


class Route(NamedTuple):
    operation: str
    handler: Callable[[LoggedSubscriptions, Target], Response]
    action: str


_SETS = "Microsoft.Compute/virtualMachineScaleSets"
_MEMBERS = f"{_SETS}/*/virtualMachines"
_CLUSTERS = "Microsoft.ContainerService/managedClusters"
_POOLS = f"{_CLUSTERS}/*/agentPools"
_AUTOSCALE = "Microsoft.Insights/autoscalesettings"
_NICS = "Microsoft.Network/networkInterfaces"
_MARKETPLACE = "Microsoft.Compute/locations/*/publishers/*/artifacttypes/*/offers/*/skus/*/versions"
_DEFINITIONS = (
    "Microsoft.Compute/galleries/*/images/*",
    "Microsoft.Compute/locations/*/sharedGalleries/*/images/*",
    "Microsoft.Compute/locations/*/communityGalleries/*/images/*",
)

_TABLE: Final = (
    ("GET", _SETS, "ListScaleSets", compute.list_sets, "read"),
    ("GET", f"{_SETS}/*", "GetScaleSet", compute.get_set, "read"),
    ("PUT", f"{_SETS}/*", "PutScaleSet", compute.put_set, "write"),
    ("PATCH", f"{_SETS}/*", "UpdateScaleSet", compute.update_set, "write"),
    ("DELETE", f"{_SETS}/*", "DeleteScaleSet", compute.delete_set, "delete"),
    ("POST", f"{_SETS}/*/delete", "DeleteInstances", compute.delete_members, "action"),
    ("GET", f"{_SETS}/*/instanceView", "GetInstanceView", compute.get_instance_view, "read"),
    ("GET", _MEMBERS, "ListInstances", compute.list_members, "read"),
    ("GET", f"{_MEMBERS}/*", "GetInstance", compute.get_member, "read"),
    ("PUT", f"{_MEMBERS}/*", "UpdateInstance", compute.update_member, "write"),
    ("GET", "Microsoft.Compute/virtualMachines", "ListVms", compute.list_vms, "read"),
    ("GET", "Microsoft.Compute/virtualMachines/*", "GetVm", compute.get_vm, "read"),
    ("GET", "Microsoft.Compute/skus", "ListSkus", related.list_skus, "read"),
    ("GET", "Microsoft.Compute/locations/*/usages", "ListUsages", related.list_usages, "read"),
    ("GET", "Microsoft.Compute/locations/*/operations/*", "GetOperation", related.get_operation, "read"),
    ("GET", _MARKETPLACE, "ListImageVersions", images.list_marketplace_versions, "read"),
    ("GET", f"{_MARKETPLACE}/*", "GetImageVersion", images.get_marketplace_version, "read"),
    ("GET", "Microsoft.Compute/images/*", "GetImage", images.get_managed_image, "read"),
    *(
        ("GET", definition + rest, operation, handler, "read")
        for definition in _DEFINITIONS
        for rest, operation, handler in (
            ("", "GetImageDefinition", images.get_definition),
            ("/versions", "ListImageVersions", images.list_gallery_versions),
            ("/versions/*", "GetImageVersion", images.get_gallery_version),
        )
    ),
    ("GET", _AUTOSCALE, "ListAutoscaleSettings", related.list_autoscale_settings, "read"),
    ("PUT", f"{_AUTOSCALE}/*", "PutAutoscaleSetting", related.put_autoscale_setting, "write"),
    ("GET", "Microsoft.Insights/eventtypes/*/values", "ListActivityLog", list_events, "read"),
    ("GET", _NICS, "ListNics", related.list_nics, "read"),
    ("GET", f"{_NICS}/*", "GetNic", related.get_nic, "read"),
    ("GET", "Microsoft.Network/virtualNetworks/*/subnets/*", "GetSubnet", related.get_subnet, "read"),
    ("GET", _CLUSTERS, "ListClusters", aks.list_clusters, "read"),
    ("GET", f"{_CLUSTERS}/*", "GetCluster", aks.get_cluster, "read"),
    ("GET", _POOLS, "ListAgentPools", aks.list_pools, "read"),
    ("GET", f"{_POOLS}/*", "GetAgentPool", aks.get_pool, "read"),
    ("PUT", f"{_POOLS}/*", "PutAgentPool", aks.put_pool, "write"),
    ("DELETE", f"{_POOLS}/*", "DeleteAgentPool", aks.delete_pool, "delete"),
    ("POST", f"{_POOLS}/*/deleteMachines", "DeleteMachines", aks.delete_machines, "action"),
    ("GET", f"{_POOLS}/*/upgradeProfiles/*", "GetUpgradeProfile", aks.get_upgrade_profile, "read"),
    ("POST", f"{_POOLS}/*/upgradeNodeImageVersion", "UpgradeNodeImage", aks.upgrade_node_image, "action"),
    (
        "GET",
        "Microsoft.ContainerService/locations/*/operations/*",
        "GetOperation",
        related.get_operation,
        "read",
    ),
)
_ROUTES: Final = {
    (method, shape.lower()): Route(operation, handler, f"{shape.replace('/*', '')}/{verb}")
    for method, shape, operation, handler, verb in _TABLE
}
_PATH = re.compile(r"/subscriptions/([^/]+)(?:/resourceGroups/([^/]+))?/providers/(.+)", re.IGNORECASE)


def resolve(request: Request) -> tuple[Route, Target] | None:
    match = _PATH.fullmatch(request.path)
    if match is None:
        return None
    parts = match[3].split("/")
    names = parts[2::2]
    parts[2::2] = ["*"] * len(names)
    route = _ROUTES.get((request.method, "/".join(parts).lower()))
    return route and (route, Target(request, match[1], match[2] or "", names))
