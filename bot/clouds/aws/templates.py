"""Reading launch templates: what one version says, or the instance types of thousands."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from bot.clouds.aws.bulk import concurrently
from bot.clouds.aws.sessions import Api, Json
from bot.core.errors import Refused

LATEST = "$Latest"
DEFAULT = "$Default"
ROOT_DEVICES = ("/dev/xvda", "/dev/sda1")
"""The names that AMIs give their root devices."""
OWN_IMAGE = "; own image; origin "
"""In the description of a copy whose image the bot chose, before the origin's `digest_without_image`."""
PAGE_SIZE = 200
"""The most versions that EC2 lists in one request."""

_LISTING_THRESHOLD = 12
"""Up to this many templates are read one by one, which is as quick as listing a page of them all."""
_LISTING_SHARE = 0.1
"""So is up to this share of the fleet's templates, so that polling a few rollouts doesn't list them all."""


class TemplateRef(NamedTuple):
    template: str
    """An id or a name."""
    version: str

    @classmethod
    def of(cls, specification: Json) -> "TemplateRef":
        template = specification.get("LaunchTemplateId") or specification["LaunchTemplateName"]
        return cls(template, specification.get("Version") or DEFAULT)

    @property
    def selector(self) -> Json:
        """Reads give both id and name, but requests take exactly one."""
        is_id = re.fullmatch(r"lt-[0-9a-f]{8,}", self.template)
        return {"LaunchTemplateId" if is_id else "LaunchTemplateName": self.template}

    @property
    def specification(self) -> Json:
        return self.selector | {"Version": self.version}


class TemplateOrigin(NamedTuple):
    """The template that a copy was made from, kept in the description of the copy's version."""

    id: str
    name: str
    version: str
    """As the group spelled it: a number, $Latest or $Default."""
    number: str

    @classmethod
    def parse(cls, description: str) -> "TemplateOrigin | None":
        origin = description.partition(OWN_IMAGE)[0]
        match = re.fullmatch(r"poolwarden copy of (\S+) (\S+) version (\S+) = (\d+)", origin)
        return cls(*match.groups()) if match else None

    def __str__(self) -> str:
        return f"poolwarden copy of {self.id} {self.name} version {self.version} = {self.number}"


@dataclass(frozen=True, slots=True)
class VersionSummary:
    """What a drift check needs of a template version. User data, which may hold secrets, is not kept."""

    instance_type: str | None
    by_attributes: bool
    origin: TemplateOrigin | None
    image: str | None = None
    """An AMI's id, or an alias."""
    digest: str = ""
    """Of all but the image."""
    origin_digest: str | None = None
    """Only in a copy whose image the bot chose: the digest of the version that was copied."""

    @classmethod
    def of(cls, version: Json) -> "VersionSummary":
        data = version.get("LaunchTemplateData", {})
        description = version.get("VersionDescription", "")
        origin = TemplateOrigin.parse(description)
        return cls(
            data.get("InstanceType"),
            "InstanceRequirements" in data,
            origin,
            data.get("ImageId"),
            digest_without_image(data),
            (description.partition(OWN_IMAGE)[2] or None) if origin else None,
        )


Listing: TypeAlias = Iterator[tuple[dict[TemplateRef, VersionSummary], bool]]
"""Each page's versions under every ref that means them, and whether more pages follow."""


def digest_without_image(data: Json) -> str:
    """The root disk's snapshot goes with the image. Copies store this, so its form must not change."""
    disks = [
        disk | {"Ebs": disk.get("Ebs", {}) | {"SnapshotId": None}}
        if disk.get("DeviceName") in ROOT_DEVICES
        else disk
        for disk in data.get("BlockDeviceMappings", [])
    ]
    rest = json.dumps(data | {"ImageId": None, "BlockDeviceMappings": disks}, sort_keys=True, default=str)
    return hashlib.sha256(rest.encode()).hexdigest()[:12]


def find_version(api: Api, ref: TemplateRef, *, resolve_alias: bool = False) -> Json | None:
    versions = api.find(
        "ec2:DescribeLaunchTemplateVersions",
        "LaunchTemplateVersions",
        Versions=[ref.version],
        ResolveAlias=resolve_alias,
        **ref.selector,
    )
    return versions[0] if versions else None


def require_version(api: Api, ref: TemplateRef) -> Json:
    version = find_version(api, ref)
    if version is None:
        raise Refused(missing_template(ref))
    return version


def missing_template(ref: TemplateRef) -> str:
    return f"Launch template {ref.template} has no version {ref.version}, or is gone. Use one that exists."


def summarise(
    api: Api, refs: Collection[TemplateRef], *, share: float = _LISTING_SHARE, latest: Listing | None = None
) -> dict[TemplateRef, VersionSummary]:
    """Versions that no longer exist are left out. Up to `share` of the fleet's are read one by one.

    `latest` is used if $Latest is to be listed. Its first pages may have been read ahead.
    """
    wanted = set(refs)
    found: dict[TemplateRef, VersionSummary] = {}
    api.most_templates = max(api.most_templates, len(wanted))
    few = max(_LISTING_THRESHOLD, api.most_templates * share)
    for alias, other in ((LATEST, DEFAULT), (DEFAULT, LATEST)):
        if sum(ref.version != other for ref in wanted) > few:
            listing = latest if latest and alias == LATEST else list_versions(api, alias)
            listed, abandoned = _from_listing(listing, wanted)
            found |= listed
            wanted -= listed.keys()
            if abandoned:
                break

    def look_up(ref: TemplateRef) -> VersionSummary | None:
        version = find_version(api, ref)
        return VersionSummary.of(version) if version else None

    rest = sorted(wanted)
    return found | {
        ref: summary for ref, summary in zip(rest, concurrently(look_up, rest), strict=True) if summary
    }


def list_versions(api: Api, alias: str) -> Listing:
    """Every template's `alias` version. Nothing is read until a page is taken."""
    pages = api.pages(
        "ec2:DescribeLaunchTemplateVersions", "LaunchTemplateVersions", Versions=[alias], MaxResults=PAGE_SIZE
    )
    for page, more in pages:
        summaries = {}
        for version in page:
            template, summary = version["LaunchTemplateId"], VersionSummary.of(version)
            default = DEFAULT if version.get("DefaultVersion") else alias
            for spelling in (alias, str(version["VersionNumber"]), default):
                summaries[TemplateRef(template, spelling)] = summary
        yield summaries, more


def _from_listing(
    listing: Listing, wanted: set[TemplateRef]
) -> tuple[dict[TemplateRef, VersionSummary], bool]:
    """What it holds of `wanted`, and whether it was given up as too long."""
    found: dict[TemplateRef, VersionSummary] = {}
    unseen = {ref.template for ref in wanted}
    for spent, (page, more) in enumerate(listing, start=1):
        unseen.difference_update(ref.template for ref in page)
        found |= {ref: summary for ref, summary in page.items() if ref in wanted}
        if len(unseen) <= 1:
            break
        if more and spent * 4 >= len(wanted):
            return found, True
    return found, False
