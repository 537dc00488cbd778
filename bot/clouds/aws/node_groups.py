"""Reads EKS managed node groups. Their nodes and live count come from the Auto Scaling group behind each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.clouds import group_image
from bot.clouds.aws import amis, eks_settings, image_reading, origins, reading, traits
from bot.clouds.aws.bulk import concurrently
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import VersionSummary, summarise
from bot.clouds.group_image import Unknown
from bot.core.errors import Conflict
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group, Node, Operation
from bot.core.model.pool import Location
from bot.core.ports.cloud import Query

_INHERITED_REFUSALS = (Operation.GROW, Operation.REMOVE_NODES)
_NO_RELEASE = Unknown(
    "EKS gives no release version for the node group. It is read again in the next pass. "
    "If that lasts, check the node group's health in EKS, or remove image from the spec."
)


def read_cluster(api: Api, location: Location, queries: Sequence[Query] = ()) -> list[Group]:
    """Every node group: only describing one shows its tags. Images are read where `queries` ask for them."""
    names = sorted(
        api.items("eks:ListNodegroups", "nodegroups", clusterName=location.cluster, maxResults=100)
    )
    found = concurrently(lambda name: find(api, location, name), names)
    described = {each["nodegroupName"]: each for each in found if each}
    behind = {name: asg for name, each in described.items() if (asg := backing_name(each))}
    partials = reading.read_partial_groups(api, location, behind.values())
    tags = {name: traits.canonical_tags(each.get("tags", {})) for name, each in described.items()}
    with_image = image_reading.asked_for(queries, tags)
    imaged = {behind[name]: partials[behind[name]] for name in with_image if behind.get(name) in partials}
    groups = reading.with_subnets(api, [partial.group for partial in partials.values()], imaged)
    backing = {asg.name: asg for asg in groups}
    refs = {name: ref for name, each in described.items() if (ref := eks_settings.template_in(each))}
    versions = summarise(
        api, {*refs.values(), *(ref for each in imaged.values() for ref in each.launches_from)}
    )
    templates = {name: versions[ref] for name, ref in refs.items() if ref in versions}
    outdated = origins.outdated(api, templates, with_image)
    launched = image_reading.launched_images(api, list(imaged.values()), versions, {})

    def complete(name: str) -> Group:
        asg = behind.get(name, "")
        group = _group(described[name], location, backing.get(asg), templates.get(name), outdated.get(name))
        return _with_image(group, launched.get(asg)) if name in with_image else group

    return list(map(complete, described))


def _with_image(group: Group, launched: str | Unknown | None) -> Group:
    """`launched` is the AMI in EKS's own template for the group. A node on another keeps that AMI's id."""
    image = group.settings.get("releaseVersion")
    if not image:
        return group_image.with_image(group, _NO_RELEASE)
    if amis.is_id(image):
        return replace(group, extra={IMAGE: image})

    def as_release(node: Node) -> Node:
        booted = node.extra.get(IMAGE) if isinstance(launched, str) else None
        return replace(node, extra={IMAGE: image if booted and booted == launched else booted})

    return replace(group, extra={IMAGE: image}, nodes=tuple(map(as_release, group.nodes)))


def find(api: Api, location: Location, name: str) -> Json | None:
    found: Json | None = api.find(
        "eks:DescribeNodegroup", "nodegroup", clusterName=location.cluster, nodegroupName=name
    )
    return found


def require(api: Api, group: Group) -> Json:
    described = find(api, group.location, group.name)
    if described is None:
        raise Conflict(f"Node group {group.name} is gone since it was read.")
    return described


def backing_name(described: Json) -> str | None:
    return next((asg["name"] for asg in described.get("resources", {}).get("autoScalingGroups", [])), None)


def is_busy(described: Json) -> bool:
    return described["status"] in ("CREATING", "UPDATING", "DELETING")


def _group(
    described: Json,
    location: Location,
    asg: Group | None,
    template: VersionSummary | None,
    outdated: str | None,
) -> Group:
    name, sizes = described["nodegroupName"], described["scalingConfig"]
    region, account = described["nodegroupArn"].split(":")[3:5]
    held = (template.instance_type,) if template and template.instance_type else None
    settings = eks_settings.settings_of(described, template.origin if template else None)
    group = Group(
        id=f"eks/{account}/{region}/{described['clusterName']}/{name}",
        name=name,
        location=location,
        sku=held or tuple(described.get("instanceTypes", ())) or None,
        subnets=tuple(sorted(described.get("subnets", ()))),
        count=sizes["desiredSize"],
        min=sizes["minSize"],
        max=sizes["maxSize"],
        tags=traits.canonical_tags(described.get("tags", {})),
        sku_ranked=described.get("capacityType", "ON_DEMAND") == "ON_DEMAND",
        kubernetes=True,
        busy=is_busy(described),
        deleting=described["status"] == "DELETING",
        failure=failure_of(described),
        settings=settings,
        setting_defaults=eks_settings.defaults_for(settings),
        mutable=eks_settings.MUTABLE,
        drains_on_delete=True,
        name_label=eks_settings.NAME_LABEL,
        native=backing_name(described),
        taints=eks_settings.taints_in(settings),
        ignores_budgets=True,
        unique_id=described["nodegroupArn"].rpartition("/")[2],
        created_at=described["createdAt"].timestamp() if "createdAt" in described else None,
        outdated=outdated,
        free_tags=traits.free_tags(described.get("tags", {})),
    )
    refusals = {}
    if asg:
        # EKS learns of an autoscaler's moves only later, and its ASGs all bear the autoscaler's tags.
        group = replace(
            group,
            count=asg.count,
            nodes=asg.nodes,
            autoscaled=asg.autoscaled and group.min != group.max,
            rebalancing=asg.rebalancing,
            zones=asg.zones,
            health_checks=asg.health_checks,
            warm_up=asg.warm_up,
        )
        refusals = {each: asg.refusals[each] for each in _INHERITED_REFUSALS if each in asg.refusals}
    if owner := _controller(group.tags):
        refusals[Operation.ANY] = (
            f"The node group belongs to {owner}. Change it there, and give the pool `policy: observe`."
        )
    if group.deleting:
        refusals[Operation.ANY] = "The node group is being deleted. Wait until it is gone."
    return replace(group, controller=owner, refusals=refusals)


def _controller(tags: Mapping[str, str]) -> str | None:
    return traits.controller(
        {}, {key: value for key, value in tags.items() if key != traits.EKS_NODE_GROUP_TAG}
    )


def failure_of(described: Json) -> str | None:
    if described["status"] not in ("CREATE_FAILED", "DELETE_FAILED", "DEGRADED"):
        return None
    issues = described.get("health", {}).get("issues", [])
    return "; ".join(f"{issue.get('code')}: {issue.get('message')}" for issue in issues) or str(
        described["status"]
    )
