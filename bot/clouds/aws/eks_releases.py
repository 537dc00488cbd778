"""Releases of EKS's own images: what a release version says, and the public parameters that list them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final, NamedTuple

from bot.core.model.images import Image

DEFAULT_AMI_TYPE: Final = "AL2023_x86_64_STANDARD"
CUSTOM: Final = "CUSTOM"

_DATED: Final = re.compile(r"(\d\.\d{1,3})(?:\.(\d{1,3}))?-(20\d\d)\.?(\d\d)\.?(\d\d)", re.ASCII)
"""Amazon Linux's 1.33.0-20250519, and Windows's 1.33-2025.05.14."""
_BOTTLEROCKET: Final = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})-[0-9a-f]{8}", re.ASCII)
"""As in 1.39.0-3a880b44, which is Bottlerocket's own version and not that of Kubernetes."""
_IN_AMI_NAME: Final = re.compile(r"(?:amazon-eks-[\w-]+?-|k8s[-_]|EKS_Optimized-)(1\.\d\d)\b")
_SPELLED: Final = {"x86_64": "x86_64", "arm64": "ARM_64"}
_AMI_TYPES: Final = re.compile(
    r"AL2_(x86_64|ARM_64)|AL2023_(x86_64|ARM_64)_(STANDARD|NVIDIA)|BOTTLEROCKET_(x86_64|ARM_64)(_NVIDIA)?(_FIPS)?"
)
"""Those that come in both architectures."""
_AL2: Final = {"AL2_x86_64": "", "AL2_x86_64_GPU": "-gpu", "AL2_ARM_64": "-arm64"}


class Paths(NamedTuple):
    """The parameters of one release."""

    release: str
    ami: str


def is_bottlerocket(ami_type: str) -> bool:
    return ami_type.startswith("BOTTLEROCKET")


def architecture(ami_type: str) -> str:
    return "arm64" if "ARM_64" in ami_type else "x86_64"


def for_architecture(ami_type: str, wanted: str) -> str:
    """The same kind of image for that architecture, or `ami_type` itself if EKS has none."""
    if wanted not in _SPELLED or not _AMI_TYPES.fullmatch(ami_type):
        return ami_type
    return ami_type.replace(_SPELLED[architecture(ami_type)], _SPELLED[wanted])


def to_image(release: str, ami_type: str) -> Image | None:
    """None unless it has the form of that AMI type's releases."""
    dated = _DATED.fullmatch(release)
    with suppress(ValueError):
        if dated:
            day = datetime(int(dated[3]), int(dated[4]), int(dated[5]), tzinfo=UTC)
            rank = (*map(int, dated[1].split(".")), day.year, day.month, day.day, int(dated[2] or 0))
            return None if is_bottlerocket(ami_type) else Image(release, rank, published=day.timestamp())
    numbered = _BOTTLEROCKET.fullmatch(release) if is_bottlerocket(ami_type) else None
    return Image(release, tuple(map(int, numbered.groups()))) if numbered else None


def kubernetes_of(release: str, ami_type: str) -> str | None:
    """None where the release doesn't say."""
    dated = None if is_bottlerocket(ami_type) else _DATED.fullmatch(release)
    return dated[1] if dated else None


def kubernetes_in_name(ami_name: str) -> str | None:
    """Known only for AMIs that are named as those of EKS, Bottlerocket and Ubuntu are."""
    match = _IN_AMI_NAME.search(ami_name)
    return match[1] if match else None


def recommended(ami_type: str, version: str) -> str | None:
    """The parameter with the newest release version. Windows's holds it in a JSON object."""
    if windows := re.fullmatch(r"WINDOWS_(CORE|FULL)_(\d{4})_x86_64", ami_type):
        edition = f"Windows_Server-{windows[2]}-English-{windows[1].title()}"
        return f"/aws/service/ami-windows-latest/{edition}-EKS_Optimized-{version}"
    found = paths(ami_type, version, None)
    return found.release if found else None


def paths(ami_type: str, version: str, release: str | None) -> Paths | None:
    """Without `release`, those of the recommended one. None for an AMI type whose parameters aren't known."""
    machine, eks = architecture(ami_type), f"/aws/service/eks/optimized-ami/{version}"
    if match := re.fullmatch(r"BOTTLEROCKET_(?:x86_64|ARM_64)((?:_[A-Z]+)*)", ami_type):
        variant = f"aws-k8s-{version}{match[1].lower().replace('_', '-')}"
        place = f"/aws/service/bottlerocket/{variant}/{machine}/{(release or 'latest').partition('-')[0]}"
        return Paths(f"{place}/image_version", f"{place}/image_id")
    if match := re.fullmatch(r"AL2023_(?:x86_64|ARM_64)_([A-Z]+)", ami_type):
        folder = f"{eks}/amazon-linux-2023/{machine}/{match[1].lower()}"
        stem = f"amazon-eks-node-al2023-{machine}-{match[1].lower()}"
    elif ami_type in _AL2:
        folder, stem = f"{eks}/amazon-linux-2{_AL2[ami_type]}", f"amazon-eks{_AL2[ami_type]}-node"
    else:
        return None
    name = f"{stem}-{version}-v{release.rpartition('-')[2]}" if release else "recommended"
    return Paths(f"{folder}/{name}/release_version", f"{folder}/{name}/image_id")
