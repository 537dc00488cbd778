"""Whether a scale set can boot from an image, and what else giving it that image does."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Final

from bot.clouds.azure.bodies import Json, dig, dig_lower
from bot.clouds.azure.capabilities import ephemeral_room
from bot.clouds.azure.image_catalog import ImageDetails, Version
from bot.clouds.azure.image_reference import ImageKind, ImageReference
from bot.clouds.azure.preflight import VmSize
from bot.clouds.azure.scale_set_model import os_of, placement_of, profile_of

_NEW_POOL: Final = "add a new pool"
_SECURITY_TYPES: Final = {"trustedlaunch": "Trusted Launch", "confidentialvm": "confidential VMs"}


def image_objections(
    scale_set: Json, image: ImageReference, details: ImageDetails | None, sizes: Sequence[VmSize]
) -> Iterator[str]:
    """`scale_set` is the body of one that exists, or else the one that would create it."""
    region = placement_of(scale_set).region_name
    if details is None:
        yield f"{image} isn't found in {region}. Set image to one that `{_listing(image, region)}` shows."
    elif unavailable := _why_unavailable(image, details.version, region):
        yield unavailable
    else:
        for size in sizes:
            yield from _size_objections(scale_set, image, details, size)
        yield from _model_objections(scale_set, image, details)
        yield from _security_objections(profile_of(scale_set), image, details)
        yield from _plan_objections(scale_set, image, details)


def image_effects(scale_set: Json, image: ImageReference, details: ImageDetails, now: float) -> Iterator[str]:
    before, end = ImageReference.of(profile_of(scale_set)), details.version.end_of_life
    if before and before.is_alias:
        yield (
            f"The model follows the latest version of {before.name}, and is pinned to {image.label} instead. "
            "From then on, only a change of image moves it."
        )
    if before and _changes_type(before, image) and ImageKind.MANAGED not in (before.kind, image.kind):
        yield (
            f"Azure may refuse to move a scale set from a {before.kind} image to a {image.kind} one. "
            f"No node is replaced then, and the way out is to {_NEW_POOL}."
        )
    if details.version.deprecation == "scheduledfordeprecation":
        when = f"on {_day(end)}" if end else "soon"
        yield f"{image.label} will be deprecated {when}, after which no node can launch from it."
    elif end is not None and end <= now and image.kind is not ImageKind.MARKETPLACE:
        yield f"{image.label} reached its end of life on {_day(end)}."


def _why_unavailable(image: ImageReference, version: Version, region: str) -> str | None:
    name = image.label
    if version.is_deprecated:
        return f"{name} is deprecated, so Azure launches nothing from it. Set image to a later version."
    if not version.targets(region) and image.kind is ImageKind.MANAGED:
        return f"{name} is a managed image of another region than {region}. Copy it there, or use a gallery."
    if not version.targets(region):
        return (
            f"{name} isn't replicated to {region}. Add that region with `az sig image-version update`, "
            "or choose another version."
        )
    if not version.is_finished(region):
        state = version.replication.get(region, version.state)
        return f"{name} isn't ready in {region} ({state}). Wait until it is, or choose another version."
    return None


def _size_objections(
    scale_set: Json, image: ImageReference, details: ImageDetails, size: VmSize
) -> Iterator[str]:
    name, way_out = image.label, "Set sku and image to a pair that match."
    disk = dig(profile_of(scale_set), "storageProfile", "osDisk")
    offered, needed = (
        details.features.get("diskcontrollertypes"),
        size.capabilities.get("DiskControllerTypes"),
    )
    if size.architecture and size.architecture.lower() != details.architecture.lower():
        yield f"{size.name} is {size.architecture}, and {name} is for {details.architecture}. {way_out}"
    elif size.generations and details.generation and details.generation not in size.generations:
        yield f"{size.name} can't boot {name}, a generation {details.generation} image. {way_out}"
    elif offered and needed and not _words(offered) & _words(needed):
        yield f"{size.name} needs an image for {needed} disks, and {name} is for {offered}. {way_out}"
    elif dig(disk, "diffDiskSettings") and not dig(disk, "diskSizeGB"):
        room = ephemeral_room(size, dig_lower(disk, "diffDiskSettings", "placement"))
        if room is not None and details.disk_gib > room:
            yield (
                f"{name} needs an OS disk of {details.disk_gib} GiB, and {size.name} holds {room} GiB of an "
                "ephemeral one. Choose a larger size or a smaller image."
            )


def _model_objections(scale_set: Json, image: ImageReference, details: ImageDetails) -> Iterator[str]:
    profile, name = profile_of(scale_set), image.label
    before, system = ImageReference.of(profile), os_of(profile)
    where = "in the scale set's model" if _exists(scale_set) else "in the template"
    way_out = _NEW_POOL if _exists(scale_set) else "change the template"
    if before and _changes_type(before, image) and ImageKind.MANAGED in (before.kind, image.kind):
        yield (
            f"Azure can't move a scale set from a {before.kind} image to a {image.kind} one. "
            f"Choose a {before.kind} image, or {way_out}."
        )
    if system and details.os and system.lower() != details.os.lower():
        yield f"{name} is {details.os}, and the scale set is {system}. Choose a {system} image, or {way_out}."
    # Only a generalized image takes an osProfile.
    state = "generalized" if profile.get("osProfile") else "specialized"
    if details.os_state and details.os_state.lower() != state:
        yield f"{name} is {details.os_state.lower()}. Choose a {state} image, or {way_out}."
    gib = dig(profile, "storageProfile", "osDisk", "diskSizeGB")
    if gib and details.disk_gib > gib:
        yield (
            f"{name} needs an OS disk of {details.disk_gib} GiB, and the scale set's has {gib}. "
            f"Raise storageProfile.osDisk.diskSizeGB {where}, or choose a smaller image."
        )
    if dig(scale_set, "properties", "upgradePolicy", "automaticOSUpgradePolicy", "enableAutomaticOSUpgrade"):
        yield (
            "Azure's automatic OS upgrades need the latest image, not an exact one. "
            f"Turn enableAutomaticOSUpgrade off {where}, or take image out of the spec."
        )


def _security_objections(profile: Json, image: ImageReference, details: ImageDetails) -> Iterator[str]:
    """The feature reads TrustedLaunch where an image needs that, and TrustedLaunchSupported where it can."""
    wanted = dig_lower(profile, "securityProfile", "securityType")
    offered = details.features.get("securitytype", "").lower()
    if wanted in _SECURITY_TYPES:
        never = details.generation == "V1" or image.kind is ImageKind.MANAGED
        # Marketplace images that predate the feature leave it out, and most of them can.
        stated = offered or image.kind is not ImageKind.MARKETPLACE
        if never or (stated and wanted not in offered):
            yield (
                f"The scale set uses {_SECURITY_TYPES[wanted]}, which {image.label} doesn't support. "
                "Choose a generation V2 image whose SecurityType does."
            )
    elif offered in _SECURITY_TYPES:
        yield (
            f"{image.label} needs {_SECURITY_TYPES[offered]}, which the scale set doesn't use. "
            "Choose another image, or set the scale set's securityType first."
        )


def _plan_objections(scale_set: Json, image: ImageReference, details: ImageDetails) -> Iterator[str]:
    """An image that was built from a paid one needs that one's plan, and seldom says so."""
    has, needs = _plan(scale_set.get("plan")), _plan(details.plan)
    if has.lower() == needs.lower() or not (needs or image.kind is ImageKind.MARKETPLACE):
        return
    way_out = (
        f"Azure can't change that, so choose an image of the same plan, or {_NEW_POOL}."
        if _exists(scale_set)
        else "Make the template's plan match, and accept a plan's terms with `az vm image terms accept`."
    )
    needed = f"the purchase plan {needs}" if needs else "no purchase plan"
    yield f"{image.label} takes {needed}, and the scale set has {has or 'none'}. {way_out}"


def _exists(scale_set: Json) -> bool:
    return "id" in scale_set


def _changes_type(before: ImageReference, after: ImageReference) -> bool:
    return (before.kind is ImageKind.MARKETPLACE) != (after.kind is ImageKind.MARKETPLACE)


def _listing(image: ImageReference, region: str) -> str:
    return {
        ImageKind.MARKETPLACE: f"az vm image list --all --location {region}",
        ImageKind.GALLERY: "az sig image-version list",
        ImageKind.SHARED: "az sig image-version list-shared",
        ImageKind.COMMUNITY: "az sig image-version list-community",
        ImageKind.MANAGED: "az image list",
    }[image.kind]


def _plan(plan: Json | None) -> str:
    return ":".join(str(plan.get(key)) for key in ("publisher", "product", "name")) if plan else ""


def _words(text: str) -> set[str]:
    return {word.strip() for word in text.lower().split(",")}


def _day(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).date().isoformat()
