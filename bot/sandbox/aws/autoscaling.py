"""The Auto Scaling API, with the limits and errors of the real one."""

from collections.abc import Callable

from bot.sandbox.aws import views
from bot.sandbox.aws.attachments import describe_policies, describe_schedules
from bot.sandbox.aws.group import REBALANCE, SimAsg
from bot.sandbox.aws.lookup import named_group, paged, writable_group
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.resources import X86_IMAGE, Template, architecture_of
from bot.sandbox.aws.wire import ApiError, Json, invalid
from bot.sandbox.fleet import Cause
from bot.sandbox.machine import State

_PROCESSES = ("Launch", "Terminate", REBALANCE, "HealthCheck", "ReplaceUnhealthy", "ScheduledActions")
_LAUNCH_SOURCES = {"LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName"}
_PLAIN_SETTINGS = {
    "DefaultInstanceWarmup",
    "HealthCheckType",
    "MaxInstanceLifetime",
    "NewInstancesProtectedFromScaleIn",
    "TerminationPolicies",
}
_MOST_TAGS = 50


def describe_groups(region: Region, request: Json) -> Json:
    names = request.get("AutoScalingGroupNames") or []
    most = max(50, int(request.get("MaxRecords", 50)))
    if len(names) > most:
        raise invalid(f"The number of group names that may be passed in is limited to {most}.")
    if any(":" in name or len(name) > 255 for name in names):
        raise invalid("A group name is not valid.")
    listed = map(region.groups.get, names) if names else region.groups.values()
    groups = [group for group in listed if group and group.exists]
    for condition in request.get("Filters") or []:
        groups = _filtered(groups, condition["Name"], condition["Values"])
    instances = request.get("IncludeInstances") != "false"
    return paged(
        region, request, "AutoScalingGroups", groups, lambda g: views.describe_group(g, instances=instances)
    )


def describe_configurations(region: Region, request: Json) -> Json:
    names = request.get("LaunchConfigurationNames") or list(region.configurations)
    if len(request.get("LaunchConfigurationNames") or ()) > 50:
        raise invalid("The number of launch configuration names that may be passed in is limited to 50.")
    found = [
        {
            "LaunchConfigurationName": name,
            "InstanceType": region.configurations[name],
            "ImageId": region.configured_images.get(name, X86_IMAGE),
            "UserData": region.configured_user_data.get(name, ""),
        }
        for name in names
        if name in region.configurations
    ]
    return paged(region, request, "LaunchConfigurations", found, dict)


def describe_activities(region: Region, request: Json) -> Json:
    groups = [named_group(region, request)] if "AutoScalingGroupName" in request else region.groups.values()
    found = [activity for group in groups if group.exists for activity in views.activities(group)]
    found.sort(key=lambda activity: activity["StartTime"], reverse=True)
    return paged(region, request, "Activities", found, dict)


def describe_refreshes(region: Region, request: Json) -> Json:
    status = named_group(region, request).refresh
    return {"InstanceRefreshes": [{"InstanceRefreshId": "refresh-1", "Status": status}] if status else []}


def create_group(region: Region, request: Json) -> None:
    name = request["AutoScalingGroupName"]
    if region.group(name):
        raise ApiError("AlreadyExists", f"AutoScalingGroup by this name already exists - {name}")
    low, high = int(request["MinSize"]), int(request["MaxSize"])
    desired = int(request.get("DesiredCapacity", low))
    _check_sizes(low, desired, high)
    tags = _checked_tags({}, request.get("Tags") or [])
    template, version, overrides, distribution = _launch_source(region, request)
    subnets = _subnets(region, request.get("VPCZoneIdentifier", ""))
    group = SimAsg(
        region,
        name,
        template=template,
        version=version,
        overrides=overrides,
        subnets=subnets,
        desired=desired,
        min=low,
        max=high,
        tags=tags,
        cluster=template.cluster,
    )
    group.distribution = distribution
    group.propagated = {
        tag["Key"] for tag in request.get("Tags") or [] if tag.get("PropagateAtLaunch") != "false"
    }
    region.fleet.add(group, booted=False)


def update_group(region: Region, request: Json) -> None:
    group = writable_group(region, request)
    low, high = int(request.get("MinSize", group.min or 0)), int(request.get("MaxSize", group.max or 0))
    desired = int(request.get("DesiredCapacity", max(low, min(high, group.desired))))
    _check_sizes(low, desired, high)
    subnets = (
        _subnets(region, request["VPCZoneIdentifier"]) if "VPCZoneIdentifier" in request else group.subnets
    )
    if request.keys() & _LAUNCH_SOURCES:
        if group.refresh == "InProgress":
            raise invalid("An active instance refresh with a desired configuration exists.")
        group.template, group.version, group.overrides, group.distribution = _launch_source(region, request)
    group.grace = int(request.get("HealthCheckGracePeriod", group.grace))
    group.extras |= {name: request[name] for name in request.keys() & _PLAIN_SETTINGS}
    group.min, group.desired, group.max, group.subnets = low, desired, high, subnets
    group.settle()


def delete_group(region: Region, request: Json) -> None:
    group = writable_group(region, request)
    if group.extras.get("DeletionProtection") == "prevent-all-deletion":
        raise invalid("The group has deletion protection.")
    if group.machines and request.get("ForceDelete") != "true":
        code = "ResourceInUse" if group.active else "ScalingActivityInProgress"
        raise ApiError(
            code, "You cannot delete an AutoScalingGroup while there are instances still in the group."
        )
    group.destroy(Cause.API)


def terminate(region: Region, request: Json) -> None:
    instance = request["InstanceId"]
    group = region.group_of_instance.get(instance)
    machine = next((each for each in group.machines if each.id == instance), None) if group else None
    if group is None or machine is None:
        raise invalid(f"Instance Id not found - No managed instance found for instance ID: {instance}")
    if request["ShouldDecrementDesiredCapacity"] == "true":
        if group.desired <= (group.min or 0):
            raise invalid(
                f"Currently, desiredSize equals minSize ({group.min}). Terminating instance without "
                "replacement will violate group's min size constraint."
            )
        # A repeated call decrements again, even if the instance is terminating: AWS promises no better.
        group.desired -= 1
    group.remove(machine, Cause.API, decrement=False)
    group.settle()


def suspend(region: Region, request: Json) -> None:
    group = writable_group(region, request)
    processes = set(request.get("ScalingProcesses") or _PROCESSES)
    group.guards |= processes - group.suspended
    group.suspended |= processes
    group.settle()


def resume(region: Region, request: Json) -> None:
    group = writable_group(region, request)
    processes = set(request.get("ScalingProcesses") or _PROCESSES)
    group.guards -= processes
    group.suspended -= processes
    group.settle()


def set_protection(region: Region, request: Json) -> None:
    group = writable_group(region, request)
    ids = request["InstanceIds"]
    machines = {machine.id: machine for machine in group.active}
    if len(ids) > 50:
        raise invalid("The number of instance ids that may be passed in is limited to 50.")
    if strangers := [instance for instance in ids if instance not in machines]:
        raise invalid(f"The instance {strangers[0]} is not part of Auto Scaling group {group.asg_name}.")
    if pending := [instance for instance in ids if machines[instance].state is State.BOOTING]:
        raise invalid(f"The instance {pending[0]} is not in InService or EnteringStandby or Standby.")
    protected = request["ProtectedFromScaleIn"] == "true"
    for instance in ids:
        if not protected:
            group.guards.discard(instance)
        elif not machines[instance].protected:
            group.guards.add(instance)
        machines[instance].protected = protected
    group.settle()


def put_tags(region: Region, request: Json) -> None:
    tags = request["Tags"]
    group = writable_group(region, {"AutoScalingGroupName": tags[0]["ResourceId"]})
    if any("PropagateAtLaunch" not in tag for tag in tags):
        raise invalid("Incomplete tags information: PropagateAtLaunch is required.")
    group.asg_tags.update(_checked_tags(group.asg_tags, tags))
    group.propagated -= {tag["Key"] for tag in tags}
    group.propagated |= {tag["Key"] for tag in tags if tag["PropagateAtLaunch"] == "true"}


def delete_tags(region: Region, request: Json) -> None:
    for tag in request["Tags"]:
        writable_group(region, {"AutoScalingGroupName": tag["ResourceId"]}).asg_tags.pop(tag["Key"], None)


def _filtered(groups: list[SimAsg], name: str, values: list[str]) -> list[SimAsg]:
    if len(values) > 5:
        raise invalid(f"The number of values specified for the {name} filter type exceeds the maximum of 5.")
    if name == "tag-key":
        return [group for group in groups if group.asg_tags.keys() & values]
    if name.startswith("tag:"):
        return [group for group in groups if group.asg_tags.get(name[4:]) in values]
    raise invalid(f"The filter {name} is not supported.")


def _check_sizes(low: int, desired: int, high: int) -> None:
    if low > high:
        raise invalid(f"Max bound, {high}, must be greater than or equal to min bound, {low}")
    if not 0 <= low <= desired <= high:
        raise invalid(
            f"Desired capacity:{desired} must be between the specified min size:{low} and max size:{high}"
        )


def _checked_tags(existing: dict[str, str], tags: list[Json]) -> dict[str, str]:
    added = {tag["Key"]: tag.get("Value", "") for tag in tags}
    for key, value in added.items():
        if key.startswith("aws:") or len(key) > 128 or len(value) > 256:
            raise invalid(
                f"The tag {key} is reserved, or its key is over 128 or its value over 256 characters."
            )
    if sum(not key.startswith("aws:") for key in existing | added) > _MOST_TAGS:
        raise ApiError("LimitExceeded", f"A group may have at most {_MOST_TAGS} tags.")
    return added


def _subnets(region: Region, text: str) -> tuple[str, ...]:
    subnets = tuple(part.strip() for part in text.split(","))
    if unknown := [subnet for subnet in subnets if subnet not in region.subnets]:
        raise invalid(f"The subnet ID '{unknown[0]}' does not exist")
    if len({region.subnets[subnet].vpc for subnet in subnets}) > 1:
        raise invalid("The subnets must all be in the same VPC.")
    return subnets


def _launch_source(region: Region, request: Json) -> tuple[Template, str, list[Json], Json | None]:
    if request.keys() & _LAUNCH_SOURCES not in ({"LaunchTemplate"}, {"MixedInstancesPolicy"}):
        raise invalid("Valid requests must contain either LaunchTemplate or MixedInstancesPolicy.")
    policy = request.get("MixedInstancesPolicy")
    specification = (
        policy["LaunchTemplate"]["LaunchTemplateSpecification"] if policy else request["LaunchTemplate"]
    )
    overrides = (policy["LaunchTemplate"].get("Overrides") or []) if policy else []
    template, version = _resolve(region, specification)
    if policy and "InstanceMarketOptions" in template.data(version):
        raise ApiError(
            "InvalidQueryParameter",
            "Incompatible launch template: one that requests Spot Instances (InstanceMarketOptions) "
            "can't be used with a mixed instances policy.",
        )
    for override in overrides:
        if own := override.get("LaunchTemplateSpecification"):
            found, _ = _resolve(region, own)
            own.update(LaunchTemplateId=found.id, LaunchTemplateName=found.name)
    for source in overrides or [template.data(version)]:
        if "InstanceRequirements" not in source and not architecture_of(source.get("InstanceType", "")):
            raise invalid(f"The specified instance type {source.get('InstanceType')} is not valid.")
    return template, version, overrides, policy.get("InstancesDistribution", {}) if policy else None


def _resolve(region: Region, specification: Json) -> tuple[Template, str]:
    version = specification.get("Version", "$Default")
    try:
        template = region.template(
            specification.get("LaunchTemplateId"), specification.get("LaunchTemplateName")
        )
        template.number(version)
    except ApiError as error:
        raise invalid(f"You must use a valid fully-formed launch template. {error}") from None
    return template, version


ACTIONS: dict[str, Callable[[Region, Json], Json | None]] = {
    "CreateAutoScalingGroup": create_group,
    "CreateOrUpdateTags": put_tags,
    "DeleteAutoScalingGroup": delete_group,
    "DeleteTags": delete_tags,
    "DescribeAutoScalingGroups": describe_groups,
    "DescribeInstanceRefreshes": describe_refreshes,
    "DescribeLaunchConfigurations": describe_configurations,
    "DescribePolicies": describe_policies,
    "DescribeScalingActivities": describe_activities,
    "DescribeScheduledActions": describe_schedules,
    "ResumeProcesses": resume,
    "SetInstanceProtection": set_protection,
    "SuspendProcesses": suspend,
    "TerminateInstanceInAutoScalingGroup": terminate,
    "UpdateAutoScalingGroup": update_group,
}
