"""What it takes for a launch template to boot another AMI, and whether EC2 would launch the result."""

from collections.abc import Collection
from typing import Final

from bot.clouds.aws import amis, parameters
from bot.clouds.aws.instance_types import describe_types
from bot.clouds.aws.origins import Source
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import ROOT_DEVICES, VersionSummary
from bot.clouds.aws.type_settings import Fit
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.model.steps import UpdateModel

IMAGE_ID: Final = "ImageId"
_DISKS: Final = "BlockDeviceMappings"


def wanted_image(model: UpdateModel, group: Group | None) -> str | None:
    """The image that the step names, else the group's. None where the spec manages none."""
    image = model.extra.get(IMAGE) or (group.extra.get(IMAGE) if group else None)
    return str(image).lower() if image else None


def pinned_image(source: Source) -> str | None:
    """The image that the bot gave the group's copy. It stays when the spec stops naming one."""
    if source.copy and VersionSummary.of(source.copy).origin_digest:
        return VersionSummary.of(source.copy).image
    return None


def fit(api: Api, source: Source, image: str | None) -> Fit:
    """No edits if the template gives that image, by id or by alias."""
    spelled, result = source.data.get(IMAGE_ID, ""), Fit()
    if image is None or image == (present := _meant(api, spelled)):
        return result
    result.edits[IMAGE_ID] = image
    if spelled.startswith(parameters.ALIAS_PREFIX):
        result.notes.append(f"The copy names {image}, so the group won't follow {spelled}.")
    if source.data.get(_DISKS):
        known = amis.describe(api, filter(None, (image, present)))
        if image in known:
            _move_root_disk(result, source, known.get(present or "", {}), known[image])
    return result


def _move_root_disk(result: Fit, source: Source, old: Json, new: Json) -> None:
    """A mapping describes the root disk only while it bears the name of the image's root device."""
    disks = {disk.get("DeviceName"): disk for disk in source.data[_DISKS]}
    root = new.get("RootDeviceName")
    # An old image is often deregistered by now.
    candidates = [old["RootDeviceName"]] if "RootDeviceName" in old else [root, *ROOT_DEVICES]
    was = next((name for name in candidates if name in disks), None)
    if root is None or was is None:
        return
    if was != root and root in disks:
        result.notes.append(
            f"{new['ImageId']} boots from {root}, so the template's mapping of that name sets the root disk, "
            f"and {was} becomes an extra disk."
        )
        return
    disk = disks[was] | {"DeviceName": root}
    if was != root:
        result.notes.append(
            f"The copy moves the root disk's settings from {was} to {root}, the image's root."
        )
    if snapshot := disk.get("Ebs", {}).get("SnapshotId"):
        disk["Ebs"] = {key: value for key, value in disk["Ebs"].items() if key != "SnapshotId"}
        result.notes.append(
            f"The copy drops snapshot {snapshot} from the root disk, as the image has its own."
        )
    if disk != disks[was]:
        result.edits[_DISKS] = [disk if each is disks[was] else each for each in source.data[_DISKS]]


def problems(api: Api, image: str, types: Collection[str], data: Json) -> list[str]:
    """Why these types wouldn't boot `image` from a template with this data."""
    ami = amis.describe(api, [image]).get(image)
    if ami is None:
        return [
            f"Image {image} doesn't exist in this region, or isn't shared with this account. An AMI's id "
            "holds in one region only: copy or share the AMI, or correct `image`."
        ]
    if (state := ami.get("State", "available")) != "available":
        way_out = {"pending": "Wait until it is", "disabled": "Enable it"}.get(state, "Build it again")
        return [f"Image {image} is {state}, not available. {way_out}, or set `image` to another."]
    described = describe_types(api, types)
    unbootable = (_unbootable(ami, described[sku]) for sku in types if sku in described)
    return [*filter(None, unbootable), *small_disks(ami, data, image)]


def _unbootable(ami: Json, described: Json) -> str | None:
    mode = ami.get("BootMode")
    for what, needed, offered in (
        ("architecture", ami.get("Architecture"), described["ProcessorInfo"]["SupportedArchitectures"]),
        ("boot mode", None if mode == "uefi-preferred" else mode, described.get("SupportedBootModes")),
        ("virtualization", ami.get("VirtualizationType"), described.get("SupportedVirtualizationTypes")),
    ):
        if needed and offered and needed not in offered:
            return (
                f"The {what} of {described['InstanceType']} is {'/'.join(offered)}, but that of image "
                f"{ami['ImageId']} is {needed}. Change `sku` or `image` so that they agree."
            )
    return None


def small_disks(ami: Json, data: Json, image: str, giver: str = "the launch template") -> list[str]:
    """`image` is the AMI as the spec spells it."""
    needed, found = _sizes(ami), []
    for device, size in _sizes(data).items():
        if size < needed.get(device, 0):
            disk = "root disk" if device == ami.get("RootDeviceName") else "disk"
            found.append(
                f"Image {image} needs a {disk} of {needed[device]} GiB, and {giver} gives {device} "
                f"{size} GiB. Enlarge it there, or set `image` to a smaller one."
            )
    return found


def _sizes(holder: Json) -> dict[str, int]:
    disks = (disk for disk in holder.get(_DISKS, []) if "VolumeSize" in disk.get("Ebs", {}))
    return {disk.get("DeviceName", ""): disk["Ebs"]["VolumeSize"] for disk in disks}


def deprecation(api: Api, image: str | None, now: float, release: str | None = None) -> list[str]:
    ami = amis.describe(api, [image]).get(image) if image else None
    if ami is None or not amis.is_deprecated(ami, now):
        return []
    return [
        f"Image {release or image} has been deprecated since {ami['DeprecationTime'][:10]}. It still "
        "launches, but its owner may remove it; set `image` to a newer one."
    ]


def _meant(api: Api, spelled: str) -> str | None:
    image = parameters.resolve(api, [spelled])[spelled]
    return image if isinstance(image, str) else None
