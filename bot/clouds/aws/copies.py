"""The bot's own copies of launch templates.

A new version moves $Latest for whatever follows a template, and not every follower can be seen. So no
template is ever versioned: a change that a group can't make on its own gets a copy, named after its content,
which also makes a repeat after a crash find the copy that is already there.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from bot.clouds.aws import traits
from bot.clouds.aws.asg_description import template_of
from bot.clouds.aws.reading import describe
from bot.clouds.aws.sessions import Api, Json, Writer
from bot.clouds.aws.templates import (
    OWN_IMAGE,
    TemplateOrigin,
    TemplateRef,
    VersionSummary,
    find_version,
    require_version,
)
from bot.core.errors import Conflict, Refused
from bot.core.values import merge_patch

COPY_TAG = "poolwarden-copy-for"
_UNKNOWN_TEMPLATE = re.compile(r"(?i)launch ?template.*(not exist|not found)|not find.*launch ?template")


def with_type(
    writer: Writer, holder: str, ref: TemplateRef, instance_type: str | None, edits: Json | None = None
) -> TemplateRef:
    """A template equal to `ref` but for its type and `edits`. Any copy made belongs to the group `holder`."""
    source = require_version(writer.api, ref)
    current = _request_data(source)
    wanted = merge_patch(current, {**(edits or {}), "InstanceType": instance_type})
    summary = VersionSummary.of(source)
    origin, digest = summary.origin, summary.origin_digest
    if "ImageId" in (edits or {}):
        digest = digest or summary.digest
    if origin is None:
        if wanted == current:
            return ref
        number = str(source["VersionNumber"])
        origin = TemplateOrigin(source["LaunchTemplateId"], source["LaunchTemplateName"], ref.version, number)
    elif original := _original(writer.api, origin, wanted):
        return original
    return _ensure_copy(writer, holder, source["LaunchTemplateId"], origin, wanted, digest)


@contextmanager
def waiting_for(*, copied: bool) -> Iterator[None]:
    """Around a write that may name a fresh copy. EC2 is eventually consistent, so AWS may not know it yet."""
    try:
        yield
    except Refused as error:
        if copied and _UNKNOWN_TEMPLATE.search(str(error)):
            raise Conflict("AWS doesn't know the new copy of the launch template yet.") from None
        raise


def delete_copies(
    writer: Writer, holder: str, keep: Collection[str] = (), despite: str | None = None
) -> None:
    """Delete the copies made for `holder`, but for those to keep and those that a group launches from.

    The group named by `despite` is about to be deleted, and doesn't count.
    """
    copies = {
        template["LaunchTemplateId"]
        for template in _templates(writer.api, f"tag:{COPY_TAG}", holder)
        if _tags(template).get(COPY_TAG) == holder
    }
    if unused := copies - set(keep):
        for asg in describe(writer.api, IncludeInstances=False):
            if asg["AutoScalingGroupName"] != despite:
                unused -= _templates_in_use(asg)
    for template in sorted(unused):
        writer.delete("ec2:DeleteLaunchTemplate", LaunchTemplateId=template)


def _templates_in_use(asg: Json) -> set[str]:
    specifications = (override.get("LaunchTemplateSpecification") for override in traits.overrides(asg))
    refs = (template_of(asg), *(TemplateRef.of(each) for each in specifications if each))
    return {ref.template for ref in refs if ref}


def _original(api: Api, origin: TemplateOrigin, wanted: Json) -> TemplateRef | None:
    """The version that was copied, if it says just what is wanted. Its alias may have moved on since."""
    for spelling in dict.fromkeys((origin.version, origin.number)):
        ref = TemplateRef(origin.id, spelling)
        if (version := find_version(api, ref)) and _request_data(version) == wanted:
            return ref
    return None


def _ensure_copy(
    writer: Writer, holder: str, source_id: str, origin: TemplateOrigin, data: Json, digest: str | None
) -> TemplateRef:
    """`digest` is the origin's, given only if the copy has an image of its own."""
    content = json.dumps([holder, origin, data], sort_keys=True, default=str)
    label = re.sub(r"[^A-Za-z0-9._-]+", "-", holder)[:90]
    name = f"poolwarden-{label}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"
    for existing in _templates(writer.api, "launch-template-name", name):
        if _tags(existing).get(COPY_TAG) != holder:
            raise Refused(
                f"Launch template {name} exists but lacks the tag {COPY_TAG}={holder}. Delete or tag it."
            )
        return TemplateRef(existing["LaunchTemplateId"], "1")
    (source,) = writer.api.read(
        "ec2:DescribeLaunchTemplates", "LaunchTemplates", LaunchTemplateIds=[source_id]
    )
    tags = {key: value for key, value in _tags(source).items() if not key.startswith("aws:")} | {
        COPY_TAG: holder
    }
    made = writer.write(
        "ec2:CreateLaunchTemplate",
        LaunchTemplateName=name,
        VersionDescription=f"{origin}{OWN_IMAGE}{digest}" if digest else str(origin),
        LaunchTemplateData=data,
        TagSpecifications=[
            {
                "ResourceType": "launch-template",
                "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
            }
        ],
    )
    return TemplateRef(made["LaunchTemplate"]["LaunchTemplateId"], "1")


def _templates(api: Api, field: str, value: str) -> list[Json]:
    filters = [{"Name": field, "Values": [value.replace("\\", "?")]}]
    return list(api.items("ec2:DescribeLaunchTemplates", "LaunchTemplates", Filters=filters))


def _tags(template: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in template.get("Tags", [])}


def _request_data(version: Json) -> Json:
    """A version's data, less the few fields that EC2 reports but doesn't accept."""
    data = _without(version.get("LaunchTemplateData", {}), "Operator")
    if "MetadataOptions" in data:
        data["MetadataOptions"] = _without(data["MetadataOptions"], "State")
    for interface in data.get("NetworkInterfaces", []):
        if "Ipv6Addresses" in interface:
            interface["Ipv6Addresses"] = [
                _without(each, "IsPrimaryIpv6") for each in interface["Ipv6Addresses"]
            ]
    return data


def _without(fields: Json, name: str) -> Json:
    return {key: value for key, value in fields.items() if key != name}
