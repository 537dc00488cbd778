import pytest

from bot.core.model.images import ImageUpdates
from tests.support.spec_files import load, pool

AWS = "aws: {region: eu-west-1}"
EKS = "eks: {region: eu-west-1, cluster: prod}"
AZURE = "azure: {subscription: s, resourceGroup: g}"
AKS = "aks: {subscription: s, resourceGroup: g, cluster: prod}"
GALLERY = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/galleries/golden/images/node"
NODE_IMAGE = "AKSUbuntu-2204gen2containerd-202501.12.0"


def catalog(at, *lines):
    return load({"pools/web.yaml": pool("\n".join(lines), at=at)})


@pytest.mark.parametrize(
    ("at", "image", "updates", "read"),
    [
        (AWS, "ami-0abc", "{ssm: 'resolve:ssm:/golden', minAge: 0}", ImageUpdates("/golden", min_age=0)),
        (AWS, "ami-0abc", "{owner: 012345678901, name: 'a-*'}", ImageUpdates(None, "012345678901", "a-*")),
        (EKS, "1.33.0-20250519", "{latest: true}", ImageUpdates()),
        (AZURE, "Canonical:ubuntu:server:24.04.2025", "{latest: yes}", ImageUpdates()),
        (AZURE, f"{GALLERY}/versions/1.0.3", "{latest: true, minAge: 12h}", ImageUpdates(min_age=43200)),
        (AKS, NODE_IMAGE, "{latest: true}", ImageUpdates()),
    ],
)
def test_each_kind_of_image_and_source(at, image, updates, read):
    (web,) = catalog(at, f"image: {image}", f"imageUpdates: {updates}").pools
    assert (web.extra, web.image_updates) == ({"image": image}, read)


@pytest.mark.parametrize(
    ("at", "lines", "words"),
    [
        (AWS, ["image: resolve:ssm:/golden"], "follow an alias with imageUpdates"),
        (AZURE, ["image: Canonical:ubuntu:server:latest"], "not an exact image"),
        (AZURE, [f"image: {GALLERY}"], "not an exact image"),
        (EKS, ["image: 1.33"], "neither a release version nor an AMI id"),
        (AWS, ["imageUpdates: {ssm: /golden}"], "there is no image to update"),
        (AWS, ["image: ami-1", "imageUpdates: {latest: true}"], "give ssm, or owner and name"),
        (AWS, ["image: ami-1", "imageUpdates: {name: 'a-*'}"], "owner and name go together"),
        (AWS, ["image: ami-1", "imageUpdates: {minAge: 1d}"], "needs one source"),
        (AWS, ["image: ami-1", "imageUpdates: {ssm: /a, minAge: 400d}"], "at most 365d"),
        (EKS[:-1] + ", settings: {releaseVersion: a}}", ["image: 1.33.0-1"], "keep only image"),
        (AKS[:-1] + ", settings: {nodeImageVersion: a}}", [f"image: {NODE_IMAGE}"], "keep only image"),
    ],
)
def test_mistakes_are_named_with_their_line(at, lines, words):
    (problem,) = catalog(at, *lines).problems
    assert (words in problem.message, problem.line > 3, problem.pool) == (True, True, "web")
