"""The azurerm provider's resources as groups."""

import re
from dataclasses import replace
from typing import Final

from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS
from bot.core.model.pool import Location, Provider
from bot.core.terraform.model import AUTOSCALER, TAGS, UNKNOWN, Reading, TerraformGroup
from bot.terraform.resources import Resource, Resources, flag, mapping, name_set, names, number, string

AUTOSCALE_SETTING: Final = "azurerm_monitor_autoscale_setting"
_IMAGE_ID: Final = "source_image_id"
_IMAGE_REFERENCE: Final = "source_image_reference"

_SETTINGS: Final = {
    "availabilityZones": ("zones", name_set),
    "enableEncryptionAtHost": ("host_encryption_enabled", flag),
    "enableFIPS": ("fips_enabled", flag),
    "enableNodePublicIP": ("node_public_ip_enabled", flag),
    "enableUltraSSD": ("ultra_ssd_enabled", flag),
    "kubeletDiskType": ("kubelet_disk_type", string),
    "maxPods": ("max_pods", number),
    "mode": ("mode", string),
    "nodeLabels": ("node_labels", mapping),
    "nodeTaints": ("node_taints", names),
    "orchestratorVersion": ("orchestrator_version", string),
    "osDiskSizeGB": ("os_disk_size_gb", number),
    "osDiskType": ("os_disk_type", string),
    "osSKU": ("os_sku", string),
    "osType": ("os_type", string),
    "podSubnetID": ("pod_subnet_id", string),
    "scaleDownMode": ("scale_down_mode", string),
    "scaleSetPriority": ("priority", string),
    "workloadRuntime": ("workload_runtime", string),
}
_BLOCKS: Final = {
    "kubeletConfig": "kubelet_config",
    "linuxOSConfig": "linux_os_config",
    "networkProfile": "node_network_profile",
    "upgradeSettings": "upgrade_settings",
}
_BEFORE_VERSION_4: Final = {
    "auto_scaling_enabled": "enable_auto_scaling",
    "host_encryption_enabled": "enable_host_encryption",
    "node_public_ip_enabled": "enable_node_public_ip",
}
_ROTATED_FOR: Final = (
    "enable_host_encryption",
    "enable_node_public_ip",
    "fips_enabled",
    "host_encryption_enabled",
    "kubelet_config",
    "kubelet_disk_type",
    "linux_os_config",
    "max_pods",
    "name",
    "node_public_ip_enabled",
    "only_critical_addons_enabled",
    "os_disk_size_gb",
    "os_disk_type",
    "pod_subnet_id",
    "snapshot_id",
    "ultra_ssd_enabled",
    "vm_size",
    "vnet_subnet_id",
    "zones",
)


def rotations(before: Resource | None, after: Resource | None) -> tuple[str, ...]:
    """For these, azurerm plans an update, and then goes through temporary_name_for_rotation."""
    if not (before and after and after.type.startswith("azurerm_kubernetes_cluster")):
        return ()
    paths = (_pool_path(after) + each for each in _ROTATED_FOR)
    return tuple(path for path in paths if (before.get(path) or None) != (after.get(path) or None))


def agent_pool_image(pool: Resource, before: Resource | None = None) -> Reading:
    """`before` is the pool ahead of an update. AKS takes its newest image with a new version or OS."""
    within = _pool_path(pool)
    for path in (f"{within}orchestrator_version", f"{within}os_sku"):
        new = pool.get(path)
        # Giving 1.33 to a pool that runs 1.33.2 upgrades nothing.
        if before and new and not f"{before.get(path)}.".startswith(f"{new}."):
            return pool.holding(path, UNKNOWN)
    path = f"{within}node_image_version"
    image = pool.reading(path, string) if pool.has(path) else pool.holding(path, UNKNOWN)
    return replace(image, basis=[pool.text(path)], read_only=True)


def _pool_path(resource: Resource) -> str:
    return "" if resource.type.endswith("_node_pool") else "default_node_pool[0]."


def id_part(resource_id: str | None, kind: str) -> str | None:
    match = re.search(rf"(?i)/{kind}/([^/]+)", resource_id or "")
    return match[1] if match else None


def scale_set(resource: Resource, others: Resources) -> TerraformGroup:
    settings = others.having(AUTOSCALE_SETTING, "target_resource_id", resource.text("id"))
    setting = next((each for each in settings if each.get("enabled") is not False), None)
    tags = resource.reading("tags", mapping)
    ranked = resource.text("sku_profile[0].allocation_strategy") == "Prioritized"
    return TerraformGroup(
        resource.address,
        _location(Provider.AZURE, resource, resource.text("id")),
        resource.text("name"),
        {
            SKU: _sizes(resource),
            SUBNETS: resource.reading(_subnet_path(resource), names),
            IMAGE: replace(_source_image(resource), rivals=(_IMAGE_ID, _IMAGE_REFERENCE)),
            COUNT: resource.reading("instances", number),
            **(_setting_bounds(setting) if setting else _tag_bounds(tags)),
            TAGS: tags,
        },
        sku_ranked=ranked,
        scaled=setting is not None,
        name_is_sensitive=any(map(resource.is_sensitive, ("name", "resource_group_name"))),
    )


def bounds_only(setting: Resource) -> TerraformGroup:
    """A scale set that Terraform doesn't hold, as far as its autoscale setting describes it."""
    target = setting.text("target_resource_id")
    location = replace(
        _location(Provider.AZURE, setting, target), resource_group=id_part(target, "resourceGroups")
    )
    bounds = {} if setting.get("enabled") is False else _setting_bounds(setting)
    return TerraformGroup(
        setting.address, location, id_part(target, "virtualMachineScaleSets"), bounds, scaled=bool(bounds)
    )


def node_pool(resource: Resource, others: Resources) -> TerraformGroup:
    cluster = resource.text("kubernetes_cluster_id") or resource.text("id")
    location = replace(
        _location(Provider.AKS, resource, cluster), cluster=id_part(cluster, "managedClusters")
    )
    return _agent_pool(resource, location, "")


def default_pool(resource: Resource, others: Resources) -> TerraformGroup:
    location = replace(_location(Provider.AKS, resource, resource.text("id")), cluster=resource.text("name"))
    return replace(_agent_pool(resource, location, "default_node_pool[0]."), is_default_pool=True)


def _location(provider: Provider, resource: Resource, resource_id: str | None) -> Location:
    return Location(
        provider,
        subscription=id_part(resource_id, "subscriptions") or resource.provider.get("subscription"),
        resource_group=resource.text("resource_group_name") or id_part(resource_id, "resourceGroups"),
    )


def _agent_pool(resource: Resource, location: Location, within: str) -> TerraformGroup:
    def has(key: str) -> bool:
        """A default pool has fewer attributes, and each version of the provider has others."""
        return resource.has(within + key)

    def spelt(key: str) -> str:
        older = _BEFORE_VERSION_4.get(key)
        return older if older and has(older) else key

    autoscaler = resource.reading(within + spelt("auto_scaling_enabled"), flag)
    bounds = {name: resource.reading(f"{within}{name}_count", number) for name in (MIN, MAX)}
    if not autoscaler.value:
        bounds = {name: replace(reading, value=None) for name, reading in bounds.items()}
    settings = {
        key: resource.reading(within + spelt(path), shape)
        for key, (path, shape) in _SETTINGS.items()
        if has(spelt(path))
    }
    settings |= {key: resource.opaque(within + path) for key, path in _BLOCKS.items() if has(path)}
    if has("only_critical_addons_enabled"):  # The one taint that Terraform gives a default pool.
        taint = ["CriticalAddonsOnly=true:NoSchedule"]
        settings["nodeTaints"] = resource.reading(
            f"{within}only_critical_addons_enabled", lambda on: taint * bool(on)
        )
    naming = (f"{within}name", "name", "resource_group_name", "kubernetes_cluster_id")
    return TerraformGroup(
        resource.address,
        location,
        resource.text(f"{within}name"),
        {
            SKU: resource.reading(f"{within}vm_size", names),
            SUBNETS: resource.reading(f"{within}vnet_subnet_id", names),
            IMAGE: agent_pool_image(resource),
            COUNT: resource.reading(f"{within}node_count", number),
            **bounds,
            AUTOSCALER: autoscaler,
            **{SETTING_PREFIX + key: reading for key, reading in settings.items()},
            TAGS: resource.reading(f"{within}tags", mapping),
        },
        scaled=autoscaler.value is True,
        name_is_sensitive=any(map(resource.is_sensitive, naming)),
    )


def _sizes(resource: Resource) -> Reading:
    single = resource.reading("sku_name" if "orchestrated" in resource.type else "sku", names)
    if single.value != ["Mix"]:
        return single

    def rank(block: str) -> int:
        given = resource.get(f"{block}.rank")
        return given if isinstance(given, int) else 0

    blocks = sorted(resource.blocks("sku_profile[0].virtual_machine_size"), key=rank)
    older = resource.get("sku_profile[0].vm_sizes")  # Gone in 5.0.
    return resource.holding(
        "sku_profile", names([resource.get(f"{each}.name") for each in blocks] or older) or UNKNOWN
    )


def _source_image(resource: Resource) -> Reading:
    if resource.get(_IMAGE_ID) or not resource.get(_IMAGE_REFERENCE):
        return resource.reading(_IMAGE_ID, string)
    parts = [
        resource.text(f"{_IMAGE_REFERENCE}[0].{key}") for key in ("publisher", "offer", "sku", "version")
    ]
    return resource.holding(_IMAGE_REFERENCE, ":".join(map(str, parts)) if all(parts) else UNKNOWN)


def _subnet_path(resource: Resource) -> str:
    def primary(path: str) -> str:
        marked = (each for each in resource.blocks(path) if resource.get(f"{each}.primary") is True)
        return next(marked, f"{path}[0]")

    return primary(primary("network_interface") + ".ip_configuration") + ".subnet_id"


def _setting_bounds(setting: Resource) -> dict[str, Reading]:
    """Those of its default profile, which is the one without a schedule."""
    profiles = setting.blocks("profile")
    plain = (
        each
        for each in profiles
        if not setting.get(f"{each}.recurrence") and not setting.get(f"{each}.fixed_date")
    )
    capacity = f"{next(plain, 'profile[0]')}.capacity[0]"
    return {
        name: replace(setting.reading(f"{capacity}.{name}imum", number), rivals=(f"{capacity}.default",))
        for name in (MIN, MAX)
    }


def _tag_bounds(tags: Reading) -> dict[str, Reading]:
    """cluster-autoscaler's."""
    if tags.value is UNKNOWN:
        return {MIN: tags, MAX: tags}
    folded = {key.lower(): value.strip() for key, value in tags.value.items()}
    if not all(re.fullmatch(r"[0-9]{1,9}", folded.get(name, "")) for name in (MIN, MAX)):
        return {}
    return {name: replace(tags, value=int(folded[name])) for name in (MIN, MAX)}
