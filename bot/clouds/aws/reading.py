"""Reads Auto Scaling groups in bulk, at a cost that follows the pools rather than the account."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from bot.clouds import group_image
from bot.clouds.aws import image_reading, origins, traits
from bot.clouds.aws.asg_description import PartialGroup, to_partial_group
from bot.clouds.aws.bulk import batches, merged
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import Listing, VersionSummary, summarise
from bot.core.errors import Conflict
from bot.core.model.fields import IMAGE
from bot.core.model.group import POOL_TAG, Group, Node, Operation
from bot.core.model.pool import Location

# The most that AWS takes in one call.
_GROUP_NAMES = 100
_TAG_VALUES = 5
_CONFIGURATION_NAMES = 50
_EC2_FILTER_VALUES = 200

_LISTING_THRESHOLD = 5
"""Beyond this many searches by tag, listing the whole region may take fewer requests."""


def group_pages(api: Api, **request: Any) -> Iterator[tuple[list[Json], bool]]:
    return api.pages("autoscaling:DescribeAutoScalingGroups", "AutoScalingGroups", MaxRecords=100, **request)


def describe(api: Api, **request: Any) -> Iterator[Json]:
    for page, _ in group_pages(api, **request):
        yield from page


def find_asg(api: Api, name: str) -> Json | None:
    return next(describe(api, AutoScalingGroupNames=[name]), None)


def find_settings(api: Api, name: str) -> Json | None:
    """A group's description without its instances."""
    return next(describe(api, AutoScalingGroupNames=[name], IncludeInstances=False), None)


def require_asg(api: Api, name: str) -> Json:
    asg = find_asg(api, name)
    if asg is None:
        raise Conflict(f"Auto Scaling group {name} is gone since it was read.")
    return asg


def read_partial_groups(
    api: Api, location: Location, names: Collection[str], pools: Collection[str] = ()
) -> dict[str, PartialGroup]:
    """The groups that have one of these names, or are tagged with one of these pools."""
    # One name that no group could have would fail the call for all the others.
    possible = [name for name in names if 0 < len(name) <= 255 and ":" not in name and name.isprintable()]
    requests: list[Json] = [{"AutoScalingGroupNames": batch} for batch in batches(possible, _GROUP_NAMES)]
    searches = [
        {"Filters": [{"Name": f"tag:{POOL_TAG}", "Values": batch}]} for batch in batches(pools, _TAG_VALUES)
    ]
    if len(searches) > _LISTING_THRESHOLD:
        listed = _from_listing(api, location, set(names), set(pools), budget=len(requests) + len(searches))
        if listed is not None:
            return listed

    def read(request: Json) -> dict[str, PartialGroup]:
        return {
            asg["AutoScalingGroupName"]: to_partial_group(asg, location) for asg in describe(api, **request)
        }

    return merged(read, requests + searches)


def _from_listing(
    api: Api, location: Location, names: set[str], pools: set[str], budget: int
) -> dict[str, PartialGroup] | None:
    """None if the region has more pages than it would take requests to ask for the groups directly."""
    found = {}
    for spent, (page, more) in enumerate(group_pages(api), start=1):
        if more and spent >= budget:
            return None
        for asg in page:
            tagged = any(tag["Key"] == POOL_TAG and tag.get("Value") in pools for tag in asg.get("Tags", []))
            if tagged or asg["AutoScalingGroupName"] in names:
                found[asg["AutoScalingGroupName"]] = to_partial_group(asg, location)
    return found


def complete_groups(
    api: Api,
    partials: Collection[PartialGroup],
    with_image: Collection[str] = (),
    latest: Listing | None = None,
) -> list[Group]:
    """Add what EC2, launch templates and launch configurations know: for the groups named, images too."""
    imaged = [each for each in partials if each.group.name in with_image]
    refs = {each.group.name: ref for each in partials if (ref := each.template or each.copy)}
    with ThreadPoolExecutor(2) as executor:
        wanted = {*refs.values(), *(ref for each in imaged for ref in each.launches_from)}
        summaries = executor.submit(summarise, api, wanted, latest=latest)
        configured = executor.submit(
            _configurations, api, [each.configuration for each in partials if each.configuration]
        )
        nodes = _placed_nodes(api, [partial.group for partial in partials], with_image)
    versions, configurations = summaries.result(), configured.result()
    templates = {name: versions[ref] for name, ref in refs.items() if ref in versions}
    outdated = origins.outdated(api, templates, with_image)
    images = image_reading.launched_images(
        api, imaged, versions, {name: image for name, (_, image) in configurations.items()}
    )
    completed = []
    for partial in partials:
        name = partial.group.name
        # A group is slow to copy, so that is done once.
        learnt: dict[str, Any] = {"nodes": nodes[name], "outdated": outdated.get(name)}
        if name in images:
            learnt |= group_image.image_attributes(images[name])
        if partial.template:
            learnt |= _template_attributes(partial.group, templates.get(name))
        elif partial.configuration and partial.configuration in configurations:
            learnt["sku"] = (configurations[partial.configuration][0],)
        completed.append(replace(partial.group, **learnt))
    return completed


def with_subnets(api: Api, groups: Collection[Group], with_image: Collection[str] = ()) -> list[Group]:
    nodes = _placed_nodes(api, groups, with_image)
    return [replace(group, nodes=nodes[group.name]) for group in groups]


def _placed_nodes(
    api: Api, groups: Collection[Group], with_image: Collection[str]
) -> dict[str, tuple[Node, ...]]:
    """An instance that EC2 doesn't list yet keeps an unknown subnet, and in the groups named, image."""

    def read(names: list[str]) -> dict[str, tuple[str | None, str | None, str | None]]:
        # Filter by tag, because one unknown instance id would fail a whole call by id.
        # In a filter a backslash is an escape, so the wildcard "?" takes its place.
        values = [name.replace("\\", "?") for name in names]
        reservations = api.items(
            "ec2:DescribeInstances",
            "Reservations",
            Filters=[{"Name": "tag:aws:autoscaling:groupName", "Values": values}],
            MaxResults=1000,
        )
        # Only the fields in service_models.PARSED_FIELDS are here.
        return {
            instance["InstanceId"]: (
                instance.get("InstanceType"),
                instance.get("SubnetId"),
                instance.get("ImageId"),
            )
            for reservation in reservations
            for instance in reservation.get("Instances", [])
        }

    machines = merged(read, batches((group.name for group in groups if group.nodes), _EC2_FILTER_VALUES))

    def placed(node: Node, group: Group) -> Node:
        sku, subnet, image = machines.get(node.id, (None, None, None))
        extra = {IMAGE: image} if group.name in with_image else node.extra
        return replace(node, sku=sku or node.sku, subnet=subnet, extra=extra)

    return {group.name: tuple(placed(node, group) for node in group.nodes) for group in groups}


def scaled_by_aws(api: Api) -> set[str]:
    """The groups that have a scaling policy or a schedule."""
    policies = api.items("autoscaling:DescribePolicies", "ScalingPolicies", MaxRecords=50)
    schedules = api.items(
        "autoscaling:DescribeScheduledActions", "ScheduledUpdateGroupActions", MaxRecords=100
    )
    return {rule["AutoScalingGroupName"] for rule in (*policies, *schedules) if rule.get("Enabled", True)}


def failed_launch(api: Api, name: str, since: float) -> str | None:
    activities = api.read("autoscaling:DescribeScalingActivities", "Activities", AutoScalingGroupName=name)
    launches = [
        activity
        for activity in activities
        if activity.get("Description", "").startswith("Launching")
        and activity["StartTime"].timestamp() >= since
    ]
    latest = max(launches, key=lambda activity: (activity["StartTime"], _has_failed(activity)), default=None)
    if latest is None or not _has_failed(latest):
        return None
    return str(latest.get("StatusMessage") or latest["Description"])


def _has_failed(activity: Json) -> bool:
    return activity["StatusCode"] in ("Failed", "Cancelled")


def _configurations(api: Api, names: Iterable[str]) -> dict[str, tuple[str, str | None]]:
    """The instance type and image of each."""

    def read(batch: list[str]) -> dict[str, tuple[str, str | None]]:
        listed = api.items(
            "autoscaling:DescribeLaunchConfigurations", "LaunchConfigurations", LaunchConfigurationNames=batch
        )
        return {
            each["LaunchConfigurationName"]: (each["InstanceType"], each.get("ImageId")) for each in listed
        }

    return merged(read, batches(names, _CONFIGURATION_NAMES))


def _template_attributes(group: Group, template: VersionSummary | None) -> dict[str, Any]:
    if template and template.by_attributes:
        refused = dict.fromkeys((Operation.REPLACE_NODES, Operation.UPDATE_MODEL), traits.BY_ATTRIBUTES)
        return {"refusals": {**refused, **group.refusals}}
    return {"sku": (template.instance_type,)} if template and template.instance_type else {}
