"""Each step, as requests to EKS. What EKS has no call for goes to the Auto Scaling group behind it."""

from typing import assert_never

from bot.clouds.aws import (
    asg_steps,
    attachments,
    copies,
    eks_image,
    eks_launch,
    eks_settings,
    node_groups,
    sizing,
    traits,
    type_tags,
)
from bot.clouds.aws.reading import find_asg
from bot.clouds.aws.sessions import Api, Json, Writer
from bot.clouds.aws.templates import DEFAULT, TemplateRef
from bot.core.errors import Conflict, Refused
from bot.core.model import steps
from bot.core.model.fields import IMAGE, SKU, SUBNETS, same
from bot.core.model.group import Group
from bot.core.model.pool import Location
from bot.core.values import folded

_NO_MAX_OF_ZERO = "EKS needs a max of at least 1. Raise `count.max`; the count itself may be 0."


def perform(writer: Writer, group: Group, step: steps.GroupStep) -> None:
    match step:
        case steps.Tag():
            _tag(writer, node_groups.require(writer.api, group)["nodegroupArn"], step.edits)
        case steps.Resize():
            _resize(writer, group, step)
        case steps.UpdateModel():
            _remodel(writer, group, step)
        case steps.Remove():
            # An update that is still pending would put back the count that it was sent with.
            _idle(node_groups.require(writer.api, group))
            sizing.remove_nodes(writer, _backing(group), step.nodes)
        case steps.SetRebalancing():
            asg_steps.set_rebalancing(writer, _backing(group), step)
        case steps.CopyAttachments():
            attachments.copy(writer, step.predecessor, group)
        case steps.SetProtection():
            asg_steps.set_protection(writer, _backing(group), step)
        case steps.DeleteUnusedTemplates():
            ref = eks_settings.template_in(node_groups.require(writer.api, group))
            copies.delete_copies(
                writer, _holder(group.location, group.name), keep=[ref.template] if ref else []
            )
        case steps.Delete():
            _delete(writer, group)
        case _:
            assert_never(step)


def creation_request(api: Api, step: steps.Create) -> Json:
    """Reads only. The launch template in it may still hold another instance type."""
    if problems := eks_settings.problems_in(step.model.settings):
        raise Refused(" ".join(problems))
    if step.max == 0:
        raise Refused(_NO_MAX_OF_ZERO)
    like = node_groups.require(api, step.like) if step.like else {}
    request = eks_settings.for_creation(
        eks_settings.settings_of(like) | _from_blueprint(step), step.model.settings
    )
    subnets = folded(step.model.subnets or like.get("subnets", ()))
    if not subnets or "nodeRole" not in request:
        raise Refused(
            "Creating a node group takes `subnets` and `eks.settings.nodeRole`. Add them to the spec."
        )
    if types := folded(step.model.sku or (step.like.sku if step.like else None) or ()):
        request["instanceTypes"] = types
    tags = _inherited_tags(api, step.like, like, types) if step.like else {}
    return eks_image.in_request(api, step, request) | {
        "clusterName": step.location.cluster,
        "nodegroupName": step.name,
        "subnets": subnets,
        "scalingConfig": {
            "minSize": step.min or 0,
            "desiredSize": step.count,
            "maxSize": step.max or max(step.count, 1),
        },
        "tags": tags | dict(step.tags),
    }


def create(writer: Writer, step: steps.Create) -> None:
    if node_groups.find(writer.api, step.location, step.name):
        raise Conflict(f"A node group named {step.name} already exists in {step.location.cluster}.")
    request = creation_request(writer.api, step)
    holder = _holder(step.location, step.name)
    if launch := eks_launch.plan(writer.api, step, request):
        request = eks_launch.with_template(writer, holder, request, launch)
    try:
        with copies.waiting_for(copied=bool(launch and launch.copied_because)):
            # No idempotency token of our own: EKS refuses a second group of this name anyway,
            # and a token made from the name would make it ignore a later re-creation.
            writer.write("eks:CreateNodegroup", **request)
    except Refused:
        copies.delete_copies(writer, holder)
        raise


def fixed_fields(group: Group, model: steps.UpdateModel) -> list[str]:
    """What `model` changes that only a successor can have."""
    fixed = eks_settings.needing_successor(dict(group.settings), model.settings)
    for field, wanted, live in ((SKU, model.sku, group.sku), (SUBNETS, model.subnets, group.subnets)):
        if wanted is not None and not same(field, list(wanted), list(live or ())):
            fixed.append(field)
    if IMAGE in model.extra and not same(IMAGE, model.extra[IMAGE], group.settings.get("releaseVersion")):
        fixed.append(IMAGE)
    return fixed


def _from_blueprint(step: steps.Create) -> Json:
    """A successor has its predecessor's template instead, which may have moved to a later version."""
    blueprint = step.blueprint or {}
    if step.like or not blueprint.get("launchTemplate"):
        return {}
    ref = TemplateRef(blueprint["launchTemplate"], str(blueprint.get("version") or DEFAULT))
    key = "id" if "LaunchTemplateId" in ref.selector else "name"
    return {"launchTemplate": {key: ref.template, "version": ref.version}}


def _inherited_tags(api: Api, like: Group, described: Json, types: list[str]) -> dict[str, str]:
    tags = traits.canonical_tags(described.get("tags", {}))
    corrected = tags | type_tags.for_types(api, tags, like.sku or (), types)
    return {
        key: value
        for key, value in corrected.items()
        if value is not None and not key.startswith((traits.BOT_PREFIX, "aws:"))
    }


def _holder(location: Location, name: str) -> str:
    """Names a node group in its template copies' tags. No Auto Scaling group's name can hold a colon."""
    return f"eks:{location.cluster}:{name}"


def _backing(group: Group) -> str:
    if not group.native:
        raise Conflict(f"Node group {group.name} has no Auto Scaling group yet.")
    return str(group.native)


def _update(writer: Writer, group: Group, changes: Json) -> None:
    if changes:
        writer.write(
            "eks:UpdateNodegroupConfig",
            clusterName=group.location.cluster,
            nodegroupName=group.name,
            **changes,
        )


def _tag(writer: Writer, arn: str, edits: steps.TagEdits) -> None:
    if added := {key: value for key, value in edits.items() if value is not None}:
        writer.write("eks:TagResource", resourceArn=arn, tags=added)
    if removed := [key for key, value in edits.items() if value is None]:
        writer.write("eks:UntagResource", resourceArn=arn, tagKeys=removed)


def _idle(described: Json) -> Json:
    if node_groups.is_busy(described):
        raise Conflict(f"Node group {described['nodegroupName']} is {described['status'].lower()}.")
    return described


def _updatable(described: Json) -> Json:
    # EKS answers as if the group were only busy, but this never passes.
    if described["status"] == "CREATE_FAILED":
        raise Refused(
            f"Node group {described['nodegroupName']} failed to come up, and EKS takes no update for it "
            f"({node_groups.failure_of(described)}). Mend the cause, then drain and delete that group."
        )
    return _idle(described)


def _resize(writer: Writer, group: Group, step: steps.Resize) -> None:
    if step.max == 0:
        raise Refused(_NO_MAX_OF_ZERO)
    described = _updatable(node_groups.require(writer.api, group))

    def read() -> tuple[sizing.Capacity, int]:
        asg = find_asg(writer.api, group.native) if group.native else None
        if asg is None:
            config = node_groups.require(writer.api, group)["scalingConfig"]
            return sizing.Capacity(config["minSize"], config["desiredSize"], config["maxSize"]), 0
        live, running = sizing.capacity_of(asg)
        config = described["scalingConfig"]
        return sizing.Capacity(config["minSize"], live.count, config["maxSize"]), running

    def update(_: sizing.Capacity, wanted: sizing.Capacity) -> None:
        # Always send the count. Without it EKS applies the last one it recorded, which may be stale.
        sizes = {"minSize": wanted.min, "desiredSize": wanted.count, "maxSize": wanted.max}
        _update(writer, group, {"scalingConfig": sizes})

    sizing.resize(
        group,
        step,
        read=read,
        update=update,
        tag=lambda edits: _tag(writer, described["nodegroupArn"], edits),
    )


def _remodel(writer: Writer, group: Group, step: steps.UpdateModel) -> None:
    if problems := eks_settings.problems_in(step.settings):
        raise Refused(" ".join(problems))
    if fixed := fixed_fields(group, step):
        raise Refused(f"EKS can't change {', '.join(fixed)} in place. The node group must be replaced.")
    settings = eks_settings.settings_of(_updatable(node_groups.require(writer.api, group)))
    _update(writer, group, eks_settings.update_request(settings, step.settings))


def _delete(writer: Writer, group: Group) -> None:
    described = node_groups.find(writer.api, group.location, group.name)
    exists = described is not None and described["status"] != "DELETING"
    if described and described["status"] == "UPDATING":
        raise Conflict(f"Node group {group.name} is updating. It is deleted once that ends.")
    # Copies go first, as no later pass would come back for them. EKS launches from a copy of its own.
    copies.delete_copies(writer, _holder(group.location, group.name), despite=group.native)
    if exists:
        writer.delete("eks:DeleteNodegroup", clusterName=group.location.cluster, nodegroupName=group.name)
