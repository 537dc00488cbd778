"""One region's AMIs, and the SSM parameters that name them."""

import re
from dataclasses import dataclass

from bot.sandbox.aws.wire import Json

AMAZON = "602401143452"
"""The account that owns the images of EKS."""
ALIAS_PREFIX = "resolve:ssm:"


@dataclass
class Ami:
    id: str
    name: str
    owner: str
    created_at: float
    architecture: str = "x86_64"
    root_device: str = "/dev/xvda"
    size: int = 8
    """Of its root snapshot, in GiB."""
    state: str = "available"
    deprecated_at: float | None = None
    boot_mode: str = "uefi-preferred"
    virtualization: str = "hvm"

    @property
    def snapshot(self) -> str:
        return self.id.replace("ami-", "snap-")

    def refuses_disks(self, template_data: Json) -> str | None:
        """Why EC2 wouldn't boot it from the template's root volume."""
        for mapping in template_data.get("BlockDeviceMapping", []):
            volume = mapping.get("Ebs", {}) if mapping["DeviceName"] == self.root_device else {}
            if volume.get("SnapshotId", self.snapshot) != self.snapshot:
                return "snapshotId cannot be modified on root device"
            if int(volume.get("VolumeSize", self.size)) < self.size:
                return (
                    f"Volume of size {volume['VolumeSize']}GB is smaller than snapshot '{self.snapshot}', "
                    f"expect size >= {self.size}GB"
                )
        return None


class Parameters:
    def __init__(self) -> None:
        self._versions: dict[str, list[str]] = {}
        self.secure: set[str] = set()
        """The names of those that are SecureStrings."""
        self.denied: set[str] = set()
        """The names of those that the caller may not read."""

    def put(self, name: str, value: str) -> None:
        self._versions.setdefault(name, []).append(value)

    def get(self, name: str) -> str | None:
        """`name` may end in a colon and a version's number."""
        match = re.fullmatch(r"(.+):(\d+)", name)
        versions = self._versions.get(match[1] if match else name, [])
        number = int(match[2]) if match else len(versions)
        return versions[number - 1] if 0 < number <= len(versions) else None
