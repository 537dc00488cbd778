"""The images that the simulated Azure holds: marketplace, gallery and managed ones, and AKS's own."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from bot.sandbox.azure.arm import REGION, SUBSCRIPTION, Json, resource_id

IMAGES: Final = (
    "Canonical:ubuntu-24_04-lts:server:24.04.202510010",
    "Canonical:ubuntu-24_04-lts:server:24.04.202511050",
    "Canonical:ubuntu-24_04-lts:server:24.04.202512100",
)
ARM_IMAGE: Final = "Canonical:ubuntu-24_04-lts:server-arm64:24.04.202512100"
NODE_IMAGES: Final = (
    "AKSUbuntu-2204gen2containerd-202512.06.0",
    "AKSUbuntu-2204gen2containerd-202512.18.0",
    "AKSUbuntu-2204gen2containerd-202601.07.0",
)
WINDOWS_NODE_IMAGE: Final = "AKSWindows-2022-containerd-20348.4529.251212"

_URN: Final = ("publisher", "offer", "sku", "version")
_ID_KEYS: Final = {
    "subscriptions": "id",
    "sharedgalleries": "sharedGalleryImageId",
    "communitygalleries": "communityGalleryImageId",
}
_AKS_SUBSCRIPTION: Final = "00000000-0000-4000-8000-000000000a45"


@dataclass(slots=True)
class SimImage:
    """One version. Real galleries keep its OS, architecture, generation and features on the definition."""

    id: str
    """As a spec's `image` spells it."""
    published_at: float
    architecture: str = "x64"
    generation: str = "V2"
    os: str = "Linux"
    disk_gib: int = 30
    features: Mapping[str, str] = field(default_factory=lambda: {"SecurityType": "TrustedLaunchSupported"})
    plan: Json | None = None
    deprecation: str = "Active"
    """Of a marketplace image: or else "ScheduledForDeprecation" or "Deprecated"."""
    regions: Sequence[str] = (REGION,)
    """Of a gallery or managed image. The marketplace's are everywhere."""
    replicating: Sequence[str] = ()
    """Those of `regions` that it has yet to reach."""
    excluded: bool = False
    """From `latest`."""
    excluded_in: Sequence[str] = ()
    end_of_life: float | None = None
    state: str = "Succeeded"
    specialized: bool = False

    @property
    def version(self) -> str:
        return split(self.id)[1]

    def is_in(self, region: str) -> bool:
        if is_urn(self.id):
            return self.deprecation != "Deprecated"
        arrived = region in self.regions and region not in self.replicating
        return arrived and self.state in ("Succeeded", "Updating")


class Catalog:
    def __init__(self) -> None:
        self._families: dict[str, dict[str, SimImage]] = defaultdict(dict)
        self._node_images = {"Linux": NODE_IMAGES[0], "Windows": WINDOWS_NODE_IMAGE}
        for image in (*IMAGES, ARM_IMAGE):
            self.add(image, 0.0)

    def add(self, image: str, at: float, **traits: Any) -> SimImage:
        family, version = split(image)
        guessed: dict[str, Any] = {"architecture": "Arm64"} if "arm64" in family.lower() else {}
        guessed |= {"os": "Windows"} if "windows" in family.lower() else {}
        added = self._families[family.lower()][version] = SimImage(image, at, **guessed | traits)
        return added

    def remove(self, image: str) -> None:
        family, version = split(image)
        del self._families[family.lower()][version]

    def versions(self, family: str) -> list[SimImage]:
        """In the order of their names, as Azure lists them, which isn't that of their numbers."""
        return [image for _, image in sorted(self._families.get(family.lower(), {}).items())]

    def find(self, image: str) -> SimImage | None:
        family, version = split(image)
        return self._families.get(family.lower(), {}).get(version)

    def resolve(self, image: str, region: str) -> SimImage | None:
        """What a machine launched there now would boot from."""
        if not is_alias(image):
            found = self.find(image)
            return found if found and found.is_in(region) else None
        offered = (
            each
            for each in self.versions(split(image)[0])
            if each.is_in(region) and not each.excluded and region not in each.excluded_in
        )
        return max(offered, key=lambda each: numbers(each.version), default=None)

    def publish_node_image(self, version: str) -> None:
        self._node_images["Windows" if "Windows" in version else "Linux"] = version.replace("arm64", "")

    def node_image(self, os: str, architecture: str) -> str:
        """AKS's latest."""
        image = self._node_images[os]
        return image.replace("gen2", "gen2arm64") if architecture == "Arm64" else image


def gallery_image(version: str = "", name: str = "node", subscription: str = SUBSCRIPTION) -> str:
    """The id of a version in the sandbox's usual gallery, or without one that of its definition."""
    definition = resource_id(subscription, "Images", "Microsoft.Compute/galleries", f"golden/images/{name}")
    return f"{definition}/versions/{version}" if version else definition


def is_urn(image: str) -> bool:
    return not image.startswith("/")


def is_managed(image: str) -> bool:
    return "/microsoft.compute/images/" in image.lower()


def is_alias(image: str) -> bool:
    return not is_managed(image) and split(image)[1].lower() in ("", "latest")


def split(image: str) -> tuple[str, str]:
    """(family, version). The version is empty where it names none."""
    family, *version = image.rsplit(":", 1) if is_urn(image) else re.split("(?i)/versions/", image)
    return family, "".join(version)


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def reference_to(image: str) -> Json:
    """As an imageReference."""
    if is_urn(image):
        return dict(zip(_URN, image.split(":"), strict=True))
    return {_ID_KEYS[image.split("/")[1].lower()]: image}


def named_by(reference: Json) -> list[str]:
    """The images that an imageReference names. A valid one names exactly one."""
    urn = [":".join(reference.get(key, "") for key in _URN)] if reference.keys() & set(_URN) else []
    return urn + [reference[key] for key in _ID_KEYS.values() if key in reference]


def node_image_id(node_image: str) -> str:
    """AKS boots its nodes from galleries in a subscription of its own."""
    gallery, _, rest = node_image.partition("-")
    name, _, version = rest.rpartition("-")
    name = f"windows-{name}" if gallery == "AKSWindows" else name
    path = f"{gallery}/images/{name}/versions/{version}"
    return resource_id(_AKS_SUBSCRIPTION, f"AKS-{gallery[3:]}", "Microsoft.Compute/galleries", path)
