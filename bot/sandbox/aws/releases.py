"""The releases of EKS's own images: which there are, their AMIs, and the public parameters that name them."""

import hashlib
import re
from datetime import UTC, datetime

from bot.sandbox.aws.images import AMAZON, Ami

FIRST_RELEASES = ("0-20250915", "3-20251020", "5-20251201")
"""What follows the Kubernetes version in the releases that it has from the start, oldest first."""
BOTTLEROCKET_RELEASES = ("1.47.0-6154605b", "1.50.0-80378023")

_DATED = re.compile(r"(\d+\.\d+)\.\d+-(20\d{6})")
_EKS = "/aws/service/eks/optimized-ami/{0}/"
_AMI_TYPES = {
    "AL2_x86_64": (_EKS + "amazon-linux-2", "amazon-eks-node-{0}"),
    "AL2_ARM_64": (_EKS + "amazon-linux-2-arm64", "amazon-eks-arm64-node-{0}"),
    **{
        f"AL2023_{spelled}_{variant.upper()}": (
            f"{_EKS}amazon-linux-2023/{architecture}/{variant}",
            f"amazon-eks-node-al2023-{architecture}-{variant}-{{0}}",
        )
        for spelled, architecture in (("x86_64", "x86_64"), ("ARM_64", "arm64"))
        for variant in ("standard", "nvidia")
    },
    "BOTTLEROCKET_x86_64": (
        "/aws/service/bottlerocket/aws-k8s-{0}/x86_64",
        "bottlerocket-aws-k8s-{0}-x86_64",
    ),
    "BOTTLEROCKET_ARM_64": (
        "/aws/service/bottlerocket/aws-k8s-{0}/arm64",
        "bottlerocket-aws-k8s-{0}-aarch64",
    ),
}
"""The folder of each one's parameters, and how its AMIs' names begin."""


class Releases:
    """The same in every region, though each region has AMIs of its own."""

    def __init__(self) -> None:
        self.published: list[str] = []

    def of(self, ami_type: str, version: str) -> list[str]:
        """The last is the recommended one. Bottlerocket numbers its own, for every Kubernetes version."""
        if ami_type.startswith("BOTTLEROCKET"):
            return [*BOTTLEROCKET_RELEASES, *(each for each in self.published if not _DATED.fullmatch(each))]
        later = (each for each in self.published if each.startswith(f"{version}.") and _DATED.fullmatch(each))
        return [*(f"{version}.{each}" for each in FIRST_RELEASES), *later]

    def parameters(self, region: str, version: str) -> dict[str, str | Ami]:
        values: dict[str, str | Ami] = {}
        for ami_type, (folder, _) in _AMI_TYPES.items():
            for release in self.of(ami_type, version):
                ami = ami_of(region, ami_type, version, release)
                if ami_type.startswith("BOTTLEROCKET"):
                    key, names = "image_version", ("latest", release.partition("-")[0])
                else:
                    key, names = "release_version", ("recommended", ami.name)
                for name in names:
                    path = f"{folder.format(version)}/{name}"
                    values |= {f"{path}/{key}": release, f"{path}/image_id": ami}
        return values


def ami_of(region: str, ami_type: str, version: str, release: str) -> Ami:
    dated = _DATED.fullmatch(release)
    stem = _AMI_TYPES.get(ami_type, ("", ami_type + "-{0}"))[1].format(version)
    name = f"{stem}-v{dated[2] if dated else release}"
    day = datetime.strptime(dated[2] if dated else "20251101", "%Y%m%d").replace(tzinfo=UTC)
    return Ami(
        "ami-0" + hashlib.sha256(f"{region} {name}".encode()).hexdigest()[:16],
        name,
        AMAZON,
        day.timestamp(),
        "arm64" if "ARM_64" in ami_type else "x86_64",
        size=20 if dated else 2,
    )
