"""The image of a new node group: release versions, custom AMIs, and the Kubernetes version."""

import pytest

from bot.core.errors import Refused
from bot.core.model.steps import Create, Delete, UpdateModel
from bot.sandbox.aws.releases import BOTTLEROCKET_RELEASES
from bot.sandbox.aws.resources import ARM_IMAGE, IMAGES, RELEASES
from tests.support.aws import CLUSTER, images_of, to_image

OLD, NEW, NEWEST = IMAGES
NEXT_MINOR = "1.34.0-20250915"
X86, ARM = "AL2023_x86_64_STANDARD", "AL2023_ARM_64_STANDARD"
BOTTLEROCKET = {"amiType": "BOTTLEROCKET_x86_64"}


def creation(bench, model, old="web", name="next", **named):
    return Create(CLUSTER, name, {}, 1, model, like=bench.group(old, CLUSTER), named_settings=named)


def problems(bench, model, **named):
    return " ".join(bench.eks.preflight_create(creation(bench, model, **named)))


def effects(bench, model, name="web"):
    return " ".join(bench.eks.side_effects(bench.group(name, CLUSTER), model))


def succeed(bench, model, old="web", name="next"):
    step = creation(bench, model, old, name)
    assert bench.eks.preflight_create(step) == []
    bench.create(step)
    bench.perform(Delete(), old, CLUSTER)
    bench.clock.advance(120)
    return bench.fleet.group(name)


def custom(bench, image=OLD):
    base = bench.aws.add_template("base", image=image)
    bench.aws.add_node_group("web", template=base)
    return base


@pytest.mark.parametrize(("settings", "releases"), [({}, RELEASES), (BOTTLEROCKET, BOTTLEROCKET_RELEASES)])
def test_a_release_takes_a_successor_on_the_same_kubernetes(imaged, settings, releases):
    imaged.aws.add_node_group("web", settings=settings)
    with pytest.raises(Refused, match="can't change image in place"):
        imaged.perform(to_image(releases[1]), "web", CLUSTER)
    assert succeed(imaged, to_image(releases[1])).settings["version"] == "1.33"
    assert images_of(imaged.group("next", CLUSTER)) == (releases[1], [releases[1]])
    assert succeed(imaged, to_image(releases[0]), "next", "back").machines[0].image == releases[0]


def test_the_kubernetes_version_moves_only_when_both_say_so(imaged):
    imaged.aws.add_node_group("web")
    imaged.region.cluster_versions["prod"] = "1.34"
    assert 'also set `eks.settings.version` to "1.34"' in problems(imaged, to_image(NEXT_MINOR))
    assert "Change the two together" in problems(imaged, UpdateModel(settings={"version": "1.34"}))
    assert "only on the cluster's Kubernetes 1.34" in problems(imaged, to_image(RELEASES[1]))
    with pytest.raises(Refused, match=r"the group runs 1\.33"):
        imaged.create(creation(imaged, to_image(NEXT_MINOR)))
    assert imaged.writes == []
    assert succeed(imaged, to_image(NEXT_MINOR, version="1.34")).machines[0].image == NEXT_MINOR


def test_a_custom_image_that_is_named_for_a_kubernetes_version_is_held_to_it(imaged):
    for version in ("1.33", "1.34"):
        imaged.aws.publish_image(f"ami-{version[2:]}", f"amazon-eks-node-al2023-x86_64-standard-{version}-v1")
    custom(imaged, "ami-33")
    imaged.region.cluster_versions["prod"] = "1.34"
    assert "the group runs 1.33" in problems(imaged, to_image("ami-34"))
    assert "Change the two together" in problems(imaged, UpdateModel(settings={"version": "1.34"}))
    assert problems(imaged, to_image("ami-34", version="1.34")) == problems(imaged, to_image(NEW)) == ""


@pytest.mark.parametrize(
    ("settings", "image", "words"),
    [
        ({}, NEW, "needs a launch template that names an AMI"),
        ({}, "1.33.0-20250916", f"such as {RELEASES[2]}"),
        ({}, "1.33.9-20250915", "EKS has no release"),
        ({}, BOTTLEROCKET_RELEASES[1], f"no release version of {X86}"),
        (BOTTLEROCKET, RELEASES[1], "no release version of BOTTLEROCKET"),
        (BOTTLEROCKET, "1.48.0-6154605b", "EKS has no release"),
        ({"diskSize": 10}, RELEASES[1], "root disk of 20 GiB, and `eks.settings.diskSize` gives"),
    ],
)
def test_preflight_refuses_what_eks_would(imaged, settings, image, words):
    imaged.aws.add_node_group("web", settings=settings)
    assert words in problems(imaged, to_image(image))
    with pytest.raises(Refused):
        imaged.create(creation(imaged, to_image(image)))


def test_a_role_that_cannot_list_releases_leaves_the_check_to_eks(imaged):
    imaged.aws.add_node_group("web")
    imaged.aws.denied.add("ssm:GetParameters")
    assert problems(imaged, to_image("1.33.0-20250916")) == ""


def test_a_deprecated_release_is_warned_of(imaged):
    imaged.aws.add_node_group("web")
    imaged.region.release_image(X86, "1.33", RELEASES[1]).deprecated_at = imaged.clock.now()
    assert f"{RELEASES[1]} has been deprecated" in effects(imaged, to_image(RELEASES[1]))
    assert effects(imaged, to_image(RELEASES[2])) == ""


def test_the_ami_type_follows_the_architecture_unless_the_spec_names_it(imaged):
    imaged.aws.add_node_group("web")
    graviton = UpdateModel(("m6g.large",))
    assert "change `eks.settings.amiType`" in problems(imaged, graviton, amiType=X86)
    assert "m6g.large is arm64" in problems(imaged, UpdateModel(("m5.large", "m6g.large")))
    assert f"amiType will be {ARM} in place of {X86}" in effects(imaged, graviton)
    new = succeed(imaged, graviton)
    assert (new.settings["amiType"], new.machines[0].image) == (ARM, RELEASES[0])
    back = succeed(imaged, to_image(RELEASES[1], "m5.large"), "next", "back")
    assert (back.settings["amiType"], back.machines[0].image) == (X86, RELEASES[1])


def test_a_custom_image_takes_a_copy_and_the_old_one_returns_to_the_template(imaged):
    base = custom(imaged)
    assert "Set `image` to an AMI id" in problems(imaged, to_image(RELEASES[1]))
    assert "architecture of m5.large" in problems(imaged, to_image(ARM_IMAGE))
    assert f"will be copied, because it doesn't give image {NEW}" in effects(imaged, to_image(NEW))
    new = succeed(imaged, to_image(ARM_IMAGE, "m6g.large"))
    assert (new.machines[0].image, new.copies()) == (ARM_IMAGE, [new.source[0]])
    back = succeed(imaged, to_image(OLD, "m5.large"), "next", "back")
    assert (back.source, list(base.versions), new.copies()) == ((base, 1), [1], [])


@pytest.mark.parametrize("fields", [("image",), ()], ids=["managed", "dropped"])
def test_later_successors_keep_a_custom_image(imaged, fields):
    base = custom(imaged)
    succeed(imaged, to_image(NEW))
    imaged.fields = fields
    base.default = base.add_version(ImageId=NEWEST)
    assert (imaged.group("next", CLUSTER).outdated is None) == bool(fields)
    assert succeed(imaged, UpdateModel(("m6i.large",)), "next", "last").machines[0].image == NEW


def test_a_new_node_group_gets_its_image(bench):
    bench.aws.add_eks_cluster()
    bench.aws.add_template("base")

    def step(name, image, sku, blueprint=None):
        model = UpdateModel((sku,), ("subnet-0a1",), {"nodeRole": "nodes"}, {"image": image})
        return Create(CLUSTER, name, {}, 1, model, blueprint=blueprint)

    assert "the cluster's 1.33" in bench.eks.preflight_create(step("a", NEXT_MINOR, "m5.large"))[0]
    for each in (step("b", RELEASES[1], "m6g.large"), step("c", NEW, "m5.large", {"launchTemplate": "base"})):
        assert bench.eks.preflight_create(each) == []
        bench.create(each)
        assert bench.fleet.group(each.name).machines[0].image == each.model.extra["image"]
