"""Reads what Azure says of images: the versions of a family, and what one image needs to boot."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Final, NamedTuple
from urllib.parse import quote

from bot.clouds.azure.bodies import Json, Scope, dig, dig_lower, state_of
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NoSuchScope, NotFound
from bot.clouds.azure.image_reference import ImageKind, ImageReference, rank_of
from bot.clouds.azure.preflight import Placement

GALLERIES_VERSION: Final = "2026-03-03"

_USABLE: Final = ("succeeded", "updating")
"""A version is Updating while it gains a region or a tag, and goes on serving meanwhile."""


class Place(NamedTuple):
    """Where an image is to boot."""

    subscription: str
    region: str


class Family(NamedTuple):
    """Equal for all the images and places that one listing serves."""

    kind: ImageKind
    path: str

    @classmethod
    def of(cls, image: ImageReference, place: Place) -> "Family":
        return cls(image.kind, _path(image, place).lower())


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    published: float | None = None
    end_of_life: float | None = None
    """For a marketplace image, when it is to be deprecated."""
    deprecation: str = ""
    state: str = "succeeded"
    excluded: bool = False
    """From `latest`."""
    regions: Mapping[str, bool] | None = field(default=None, hash=False)
    """Its target regions, and whether each excludes it from `latest`. None if it was read by region."""
    replication: Mapping[str, str] = field(default_factory=dict, hash=False)
    """By region. A listing doesn't tell."""

    @property
    def is_deprecated(self) -> bool:
        return self.deprecation == "deprecated"

    def targets(self, region: str) -> bool:
        return self.regions is None or region in self.regions

    def is_finished(self, region: str) -> bool:
        replication = self.replication.get(region, "unknown")
        if replication == "unknown" or self.state == "deleting":
            return self.state in _USABLE
        return replication == "completed"

    def may_be_latest(self, region: str) -> bool:
        hidden = self.excluded or self.is_deprecated or (self.regions or {}).get(region)
        return not hidden and self.targets(region) and self.is_finished(region)


@dataclass(frozen=True, slots=True)
class ImageDetails:
    """Text is as Azure spells it, and empty where Azure doesn't say."""

    version: Version
    architecture: str
    generation: str
    os: str
    os_state: str
    disk_gib: int
    features: Mapping[str, str] = field(hash=False)
    """By name in lower case."""
    plan: Json | None = field(hash=False)


def list_versions(clients: Clients, family: Family) -> list[Version]:
    """Raises NotFound if there is no such family."""
    path = f"{family.path}/versions"
    if family.kind is ImageKind.MARKETPLACE:
        bodies = _get(clients, path, {"$expand": "properties/imageDeprecationStatus"})  # a bare array
    else:
        bodies = clients.all(path, {"api-version": GALLERIES_VERSION})
    return [version for version in map(_version, list(bodies)) if rank_of(version.name)]


def latest_of(versions: Iterable[Version], region: str) -> str | None:
    """The version that an alias gives there: the highest number, whatever the dates."""
    return max((each.name for each in versions if each.may_be_latest(region)), key=rank_of, default=None)


def resolve(clients: Clients, image: ImageReference, place: Place) -> ImageReference | None:
    if not image.is_alias:
        return image
    try:
        latest = latest_of(list_versions(clients, Family.of(image, place)), place.region)
    except (NotFound, NoSuchScope):
        return None
    return image.at(latest) if latest else None


def read_details(clients: Clients, image: ImageReference, place: Place) -> ImageDetails | None:
    """None if there is no such image."""
    path = _path(image, place)
    try:
        if image.kind is ImageKind.MANAGED:
            return _managed(_get(clients, path, {}))
        if image.kind is ImageKind.MARKETPLACE:
            version = definition = _get(clients, f"{path}/versions/{image.version}", {})
        else:
            query = {"api-version": GALLERIES_VERSION}
            expand = {"$expand": "ReplicationStatus"} if image.kind is ImageKind.GALLERY else {}
            version = _get(clients, f"{path}/versions/{image.version}", query | expand)
            definition = _get(clients, path, query)
    except (NotFound, NoSuchScope):
        return None
    traits = definition["properties"]
    disk = traits.get("osDiskImage") or dig(version, "properties", "storageProfile", "osDiskImage") or {}
    return ImageDetails(
        _version(version),
        # Definitions that are older than these properties leave them out.
        architecture=traits.get("architecture") or "x64",
        generation=traits.get("hyperVGeneration") or "",
        os=traits.get("osType") or disk.get("operatingSystem") or "",
        os_state=traits.get("osState") or "",
        # The marketplace, a gallery and a shared gallery each have a spelling of their own.
        disk_gib=int(disk.get("sizeInGb") or disk.get("sizeInGB") or disk.get("diskSizeGB") or 0),
        features={dig_lower(each, "name"): each.get("value") or "" for each in traits.get("features") or ()},
        plan=traits.get("plan") or traits.get("purchasePlan"),
    )


def _managed(body: Json) -> ImageDetails:
    disk = dig(body, "properties", "storageProfile", "osDisk") or {}
    return ImageDetails(
        Version("", state=state_of(body), regions={_region(body["location"]): False}),
        architecture="x64",  # Azure makes no managed image of an Arm machine.
        generation=dig(body, "properties", "hyperVGeneration") or "",
        os=disk.get("osType") or "",
        os_state=disk.get("osState") or "",
        disk_gib=int(disk.get("diskSizeGB") or 0),
        features={},
        plan=None,
    )


def _version(body: Json) -> Version:
    properties = body.get("properties") or {}
    profile, status = (
        properties.get("publishingProfile") or properties,
        properties.get("imageDeprecationStatus"),
    )
    targets = profile.get("targetRegions") or ()
    return Version(
        body["name"],
        published=_time(profile.get("publishedDate")),
        end_of_life=_time(profile.get("endOfLifeDate") or dig(status, "scheduledDeprecationTime")),
        deprecation=dig_lower(status, "imageState"),
        state="deleting" if dig_lower(properties, "imageState") == "softdeleted" else state_of(body),
        excluded=bool(profile.get("excludeFromLatest")),
        regions={_region(each["name"]): bool(each.get("excludeFromLatest")) for each in targets} or None,
        replication={
            _region(each["region"]): dig_lower(each, "state")
            for each in dig(properties, "replicationStatus", "summary") or ()
        },
    )


def _path(image: ImageReference, place: Place) -> str:
    if image.kind in (ImageKind.GALLERY, ImageKind.MANAGED):
        return quote(image.family)
    location = Scope(place.subscription).path("Microsoft.Compute/locations", place.region)
    if image.kind is not ImageKind.MARKETPLACE:
        return location + quote(image.family)
    publisher, offer, sku = map(quote, image.family.split(":"))
    return f"{location}/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}"


def _get(clients: Clients, path: str, query: Mapping[str, str]) -> Any:
    return clients.send("GET", clients.url(path, query)).json()


def _region(name: str) -> str:
    return Placement(name).region_name


def _time(text: str | None) -> float | None:
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except (ValueError, OverflowError):
        return None
