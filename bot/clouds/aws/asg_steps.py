"""Each step, as requests to Auto Scaling."""

from typing import assert_never

from bot.clouds.aws import asg_launch, asg_model, copies, image_fit, sizing, traits
from bot.clouds.aws.asg_description import counted_instances, template_of
from bot.clouds.aws.bulk import batches
from bot.clouds.aws.reading import find_asg, require_asg
from bot.clouds.aws.sessions import Json, Writer
from bot.clouds.aws.templates import DEFAULT, TemplateRef, VersionSummary, find_version
from bot.core.errors import Conflict, Refused
from bot.core.model import steps
from bot.core.model.group import Group
from bot.core.values import folded

_PROTECTED_AT_ONCE = 50


def perform(writer: Writer, group: Group, step: steps.GroupStep) -> None:
    match step:
        case steps.Tag():
            _tag(writer, group.name, step.edits)
        case steps.Resize():
            _resize(writer, group, step)
        case steps.UpdateModel():
            asg_model.update(writer, group, step)
        case steps.Remove():
            sizing.remove_nodes(writer, group.name, step.nodes)
        case steps.SetRebalancing():
            set_rebalancing(writer, group.name, step)
        case steps.SetProtection():
            set_protection(writer, group.name, step)
        case steps.DeleteUnusedTemplates():
            # Keep the template that the caller saw, in case a later read is stale.
            copies.delete_copies(writer, group.name, keep=[group.native])
        case steps.CopyAttachments():
            raise Refused(f"{group.name} is changed in place, so it has no predecessor to copy from.")
        case steps.Delete():
            _delete(writer, group.name)
        case _:
            assert_never(step)


def create(writer: Writer, step: steps.Create) -> None:
    if find_asg(writer.api, step.name):
        raise Conflict(f"An Auto Scaling group named {step.name} already exists.")
    blank = {"LaunchTemplate": blueprint_template(step).specification}
    launch = asg_launch.plan(writer.api, blank, step.model.sku, image_fit.wanted_image(step.model, None))
    source = blank if launch.unchanged else asg_launch.request(writer, step.name, blank, launch)
    try:
        with copies.waiting_for(copied=bool(launch.copied_because)):
            writer.write(
                "autoscaling:CreateAutoScalingGroup",
                AutoScalingGroupName=step.name,
                MinSize=step.min or 0,
                MaxSize=step.count if step.max is None else step.max,
                DesiredCapacity=step.count,
                VPCZoneIdentifier=",".join(folded(step.model.subnets or ())),
                Tags=[_group_tag(step.name, key) | {"Value": value} for key, value in step.tags.items()],
                **source,
            )
    except Refused:
        copies.delete_copies(writer, step.name)
        raise


def blueprint_template(step: steps.Create) -> TemplateRef:
    blueprint = step.blueprint or {}
    if not blueprint.get("launchTemplate") or not step.model.subnets:
        raise Refused(
            "Creating an Auto Scaling group takes `aws.launchTemplate` and `subnets`. Add them to the spec."
        )
    return TemplateRef(blueprint["launchTemplate"], str(blueprint.get("version") or DEFAULT))


def set_rebalancing(writer: Writer, name: str, step: steps.SetRebalancing) -> None:
    action = "autoscaling:ResumeProcesses" if step.allowed else "autoscaling:SuspendProcesses"
    writer.write(action, AutoScalingGroupName=name, ScalingProcesses=["AZRebalance"])


def set_protection(writer: Writer, name: str, step: steps.SetProtection) -> None:
    # One id that has left the group would fail its whole batch.
    present = {instance["InstanceId"] for instance in counted_instances(require_asg(writer.api, name))}
    for batch in batches(present.intersection(step.nodes), _PROTECTED_AT_ONCE):
        writer.write(
            "autoscaling:SetInstanceProtection",
            AutoScalingGroupName=name,
            InstanceIds=batch,
            ProtectedFromScaleIn=step.protected,
        )


def _update(writer: Writer, name: str, changes: Json) -> None:
    if changes:
        writer.write("autoscaling:UpdateAutoScalingGroup", AutoScalingGroupName=name, **changes)


def _group_tag(name: str, key: str) -> Json:
    return {"ResourceId": name, "ResourceType": "auto-scaling-group", "Key": key, "PropagateAtLaunch": False}


def _tag(writer: Writer, name: str, edits: steps.TagEdits) -> None:
    if added := [
        _group_tag(name, key) | {"Value": value} for key, value in edits.items() if value is not None
    ]:
        writer.write("autoscaling:CreateOrUpdateTags", Tags=added)
    if removed := [_group_tag(name, key) for key, value in edits.items() if value is None]:
        writer.write("autoscaling:DeleteTags", Tags=removed)


def _resize(writer: Writer, group: Group, step: steps.Resize) -> None:
    def update(live: sizing.Capacity, wanted: sizing.Capacity) -> None:
        # Only what changes is sent, so that moving a bound never undoes an autoscaler's move.
        pairs = {
            "MinSize": (live.min, wanted.min),
            "DesiredCapacity": (live.count, live.count if step.count is None else wanted.count),
            "MaxSize": (live.max, wanted.max),
        }
        _update(writer, group.name, {key: new for key, (old, new) in pairs.items() if new != old})

    sizing.resize(
        group,
        step,
        read=lambda: sizing.capacity_of(require_asg(writer.api, group.name)),
        update=update,
        tag=lambda edits: _tag(writer, group.name, edits),
    )


def _delete(writer: Writer, name: str) -> None:
    asg = find_asg(writer.api, name)
    if asg and asg.get("Instances"):
        raise Conflict(f"{name} still has nodes. It is deleted once they are gone.")
    exists = asg is not None and not asg.get("Status")
    if asg and exists:
        _use_original_template(writer, name, asg)
    # Copies go first: once the group is gone, no later pass would come back for them.
    copies.delete_copies(writer, name, despite=name)
    if exists:
        writer.write("autoscaling:DeleteAutoScalingGroup", AutoScalingGroupName=name)


def _use_original_template(writer: Writer, name: str, asg: Json) -> None:
    """Point the group back at its original template, so that it still works if AWS won't delete it."""
    ref = template_of(asg)
    version = find_version(writer.api, ref) if ref else None
    origin = VersionSummary.of(version).origin if version else None
    if origin and find_version(writer.api, original := TemplateRef(origin.id, origin.version)):
        policy = asg.get("MixedInstancesPolicy")
        _update(writer, name, asg_launch.launching_from(original, policy, traits.overrides(asg)))
