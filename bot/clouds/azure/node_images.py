"""AKS's node images, named as AKSUbuntu-2204gen2containerd-202501.12.0: a family and a version."""

import re
from datetime import UTC, datetime
from typing import Final

from bot.clouds.azure.image_reference import ImageKind, ImageReference, rank_of
from bot.core.model.images import Image

_DATES: Final = (
    re.compile(r"(20\d\d)(\d\d)\.(\d\d)\.\d+"),
    re.compile(r"(20\d\d)\.(\d\d)\.(\d\d)"),  # until 2023
    re.compile(r"\d{5}\.\d+\.(\d\d)(\d\d)(\d\d)"),  # Windows, after its build number
)


def family_of(node_image: str) -> str:
    return node_image.rpartition("-")[0]


def version_of(node_image: str) -> str:
    return node_image.rpartition("-")[2]


def describe_node_image(node_image: str) -> Image | None:
    """Its date is that of the build. AKS takes up to two weeks to offer it in every region."""
    version = version_of(node_image)
    if not (family_of(node_image) and rank_of(version)):
        return None
    return Image(node_image, rank_of(version), published=_built_at(version))


def booted_from(vm: ImageReference | None, model: ImageReference | None, of_pool: str | None) -> str | None:
    """A VM's image as AKS names it. `model` is that of the pool's scale set."""
    if vm is None or not vm.version:
        return None
    # The pool's own spelling is safest: a wrong guess would make every node stale for good.
    if of_pool and model and vm.family.lower() == model.family.lower():
        return f"{family_of(of_pool)}-{vm.version}"
    if vm.kind is ImageKind.GALLERY:
        return f"{vm.family.split('/')[-3]}-{vm.name.removeprefix('windows-')}-{vm.version}"
    return str(vm)


def on_architecture(node_image: str, architecture: str) -> str | None:
    """The same release for another processor. None where AKS's names follow no known rule."""
    plain = node_image.replace("gen2arm64", "gen2")
    if architecture.lower() != "arm64":
        return None if "arm64" in plain.lower() else plain
    arm, found = re.subn(r"gen2(?=(containerd)?-)", "gen2arm64", plain)
    return arm if found else None


def _built_at(version: str) -> float | None:
    match = next(filter(None, (form.fullmatch(version) for form in _DATES)), None)
    if match is None:
        return None
    year, month, day = map(int, match.groups())
    try:
        return datetime(2000 + year % 100, month, day, tzinfo=UTC).timestamp()
    except ValueError:
        return None
