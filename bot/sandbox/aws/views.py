"""How Auto Scaling describes a simulated group and its activities."""

from bot.sandbox.aws.group import SimAsg
from bot.sandbox.aws.wire import Json, timestamp
from bot.sandbox.fleet import LaunchFailure, Machine, State

_LIFECYCLE = {State.BOOTING: "Pending", State.TERMINATING: "Terminating"}
_DISTRIBUTION = {
    "OnDemandAllocationStrategy": "prioritized",
    "OnDemandBaseCapacity": 0,
    "OnDemandPercentageAboveBaseCapacity": 100,
    "SpotAllocationStrategy": "lowest-price",
}


def describe_group(group: SimAsg, *, instances: bool) -> Json:
    name, region, machines, balancers = group.asg_name, group.region, group.machines, group.balancers
    place = f"{region.name}:{region.account}"
    arn = f"arn:aws:autoscaling:{place}:autoScalingGroup:{group.uuid}:autoScalingGroupName/{name}"
    return {
        "AutoScalingGroupName": name,
        "AutoScalingGroupARN": arn,
        **_launch_source(group),
        "MinSize": group.min,
        "MaxSize": group.max,
        "DesiredCapacity": group.desired,
        "DefaultCooldown": 300,
        "AvailabilityZones": group.zones,
        "HealthCheckType": "EC2",
        "HealthCheckGracePeriod": group.grace,
        "LoadBalancerNames": [each.identifier for each in balancers if each.kind == "elb"],
        "TargetGroupARNs": [each.identifier for each in balancers if each.kind == "elbv2"],
        "TrafficSources": [{"Identifier": each.identifier, "Type": each.kind} for each in balancers],
        "Instances": [_instance(machine) for machine in machines] if instances else None,
        "CreatedTime": timestamp(group.created_at),
        "SuspendedProcesses": [{"ProcessName": process} for process in sorted(group.suspended)],
        "VPCZoneIdentifier": ",".join(reversed(group.subnets)),  # AWS keeps no order.
        "Status": "Delete in progress" if group.deleting else None,
        "Tags": [
            {
                "ResourceId": name,
                "ResourceType": "auto-scaling-group",
                "Key": key,
                "Value": value,
                "PropagateAtLaunch": key in group.propagated,
            }
            for key, value in group.asg_tags.items()
        ],
        **group.extras,
    }


def activities(group: SimAsg) -> list[Json]:
    """Newest first."""
    short = "The desired capacity differed from the actual capacity."
    entries = [
        (m.launched_at, f"Launching a new EC2 instance: {m.id}", short, "Successful", None)
        for m in group.machines
    ]
    entries += [(*resizing, "Successful", None) for resizing in reversed(group.resizings)]
    failures = [
        (
            each.at,
            f"Launching a new EC2 instance.  Status Reason: {explain(each)}",
            short,
            "Failed",
            explain(each),
        )
        for each in group.launch_failures
    ]
    return [
        {
            "ActivityId": f"activity-{number}",
            "AutoScalingGroupName": group.asg_name,
            "Description": description,
            "Cause": cause,
            "StartTime": timestamp(at),
            "StatusCode": status,
            "StatusMessage": message,
        }
        for number, (at, description, cause, status, message) in enumerate(
            sorted([*failures, *entries], key=lambda entry: -entry[0])
        )
    ]


def explain(failure: LaunchFailure) -> str:
    if failure.reason == "quota":
        cause = "You have requested more vCPU capacity than your current vCPU limit allows"
    elif failure.reason == "stock":
        cause = f"We currently do not have sufficient {failure.sku} capacity in the Availability Zone"
    else:
        cause = failure.reason
    return f"{cause}. Launching EC2 instance failed."


def _launch_source(group: SimAsg) -> Json:
    if group.template is None:
        return {"LaunchConfigurationName": group.configuration}
    template = {
        "LaunchTemplateId": group.template.id,
        "LaunchTemplateName": group.template.name,
        "Version": group.version,
    }
    if group.distribution is None:
        return {"LaunchTemplate": template}
    return {
        "MixedInstancesPolicy": {
            "LaunchTemplate": {"LaunchTemplateSpecification": template, "Overrides": group.overrides},
            "InstancesDistribution": _DISTRIBUTION | group.distribution,
        }
    }


def _instance(machine: Machine) -> Json:
    state = machine.state
    return {
        "InstanceId": machine.id,
        "InstanceType": machine.sku,
        "AvailabilityZone": machine.zone,
        "LifecycleState": "Standby" if machine.details.get("standby") else _LIFECYCLE.get(state, "InService"),
        "HealthStatus": "Unhealthy" if state is State.UNHEALTHY else "Healthy",
        "ProtectedFromScaleIn": machine.protected,
    }
