"""`image` in `import terraform` and `check terraform`."""

import pytest

from bot.core.terraform.model import UNKNOWN
from bot.specs.pool_files import read_pool_file
from bot.terraform import files
from bot.terraform.groups import groups_in
from tests.support import terraform as tf
from tests.support.spec_files import AKS, AWS, AZURE, EKS
from tests.support.terraform import ASG, NODE_GROUP, TEMPLATE, asg, change, following, plan, same, template

RELEASE, OLDER = "1.33.0-20250519", "1.33.0-20250101"
URN = "Canonical:ubuntu:server:24.04.2"
GALLERY = f"{tf.GROUP_ID}/Microsoft.Compute/galleries/g/images/node"
NODE_IMAGE = "AKSUbuntu-2204gen2containerd-202501.12.0"
NEW_VERSION = {"after_unknown": {"latest_version": True}}
NEXT_VERSION = {"after_unknown": {"launch_template": [{"version": True}]}}
CONFIGURATION = "aws_launch_configuration.web"
ARM = "aws_launch_template.arm"
NO_SETTINGS = {"node_labels": {}, "node_taints": [], "zones": []}
OURS = template(image_id="ami-1")


def reference(urn):
    parts = dict(zip(("publisher", "offer", "sku", "version"), urn.split(":"), strict=True))
    return tf.scale_set(source_image_id="", source_image_reference=[parts])


def by_id(image):
    return tf.scale_set(source_image_id=image, source_image_reference=[])


def mixed(*templates):
    """An override for each template. None is the policy's own, lt-1."""

    def naming(each):
        return {"launch_template_specification": [{"launch_template_id": each, "version": "$Latest"}]}

    listed = [{"instance_type": "m5.large"} | (naming(each) if each else {}) for each in templates]
    policy = [{"launch_template": [naming("lt-1") | {"override": listed}]}]
    return asg(launch_template=[], mixed_instances_policy=policy)


def managed(**more):
    return tf.node_group(ami_type="AL2023_x86_64_STANDARD", release_version=RELEASE) | more


def custom(version="2"):
    return tf.node_group(ami_type="CUSTOM", release_version="ami-1", launch_template=following(version))


def state(resources):
    return tf.state(*(tf.stored(name, values) for name, values in resources.items()))


def imported(tree, document, *flags):
    tree.run("import", document, *flags)
    text = tree.specs()["web"]
    (draft,) = read_pool_file("", text.encode())
    (tree.folder / "pools/web.yaml").unlink()
    return draft.pool, text


@pytest.mark.parametrize(
    ("resources", "image"),
    [
        ({ASG: asg(), TEMPLATE: OURS}, "ami-1"),
        ({ASG: mixed(None, None), TEMPLATE: OURS}, "ami-1"),
        ({ASG: mixed("lt-2"), TEMPLATE: OURS, ARM: template(id="lt-2", image_id="ami-2")}, "ami-2"),
        (
            {
                ASG: asg(launch_template=[], launch_configuration="c"),
                CONFIGURATION: {"name": "c", "image_id": "ami-1"},
            },
            "ami-1",
        ),
        ({NODE_GROUP: managed()}, RELEASE),
        ({NODE_GROUP: managed(launch_template=following("2")), TEMPLATE: template(image_id="")}, RELEASE),
        ({NODE_GROUP: custom("1"), TEMPLATE: template(image_id="ami-2")}, "ami-1"),
        ({NODE_GROUP: custom() | {"release_version": ""}, TEMPLATE: OURS}, "ami-1"),
        ({tf.LINUX: reference(URN)}, URN),
        ({tf.WINDOWS: by_id(f"{GALLERY}/versions/1.2.3")}, f"{GALLERY}/versions/1.2.3"),
        ({tf.NODE_POOL: tf.node_pool(node_image_version=NODE_IMAGE, **NO_SETTINGS)}, NODE_IMAGE),
    ],
)
def test_the_flag_adds_the_image_and_nothing_else(tree, resources, image):
    _, plain = imported(tree, state(resources), "--settings")
    pool, text = imported(tree, state(resources), "--settings", "--image")
    assert pool.extra == {"image": image}
    assert [line for line in text.splitlines() if not line.startswith("image: ")] == plain.splitlines()
    unchanged = plan(*(same(name, values) for name, values in resources.items()))
    (tree.folder / "pools/web.yaml").write_text(text.replace("policy: observe", ""))
    assert tree.check(unchanged) == []


@pytest.mark.parametrize(
    ("resources", "reason"),
    [
        ({ASG: asg(), TEMPLATE: template(image_id="resolve:ssm:/golden")}, "resolve:ssm:/golden is an alias"),
        ({ASG: asg(launch_template=following("1")), TEMPLATE: OURS}, "the file doesn't show one image"),
        (
            {ASG: mixed(None, "lt-2"), TEMPLATE: OURS, ARM: template(id="lt-2", image_id="ami-2")},
            "the file doesn't show one image",
        ),
        ({tf.LINUX: reference("a:b:c:Latest")}, "a:b:c:Latest is an alias"),
        ({tf.LINUX: by_id(GALLERY)}, f"{GALLERY} is an alias"),
        ({tf.LINUX: by_id("/CommunityGalleries/g/Images/i/Versions/latest")}, "latest is an alias"),
        ({tf.CLUSTER: tf.cluster()}, "the file doesn't show one image"),
        ({tf.LINUX: by_id("odd\nretire: true")}, "odd retire: true isn't an exact image"),
    ],
)
def test_any_other_image_is_left_out_with_the_reason(tree, resources, reason):
    pool, text = imported(tree, state(resources), "--image")
    assert (pool.extra, pool.retire, pool.count) == ({}, False, 3)
    assert reason in text and ("--name=web --image --dry-run\n" in text) is ("exact" not in reason)


def test_a_sensitive_image_is_neither_written_nor_shown(tree):
    secret = template(image_id="ami-5ec2e7")
    marked = tf.stored(TEMPLATE, secret, sensitive_attributes=[[{"type": "get_attr", "value": "image_id"}]])
    _, text = imported(tree, tf.state(tf.stored(ASG, asg()), marked), "--image")
    assert "it is marked sensitive" in text
    tree.spec("image: ami-1")
    new = change(TEMPLATE, OURS, secret, after_sensitive={"image_id": True}, **NEW_VERSION)
    said = tree.run("check", plan(same(ASG, asg()), new))
    assert "would set image to a sensitive value" in said and "5ec2e7" not in said + text


@pytest.mark.parametrize(
    ("resources", "added"),
    [
        ({ASG: asg(), TEMPLATE: OURS}, set()),  # Those for sku cover it.
        ({NODE_GROUP: managed()}, {"ami_type", "release_version"}),
        ({NODE_GROUP: custom()}, {"ami_type", "launch_template", "release_version"}),
        ({tf.LINUX: reference(URN)}, {"source_image_id", "source_image_reference"}),
        ({tf.NODE_POOL: tf.node_pool(node_image_version=NODE_IMAGE)}, set()),
    ],
)
def test_taking_over_ignores_what_a_new_image_changes(tree, resources, added):
    def ignored(*flags):
        imported(tree, state(resources), "--take-over", *flags)
        (line,) = (each for each in tree.out.splitlines() if "ignore_changes" in each)
        return set(line.partition("[")[2][:-1].split(", "))

    assert ignored("--image") == ignored() | added


def new_template(image, **more):
    return change(TEMPLATE, OURS, template(image_id=image, user_data="new"), **NEW_VERSION | more)


def from_copy(image):
    on_copy = asg(launch_template=following("1", "lt-copy"))
    return [change(ASG, on_copy, asg()), same(TEMPLATE, template(image_id=image))]


def updated(resource, before, **after):
    return [change(resource, before, before | after)]


ON_ASG, ON_EKS, ON_CUSTOM = (AWS, "ami-1"), (EKS, RELEASE), (EKS, "ami-1")
ON_AZURE, ON_AKS = (AZURE, URN), (AKS, NODE_IMAGE)
AGENTS = tf.node_pool(orchestrator_version="1.33.2", os_sku="Ubuntu", node_image_version=NODE_IMAGE)
DEFERRED = {"after_unknown": {"latest_version": True, "image_id": True}}


@pytest.mark.parametrize(
    ("spec", "changes", "place"),
    [
        (ON_ASG, [same(ASG, asg()), new_template("ami-2")], f"{TEMPLATE} image_id"),
        (ON_ASG, [same(ASG, asg()), new_template("resolve:ssm:/golden")], f"{TEMPLATE} image_id"),
        (ON_ASG, [same(ASG, asg()), new_template(None, **DEFERRED)], f"{TEMPLATE} image_id"),
        (ON_ASG, [same(ASG, asg()), new_template("ami-1")], None),
        ((AWS, "ami-2"), [same(ASG, asg()), new_template("ami-2")], None),
        (ON_ASG, [same(ASG, asg(launch_template=following("2"))), new_template("ami-2")], None),
        (ON_ASG, [same(ASG, asg(launch_template=following("1", "lt-copy"))), new_template("ami-2")], None),
        (ON_ASG, [same(ASG, mixed(None, None)), new_template("ami-2")], f"{TEMPLATE} image_id"),
        (ON_ASG, [change(ASG, mixed(None), mixed(None, None))], None),
        (ON_ASG, [change(ASG, mixed(None), mixed(None, "lt-2"))], f"{ASG} mixed_instances_policy"),
        (ON_ASG, from_copy("ami-0"), f"{ASG} launch_template"),
        (ON_ASG, from_copy("ami-1"), None),
        (ON_EKS, updated(NODE_GROUP, managed(), release_version=OLDER), f"{NODE_GROUP} release_version"),
        (ON_EKS, updated(NODE_GROUP, managed(release_version=OLDER), release_version=RELEASE), None),
        (ON_EKS, updated(NODE_GROUP, managed(), labels={}), None),
        (ON_EKS, updated(NODE_GROUP, managed(), version="1.34"), f"{NODE_GROUP} version"),
        (
            (EKS, "1.34.0-1"),
            updated(NODE_GROUP, managed(), version="1.34", release_version="1.34.0-1"),
            None,
        ),
        (
            ON_EKS,
            updated(NODE_GROUP, managed(launch_template=following("1")), launch_template=following("2")),
            f"{NODE_GROUP} launch_template",
        ),
        (ON_CUSTOM, [same(NODE_GROUP, custom()), new_template("ami-2")], None),
        (
            ON_CUSTOM,
            [change(NODE_GROUP, custom(), custom(), **NEXT_VERSION), new_template("ami-2")],
            f"{TEMPLATE} image_id",
        ),
        (ON_CUSTOM, [change(NODE_GROUP, custom(), custom(), **NEXT_VERSION), new_template("ami-1")], None),
        (ON_CUSTOM, [change(NODE_GROUP, custom(), custom("1"))], f"{NODE_GROUP} launch_template"),
        (
            ON_AZURE,
            [change(tf.LINUX, reference(URN), reference("Canonical:ubuntu:server:latest"))],
            f"{tf.LINUX} source_image_reference",
        ),
        (ON_AZURE, [change(tf.FLEXIBLE, reference(URN), by_id(GALLERY))], f"{tf.FLEXIBLE} source_image_id"),
        (ON_AZURE, [change(tf.WINDOWS, by_id(GALLERY), reference(URN.lower()))], None),
        (ON_AZURE, updated(tf.LINUX, reference("a:b:c:latest"), instances=4), None),
        (
            ON_AKS,
            updated(tf.NODE_POOL, AGENTS, orchestrator_version="1.34"),
            f"{tf.NODE_POOL} orchestrator_version",
        ),
        (ON_AKS, updated(tf.NODE_POOL, AGENTS, orchestrator_version="1.33"), None),
        (ON_AKS, updated(tf.NODE_POOL, AGENTS, os_sku="AzureLinux"), f"{tf.NODE_POOL} os_sku"),
        (ON_AKS, [change(tf.CLUSTER, tf.cluster(), tf.cluster(node_count=4))], None),
        (
            ON_AKS,
            [change(tf.CLUSTER, *(tf.cluster(orchestrator_version=each) for each in ("1.33", "1.34")))],
            f"{tf.CLUSTER} default_node_pool[0].orchestrator_version",
        ),
    ],
)
def test_a_plan_may_only_bring_gits_image(tree, spec, changes, place):
    at, image = spec
    tree.spec(f"image: {image}", at=at)
    assert tree.check(plan(*changes)) == ([f"{place} change"] if place else [])
    if place:
        (conflict,) = tree.result["conflicts"]
        assert (conflict["pool"], conflict["field"]) == ("web", "image")
        assert conflict["attribute"] in tree.result["advice"]["ignoreChanges"][conflict["address"]]
    tree.spec(at=at)
    assert (tree.check(plan(*changes)), tree.result["pools"]) == ([], ["web"])


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("asg-modules", ["ami-123456789", "ami-1a2b3c", "ami-1a2b3c"]),
        ("asg-0.12", ["fake1"] * 3),
        ("asg-launch-configuration", ["ami-785db401"]),
        ("eks-node-group", [UNKNOWN]),
    ],
)
def test_the_images_of_a_recorded_plan(recordings, name, images):
    with (recordings / f"terraform/{name}.plan.json").open("rb") as stream:
        groups = groups_in(files.read_document(stream, name))
    assert [group.readings["image"].value for group in groups] == images
