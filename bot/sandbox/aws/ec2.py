"""The parts of the EC2 API that concern groups: instances, launch templates, images, subnets and types."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from bot.sandbox.aws.images import AMAZON, Ami
from bot.sandbox.aws.instance_types import (
    boot_modes,
    has_enclaves,
    is_burstable,
    size_of,
    threads_of,
    valid_cores,
)
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.resources import Template, architecture_of
from bot.sandbox.aws.wire import ApiError, Json, page_of, timestamp
from bot.sandbox.fleet import Machine, State

_GROUP_FILTER = "tag:aws:autoscaling:groupName"
_STATES = {State.BOOTING: "pending", State.TERMINATING: "shutting-down"}


def describe_instances(region: Region, request: Json) -> Json:
    names = _matching(region.groups, _filters(request, _GROUP_FILTER).get(_GROUP_FILTER))
    listed_by = region.fleet.clock.now() - region.quirks.ec2_lag
    machines = [
        machine
        for name in names
        for machine in region.groups[name].machines
        if machine.launched_at <= listed_by or machine.state is not State.BOOTING
    ]
    return _paged(region, request, "reservationSet", machines, _reservation, most=1000)


def describe_versions(region: Region, request: Json) -> Json:
    spellings = request.get("LaunchTemplateVersion") or []
    if "LaunchTemplateId" in request or "LaunchTemplateName" in request:
        templates = [_template(region, request)]
        spellings = spellings or [str(number) for number in templates[0].versions]
    elif spellings and set(spellings) <= {"$Latest", "$Default"}:
        templates = region.known_templates()
    else:
        raise ApiError("MissingParameter", "Without a launch template, ask for $Latest or $Default.")
    resolve = request.get("ResolveAlias") == "true"
    pairs = [(template, spelling) for template in templates for spelling in spellings]
    return _paged(
        region,
        request,
        "launchTemplateVersionSet",
        pairs,
        lambda pair: _version(region, pair[0], pair[1], resolve),
        most=200,
    )


def describe_templates(region: Region, request: Json) -> Json:
    templates = [region.template(each, None) for each in request.get("LaunchTemplateId", [])]
    templates = templates or region.known_templates()
    for name, values in _filters(request, "launch-template-name", "tag:").items():
        held = {
            each: each.tags.get(name[4:], "") if name.startswith("tag:") else each.name for each in templates
        }
        wanted = set(_matching(set(held.values()), values))
        templates = [each for each in templates if held[each] in wanted]
    return _paged(region, request, "launchTemplates", templates, _summary, most=200)


def create_template(region: Region, request: Json) -> Json:
    name = request["LaunchTemplateName"]
    if not re.fullmatch(r"[a-zA-Z0-9().\-/_]{3,128}", name):
        raise ApiError(
            "InvalidLaunchTemplateName.MalformedException", "The launch template name is not valid."
        )
    tags = {
        tag["Key"]: tag.get("Value", "")
        for each in request.get("TagSpecification", [])
        for tag in each["Tag"]
    }
    if len(tags) > 50 or any(key.startswith("aws:") for key in tags):
        raise ApiError("InvalidParameterValue", "At most 50 tags are allowed, and none may start with aws:.")
    template = region.add_template(name, request["LaunchTemplateData"], tags)
    template.descriptions[1] = request.get("VersionDescription", "")
    template.known_from = region.fleet.clock.now() + region.quirks.template_lag
    # The same user data joins the same cluster.
    user_data = template.data("1").get("UserData")
    twins = (each for each in region.templates.values() if each.data("$Latest").get("UserData") == user_data)
    template.cluster = next(twins).cluster
    return {"launchTemplate": _summary(template)}


def delete_template(region: Region, request: Json) -> Json:
    """EC2 doesn't mind that a group still uses it."""
    return {"launchTemplate": _summary(region.templates.pop(_template(region, request).name))}


def describe_subnets(region: Region, request: Json) -> Json:
    def view(name: str) -> Json:
        subnet = region.subnets[name]
        return {
            "subnetId": name,
            "vpcId": subnet.vpc,
            "availabilityZone": subnet.zone,
            "availableIpAddressCount": subnet.free_addresses,
        }

    names = _matching(region.subnets, _filters(request, "subnet-id").get("subnet-id"))
    return _paged(region, request, "subnetSet", names, view, most=1000)


def describe_offerings(region: Region, request: Json) -> Json:
    offerings = [
        {"instanceType": sku, "locationType": "availability-zone", "location": zone}
        for sku in _filters(request, "instance-type").get("instance-type", [])
        for zone in region.zones
        if architecture_of(sku) and (sku, zone) not in region.not_offered
    ]
    return _paged(region, request, "instanceTypeOfferingSet", offerings, dict, most=1000)


def describe_types(region: Region, request: Json) -> Json:
    types = request.get("InstanceType", [])
    if unknown := [sku for sku in types if not architecture_of(sku)]:
        raise ApiError(
            "InvalidInstanceType", f"The following supplied instance types do not exist: {unknown}"
        )
    filtered = _filters(request, "instance-type").get("instance-type", [])
    types = types or [sku for sku in filtered if architecture_of(sku)]
    return _paged(region, request, "instanceTypeSet", types, _instance_type, most=100)


def describe_images(region: Region, request: Json) -> Json:
    ids = request.get("ImageId", [])
    if ids and "MaxResults" in request:
        raise ApiError("InvalidParameterCombination", "imageIdsSet cannot be used with maxResults")
    if unknown := [image for image in ids if image not in region.images]:
        raise ApiError("InvalidAMIID.NotFound", f"The image id '{unknown}' does not exist")
    images = [region.images[image] for image in ids or region.images]
    if owners := request.get("Owner"):
        accounts = {{"self": region.account, "amazon": AMAZON}.get(owner, owner) for owner in owners}
        images = [image for image in images if image.owner in accounts]
    for name, values in _filters(request, "image-id", "name", "state", "architecture").items():
        attribute = name.removeprefix("image-")
        wanted = set(_matching({getattr(image, attribute) for image in images}, values))
        images = [image for image in images if getattr(image, attribute) in wanted]
    if request.get("IncludeDisabled") != "true":
        images = [image for image in images if image.state != "disabled"]
    if not ids and request.get("IncludeDeprecated") != "true":
        # An owner always sees its own.
        now = region.fleet.clock.now()
        images = [
            image
            for image in images
            if image.owner == region.account or image.deprecated_at is None or image.deprecated_at > now
        ]
    return _paged(region, request, "imagesSet", images, _image, most=1000)


def _image(image: Ami) -> Json:
    root = {"deviceName": image.root_device, "ebs": {"snapshotId": image.snapshot, "volumeSize": image.size}}
    return {
        "imageId": image.id,
        "name": image.name,
        "imageOwnerId": image.owner,
        "creationDate": timestamp(image.created_at),
        "deprecationTime": None if image.deprecated_at is None else timestamp(image.deprecated_at),
        "imageState": image.state,
        "architecture": image.architecture,
        "bootMode": image.boot_mode,
        "virtualizationType": image.virtualization,
        "rootDeviceName": image.root_device,
        "blockDeviceMapping": [root],
    }


def _filters(request: Json, *supported: str) -> dict[str, list[str]]:
    filters = {each["Name"]: each.get("Value", []) for each in request.get("Filter", [])}
    if sum(map(len, filters.values())) > 200:
        raise ApiError(
            "FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200"
        )
    if unknown := [name for name in filters if not name.startswith(supported)]:
        raise ApiError("InvalidParameterValue", f"The filter '{unknown[0]}' is invalid")
    return filters


def _matching(names: Iterable[str], values: list[str] | None) -> list[str]:
    if values is None:
        return list(names)
    exact = set(values)
    patterns = [value.replace("[", "[[]") for value in values if "*" in value or "?" in value]
    return [
        name for name in names if name in exact or (patterns and any(fnmatchcase(name, p) for p in patterns))
    ]


def _paged(
    region: Region, request: Json, key: str, items: Sequence[Any], view: Callable[[Any], Json], most: int
) -> Json:
    size = int(request.get("MaxResults", most))
    if size > most:
        raise ApiError("InvalidParameterValue", f"MaxResults must be at most {most}.")
    page, token = page_of(items, request.get("NextToken"), size, region.quirks.short_pages)
    return {key: [view(item) for item in page], "nextToken": token}


def _template(region: Region, request: Json) -> Template:
    return region.template(request.get("LaunchTemplateId"), request.get("LaunchTemplateName"))


def _reservation(machine: Machine) -> Json:
    instance = {
        "instanceId": machine.id,
        "instanceType": machine.sku,
        "imageId": machine.details.get("image"),
        "instanceState": {"name": _STATES.get(machine.state, "running")},
        "privateDnsName": machine.hostname,
        "placement": {"availabilityZone": machine.zone},
        "subnetId": machine.subnet,
    }
    return {"reservationId": f"r{machine.id[1:]}", "instancesSet": [instance]}


def _instance_type(sku: str) -> Json:
    size = size_of(sku)
    return {
        "instanceType": sku,
        "processorInfo": {"supportedArchitectures": [architecture_of(sku)]},
        "supportedBootModes": boot_modes(sku),
        "supportedVirtualizationTypes": ["hvm"],
        "vCpuInfo": {
            "defaultVCpus": size.vcpus,
            "defaultCores": valid_cores(sku)[-1],
            "defaultThreadsPerCore": threads_of(sku),
            "validCores": valid_cores(sku),
            "validThreadsPerCore": list(range(1, threads_of(sku) + 1)),
        },
        "burstablePerformanceSupported": is_burstable(sku),
        "nitroEnclavesSupport": "supported" if has_enclaves(sku) else "unsupported",
        "instanceStorageSupported": "d" in sku.partition(".")[0][2:],
        "memoryInfo": {"sizeInMiB": size.memory_mib},
        "gpuInfo": {"gpus": [{"manufacturer": "NVIDIA", "count": size.gpus}]} if size.gpus else None,
    }


def _summary(template: Template) -> Json:
    return {
        "launchTemplateId": template.id,
        "launchTemplateName": template.name,
        "defaultVersionNumber": template.default,
        "latestVersionNumber": max(template.versions),
        "tagSet": [{"key": key, "value": value} for key, value in template.tags.items()],
    }


def _version(region: Region, template: Template, spelling: str, resolve_alias: bool) -> Json:
    number = template.number(spelling)
    data = _as_response(template.versions[number])
    if resolve_alias and "imageId" in data:
        data["imageId"] = region.resolve(data["imageId"])
    if "metadataOptions" in data:
        data["metadataOptions"]["state"] = "applied"
    return {
        "launchTemplateId": template.id,
        "launchTemplateName": template.name,
        "versionNumber": number,
        "versionDescription": template.descriptions.get(number) or None,
        "defaultVersion": number == template.default,
        "launchTemplateData": data,
    }


def _as_response(data: Any) -> Any:
    """EC2 takes SecurityGroupId.1 and answers with securityGroupIdSet."""
    if isinstance(data, list):
        return [_as_response(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key[0].lower() + key[1:] + ("Set" if isinstance(value, list) else ""): _as_response(value)
        for key, value in data.items()
    }


ACTIONS: dict[str, Callable[[Region, Json], Json | None]] = {
    "CreateLaunchTemplate": create_template,
    "DeleteLaunchTemplate": delete_template,
    "DescribeImages": describe_images,
    "DescribeInstanceTypeOfferings": describe_offerings,
    "DescribeInstanceTypes": describe_types,
    "DescribeInstances": describe_instances,
    "DescribeLaunchTemplateVersions": describe_versions,
    "DescribeLaunchTemplates": describe_templates,
    "DescribeSubnets": describe_subnets,
}
