"""`import aws --image` and `import azure --image`."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from bot.app.importing import with_images
from bot.app.spec_importer import Candidate
from bot.core.errors import PoolwardenError
from bot.core.model.pool import Location, Provider
from bot.core.ports.cloud import Matches
from bot.specs.from_group import Extras, spec_from_group
from tests.support import kinds
from tests.support.importing import AWS, AZURE
from tests.support.situations import a_group, nodes

IRELAND, OHIO = Location(Provider.AWS, "eu-west-1"), Location(Provider.AWS, "us-east-2")


def group(name="web", location=IRELAND, **more):
    return replace(a_group(location=location, sku=None, subnets=None, **more), id=name, name=name)


def test_only_the_groups_to_import_are_read_and_all_at_once():
    answers = {
        "web": Matches({"web": group(extra={"image": "ami-1"})}),
        "vague": Matches({"vague": group("vague", extra={"image": None})}),
        "gone": Matches(),
        **dict.fromkeys(("far", "further"), PoolwardenError("Denied.")),
    }
    calls = []

    def observe(queries):
        calls.append({query.fields for query in queries})
        return {query: answers[query.names[0]] for query in queries}

    ports = SimpleNamespace(
        cloud=lambda provider: SimpleNamespace(observe=observe), progress=SimpleNamespace(phase=print)
    )
    candidates = [Candidate(group(name, OHIO if name[0] == "f" else IRELAND)) for name in answers]
    (web, vague, *skipped), failures = with_images(
        ports, [*candidates, Candidate(group("old"), skip="known")]
    )

    assert calls == [{frozenset({"image"})}]
    assert (web.group.extra, web.why_no_image) == ({"image": "ami-1"}, None)
    assert "doesn't show one exact image" in vague.why_no_image
    assert [each.skip for each in skipped] == [
        "it was deleted during the import",
        *["its image can't be read"] * 2,
        "known",
    ]
    assert failures == [f"The images in {OHIO} can't be read: Denied."]


@pytest.mark.parametrize(
    ("image", "booted", "line"),
    [
        ("ami-1", "ami-1", "image: ami-1"),
        ("ami-2", "ami-1", "# image is left out, so unmanaged: 3 nodes still on ami-1."),
        ("x", "x", "# image is left out, so unmanaged: x isn't an exact image that a spec can hold."),
    ],
)
def test_an_image_is_written_only_if_the_pool_is_then_in_sync(image, booted, line):
    held = group(extra={"image": image}, nodes=nodes(3, extra={"image": booted}))
    assert line in spec_from_group("web", held).splitlines()


def test_another_fault_still_loses_the_spec():
    with pytest.raises(ValueError, match="starts or ends with a space"):
        spec_from_group("web", group("web ", extra={"image": "ami-1"}))


@pytest.mark.parametrize(
    ("location", "key", "image"),
    [
        (Location(Provider.EKS, "eu-west-1", cluster="c"), "releaseVersion", "1.33.0-20250519"),
        (
            Location(Provider.AKS, subscription="s", resource_group="g", cluster="c"),
            "nodeImageVersion",
            "AKSUbuntu-2204-202501.12.0",
        ),
    ],
)
def test_the_setting_that_means_the_same_is_never_written(location, key, image):
    held = group(location=location, extra={"image": image}, settings={key: image})
    text = spec_from_group("web", held, Extras(settings=True))
    assert f"\nimage: {image}\n" in text.replace('"', "") and key not in text


@pytest.mark.sweep
def test_every_kind_of_group_is_in_sync_with_its_image(rig, run, imported):
    every = (*kinds.IN_PLACE, *kinds.MANAGED)
    groups = {kind.name: kind.add(rig.sandbox, kind.name, count=2) for kind in every}
    for command in (AWS, AZURE):
        plain, full = (run(*command, "--dry-run", *flag).out.splitlines() for flag in ([], ["--image"]))
        assert [line for line in full if not line.startswith("image: ")] == plain

    with rig.invariants.no_writes():
        pools = imported(*AWS, "--image", "--settings") | imported(*AZURE, "--image", "--settings")

    for name, held in groups.items():
        assert {machine.image.lower() for machine in held.machines} == {pools[name].extra["image"].lower()}
