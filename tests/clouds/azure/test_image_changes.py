"""Giving a scale set another image: the write, what preflight refuses, and what the plan warns of."""

import pytest

from bot.core.errors import Refused
from bot.core.model.steps import Create, Resize, UpdateModel
from bot.sandbox.azure.image_rules import reference_of
from bot.sandbox.azure.images import ARM_IMAGE, IMAGES, gallery_image, reference_to
from bot.sandbox.azure.service import LOCATION, subnet_id
from bot.sandbox.clock import START
from tests.support.azure import ARM, COMMUNITY, LARGE, MANAGED, SHARED, images_of, to_image
from tests.support.situations import a_pool

LATEST = "Canonical:ubuntu-24_04-lts:server:latest"
OTHER, V1, V2 = "Acme:base:server:1.0.0", gallery_image("1.0.0"), gallery_image("2.0.0", "next")
PLAN = {"publisher": "acme", "product": "base", "name": "server"}
TRUSTED = {"securityProfile": {"securityType": "TrustedLaunch"}}
AUTOMATIC = {"upgradePolicy": {"automaticOSUpgradePolicy": {"enableAutomaticOSUpgrade": True}}}


def creation(bench, image, sku=None, **template):
    return Create(LOCATION, "new", {}, 1, to_image(image, sku), blueprint=bench.azure.template() | template)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (IMAGES[0], IMAGES[1]),
        (IMAGES[0], OTHER),
        (IMAGES[0], V1),
        (V1, IMAGES[0]),
        (V1, f"{SHARED}/1.0.0"),
        (f"{SHARED}/1.0.0", f"{COMMUNITY}/1.0.0"),
        (V1, MANAGED),
    ],
)
def test_the_model_changes_and_the_machines_stay(imaged, old, new):
    web = imaged.azure.add_scale_set("web", count=1, image=old)
    imaged.azure.publish_image(new)
    assert imaged.scale_sets.preflight(imaged.group(), to_image(new), 1) == []
    imaged.perform(to_image(new))
    imaged.perform(Resize(1, 2))
    assert reference_of(web.properties) == reference_to(new)
    assert images_of(imaged.group()) == (new, [old, new])


@pytest.mark.parametrize("flexible", [False, True])
def test_an_arm_size_its_image_and_a_subnet_are_one_write(imaged, flexible):
    web = imaged.azure.add_scale_set("web", flexible=flexible)
    [objection] = imaged.scale_sets.preflight(imaged.group(), UpdateModel((ARM,)), 1)
    assert "set image to one that suits the size" in objection
    model = UpdateModel((ARM,), (subnet_id("b"),), extra={"image": ARM_IMAGE})
    assert imaged.scale_sets.preflight(imaged.group(), model, 1) == []
    imaged.perform(model)
    assert imaged.writes == ["UpdateScaleSet"]
    assert (web.sku, web.subnets, web.launch_image(ARM)) == ((ARM,), model.subnets, ARM_IMAGE)


def test_an_alias_stays_while_it_gives_the_image_and_is_pinned_otherwise(imaged):
    web = imaged.azure.add_scale_set("web", image=LATEST)
    assert imaged.scale_sets.side_effects(imaged.group(), to_image(IMAGES[2])) == []
    imaged.perform(to_image(IMAGES[2].lower(), LARGE))
    assert (web.sku, reference_of(web.properties)["version"]) == ((LARGE,), "latest")
    [effect] = imaged.scale_sets.side_effects(imaged.group(), to_image(IMAGES[1]))
    assert f"is pinned to {IMAGES[1]}" in effect
    imaged.perform(to_image(IMAGES[1]))
    assert reference_of(web.properties) == reference_to(IMAGES[1])


MISFITS = [
    (OTHER, {"deprecation": "Deprecated"}, {}, "is deprecated"),
    (
        OTHER,
        {"architecture": "Arm64"},
        {},
        "is x64, and Acme:base:server:1.0.0 is for Arm64. Set sku and image",
    ),
    (V2, {"architecture": "Arm64"}, {}, "next 2.0.0 is for Arm64"),
    (V2, {"regions": ["northeurope"]}, {}, "isn't replicated to westeurope. Add that region"),
    (V2, {"replicating": ["westeurope"], "state": "Updating"}, {}, "isn't ready in westeurope (replicating)"),
    (MANAGED, {"regions": ["northeurope"]}, {}, "of another region than westeurope"),
    (f"{SHARED}/1.0.0", {"regions": ["northeurope"]}, {}, "isn't found in westeurope"),
    (OTHER, {"os": "Windows"}, {}, "is Windows, and the scale set is Linux"),
    (V2, {"specialized": True}, {}, "is specialized. Choose a generalized image"),
    *(
        (image, {"disk_gib": 65}, {}, "needs an OS disk of 65 GiB")
        for image in (OTHER, V2, MANAGED, f"{SHARED}/1.0.0")
    ),
    (OTHER, {"generation": "V1"}, TRUSTED, "uses Trusted Launch"),
    (MANAGED, {}, TRUSTED, "uses Trusted Launch"),
    (V2, {"features": {"SecurityType": "TrustedLaunch"}}, {}, "needs Trusted Launch"),
    (OTHER, {"plan": PLAN}, {}, "takes the purchase plan acme:base:server, and the scale set has none"),
    (V2, {"plan": PLAN}, {}, "takes the purchase plan"),
]


@pytest.mark.parametrize(("image", "traits", "profile", "words"), MISFITS)
def test_preflight_refuses_what_azure_would(imaged, image, traits, profile, words):
    imaged.azure.add_scale_set("web", image=V1, properties={"virtualMachineProfile": profile})
    imaged.azure.publish_image(image, **traits)
    step = creation(imaged, image)
    step.blueprint["properties"]["virtualMachineProfile"] |= profile | {
        "storageProfile": {"osDisk": {"diskSizeGB": 64}}
    }
    [objection] = imaged.scale_sets.preflight(imaged.group(), to_image(image), 1)
    [on_creation] = imaged.scale_sets.preflight_create(step)
    assert words in objection
    assert words in on_creation
    with pytest.raises(Refused):
        imaged.perform(to_image(image))


@pytest.mark.parametrize(
    "image", [OTHER, V2, MANAGED, f"{COMMUNITY}/1.0.0", gallery_image("1.0.0", subscription="other")]
)
def test_a_missing_image(imaged, image):
    imaged.azure.add_scale_set("web", image=V1)
    [objection] = imaged.scale_sets.preflight(imaged.group(), to_image(image), 1)
    assert f"{image} isn't found in westeurope. Set image to one that `az " in objection
    assert imaged.scale_sets.preflight_create(creation(imaged, image)) == [objection]


@pytest.mark.parametrize(
    ("sku", "traits", "words"),
    [
        ("Standard_D2_v3", {}, "a generation V2 image"),
        ("Standard_D2s_v6", {"generation": "V1"}, "a generation V1 image"),
        ("Standard_D2s_v6", {"features": {"DiskControllerTypes": "SCSI"}}, "needs an image for NVMe disks"),
        ("Standard_D2s_v3", {"disk_gib": 51}, "holds 50 GiB of an ephemeral one"),
    ],
)
def test_the_image_must_suit_the_new_size(imaged, sku, traits, words):
    disk = {"diffDiskSettings": {"option": "Local"}, "diskSizeGB": None} if "disk_gib" in traits else {}
    imaged.azure.add_scale_set(
        "web", properties={"virtualMachineProfile": {"storageProfile": {"osDisk": disk}}}
    )
    imaged.azure.publish_image(OTHER, **traits)
    [objection] = imaged.scale_sets.preflight(imaged.group(), to_image(OTHER, sku), 1)
    assert words in objection


def test_a_purchase_plan_stays(imaged):
    for image in (OTHER, "Acme:base:server:2.0.0"):
        imaged.azure.publish_image(image, plan=PLAN)
    step = creation(imaged, OTHER, plan=PLAN)
    assert imaged.scale_sets.preflight_create(step) == []
    imaged.create(step)
    imaged.clock.advance(100)
    assert imaged.scale_sets.preflight(imaged.group("new"), to_image(image), 1) == []
    imaged.perform(to_image(image), "new")
    [objection] = imaged.scale_sets.preflight(imaged.group("new"), to_image(IMAGES[0]), 1)
    assert "takes no purchase plan, and the scale set has acme:base:server" in objection


def test_leaving_the_marketplace(imaged):
    imaged.azure.add_scale_set("web")
    imaged.azure.publish_image(MANAGED)
    imaged.azure.publish_image(V1)
    [objection] = imaged.scale_sets.preflight(imaged.group(), to_image(MANAGED), 1)
    assert "can't move a scale set from a marketplace image to a managed one" in objection
    assert imaged.scale_sets.preflight_create(creation(imaged, MANAGED)) == []
    [effect] = imaged.scale_sets.side_effects(imaged.group(), to_image(V1))
    assert "Azure may refuse" in effect
    imaged.azure.refuses_image_type_change = True
    with pytest.raises(Refused, match="may not be changed"):
        imaged.perform(to_image(V1))


def test_automatic_os_upgrades_rule_out_pinning(imaged):
    imaged.azure.add_scale_set("web", image=LATEST, properties=AUTOMATIC)
    assert imaged.scale_sets.preflight(imaged.group(), to_image(IMAGES[2]), 1) == []
    [objection] = imaged.scale_sets.preflight(imaged.group(), to_image(IMAGES[1]), 1)
    assert "Turn enableAutomaticOSUpgrade off" in objection


@pytest.mark.parametrize(
    ("old", "new", "traits", "effects"),
    [
        (
            IMAGES[0],
            OTHER,
            {"deprecation": "ScheduledForDeprecation", "end_of_life": START + 86_400},
            ["deprecated on 2026-01-15"],
        ),
        (V1, V2, {"end_of_life": START - 86_400}, ["reached its end of life on 2026-01-13"]),
        (V1, V2, {"end_of_life": START + 86_400, "excluded": True}, []),
    ],
)
def test_an_ageing_image_is_allowed_with_a_warning(imaged, old, new, traits, effects):
    imaged.azure.add_scale_set("web", image=old)
    imaged.azure.publish_image(new, **traits)
    assert imaged.scale_sets.preflight(imaged.group(), to_image(new), 1) == []
    said = imaged.scale_sets.side_effects(imaged.group(), to_image(new))
    assert all(words in effect for words, effect in zip(effects, said, strict=True))


def test_a_new_set_takes_the_specs_image_and_still_matches_its_template(imaged):
    imaged.azure.publish_image(V1)
    step = creation(imaged, V1)
    imaged.create(step)
    group = imaged.group("new")
    assert images_of(group) == (V1, [V1])
    differences = [
        imaged.scale_sets.unlike_blueprint(group, a_pool(blueprint=step.blueprint, extra=extra))
        for extra in ({"image": V1}, {})
    ]
    assert differences[0] is None
    assert "imageReference" in differences[1]


@pytest.mark.parametrize(
    ("traits", "words"),
    [
        ({"architecture": "Arm64"}, "CPU Architecture"),
        ({"generation": "V1"}, "Generation"),
        ({"disk_gib": 99}, "disk size"),
    ],
)
def test_a_release_that_does_not_fit_fails_the_next_launch(imaged, traits, words):
    imaged.azure.add_scale_set("web", sku="Standard_D2s_v6", count=1, image=LATEST)
    imaged.azure.publish_image(LATEST.replace("latest", "25.0.0"), **traits)
    imaged.perform(Resize(1, 2))
    assert words in imaged.scale_sets.launch_failure(imaged.group(), 0)
