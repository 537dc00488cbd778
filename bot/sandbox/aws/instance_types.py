"""The size and abilities of each instance type, worked out from its name."""

from typing import NamedTuple

from bot.sandbox.aws.images import Ami
from bot.sandbox.aws.resources import architecture_of
from bot.sandbox.aws.wire import Json

_GIB_PER_VCPU = {"c": 2, "g": 4, "i": 8, "m": 4, "p": 8, "r": 8, "t": 4}
_VCPUS = {"large": 2, "xlarge": 4, "metal": 96}
_SMALL_MIB = {"nano": 512, "micro": 1024, "small": 2048, "medium": 4096}


class Size(NamedTuple):
    vcpus: int
    memory_mib: int
    gpus: int


def size_of(instance_type: str) -> Size:
    """Right for the common c, m, r and t types, and near enough for the rest."""
    family, size = instance_type[0], instance_type.partition(".")[2]
    if family == "t" and size in _SMALL_MIB:
        return Size(2, _SMALL_MIB[size], 0)
    multiple = size.removesuffix("xlarge")
    vcpus = 4 * int(multiple) if multiple.isdigit() else _VCPUS.get(size, 1)
    return Size(vcpus, vcpus * _GIB_PER_VCPU.get(family, 4) * 1024, int(family in "gp"))


def threads_of(instance_type: str) -> int:
    return 1 if architecture_of(instance_type) == "arm64" or size_of(instance_type).vcpus == 1 else 2


def valid_cores(instance_type: str) -> list[int]:
    """The last is the default."""
    most = size_of(instance_type).vcpus // threads_of(instance_type)
    return list(range(1, most + 1) if most <= 2 else range(2, most + 1, 2))


def is_burstable(instance_type: str) -> bool:
    return instance_type.startswith("t")


def has_enclaves(instance_type: str) -> bool:
    return not is_burstable(instance_type) and size_of(instance_type).vcpus >= 4


def boot_modes(instance_type: str) -> list[str]:
    if architecture_of(instance_type) == "arm64":
        return ["uefi"]
    on_xen = instance_type.startswith(("t2.", "m4.", "c4.", "r4."))
    return ["legacy-bios"] if on_xen else ["legacy-bios", "uefi"]


def unbootable(image: Ami, instance_type: str) -> str | None:
    """Why EC2 wouldn't boot this type from the image."""
    if image.state != "available":
        return f"The image id '[{image.id}]' is {image.state}, and cannot be run"
    if (architecture := architecture_of(instance_type)) not in (None, image.architecture):
        return (
            f"The architecture '{architecture}' of the specified instance type does not match the "
            f"architecture '{image.architecture}' of the specified AMI"
        )
    if image.boot_mode not in ("uefi-preferred", *boot_modes(instance_type)) or image.virtualization != "hvm":
        return (
            f"The {instance_type} instance type does not support the AMI's boot mode or virtualization type"
        )
    return None


def unfit(template_data: Json, instance_type: str) -> str | None:
    """Why EC2 wouldn't launch this type from the template."""
    if "CreditSpecification" in template_data and not is_burstable(instance_type):
        return f"The {instance_type} instance type does not support T2 Unlimited"
    cores = template_data.get("CpuOptions", {}).get("CoreCount")
    if cores and int(cores) not in valid_cores(instance_type):
        return f"The value {cores} is not a valid CoreCount for {instance_type}"
    if template_data.get("EnclaveOptions", {}).get("Enabled") == "true" and not has_enclaves(instance_type):
        return f"You cannot enable Nitro Enclaves for {instance_type}"
    return None
