"""Converts a scale set to a Group, with the operations that it doesn't allow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.clouds.azure.bodies import (
    TERMINAL_STATES,
    Json,
    created_at,
    dig,
    free_tags,
    read_tags,
    state_of,
    unique_id_of,
)
from bot.clouds.azure.bounds import bounds_of, has_schedule
from bot.clouds.azure.bystanders import spare_share
from bot.clouds.azure.health_check import HealthCheck, Reading, health_check_of, warm_up_of
from bot.clouds.azure.image_reference import ImageReference
from bot.clouds.azure.machines import Machine, count_without_deleting, is_flexible
from bot.clouds.azure.ownership import is_kubernetes, owner_of
from bot.clouds.azure.preflight import Placement
from bot.clouds.azure.scale_set_model import is_mix, is_ranked, placement_of, profile_of, sizes_of, subnets_of
from bot.core.model.group import Group, Health, Node, Operation
from bot.core.model.pool import Location


@dataclass(frozen=True, slots=True)
class ScaleSetDetails:
    placement: Placement
    flexible: bool
    mix: bool
    generation: str | None
    """Of the image, as its machines report it."""
    check: HealthCheck | None = None
    readings: Mapping[str, Reading] = field(default_factory=dict, hash=False)
    """By node id, what the list of machines said of `check`."""
    follows_latest: bool = False
    """Its model names its image by an alias."""


def scale_set_group(
    location: Location, body: Json, machines: Sequence[Machine], setting: Json | None
) -> Group:
    nodes = tuple(machine.node for machine in machines if not machine.spare)
    capacity, state = dig(body, "sku", "capacity"), state_of(body)
    count = None if capacity is None else count_without_deleting(capacity, nodes)
    bounds, owner = bounds_of(body, setting), owner_of(body)
    generations = (machine.generation for machine in machines if not machine.node.attached)
    check = health_check_of(body, flexible=is_flexible(body))
    image = ImageReference.of(profile_of(body))
    return Group(
        id=body["id"].lower(),
        name=body["name"],
        location=location,
        sku=sizes_of(body),
        subnets=subnets_of(body),
        count=count,
        min=bounds.min if bounds else None,
        max=bounds.max if bounds else None,
        nodes=nodes,
        tags=read_tags(body.get("tags")),
        sku_ranked=is_ranked(body),
        controller=str(owner) if owner else None,
        refusals=refusals_of(body, setting),
        kubernetes=is_kubernetes(body),
        autoscaled=bool(bounds or setting),
        # While there are spares, any of the new VMs may turn out to be one.
        busy=state not in TERMINAL_STATES or count != capacity or len(nodes) < len(machines),
        deleting=state == "deleting",
        failure=(first_failure(nodes) or "Azure reports that its last operation failed")
        if state == "failed"
        else None,
        native=ScaleSetDetails(
            placement_of(body),
            is_flexible(body),
            is_mix(body),
            next(filter(None, generations), None),
            check,
            {machine.node.id: machine.reading for machine in machines if machine.reading},
            image is not None and image.is_alias,
        ),
        health_checks=(check.title,) if check else (),
        warm_up=warm_up_of(body),
        unique_id=unique_id_of(body),
        created_at=created_at(body),
        free_tags=free_tags(body),
        overprovision=spare_share(body),
    )


def first_failure(nodes: Sequence[Node]) -> str | None:
    return next((node.problem for node in nodes if node.health is Health.FAILED), None)


def refusals_of(body: Json, setting: Json | None = None) -> dict[Operation, str]:
    name = body["name"]
    if owner := owner_of(body):
        return {
            Operation.ANY: f"{name} belongs to {owner}. {owner.way_out}, or give the pool the observe policy."
        }
    if state_of(body) == "deleting":
        return {Operation.ANY: f"{name} is being deleted. Wait for that, then remove or change the spec."}
    if not profile_of(body):
        return {
            Operation.ANY: f"{name} is a Flexible scale set without a VM profile, so it builds no machines. "
            "Manage its VMs directly, and give the pool the observe policy."
        }
    refusals = {}
    mode = dig(body, "properties", "upgradePolicy", "mode") or "Manual"
    if mode.lower() != "manual":
        refusals[Operation.UPDATE_MODEL] = (
            f"{name} has the upgrade policy {mode}, so Azure would restart its machines undrained. "
            "Set the policy to Manual (az vmss update --set upgradePolicy.mode=Manual)."
        )
    if dig(body, "properties", "resiliencyPolicy", "automaticZoneRebalancingPolicy", "enabled"):
        refusals[Operation.REPLACE_NODES] = (
            f"{name} has automatic zone rebalancing on, so Azure could delete undrained machines during "
            "a rollout. Turn it off until the change is done."
        )
    elif setting and has_schedule(setting):
        refusals[Operation.REPLACE_NODES] = (
            f"The autoscale setting {setting['name']} has scheduled profiles, whose bounds could make Azure "
            "delete undrained machines during a rollout. Disable the setting until the change is done."
        )
    return refusals
