"""What an agent pool is doing, how many nodes it really has, and which operations that rules out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from bot.clouds.azure.bodies import TERMINAL_STATES, Json, dig, dig_lower, state_of
from bot.clouds.azure.bounds import Bounds
from bot.clouds.azure.failures import describe_error
from bot.clouds.azure.machines import Machine
from bot.core.model.group import Operation
from bot.core.values import Value

SCALE_SET_BACKED: Final = "VirtualMachineScaleSets"

_RESIZING: Final = ("creating", "scaling", "deleting", "deletingmachines")


@dataclass(frozen=True, slots=True)
class Backing:
    """The scale sets behind an agent pool."""

    machines: Sequence[Machine] = ()
    capacity: int | None = None
    sets: Sequence[Json] = ()


def count_of(pool: Json, backing: Backing) -> int | None:
    """An autoscaler, whoever runs it, resizes the scale set, and the pool's own count lags behind."""
    count: int | None = pool["properties"].get("count")
    if backing.capacity is None:
        return count
    if bounds_of(pool) or state_of(pool) == "succeeded":
        return backing.capacity
    return max(count or 0, backing.capacity)  # The scale set may have yet to follow a higher count.


def is_surging(cluster: Json, pool: Json, backing: Backing) -> bool:
    """AKS is replacing the nodes itself, beside extra ones that it will take away."""
    state = state_of(pool)
    if any(each.startswith(("upgrading", "rotating")) for each in (state, state_of(cluster))):
        return True
    at_work = state not in (*TERMINAL_STATES, *_RESIZING) and not bounds_of(pool)
    return at_work and (backing.capacity or 0) > (pool["properties"].get("count") or 0)


def why_stopped(cluster: Json, pool: Json) -> str | None:
    for body, what, command in (
        (cluster, "Cluster", "az aks start"),
        (pool, "Agent pool", "az aks nodepool start"),
    ):
        if state_of(body) in ("starting", "stopping"):
            return f"{what} {body['name']} is {state_of(body)}. Nothing is compared or changed until it runs."
        if _is_stopped(body):
            return f"{what} {body['name']} is stopped. Nothing is compared or changed until `{command}`."
    return None


def failure_of(pool: Json) -> str | None:
    return describe_error(_error(pool)) if state_of(pool) in ("failed", "canceled") else None


def delete_failure_of(pool: Json) -> str | None:
    """AKS doesn't say which operation failed. A drain that failed in another would fail a deletion too."""
    error = _error(pool)
    is_of_deletion = dig_lower(error, "code").startswith("delete") or "drainfail" in repr(error).lower()
    return failure_of(pool) if is_of_deletion else None


def upgrade_failure_of(pool: Json) -> str | None:
    return failure_of(pool) if "upgrad" in repr(_error(pool)).lower() else None


def lacks_its_error(pool: Json) -> bool:
    return state_of(pool) == "failed" and not _error(pool)


def bounds_of(pool: Json) -> Bounds | None:
    properties = pool["properties"]
    if not properties.get("enableAutoScaling"):
        return None
    return Bounds(properties.get("minCount") or 0, properties.get("maxCount") or 0)


def is_system(properties: Mapping[str, Value]) -> bool:
    return dig_lower(properties, "mode") == "system"


def is_on_scale_sets(pool: Json) -> bool:
    return dig_lower(pool, "properties", "type") in ("", SCALE_SET_BACKED.lower())


def refusals_of(pool: Json, others: Sequence[Json]) -> dict[Operation, str]:
    name = pool["name"]
    if not is_on_scale_sets(pool):
        return {
            Operation.ANY: f"{name} is of type {pool['properties']['type']}, and poolwarden changes only "
            f"{SCALE_SET_BACKED} pools. Give the pool the observe policy."
        }
    if _is_stopped(pool):
        return {Operation.ANY: f"{name} is stopped. Start it, or its cluster, to let changes through."}
    refusals = {}
    if bounds_of(pool):
        refusals[Operation.SET_COUNT] = (
            f"{name} has autoscaling on, so AKS takes no count. Use count: {{min, max}}, or turn that off."
        )
    if is_system(pool["properties"]) and not any(map(_is_healthy_system_pool, others)):
        refusals[Operation.DELETE] = (
            f"{name} is its cluster's last healthy system pool. Add another pool with mode: System first."
        )
    return refusals


def _error(pool: Json) -> Value:
    return dig(pool, "properties", "status", "provisioningError")


def _is_stopped(pool: Json) -> bool:
    return dig_lower(pool, "properties", "powerState", "code") == "stopped"


def _is_healthy_system_pool(pool: Json) -> bool:
    properties = pool["properties"]
    return (
        is_system(properties)
        and state_of(pool) == "succeeded"
        and not _is_stopped(pool)
        and bool(properties.get("count"))
    )
