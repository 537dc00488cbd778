"""The dates of images, and the sources that publish new ones."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bot.clouds.aws import amis, eks_releases
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.images import Image, ImageUpdates, Releases
from bot.core.ports.images import Images
from bot.sandbox.aws.releases import BOTTLEROCKET_RELEASES
from bot.sandbox.aws.resources import IMAGES, RELEASES
from tests.support.aws import CLUSTER, HERE

OLD, NEW, _ = IMAGES
SSM, NAMED, LATEST = ImageUpdates("/golden"), ImageUpdates(owner="self", name="golden-*"), ImageUpdates()


def asg(bench):
    bench.aws.add_asg("web", count=0)
    return bench.group()


def node_group(bench, name="web", template=None, **settings):
    bench.aws.add_node_group(name, count=0, settings=settings, template=template)
    return bench.group(name, CLUSTER)


def offered(bench, group, image, updates):
    return [each.id for each in bench.cloud(group.location).releases(group, image, updates).images]


def test_images_are_described_in_bulk_with_the_deprecated_ones(bench):
    group, ids = asg(bench), [f"ami-{number}" for number in range(250)]
    for age, image in enumerate(ids):
        vars(bench.aws.publish_image(image, age=age)).update(owner="111122223333", deprecated_at=0)
    before = len(bench.network.calls)
    found = bench.asg.describe_images(group, [*ids, "ami-0404", "ami-*", "AMI-7"])
    assert (found.keys(), len(bench.network.calls) - before) == ({*ids, "AMI-7"}, 2)
    assert sorted(ids, key=lambda image: found[image].rank, reverse=True) == ids
    assert (found["ami-7"].name, found["ami-7"].published) == ("node-7", bench.clock.now() - 7)
    assert isinstance(bench.asg, Images) and isinstance(bench.eks, Images)


def test_releases_are_described_with_no_request(bench):
    linux, rocket = node_group(bench), node_group(bench, "rocket", amiType="BOTTLEROCKET_x86_64")
    before = len(bench.network.calls)
    ordered = ["1.33.9-20251201", "1.33.10-20260105", "1.34.0-20250915"]
    found = bench.eks.describe_images(linux, [*ordered, "1.33.0-20251340"])
    assert sorted(found, key=lambda image: found[image].rank) == ordered
    assert found[ordered[1]].published == datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    assert bench.eks.describe_images(rocket, ["1.9.0-80378023"]) == {
        "1.9.0-80378023": Image("1.9.0-80378023", (1, 9, 0))
    }
    assert len(bench.network.calls) == before


def test_a_parameter_gives_its_current_image(bench):
    group = asg(bench)
    image = bench.aws.publish_image("ami-1", "golden-1", 60, "arm64", "/golden")
    made = bench.clock.now() - 60
    expected = Image("ami-1", (int(made),), "golden-1", made, "arm64")
    assert bench.asg.releases(group, OLD, SSM) == Releases((expected,), only_current=True)
    image.deprecated_at = made
    assert offered(bench, group, OLD, SSM) == []


def test_a_parameter_that_gives_no_image_says_why_and_is_never_quoted(bench):
    group, parameters = asg(bench), bench.region.parameters

    def failure(kind=PoolwardenError):
        with pytest.raises(kind) as raised:
            bench.asg.releases(group, OLD, SSM)
        return str(raised.value)

    assert "Create it, or correct `imageUpdates`" in failure()
    parameters.put("/golden", "planted-secret")
    assert "holds no AMI id" in failure() and "planted" not in failure()
    parameters.put("/golden", "ami-0404")
    assert "ami-0404, which isn't available" in failure()
    parameters.put("/golden", NEW)
    parameters.secure.add("/golden")
    assert "plain String" in failure()
    parameters.denied.add("/golden")
    assert "/golden. AWS denied ssm:GetParameters in eu-west-1. Grant" in failure(AccessDenied)


def test_a_search_gives_the_owners_usable_images_up_to_a_limit(bench, monkeypatch):
    group, bench.aws.quirks.short_pages = asg(bench), 2
    traits = [{}, {}, {}, {"owner": "111122223333"}, {"state": "pending"}, {"deprecated_at": 0}]
    for number, each in enumerate(traits):
        vars(bench.aws.publish_image(f"ami-{number}", f"golden-{number}")).update(each)
    assert offered(bench, group, OLD, NAMED) == ["ami-0", "ami-1", "ami-2"]
    monkeypatch.setattr(amis, "MOST_MATCHES", 3)
    with pytest.raises(PoolwardenError, match="Narrow `imageUpdates"):
        offered(bench, group, OLD, NAMED)


@pytest.mark.parametrize("updates", [SSM, NAMED])
def test_a_source_has_a_key_for_each_place_and_one_name(bench, updates):
    group = asg(bench)
    before = len(bench.network.calls)
    elsewhere = [
        replace(group, id="aws/123456789012/us-east-1/web"),
        replace(group, id="aws/111122223333/eu-west-1/web"),
        replace(group, location=replace(HERE, role_arn="arn:aws:iam::123456789012:role/other")),
    ]
    sources = [bench.asg.image_source(each, OLD, updates) for each in (group, *elsewhere)]
    assert (len({each.key for each in sources}), len({each.name for each in sources})) == (4, 1)
    assert bench.asg.image_source(replace(group, name="api"), NEW, replace(updates, min_age=0)) == sources[0]
    assert len(bench.network.calls) == before


def test_latest_follows_the_groups_kubernetes_version_and_ami_type(bench):
    groups = [
        node_group(bench),
        node_group(bench, "al2", amiType="AL2_x86_64"),
        node_group(bench, "gpu", amiType="AL2023_x86_64_NVIDIA"),
        node_group(bench, "older", version="1.32"),
        node_group(bench, "rocket", amiType="BOTTLEROCKET_x86_64"),
    ]
    for release in ("1.33.7-20260110", "1.34.2-20260111"):
        bench.aws.publish_release(release)
    pools = [(group, group.settings["releaseVersion"], LATEST) for group in groups]
    assert [offered(bench, *pool) for pool in pools] == [
        *[["1.33.7-20260110"]] * 3,
        ["1.32.5-20251201"],
        [BOTTLEROCKET_RELEASES[-1]],
    ]
    sources = [bench.eks.image_source(*pool) for pool in pools]
    assert len({each.key for each in sources}) == 5
    assert sources[0].name == sources[2].name == "EKS 1.33 AL2023"


def test_windows_releases_come_in_a_json_object(bench):
    name = "/aws/service/ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.33"
    bench.region.parameters.put(name, json.dumps({"image_id": NEW, "release_version": "1.33-2026.01.09"}))
    group = node_group(bench, amiType="WINDOWS_CORE_2022_x86_64")
    assert offered(bench, group, "1.33-2025.05.14", LATEST) == ["1.33-2026.01.09"]


@pytest.mark.parametrize(
    ("ami_type", "path"),
    [
        ("AL2_x86_64_GPU", "eks/optimized-ami/1.33/amazon-linux-2-gpu/recommended/release_version"),
        ("BOTTLEROCKET_ARM_64_FIPS", "bottlerocket/aws-k8s-1.33-fips/arm64/latest/image_version"),
    ],
)
def test_the_parameters_of_rarer_ami_types(ami_type, path):
    assert eks_releases.recommended(ami_type, "1.33") == f"/aws/service/{path}"


def test_a_group_that_takes_releases_is_offered_only_those_of_its_version(bench):
    group = node_group(bench)
    for value, words in (
        (NEW, "no release version"),
        ("{", "no release"),
        ("1.34.0-20250915", "Kubernetes 1.34"),
    ):
        bench.region.parameters.put("/golden", value)
        with pytest.raises(PoolwardenError, match=words):
            offered(bench, group, RELEASES[0], SSM)
    bench.region.parameters.put("/golden", RELEASES[1] + "\n")
    assert offered(bench, group, RELEASES[0], SSM) == [RELEASES[1]]
    with pytest.raises(PoolwardenError, match="takes release versions"):
        bench.eks.image_source(group, RELEASES[0], NAMED)


def test_a_group_with_a_custom_image_is_offered_only_amis_of_its_version(bench):
    group = node_group(bench, template=bench.aws.add_template("base"))
    for image, name in (("ami-1", "golden-1"), ("ami-2", "golden-k8s-1.33"), ("ami-3", "golden-k8s-1.34")):
        bench.aws.publish_image(image, name, parameter="/golden")
    assert offered(bench, group, OLD, NAMED) == ["ami-1", "ami-2"]
    with pytest.raises(PoolwardenError, match=r"Kubernetes 1\.34"):
        offered(bench, group, OLD, SSM)
    with pytest.raises(PoolwardenError, match="has no latest release"):
        bench.eks.image_source(group, OLD, LATEST)
