"""The image of a group and of its nodes, what reading it costs, and who changed it."""

from collections import Counter

import pytest

from bot.core.model.group import POOL_TAG
from bot.sandbox.aws.resources import IMAGE_ALIAS, IMAGES, RELEASES
from tests.support.authors import DANA, SAM, answer, asking
from tests.support.aws import CLUSTER, HERE, images_of, query

OLD, NEW, NEWEST = IMAGES
KINDS = {
    "plain": {},
    "mixed": {"sku": ["m5.large", "c5.large"]},
    "configured": {"launch_configuration": True},
}


def grow(bench, group):
    group.autoscale_up()
    bench.clock.advance(120)


@pytest.mark.parametrize("kind", KINDS)
def test_each_node_shows_what_it_booted_from(imaged, kind):
    web = imaged.aws.add_asg("web", count=1, **KINDS[kind])
    web.set_image(NEW)
    grow(imaged, web)
    web.autoscale_up()
    assert images_of(imaged.group()) == (NEW, [OLD, NEW, None])  # EC2 doesn't list the last yet.


@pytest.mark.parametrize(("selector", "image"), [("", NEW), (":1", OLD)])
def test_an_alias_is_resolved(imaged, selector, image):
    web = imaged.aws.add_asg("web", count=1, image=IMAGE_ALIAS + selector)
    imaged.region.parameters.put("/images/node", NEW)
    grow(imaged, web)
    assert images_of(imaged.group()) == (image, [OLD, image])


def test_an_alias_that_gives_no_image_is_unknown_and_spoils_no_other(imaged):
    parameters, names = imaged.region.parameters, ("denied", "secure", "text", "missing", "fine")
    for name, value in (("denied", NEW), ("secure", NEW), ("text", "planted"), ("fine", NEW)):
        parameters.put(f"/{name}", value)
    parameters.denied.add("/denied")
    parameters.secure.add("/secure")
    for name in names:
        imaged.aws.add_asg(name, count=0, image=f"resolve:ssm:/{name}")
    seen = imaged.asg.observe([query(name, fields=["image"]) for name in names])
    images = {asked.pool: found.named[asked.pool].extra["image"] for asked, found in seen.items()}
    assert images == dict.fromkeys(names) | {"fine": NEW}
    why = {asked.pool: found.named[asked.pool].unknown.get("image") for asked, found in seen.items()}
    assert why.pop("fine") is None
    assert all(f"resolve:ssm:/{name} " in text and "planted" not in text for name, text in why.items())
    assert "denied ssm:GetParameters" in why["denied"]
    assert "names no parameter" in why["missing"]
    assert all("holds no AMI id" in why[name] for name in ("secure", "text"))


def test_every_temporary_failure_of_an_alias_reads_the_same(imaged):
    imaged.aws.add_asg("web", count=0, image=IMAGE_ALIAS)
    reasons = set()
    for status in (429, 500, 503):
        imaged.network.faults.inject(status, operation="GetParameters", times=None)
        reasons.add(imaged.group().unknown["image"])
        imaged.network.faults.clear()
    [why] = reasons
    assert IMAGE_ALIAS in why
    assert "tried again" in why
    assert imaged.group().unknown == {}


def test_a_template_that_gives_no_image_is_named_only_to_the_query_that_asks(imaged):
    web = imaged.aws.add_asg("web", count=0, version="$Latest")
    web.template.add_version(ImageId=None)
    assert f"{web.template.id} names no image" in imaged.group().unknown["image"]
    imaged.region.templates.clear()
    asks, other = query("web", fields=["image"]), query("web")
    seen = imaged.asg.observe([asks, other])
    assert f"{web.template.id} has no version $Latest, or is gone" in seen[asks].named["web"].unknown["image"]
    assert seen[other].named["web"].unknown == {}


def test_a_node_group_without_a_release_version_says_so(imaged):
    imaged.aws.add_node_group("web", count=0).settings["releaseVersion"] = ""
    group = imaged.group("web", CLUSTER)
    assert group.extra == {"image": None}
    assert "EKS gives no release version" in group.unknown["image"]


@pytest.mark.parametrize("by_template", [False, True])
@pytest.mark.parametrize(("own", "image"), [(OLD, OLD), (NEW, None)])
def test_overrides_must_agree_on_the_image(imaged, by_template, own, image):
    web = imaged.aws.add_asg("web", **KINDS["mixed"])
    specification = {"LaunchTemplateId": imaged.aws.add_template("own", image=own).id, "Version": "1"}
    web.overrides[1] |= {"LaunchTemplateSpecification": specification} if by_template else {"ImageId": own}
    group = imaged.group()
    assert group.extra == {"image": image}
    assert ("boot different images" in group.unknown.get("image", "")) == (image is None)


@pytest.mark.parametrize(("location", "image"), [(HERE, OLD), (CLUSTER, RELEASES[0])], ids=["asg", "eks"])
def test_only_the_query_that_asks_gets_images(bench, location, image):
    add = bench.aws.add_asg if location is HERE else bench.aws.add_node_group
    add("web", count=1, tags={POOL_TAG: "shop"})
    asks, other = query("shop", location, search=True, fields=["image"]), query("web", location)
    seen = bench.cloud(location).observe([asks, other])
    assert images_of(seen[asks].tagged[0]) == (image, [image])
    assert seen[other].named["web"] == bench.group("web", location)
    assert (seen[other].named["web"].extra, seen[other].named["web"].nodes[0].extra) == ({}, {})


def requests(bench, names, fields):
    before = len(bench.network.calls)
    seen = bench.asg.observe([query(name, fields=fields) for name in names])
    groups = [found.named[asked.pool] for asked, found in seen.items()]
    return groups, Counter(call.operation for call in bench.network.calls[before:])


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ({}, {}),
        (KINDS["mixed"], {"DescribeLaunchTemplateVersions": 5}),
        ({"image": IMAGE_ALIAS}, {"GetParameters": 1}),
    ],
    ids=["plain", "mixed", "alias"],
)
def test_the_images_of_a_thousand_groups_add_only_bulk_requests(bench, options, added):
    names = [f"g{number}" for number in range(1000)]
    for number, name in enumerate(names):
        bench.aws.add_asg(name, count=int(number < 10), **options)
    _, without = requests(bench, names, [])
    groups, with_images = requests(bench, names, ["image"])
    assert {group.extra["image"] for group in groups} == {OLD}
    assert (with_images - without, "GetParameters" in without) == (added, False)


def test_the_origins_of_copies_are_compared_in_bulk(bench):
    names = [f"g{number}" for number in range(40)]
    for name in names:
        web = bench.aws.add_asg(name, count=0, version="$Latest")
        origin = web.template
        web.template = bench.region.add_template(f"poolwarden-{name}", origin.data("1") | {"ImageId": NEW})
        web.template.descriptions[1] = (
            f"poolwarden copy of {origin.id} {name} version $Latest = 1; own image; origin 0"
        )
        origin.add_version()
    groups, made = requests(bench, names, ["image"])
    assert all(group.outdated for group in groups)
    assert (made["DescribeLaunchTemplateVersions"], made["DescribeLaunchTemplates"]) == (2, 1)


def test_a_node_on_an_earlier_release_shows_its_ami(imaged):
    web = imaged.aws.add_node_group("web", count=1)
    web.set_image(RELEASES[1], replaces_nodes=False)
    grow(imaged, web)
    assert images_of(imaged.group("web", CLUSTER)) == (
        RELEASES[1],
        [web.machines[0].details["image"], RELEASES[1]],
    )
    assert [machine.image for machine in web.machines] == list(RELEASES[:2])
    del imaged.region.templates[web.asg_name]
    assert images_of(imaged.group("web", CLUSTER)) == (RELEASES[1], [None, None])


def test_a_node_group_with_a_custom_image_shows_ami_ids(imaged):
    web = imaged.aws.add_node_group("web", count=1, template=imaged.aws.add_template("base"))
    web.set_image(NEW, replaces_nodes=False)
    grow(imaged, web)
    assert images_of(imaged.group("web", CLUSTER)) == (NEW, [OLD, NEW])


def changed_by(bench, group, *changes, location=HERE):
    for who, image in changes:
        bench.clock.advance(10)
        with group.console(who):
            group.set_image(image)
    author = answer(bench, asking(bench, location, "image", group.name, after=group.added_at))
    return author and author.who.split()[0]


def test_the_author_is_whoever_put_that_image_to_use(imaged):
    for kind in ("plain", "mixed"):
        for version in ("1", "$Latest", "$Default"):
            web = imaged.aws.add_asg(kind + version, version=version, **KINDS[kind])
            assert changed_by(imaged, web, (DANA, NEW), (SAM, NEWEST), (DANA, NEWEST)) == SAM, web
    eks = imaged.aws.add_node_group("release")
    assert changed_by(imaged, eks, (SAM, RELEASES[1]), (DANA, RELEASES[2]), location=CLUSTER) == DANA
    custom = imaged.aws.add_node_group("custom", template=imaged.aws.add_template("base"))
    assert changed_by(imaged, custom, (DANA, NEW), (SAM, NEWEST), location=CLUSTER) == SAM


def test_nobody_is_named_where_no_event_shows_the_image(imaged):
    imaged.region.parameters.put("/images/node", NEW)
    assert changed_by(imaged, imaged.aws.add_asg("alias"), (DANA, IMAGE_ALIAS)) is None
    assert changed_by(imaged, imaged.aws.add_asg("old", **KINDS["configured"]), (DANA, NEW)) is None
