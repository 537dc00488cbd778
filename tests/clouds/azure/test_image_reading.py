"""The images of scale sets and their machines, their dates, new releases, and who changed them."""

import pytest

from bot.clouds.azure.scale_set_images import model_images
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.images import ImageUpdates
from bot.core.model.steps import Resize
from bot.core.ports.images import Images
from bot.sandbox.azure.images import IMAGES, gallery_image, reference_to
from bot.sandbox.azure.service import LOCATION
from tests.support.authors import DANA, SAM, answer, asking, said
from tests.support.azure import COMMUNITY, LARGE, MANAGED, SHARED, images_of, query, to_image

SERVER = IMAGES[0].rpartition(":")[0]
LATEST, GALLERY, FOLLOW, DAY = f"{SERVER}:latest", gallery_image(), ImageUpdates(), 86_400
LIST_MARKETPLACE = "Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read"
FAMILIES = pytest.mark.parametrize(
    ("alias", "prefix"),
    [
        ("a:b:c:latest", "a:b:c:"),
        (GALLERY, f"{GALLERY}/versions/"),
        (f"{GALLERY}/versions/latest", f"{GALLERY}/versions/"),
        (f"{SHARED}/latest", f"{SHARED}/"),
        (COMMUNITY.removesuffix("/Versions"), f"{COMMUNITY}/"),
    ],
    ids=["marketplace", "gallery", "gallery latest", "shared", "community"],
)


@pytest.mark.parametrize(
    "image", [IMAGES[1], gallery_image("1.0.0"), MANAGED, f"{SHARED}/1.0.0", f"{COMMUNITY}/1.0.0"]
)
def test_an_exact_image_costs_no_request(imaged, image):
    imaged.azure.add_scale_set("web", count=1, image=image)
    assert images_of(imaged.group()) == (image, [image])
    assert [name for name in imaged.operations if "Image" in name] == []


@FAMILIES
@pytest.mark.parametrize("flexible", [False, True])
def test_machines_under_an_alias_show_what_each_booted_from(imaged, alias, prefix, flexible):
    old, new = f"{prefix}1.9.0", f"{prefix}1.10.0"
    imaged.azure.publish_image(old)
    web = imaged.azure.add_scale_set("web", count=1, image=alias, flexible=flexible)
    imaged.azure.publish_image(new, age=DAY)
    imaged.perform(Resize(1, 2))
    assert images_of(imaged.group()) == (new, [old, new])
    assert [machine.image for machine in web.machines] == [old, new]


@pytest.mark.parametrize(
    "traits",
    [
        {"excluded": True},
        {"excluded_in": ["westeurope"]},
        {"regions": ["northeurope"]},
        {"state": "Creating"},
        {"state": "Failed"},
    ],
    ids=str,
)
def test_a_version_that_is_not_offered_is_neither_latest_nor_a_release(imaged, traits):
    imaged.azure.publish_image(gallery_image("1.0.0"), state="Updating")
    imaged.azure.publish_image(gallery_image("2.0.0"), **traits)
    imaged.azure.add_scale_set("web", count=1, image=GALLERY)
    group = imaged.group()
    assert images_of(group) == (gallery_image("1.0.0"), [gallery_image("1.0.0")])
    releases = imaged.scale_sets.releases(group, gallery_image("1.0.0"), FOLLOW)
    assert [each.id for each in releases.images] == [gallery_image("1.0.0")]


def test_an_alias_that_cannot_be_resolved_is_unknown(imaged):
    imaged.azure.add_scale_set("web", count=1, image=LATEST)
    imaged.azure.denied.add(LIST_MARKETPLACE)
    group = imaged.group()
    assert images_of(group) == (None, [IMAGES[2]])
    assert f"{LATEST} can't be read. Grant {LIST_MARKETPLACE} to" in group.unknown["image"]
    asks, other = query("web", fields=["image"]), query("web")
    assert imaged.scale_sets.observe([asks, other])[other].named["web"].unknown == {}
    with pytest.raises(AccessDenied, match=LIST_MARKETPLACE):
        imaged.scale_sets.preflight(group, to_image(IMAGES[0]), 1)
    imaged.azure.denied.clear()
    for image in IMAGES:
        imaged.azure.images.find(image).deprecation = "Deprecated"
    assert images_of(imaged.group()) == (None, [IMAGES[2]])
    assert "no version that can be the latest in westeurope" in imaged.group().unknown["image"]


@pytest.mark.parametrize(
    ("statuses", "cause"),
    [((429, 500, 503), "tried again"), ((401,), "credentials"), ((404,), "doesn't exist"), ((400,), "fails")],
)
def test_each_kind_of_failure_of_an_alias_has_one_reason(imaged, statuses, cause):
    imaged.azure.add_scale_set("web", count=0, image=LATEST)
    assert imaged.group().unknown == {}
    reasons = set()
    for status in statuses:
        imaged.network.faults.inject(status, operation="ListImageVersions", times=None)
        reasons.add(imaged.group().unknown["image"])
        imaged.network.faults.clear()
        imaged.clock.advance(600)
    [why] = reasons
    assert LATEST in why
    assert cause in why


def test_a_model_without_an_image_says_so():
    [unknown] = model_images(None, [{"id": "web", "location": "westeurope", "properties": {}}]).values()
    assert "has no VM profile that names" in unknown.why


def test_images_cost_one_request_for_each_alias_and_only_when_asked_for(bench):
    bench.azure.publish_image(gallery_image("1.0.0"))
    for number in range(30):
        image = (LATEST, LATEST.upper(), GALLERY, IMAGES[0], MANAGED)[number % 5]
        bench.azure.add_scale_set(f"web{number}", count=1, image=image, flexible=number % 2)

    def read(*fields):
        start = len(bench.operations)
        asked = [query(f"web{number}", fields=fields) for number in range(30)]
        groups = [group for each in bench.scale_sets.observe(asked).values() for group in each.named.values()]
        return groups, sorted(bench.operations[start:])

    (plain, usual), (groups, requests) = read(), read("image")
    assert requests == sorted([*usual, *["ListImageVersions"] * 2])
    assert "ListImageVersions" not in usual
    assert all(group.extra["image"] for group in groups)
    assert not any(holder.extra for group in plain for holder in (group, *group.nodes))


def test_of_two_queries_for_one_group_only_the_one_that_asks_has_the_image(bench):
    bench.azure.add_scale_set("vmss-1", count=1, tags={"poolwarden-pool": "web"})
    searching, plain = query("web", search=True, fields=["image"]), query("vmss-1")
    found = bench.scale_sets.observe([searching, plain])
    assert images_of(found[searching].tagged[0]) == (IMAGES[0], [IMAGES[0]])
    group = found[plain].named["vmss-1"]
    assert (group.extra, group.nodes[0].extra) == ({}, {})


def test_describing_takes_one_listing_for_each_family(bench):
    bench.azure.add_scale_set("web")
    dated = [gallery_image("1.2.3"), gallery_image("1.10.0"), f"{SHARED}/2.0.0"]
    for image in (*dated, MANAGED):
        bench.azure.publish_image(image, age=DAY)
    absent = [
        f"{SERVER}:9.9.9",
        "no:such:sku:1.0.0",
        gallery_image("1.0.0", subscription="other"),
        "ami-0a",
        LATEST,
    ]
    found = bench.scale_sets.describe_images(
        bench.group(), [IMAGES[0].upper(), IMAGES[1], *dated, MANAGED, *absent]
    )
    yesterday = bench.clock.now() - DAY
    assert isinstance(bench.scale_sets, Images)
    assert {text: (image.rank, image.published) for text, image in found.items()} == {
        IMAGES[0].upper(): ((24, 4, 202510010), None),
        IMAGES[1]: ((24, 4, 202511050), None),
        dated[0]: ((1, 2, 3), yesterday),
        dated[1]: ((1, 10, 0), yesterday),
        dated[2]: ((2, 0, 0), yesterday),
        MANAGED: ((), None),
    }
    assert bench.operations.count("ListImageVersions") == 5


def test_releases_leave_out_what_is_deprecated_or_past_its_end(bench):
    bench.azure.add_scale_set("web")
    now = bench.clock.now()
    bench.azure.publish_image(f"{SERVER}:25.0.0", deprecation="Deprecated")
    bench.azure.publish_image(gallery_image("1.0.0"), end_of_life=now - 1)
    bench.azure.publish_image(gallery_image("2.0.0"), age=DAY, end_of_life=now + DAY)
    marketplace, gallery = (
        bench.scale_sets.releases(bench.group(), image, FOLLOW)
        for image in (IMAGES[0], gallery_image("1.0.0"))
    )
    assert ([each.id for each in marketplace.images], marketplace.only_current) == (list(IMAGES), False)
    assert [(each.id, each.published) for each in gallery.images] == [(gallery_image("2.0.0"), now - DAY)]


def test_a_source_is_a_family_in_a_region(bench):
    for name in ("web", "api", "far"):
        added = bench.azure.add_scale_set(name)
    added.region = "North Europe"
    web, api, far = map(bench.group, ("web", "api", "far"))
    requests = len(bench.operations)
    for one, other, name in (
        (IMAGES[0], IMAGES[1].lower(), SERVER),
        (*map(gallery_image, ("1.0", "2.0")), "node"),
    ):
        sources = [
            bench.scale_sets.image_source(*each, FOLLOW) for each in ((web, one), (api, other), (far, one))
        ]
        assert sources[0].key == sources[1].key != sources[2].key
        assert sources[0].name == sources[2].name == name
    with pytest.raises(PoolwardenError, match="node-1 is a managed image, which has no versions"):
        bench.scale_sets.image_source(web, MANAGED, FOLLOW)
    assert len(bench.operations) == requests


@pytest.mark.parametrize("name", ["a?b=1", "a#b", "a%2fb", "{é}"])
def test_the_parts_of_an_id_stay_text_in_a_url(bench, name):
    bench.azure.add_scale_set("web")
    images = [
        f"{name}:b:c:1.0.0",
        gallery_image("1.0.0", name),
        f"/SharedGalleries/{name}/Images/b/Versions/1.0.0",
    ]
    for image in images:
        bench.azure.publish_image(image)
        assert bench.scale_sets.preflight(bench.group(), to_image(image), 1) == []
    assert list(bench.scale_sets.describe_images(bench.group(), images)) == images


@pytest.mark.parametrize("image", ["..:b:c:1.0.0", gallery_image("1.0.0", ".."), LATEST])
def test_what_is_no_exact_image_is_never_asked_for(bench, image):
    bench.azure.add_scale_set("web")
    [objection] = bench.scale_sets.preflight(bench.group(), to_image(image), 1)
    assert "is not an exact image" in objection
    assert [name for name in bench.operations if "Image" in name] == []


@pytest.mark.parametrize("bodies", [False, True])
def test_who_changed_the_image(imaged, bodies):
    imaged.azure.activity_log.bodies = bodies
    web = imaged.azure.add_scale_set("web")
    web.set_image(IMAGES[1])
    assert said(answer(imaged, asking(imaged, LOCATION, "image"))) == (DANA, "the portal")
    with web.console(SAM, "cli"):
        web.set_sku(LARGE)
    assert said(answer(imaged, asking(imaged, LOCATION, "image"))) == (
        (DANA, "the portal") if bodies else None
    )


def test_a_patch_of_the_version_alone_keeps_a_later_writer_from_being_named(imaged):
    imaged.azure.activity_log.bodies = True
    web = imaged.azure.add_scale_set("web")
    version = {"imageReference": {"version": reference_to(IMAGES[1])["version"]}}
    patch = {"properties": {"virtualMachineProfile": {"storageProfile": version}}}
    caller = {"caller": SAM, "httpRequest": {"method": "PATCH"}}
    imaged.azure.activity_log.record(web.id, "Microsoft.Compute/virtualMachineScaleSets/write", caller, patch)
    web.take_image(IMAGES[1])
    imaged.clock.advance(10)
    web.set_sku(LARGE)
    assert answer(imaged, asking(imaged, LOCATION, "image")) is None


def test_nobody_is_blamed_for_a_release_under_an_alias(imaged):
    imaged.azure.add_scale_set("web", image=LATEST).set_sku(LARGE)
    imaged.azure.publish_image(f"{SERVER}:25.0.0")
    assert answer(imaged, asking(imaged, LOCATION, "image")) is None
