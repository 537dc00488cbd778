"""A change of an Auto Scaling group's types, image or subnets, with the tags that describe them."""

from contextlib import suppress

from bot.clouds.aws import asg_launch, copies, image_fit, new_nodes, traits, type_tags
from bot.clouds.aws.asg_description import names_a_copy
from bot.clouds.aws.asg_launch import Launch
from bot.clouds.aws.failures import may_have_landed
from bot.clouds.aws.reading import require_asg
from bot.clouds.aws.sessions import Api, Json, Writer
from bot.core.errors import PoolwardenError, Refused
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.model.steps import UpdateModel
from bot.core.values import folded


def side_effects(api: Api, group: Group, model: UpdateModel, now: float) -> list[str]:
    asg = require_asg(api, group.name)
    try:
        launch = plan(api, asg, group, model)
    except Refused:
        return []  # A refusal or preflight says why there will be no change.
    tags = type_tags.notes(traits.tags_of(asg), _corrections(api, asg, launch, model), "stays as it is")
    deprecated = image_fit.deprecation(api, image_fit.wanted_image(model, group), now)
    return [*(asg_launch.notes(asg, launch) if launch else ()), *tags, *deprecated]


def plan(api: Api, asg: Json, group: Group, model: UpdateModel) -> Launch | None:
    """None if the group's template and types stay as they are."""
    if (
        model.sku is None
        and IMAGE not in model.extra
        and not (model.subnets is not None and names_a_copy(asg))
    ):
        return None
    launch = asg_launch.plan(api, asg, model.sku, image_fit.wanted_image(model, group))
    return None if launch.unchanged else launch


def update(writer: Writer, group: Group, model: UpdateModel) -> None:
    name, asg = group.name, require_asg(writer.api, group.name)
    launch = plan(writer.api, asg, group, model)
    corrected = {key: value for key, value in _corrections(writer.api, asg, launch, model).items() if value}
    changes = asg_launch.request(writer, name, asg, launch) if launch else {}
    if model.subnets is not None:
        changes["VPCZoneIdentifier"] = ",".join(folded(model.subnets))
    if not changes:
        return
    # Tags go first: once the model has changed, no later pass would come back for them.
    tags = [tag for tag in asg.get("Tags", []) if tag["Key"] in corrected]
    _put_tags(writer, [tag | {"Value": corrected[tag["Key"]]} for tag in tags])
    try:
        with copies.waiting_for(copied=bool(launch and launch.copied_because)):
            writer.write("autoscaling:UpdateAutoScalingGroup", AutoScalingGroupName=name, **changes)
    except PoolwardenError as error:
        if not may_have_landed(error):
            with suppress(PoolwardenError):  # The first failure is the one to report.
                _put_tags(writer, tags)
        raise


def _corrections(api: Api, asg: Json, launch: Launch | None, model: UpdateModel) -> type_tags.Corrections:
    tags = traits.tags_of(asg)
    found = type_tags.for_types(api, tags, launch.present, launch.types) if launch else {}
    if model.subnets and type_tags.names_a_zone(tags):
        zones = new_nodes.zones_of(api, folded(model.subnets))
        found |= type_tags.for_zones(tags, asg.get("AvailabilityZones", ()), zones)
    return found


def _put_tags(writer: Writer, tags: list[Json]) -> None:
    if tags:
        writer.write("autoscaling:CreateOrUpdateTags", Tags=tags)
