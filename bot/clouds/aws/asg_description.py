"""Turns AWS's description of an Auto Scaling group into a Group, which takes far less memory."""

from dataclasses import dataclass

from bot.clouds.aws import traits
from bot.clouds.aws.balancers import balancers_of
from bot.clouds.aws.sessions import Json
from bot.clouds.aws.templates import TemplateRef
from bot.core.model.group import Group, Health, Node
from bot.core.model.pool import Location

_UNCOUNTED = ("Terminat", "Detach", "Standby", "EnteringStandby", "Warmed")
"""Prefixes of the lifecycle states in which an instance is no part of the desired capacity."""


@dataclass(frozen=True, slots=True)
class PartialGroup:
    """What Auto Scaling alone tells of a group. Its nodes' subnets take another read.

    So does its instance type, when that is in the launch `template` or launch `configuration`.
    """

    group: Group
    template: TemplateRef | None
    configuration: str | None
    copy: TemplateRef | None = None
    """A template that is named like one of the bot's copies, though its overrides give the types."""
    launches_from: tuple[TemplateRef, ...] = ()
    """Every template that it launches from, as an override may name its own."""
    override_images: tuple[str, ...] = ()


def to_partial_group(asg: Json, location: Location) -> PartialGroup:
    name = asg["AutoScalingGroupName"]
    region, account, _, uuid = asg["AutoScalingGroupARN"].split(":")[3:7]
    tags = traits.canonical_tags(traits.tags_of(asg))
    overrides = traits.overrides(asg)
    types = [override.get("InstanceType") for override in overrides]
    template = template_of(asg)
    group = Group(
        id=f"aws/{account}/{region}/{name}",
        name=name,
        location=location,
        sku=tuple(dict.fromkeys(map(str, types))) if types and all(types) else None,
        subnets=subnets_of(asg),
        count=asg["DesiredCapacity"],
        min=asg["MinSize"],
        max=asg["MaxSize"],
        nodes=tuple(_node(instance) for instance in asg.get("Instances", [])),
        tags=tags,
        sku_ranked=bool(overrides)
        and _is_ranked(asg["MixedInstancesPolicy"].get("InstancesDistribution", {})),
        controller=traits.controller(asg, tags),
        refusals=traits.refusals(asg, tags),
        kubernetes=traits.is_kubernetes(tags),
        autoscaled=traits.is_autoscaled(tags),
        deleting=bool(asg.get("Status")),
        rebalancing="AZRebalance" not in traits.suspended(asg),
        zones=tuple(sorted(asg.get("AvailabilityZones", ()))),
        native=template.template if template else None,
        health_checks=tuple(map(str, balancers_of(asg))),
        # A warm-up of -1 means none.
        warm_up=float(max(0, asg.get("HealthCheckGracePeriod", 0), asg.get("DefaultInstanceWarmup", 0))),
        taints=traits.taints(tags),
        unique_id=uuid,
        created_at=asg["CreatedTime"].timestamp(),
        free_tags=traits.free_tags(tag["Key"] for tag in asg.get("Tags", [])),
        min_raises_count=True,
    )
    if overrides:
        refs = (own_template(override) or template for override in overrides)
        return PartialGroup(
            group,
            None,
            None,
            copy=template if names_a_copy(asg) else None,
            launches_from=tuple(dict.fromkeys(filter(None, refs))),
            override_images=tuple(each["ImageId"] for each in overrides if each.get("ImageId")),
        )
    configuration = asg.get("LaunchConfigurationName")
    return PartialGroup(group, template, configuration, launches_from=(template,) if template else ())


def own_template(override: Json) -> TemplateRef | None:
    specification = override.get("LaunchTemplateSpecification")
    return TemplateRef.of(specification) if specification else None


def subnets_of(asg: Json) -> tuple[str, ...]:
    return tuple(sorted({part.strip() for part in asg.get("VPCZoneIdentifier", "").split(",")} - {""}))


def template_of(asg: Json) -> TemplateRef | None:
    specification = _specification(asg)
    return TemplateRef.of(specification) if specification else None


def names_a_copy(asg: Json) -> bool:
    """Whether its template could be one of the bot's copies. Only reading the template tells for sure."""
    return str(_specification(asg).get("LaunchTemplateName")).startswith(traits.BOT_PREFIX)


def _specification(asg: Json) -> Json:
    policy = asg.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    return policy.get("LaunchTemplateSpecification") or asg.get("LaunchTemplate") or {}


def counted_instances(asg: Json) -> list[Json]:
    return [node for node in asg.get("Instances", []) if not node["LifecycleState"].startswith(_UNCOUNTED)]


def _node(instance: Json) -> Node:
    """`instance` has only the fields in service_models.PARSED_FIELDS."""
    state, status = instance["LifecycleState"], instance.get("HealthStatus", "")
    problem = None
    if state.startswith(_UNCOUNTED):
        health, problem = Health.LEAVING, state
    elif status.lower() != "healthy":
        health, problem = Health.UNHEALTHY, status or None
    elif state.startswith("Pending"):
        health = Health.STARTING
    elif state == "InService":
        health = Health.HEALTHY
    else:
        health, problem = Health.UNHEALTHY, state
    return Node(
        id=instance["InstanceId"],
        health=health,
        sku=instance.get("InstanceType"),
        zone=instance.get("AvailabilityZone"),
        protected=instance.get("ProtectedFromScaleIn", False),
        problem=problem,
    )


def _is_ranked(distribution: Json) -> bool:
    """Order matters only under a prioritised strategy that some of the nodes are bought with."""
    share = distribution.get("OnDemandPercentageAboveBaseCapacity", 100)
    on_demand = share > 0 or distribution.get("OnDemandBaseCapacity", 0) > 0
    if on_demand and distribution.get("OnDemandAllocationStrategy", "prioritized") == "prioritized":
        return True
    return bool(
        share < 100 and distribution.get("SpotAllocationStrategy") == "capacity-optimized-prioritized"
    )
