"""What a move to a successor would copy, correct or leave behind."""

from bot.clouds.aws import (
    asg_settings,
    carried_tags,
    eks_image,
    eks_launch,
    eks_settings,
    eks_steps,
    new_nodes,
    type_tags,
)
from bot.clouds.aws.reading import find_settings
from bot.clouds.aws.sessions import Api
from bot.core.errors import Refused
from bot.core.model.group import Group
from bot.core.model.steps import Create, UpdateModel
from bot.core.values import folded


def side_effects(api: Api, group: Group, model: UpdateModel, now: float) -> list[str]:
    if eks_settings.problems_in(model.settings) or not eks_steps.fixed_fields(group, model):
        return []
    step = Create(group.location, group.name, {}, 0, model, like=group)
    try:
        request = eks_steps.creation_request(api, step)
        launch = eks_launch.plan(api, step, request)
        of_image = eks_image.notes(api, step, request, now)
    except Refused:
        return []  # Preflight says why there will be no successor.
    said = (eks_launch.notes(launch) if launch else []) + of_image
    old, new = group.sku or (), request.get("instanceTypes", ())
    said += [
        f"The node label {key} will still say {value}. Change it in `eks.settings.labels`."
        for key, value in request.get("labels", {}).items()
        if value in old and value not in new
    ]
    asg = (find_settings(api, group.native) if group.native else None) or {}
    behind = {
        tag["Key"]: tag.get("Value", "") for tag in carried_tags.peoples_tags(asg, group.location.cluster)
    }
    tags = {**group.tags, **behind}
    corrections = type_tags.for_types(api, tags, old, new)
    if model.subnets and type_tags.names_a_zone(behind):
        corrections |= type_tags.for_zones(
            behind, group.zones, new_nodes.zones_of(api, folded(model.subnets))
        )
    return [*said, *type_tags.notes(tags, corrections, "won't be copied"), *asg_settings.left_behind(asg)]
