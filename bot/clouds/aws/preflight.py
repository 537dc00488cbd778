"""Checks, before anything is written, that EC2 could launch nodes of a type in some subnets."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import TemplateRef, find_version

_ACTIVE_REFRESH = {"Pending", "InProgress", "Baking", "Cancelling", "RollbackInProgress"}


def active_refresh(api: Api, name: str) -> list[str]:
    refreshes = api.read(
        "autoscaling:DescribeInstanceRefreshes", "InstanceRefreshes", AutoScalingGroupName=name
    )
    return [
        f"Instance refresh {refresh['InstanceRefreshId']} is under way. Let it end, or cancel it."
        for refresh in refreshes
        if refresh["Status"] in _ACTIVE_REFRESH
    ]


def image_of(api: Api, ref: TemplateRef) -> str | None:
    version = find_version(api, ref, resolve_alias=True) or {}
    image: str | None = version.get("LaunchTemplateData", {}).get("ImageId")
    return image


def image_architecture(api: Api, image: str | None) -> str | None:
    """None if the image can't be seen, as one shared from another account may not be."""
    if not image or not image.startswith("ami-"):
        return None
    images = api.find("ec2:DescribeImages", "Images", ImageIds=[image])
    return images[0].get("Architecture") if images else None


def launch_problems(
    api: Api,
    architectures: Mapping[str, str | None],
    subnets: Sequence[str],
    nodes: int,
    present_subnets: Sequence[str] = (),
) -> list[str]:
    """`architectures` maps each instance type to the architecture of the image that it would boot."""
    known = describe_subnets(api, {*subnets, *present_subnets})
    targets = [known[subnet] for subnet in subnets if subnet in known]
    problems = [
        f"Subnet {subnet} doesn't exist in this region and account. Correct `subnets`."
        for subnet in subnets
        if subnet not in known
    ]
    if len(networks := sorted({subnet["VpcId"] for subnet in known.values()})) > 1:
        problems.append(f"The subnets span {' and '.join(networks)}. Keep to one VPC, or make a new pool.")
    free = sum(subnet["AvailableIpAddressCount"] for subnet in targets)
    if targets and free < nodes:
        problems.append(
            f"Subnets have {free} free addresses, and {nodes} are needed. Add a subnet or cut `maxSurge`."
        )
    if architectures:
        offered = _offered_zones(api, architectures)
        problems += _not_offered(
            list(architectures), offered, {subnet["AvailabilityZone"] for subnet in targets}
        )
        problems += _wrong_architecture(
            api, {sku: arch for sku, arch in architectures.items() if arch and sku in offered}
        )
    return problems


def describe_subnets(api: Api, ids: Collection[str]) -> dict[str, Json]:
    if not ids:
        return {}
    listed = api.items(
        "ec2:DescribeSubnets", "Subnets", Filters=[{"Name": "subnet-id", "Values": sorted(ids)}]
    )
    return {subnet["SubnetId"]: subnet for subnet in listed}


def _offered_zones(api: Api, types: Collection[str]) -> dict[str, set[str]]:
    zones = defaultdict(set)
    for offering in api.items(
        "ec2:DescribeInstanceTypeOfferings",
        "InstanceTypeOfferings",
        LocationType="availability-zone",
        Filters=[{"Name": "instance-type", "Values": list(types)}],
    ):
        zones[offering["InstanceType"]].add(offering["Location"])
    return dict(zones)


def _not_offered(types: list[str], offered: Mapping[str, set[str]], zones: set[str]) -> list[str]:
    """A list of types may cover the zones between them."""
    if unknown := [sku for sku in types if sku not in offered]:
        return [
            f"{sku} isn't offered in this region. Check its spelling, or choose another type."
            for sku in unknown
        ]
    return [
        f"{' or '.join(types)} isn't offered in {zone}. Choose another type, or drop that zone's subnet."
        for zone in sorted(zones.difference(*offered.values()))
    ]


def _wrong_architecture(api: Api, needed: Mapping[str, str]) -> list[str]:
    if not needed:
        return []
    problems = []
    for described in api.items("ec2:DescribeInstanceTypes", "InstanceTypes", InstanceTypes=list(needed)):
        sku, supported = described["InstanceType"], described["ProcessorInfo"]["SupportedArchitectures"]
        if needed[sku] not in supported:
            problems.append(
                f"{sku} is {'/'.join(supported)}, but the image is {needed[sku]}. "
                f"Choose an {needed[sku]} type, or change `image` along with `sku`."
            )
    return problems
