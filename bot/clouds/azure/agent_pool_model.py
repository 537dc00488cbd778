"""An AKS agent pool as a group, and the bodies that change it or make its successor."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from bot.clouds.azure.agent_pool_nodes import (
    SPOT_LABEL,
    is_spot,
    numbers_as_text,
    successor_settings,
    taints_of,
)
from bot.clouds.azure.agent_pool_state import (
    SCALE_SET_BACKED,
    Backing,
    bounds_of,
    count_of,
    delete_failure_of,
    failure_of,
    is_on_scale_sets,  # noqa: F401 - a released name of this module
    is_surging,
    is_system,
    refusals_of,
    upgrade_failure_of,
    why_stopped,
)
from bot.clouds.azure.bodies import (
    TERMINAL_STATES,
    Json,
    created_at,
    dig,
    dig_lower,
    edit_tags,
    free_tags,
    is_own_tag,
    read_tags,
    state_of,
    unique_id_of,
)
from bot.clouds.azure.bounds import Bounds
from bot.clouds.azure.hand_edits import hand_edits
from bot.clouds.azure.machines import count_without_deleting
from bot.clouds.azure.preflight import Placement, subnet_objections
from bot.clouds.azure.versions import VERSION, control_plane_version, pool_version
from bot.core.errors import Refused
from bot.core.model.fields import IMAGE, SETTING_PREFIX
from bot.core.model.group import Group, Operation
from bot.core.model.pool import Amount, Location
from bot.core.model.self_upgrade import SelfUpgrade
from bot.core.model.steps import Create, UpdateModel
from bot.core.ports.cloud import NameRule
from bot.core.values import Value, merge_patch

NAME_LABEL: Final = "kubernetes.azure.com/agentpool"

REPORTED: Final = frozenset(
    {
        "currentOrchestratorVersion",
        "eTag",
        "nodeImageVersion",
        "powerState",
        "provisioningState",
        "status",
        "virtualMachineNodesStatus",
    }
)
"""Properties that AKS reports, and that a request must leave out."""
SIZES: Final = frozenset({"count", "enableAutoScaling", "minCount", "maxCount"})
NOT_SETTINGS: Final = REPORTED | SIZES | {"vmSize", "vnetSubnetID"}

CLEARED: Final[Mapping[str, Value]] = {
    "mode": "User",
    "nodeLabels": {},
    "nodeTaints": [],
    "scaleDownMode": "Delete",
    "tags": {},
    "upgradeSettings": {},
}
"""What to send to clear each setting that changes in place. Leaving one out would keep its value."""
MUTABLE: Final = frozenset({*CLEARED, "orchestratorVersion"})

DEFAULTS: Final[Mapping[str, Value]] = {
    "enableEncryptionAtHost": False,
    "enableFIPS": False,
    "enableNodePublicIP": False,
    "enableUltraSSD": False,
    "kubeletDiskType": "OS",
    "mode": "User",
    "osType": "Linux",
    "scaleDownMode": "Delete",
    "scaleSetPriority": "Regular",
    "type": SCALE_SET_BACKED,
    "workloadRuntime": "OCIContainer",
}
CHOSEN_BY_AKS: Final = (
    "maxPods",
    "orchestratorVersion",
    "osDiskSizeGB",
    "osDiskType",
    "osSKU",
    "securityProfile",
    "upgradeSettings",
)
"""Their defaults depend on the cluster and the size."""

_MUTABLE_FIELDS: Final = frozenset({IMAGE, *(SETTING_PREFIX + key for key in MUTABLE)})


@dataclass(frozen=True, slots=True)
class AgentPoolDetails:
    region: str
    control_plane: str = ""
    """Its Kubernetes version."""
    version: str = ""
    """The one that the pool runs."""
    stale_count: int | None = None
    """The count that AKS has, where the scale set has another."""
    hand_edits: tuple[str, ...] = ()
    image: str | None = None


def agent_pool_group(
    location: Location, cluster: Json, pool: Json, others: Sequence[Json], backing: Backing
) -> Group:
    properties, state = pool["properties"], state_of(pool)
    stopped = why_stopped(cluster, pool)
    subnet, bounds = properties.get("vnetSubnetID"), None if stopped else bounds_of(pool)
    # A subnet that AKS created itself can't be named in a spec, so it isn't reported.
    nodes = tuple(one.node if subnet else replace(one.node, subnet=None) for one in backing.machines)
    asked = None if stopped or is_surging(cluster, pool, backing) else count_of(pool, backing)
    lags = not bounds and state == "succeeded" and asked not in (None, properties.get("count"))
    settings = settings_of(properties)
    # A pool has no identity of its own. Of several scale sets, none is sure to last as long as it does.
    only_set = backing.sets[0] if len(backing.sets) == 1 else {}
    refusals = {Operation.ANY: stopped} if stopped else refusals_of(pool, others)
    surge = None if is_spot(properties) else Amount(10, percent=True)
    return Group(
        id=pool["id"].lower(),
        name=pool["name"],
        location=location,
        sku=(properties["vmSize"],) if properties.get("vmSize") else None,
        subnets=(subnet,) if subnet else None,
        count=None if asked is None else count_without_deleting(asked, nodes),
        min=bounds.min if bounds else None,
        max=bounds.max if bounds else None,
        nodes=nodes,
        tags=read_tags(properties.get("tags")),
        refusals=refusals,
        kubernetes=True,
        autoscaled=bounds is not None,
        busy=state not in TERMINAL_STATES or state_of(cluster) not in TERMINAL_STATES,
        deleting=state == "deleting",
        failure=failure_of(pool),
        settings=settings,
        setting_defaults={**DEFAULTS, **{key: settings[key] for key in CHOSEN_BY_AKS if key in settings}},
        mutable=_MUTABLE_FIELDS,
        fewest=int(is_system(properties)),
        drains_on_delete=True,
        name_label=NAME_LABEL,
        native=AgentPoolDetails(
            cluster["location"],
            control_plane_version(cluster),
            pool_version(pool),
            properties.get("count") if lags else None,
            hand_edits(cluster, pool, only_set),
            properties.get("nodeImageVersion"),
        ),
        taints=taints_of(settings),
        unique_id=unique_id_of(only_set),
        created_at=created_at(only_set),
        stopped=stopped,
        delete_failure=delete_failure_of(pool),
        free_tags=free_tags(properties, *backing.sets),  # AKS copies a pool's tags to its scale set.
        self_upgrade=SelfUpgrade(
            VERSION,
            pool_version(pool),
            "upgradeSettings",
            surge,
            frozenset({IMAGE}),
            upgrade_failure_of(pool),
        ),
        last_with={"mode": "System"} if Operation.DELETE in refusals else {},
    )


def settings_of(properties: Json) -> Json:
    settings = {
        key: value for key, value in properties.items() if key not in NOT_SETTINGS and value is not None
    }
    tags = {key: value for key, value in settings.pop("tags", {}).items() if not is_own_tag(key)}
    return settings | ({"tags": tags} if tags else {})


def name_rule_for(os_type: Value) -> NameRule:
    return NameRule(6 if str(os_type).lower() == "windows" else 12, hyphens=False)


def placement_of(cluster: Json, properties: Mapping[str, Value]) -> Placement:
    network = dig(cluster, "properties", "networkProfile")
    pods_take_addresses = (
        dig_lower(network, "networkPlugin") == "azure"
        and dig_lower(network, "networkPluginMode") != "overlay"
        and not properties.get("podSubnetID")
    )
    return Placement(
        region=cluster["location"],
        zones=tuple(map(str, properties.get("availabilityZones") or ())),
        spot=is_spot(properties),
        addresses_per_node=1 + (int(properties.get("maxPods") or 30) if pods_take_addresses else 0),
    )


def writable(pool: Json) -> Json:
    """AKS has no PATCH, so every write repeats all of the pool's properties."""
    return {key: value for key, value in pool["properties"].items() if key not in REPORTED}


def updated_properties(pool: Json, model: UpdateModel) -> Json:
    fixed = [key for key in model.settings if key not in MUTABLE]
    fixed += [name for name, value in (("sku", model.sku), ("subnets", model.subnets)) if value is not None]
    if fixed:
        raise Refused(f"AKS can't change {', '.join(fixed)} on {pool['name']}. The pool has to be replaced.")
    properties = writable(pool)
    settings = merge_patch(settings_of(properties), numbers_as_text(model.settings))
    for key in model.settings:
        properties[key] = settings.get(key, CLEARED.get(key, properties.get(key)))
    if spot := dig(pool, "properties", "nodeLabels", SPOT_LABEL):  # AKS added it, so keep it
        properties["nodeLabels"] = properties["nodeLabels"] | {SPOT_LABEL: spot}
    own_tags = {
        key: value for key, value in (pool["properties"].get("tags") or {}).items() if is_own_tag(key)
    }
    return properties | {"tags": edit_tags(settings.get("tags"), own_tags)}


def creation_properties(step: Create) -> Json:
    """Raises Refused if AKS would."""
    like, model = step.like, step.model
    properties: Json = successor_settings(like.settings if like else {}, model.settings)
    sizes, subnets = model.sku or (like and like.sku), model.subnets or (like and like.subnets)
    if objections := list(_creation_objections(step, properties, sizes or ())):
        raise Refused(" ".join(objections))
    fewest = int(is_system(properties))
    count = max(step.count, fewest)
    properties = {"type": SCALE_SET_BACKED, "mode": "User"} | properties
    properties |= {
        "count": count,
        "enableAutoScaling": False,
        "tags": edit_tags(properties.get("tags"), step.tags),
    }
    properties |= {"vmSize": sizes[0]} if sizes else {}
    properties |= {"vnetSubnetID": subnets[0]} if subnets else {}
    if step.min is not None or step.max is not None:
        properties |= autoscaling(Bounds(fewest, count).moved(step.min, step.max))
    return properties


def autoscaling(bounds: Bounds) -> Json:
    return {"enableAutoScaling": True, "minCount": bounds.min, "maxCount": bounds.max}


def model_objections(model: UpdateModel, subnets: Sequence[str] | None) -> Iterator[str]:
    if model.sku and len(model.sku) > 1:
        yield f"An agent pool has one size, not {len(model.sku)}. Name one, and add a pool for each other."
    if reserved := sorted(NOT_SETTINGS & model.settings.keys()):
        yield f"{', '.join(reserved)} can't be set under settings. Use sku, subnets, image and count."
    yield from subnet_objections(model.subnets, subnets)


def _creation_objections(step: Create, properties: Json, sizes: Sequence[str]) -> Iterator[str]:
    longest = name_rule_for(properties.get("osType")).max_length
    if not re.fullmatch(r"[a-z][a-z0-9]*", step.name) or len(step.name) > longest:
        yield (
            f"AKS won't take the name {step.name}. Use at most {longest} lower-case letters and digits, "
            "starting with a letter."
        )
    if is_spot(properties) and is_system(properties):
        yield "A system pool can't be Spot. Set mode: User, or scaleSetPriority: Regular."
    if not sizes:
        yield "A new agent pool needs a size. Add sku to the spec."
    yield from model_objections(step.model, step.like.subnets if step.like else None)
