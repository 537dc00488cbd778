"""Which images Azure lets a scale set have, and why a machine can't boot from one."""

from collections.abc import Sequence
from typing import Final

from bot.sandbox.azure.arm import ArmError, Json
from bot.sandbox.azure.images import Catalog, SimImage, is_alias, is_managed, is_urn, named_by, split
from bot.sandbox.azure.sizes import SIZES

BOOT_ERRORS: Final = {
    "image": {"code": "ImageNotFound", "message": "The image is not available in this region."},
    "architecture": {
        "code": "BadRequest",
        "message": "The VM size only supports a CPU Architecture other than that of the image.",
    },
    "generation": {
        "code": "BadRequest",
        "message": "The selected VM size cannot boot the Hypervisor Generation of the image.",
    },
    "security": {"code": "BadRequest", "message": "The image does not support the VM's security type."},
    "disk": {
        "code": "OperationNotAllowed",
        "message": "The specified disk size is smaller than the size of the disk in the VM image.",
    },
}


def reference_of(properties: Json) -> Json:
    storage = properties.get("virtualMachineProfile", {}).get("storageProfile", {})
    return dict(storage.get("imageReference", {}))


def boot_obstacle(image: SimImage | None, sku: str, properties: Json) -> str | None:
    """A key of BOOT_ERRORS."""
    if image is None:
        return "image"
    size, profile = SIZES.get(sku.lower()), properties["virtualMachineProfile"]
    if size and size.architecture != image.architecture:
        return "architecture"
    if size and image.generation not in size.generations:
        return "generation"
    security = profile.get("securityProfile", {}).get("securityType", "Standard").lower()
    offered = image.features.get("SecurityType", "").lower()
    if security != "standard" and (image.generation == "V1" or is_managed(image.id)):
        return "security"
    if offered and not offered.endswith("supported") and offered != security:
        return "security"
    disk = profile["storageProfile"].get("osDisk", {}).get("diskSizeGB", image.disk_gib)
    return "disk" if disk < image.disk_gib else None


def check_image(catalog: Catalog, body: Json, sizes: Sequence[str]) -> None:
    """Refuse a scale set whose machines couldn't boot."""
    properties = body["properties"]
    named = named_by(reference_of(properties))
    if len(named) != 1:
        raise ArmError(400, "InvalidParameter", "An imageReference names one platform image or one id.")
    image = catalog.resolve(named[0], body["location"].replace(" ", "").lower())
    if obstacle := next(filter(None, (boot_obstacle(image, size, properties) for size in sizes)), None):
        raise ArmError(400, BOOT_ERRORS[obstacle]["code"], BOOT_ERRORS[obstacle]["message"])
    if image and (image.plan or is_urn(image.id)) and image.plan != body.get("plan"):
        raise ArmError(400, "VMMarketplaceInvalidInput", "The plan does not match that of the image.")
    automatic = properties.get("upgradePolicy", {}).get("automaticOSUpgradePolicy", {})
    if automatic.get("enableAutomaticOSUpgrade") and not is_alias(named[0]):
        raise ArmError(400, "BadRequest", "Automatic OS upgrades need the image version 'latest'.")


def check_image_change(catalog: Catalog, before: Json, after: Json, *, keeps_type: bool) -> None:
    """Both are bodies of the scale set. With `keeps_type`, no marketplace image gives way to a gallery's."""
    if before.get("plan") != after.get("plan"):
        raise ArmError(409, "PropertyChangeNotAllowed", "Changing property 'plan' is not allowed.")
    old, new = (named_by(reference_of(body["properties"]))[0] for body in (before, after))
    if is_urn(old) != is_urn(new) and (keeps_type or is_managed(old) or is_managed(new)):
        message = "The Image type for a Virtual Machine Scale Set may not be changed."
        raise ArmError(409, "OperationNotAllowed", message)
    kinds = {
        (image.os, image.specialized) for each in (old, new) for image in catalog.versions(split(each)[0])[:1]
    }
    if len(kinds) > 1:
        raise ArmError(409, "OperationNotAllowed", "The OS type and OS state of a scale set can't change.")
