"""What a new image does to an Auto Scaling group and its template, and what rules one out."""

import pytest

from bot.core.errors import Refused
from bot.core.model.steps import Create, DeleteUnusedTemplates, UpdateModel
from bot.sandbox.aws.resources import ARM_IMAGE, IMAGE_ALIAS, IMAGES
from tests.support.aws import HERE, SPOT, to_image

OLD, NEW, NEWEST = IMAGES
M6I, SUBNETS = UpdateModel(("m6i.large",)), UpdateModel(subnets=("subnet-0c3",))
MIXED = ["m5.large", "c5.large"]


def following(bench, **options):
    web = bench.aws.add_asg("web", count=0, version="$Latest", **options)
    return web, web.template


def problems(bench, model):
    return bench.asg.preflight(bench.group(), model, 1)


def effects(bench, model):
    return " ".join(bench.asg.side_effects(bench.group(), model))


def change(bench, model):
    assert problems(bench, model) == []
    bench.perform(model)
    bench.perform(DeleteUnusedTemplates())


def launched(web):
    web.autoscale_up()
    assert web.launch_failures == []
    return web.machines[-1].sku, web.machines[-1].image


@pytest.mark.parametrize("image", [OLD, IMAGE_ALIAS])
@pytest.mark.parametrize("sku", ["m5.large", MIXED], ids=["plain", "mixed"])
def test_a_new_image_takes_a_copy_and_the_old_one_returns_to_the_template(imaged, sku, image):
    web, template = following(imaged, sku=sku, image=image)
    before = dict(template.data("1")), list(web.overrides)
    assert f"will be copied, because it doesn't give image {NEW}" in effects(imaged, to_image(NEW))
    assert ("won't follow" in effects(imaged, to_image(NEW))) == (image == IMAGE_ALIAS)
    for wanted in (NEW, NEWEST):
        change(imaged, to_image(wanted))
        assert (launched(web)[1], web.copies()) == (wanted, [web.template])
        assert web.template.data("1") == template.data("1") | {"ImageId": wanted}
    assert "back to launch template web" in effects(imaged, to_image(OLD))
    change(imaged, to_image(OLD))
    assert (web.template, web.version, web.copies()) == (template, "$Latest", [])
    assert (template.versions, web.overrides) == ({1: before[0]}, before[1])


def test_the_image_that_the_template_gives_takes_no_write(imaged):
    following(imaged, image=IMAGE_ALIAS)
    change(imaged, to_image(OLD))
    assert imaged.writes == []


def test_a_group_returns_to_a_template_that_has_caught_up(imaged):
    web, template = following(imaged)
    change(imaged, to_image(NEW))
    template.add_version(ImageId=NEWEST)
    change(imaged, to_image(NEWEST))
    assert (web.template, web.copies()) == (template, [])


def test_a_policy_without_overrides_gets_none(imaged):
    web, _ = following(imaged)
    web.distribution = {"OnDemandBaseCapacity": "1"}
    assert "overrides" not in effects(imaged, to_image(NEW))
    change(imaged, to_image(NEW))
    assert (web.overrides, web.distribution["OnDemandBaseCapacity"], launched(web)[1]) == ([], "1", NEW)


def test_graviton_is_one_update_and_so_is_the_way_back(imaged):
    web, template = following(imaged)
    assert "Change `sku` or `image`" in problems(imaged, UpdateModel(("m6g.large",)))[0]
    imaged.perform(to_image(ARM_IMAGE, "m6g.large"))
    assert imaged.writes == ["CreateLaunchTemplate", "UpdateAutoScalingGroup"]
    assert launched(web) == ("m6g.large", ARM_IMAGE)
    change(imaged, to_image(OLD, "m5.large"))
    assert (web.template, web.distribution, web.copies()) == (template, None, [])


def test_without_an_image_the_way_to_graviton_names_the_field(bench):
    following(bench)
    assert "change `image` along with `sku`" in problems(bench, UpdateModel(("m6g.large",)))[0]


@pytest.mark.parametrize("fields", [("image",), ()], ids=["managed", "dropped"])
@pytest.mark.parametrize("origin_gone", [False, True])
def test_later_changes_keep_the_image(imaged, fields, origin_gone):
    web, template = following(imaged)
    change(imaged, to_image(NEW))
    imaged.fields = fields
    template.add_version(ImageId=NEWEST, KeyName="new")
    if origin_gone:
        del imaged.region.templates["web"]
    for model in (M6I, SUBNETS, UpdateModel(tuple(MIXED))):
        change(imaged, model)
        assert launched(web)[1] == NEW
    assert ("KeyName" in web.template.data("1")) != origin_gone


def test_a_managed_image_is_kept_on_a_copy_that_was_made_for_a_type(imaged):
    web, template = following(imaged)
    template.data("1").update(SPOT)
    change(imaged, M6I)
    template.add_version(ImageId=NEW)
    change(imaged, SUBNETS)
    assert launched(web) == ("m6i.large", OLD)


def test_a_copy_is_outdated_only_by_more_than_an_image(imaged):
    _, template = following(imaged)
    change(imaged, to_image(NEW))
    template.add_version(ImageId=NEWEST)
    assert imaged.group().outdated is None
    template.add_version(KeyName="new")
    assert "now version 3. The next change of sku, subnets or image" in imaged.group().outdated
    change(imaged, SUBNETS)
    assert imaged.group().outdated is None


def test_a_pinned_image_that_no_spec_names_is_reported_once_the_template_moves(imaged):
    _, template = following(imaged)
    change(imaged, to_image(NEW))
    imaged.fields = ()
    assert imaged.group().outdated is None
    template.add_version(ImageId=NEWEST)
    assert f"keeps image {NEW}. To follow the template again" in imaged.group().outdated


@pytest.mark.parametrize("deregistered", [False, True])
def test_the_root_disks_settings_follow_the_root_device(imaged, deregistered):
    web, template = following(imaged)
    root, data = template.data("1")["BlockDeviceMapping"]
    root["Ebs"]["SnapshotId"] = imaged.region.images[OLD].snapshot
    imaged.region.images[NEW].root_device = "/dev/sda1"
    if deregistered:
        del imaged.region.images[OLD]
    said = effects(imaged, to_image(NEW))
    assert "from /dev/xvda to /dev/sda1" in said and "drops snapshot" in said
    imaged.region.images[NEW].size = 81
    assert "root disk of 81 GiB" in problems(imaged, to_image(NEW))[0]
    imaged.region.images[NEW].size = 80
    change(imaged, to_image(NEW))
    moved = {"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": "80"}}
    assert (web.template.data("1")["BlockDeviceMapping"], launched(web)[1]) == ([moved, data], NEW)


def test_a_template_that_maps_both_root_devices_keeps_both(imaged):
    web, template = following(imaged)
    disks = template.data("1")["BlockDeviceMapping"]
    disks.append({"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": "30"}})
    imaged.region.images[NEW].root_device = "/dev/sda1"
    assert "/dev/xvda becomes an extra disk" in effects(imaged, to_image(NEW))
    change(imaged, to_image(NEW))
    assert web.template.data("1")["BlockDeviceMapping"] == disks


@pytest.mark.parametrize("by_template", [False, True])
def test_an_override_with_another_image_of_its_own_is_refused(imaged, by_template):
    web, _ = following(imaged, sku=MIXED)
    specification = {"LaunchTemplateId": imaged.aws.add_template("own").id, "Version": "1"}
    web.overrides[1] |= {"LaunchTemplateSpecification": specification} if by_template else {"ImageId": OLD}
    assert "override for c5.large" in problems(imaged, to_image(NEW))[0]
    with pytest.raises(Refused, match=f"gives {OLD} and not {NEW}"):
        imaged.perform(to_image(NEW))
    assert imaged.writes == []
    change(imaged, to_image(NEW, "m5.large"))
    assert launched(web) == ("m5.large", NEW)


def test_no_node_is_replaced_for_an_image_while_the_groups_own_is_unknown(imaged):
    following(imaged, image=IMAGE_ALIAS)
    imaged.aws.denied.add("ssm:GetParameters")
    assert "can't tell which image web launches" in problems(imaged, to_image(NEW))[0]


def creation(model):
    model = UpdateModel(model.sku, ("subnet-0a1",), extra=model.extra)
    return Create(HERE, "api", {}, 1, model, blueprint={"launchTemplate": "web"})


@pytest.mark.parametrize(
    ("traits", "words"),
    [
        (None, "doesn't exist in this region"),
        ({"state": "pending"}, "is pending, not available. Wait"),
        ({"state": "disabled"}, "Enable it"),
        ({"architecture": "arm64"}, "architecture of m4.large is x86_64"),
        ({"boot_mode": "uefi"}, "boot mode of m4.large is legacy-bios"),
        ({"virtualization": "paravirtual"}, "virtualization of m4.large is hvm"),
        ({"size": 100}, "root disk of 100 GiB, and the launch template gives /dev/xvda 80 GiB"),
    ],
)
def test_preflight_refuses_what_ec2_would_not_launch(imaged, traits, words):
    web, _ = following(imaged, sku="m4.large")
    image = imaged.aws.region(*(() if traits else ["us-east-1"])).publish_image("ami-0bad")
    vars(image).update(traits or {})
    (problem,) = problems(imaged, to_image(image.id))
    assert words in problem and "`image`" in problem
    assert imaged.asg.preflight_create(creation(to_image(image.id, "m4.large"))) == [problem]
    web.set_image(image.id)
    web.autoscale_up()
    assert web.launch_failures and not web.machines


def test_a_deprecated_image_is_only_warned_of(imaged):
    following(imaged)
    image = imaged.region.images[NEW]
    image.owner, image.deprecated_at = "111122223333", imaged.clock.now() + 60
    assert "deprecated" not in effects(imaged, to_image(NEW))
    imaged.clock.advance(60)
    assert f"{NEW} has been deprecated since 2026-01-14" in effects(imaged, to_image(NEW))
    assert problems(imaged, to_image(NEW)) == []


@pytest.mark.parametrize(("sku", "image", "copies"), [("m6i.large", OLD, 0), ("m6g.large", ARM_IMAGE, 1)])
def test_a_new_group_gets_its_image(bench, sku, image, copies):
    bench.aws.add_template("web")
    step = creation(to_image(image, sku))
    assert bench.asg.preflight_create(step) == []
    bench.create(step)
    api = bench.fleet.group("api")
    assert (launched(api), len(api.copies())) == ((sku, image), copies)
