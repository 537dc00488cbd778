"""An agent pool's image: AKS moves it to the latest only, and runs that upgrade itself."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bot.clouds.azure.aks_cluster import AksCluster
from bot.clouds.azure.image_reference import ImageReference
from bot.clouds.azure.node_images import booted_from, on_architecture
from bot.core.errors import PoolwardenError, Refused, TemporaryError
from bot.core.model.images import ImageUpdates
from bot.core.model.steps import Create, Resize, Tag, UpdateModel
from bot.core.ports.images import Images
from bot.sandbox.azure.images import NODE_IMAGES, WINDOWS_NODE_IMAGE, node_image_id
from bot.sandbox.azure.service import AKS_LOCATION
from tests.support.authors import DANA, SAM, answer, asking, said
from tests.support.azure import ARM, LARGE, SMALL, images_of, query, to_image
from tests.support.kinds import AKS, creatable

OLD, NEW, NEWEST = NODE_IMAGES
NEW_ON_ARM = "AKSUbuntu-2204gen2arm64containerd-202512.18.0"
WEB, FOLLOW = ("web", AKS_LOCATION), ImageUpdates()


@pytest.fixture
def web(imaged):
    """On the old image, with a new one out."""
    pool = imaged.azure.add_agent_pool("web", settings={"orchestratorVersion": "1.32.4"})
    imaged.azure.publish_node_image(NEW)
    return pool


def objections(bench, model):
    return bench.agent_pools.preflight(bench.group(*WEB), model, 0)


def successor(bench, model):
    return Create(AKS_LOCATION, "next", {}, 1, model, like=bench.group(*WEB))


def test_reading_images_costs_no_request(bench):
    bench.azure.add_agent_pool("web", count=1)
    bench.azure.add_agent_pool("win", count=1, settings={"osType": "Windows"})
    plain, usual = bench.group(*WEB), bench.operations
    asked = query(*WEB, fields=["image"])
    assert images_of(bench.agent_pools.observe([asked])[asked].named["web"]) == (OLD, [OLD])
    assert (bench.operations, plain.extra, plain.nodes[0].extra) == (usual * 2, {}, {})
    bench.fields = ["image"]
    assert images_of(bench.group("win", AKS_LOCATION)) == (WINDOWS_NODE_IMAGE, [WINDOWS_NODE_IMAGE])


@pytest.mark.parametrize("image", [OLD, WINDOWS_NODE_IMAGE, "AKSAzureLinux-V3gen2-202601.07.0"])
def test_a_node_of_another_family_than_its_pool(image):
    vm, model = (ImageReference.parse(node_image_id(each)) for each in (image, NEW_ON_ARM))
    assert booted_from(vm, model, NEW_ON_ARM) == image


def test_aks_reimages_the_nodes_over_time(imaged, web):
    group = imaged.group(*WEB)
    assert "image" in group.mutable & group.self_upgrade.fields
    assert objections(imaged, to_image(NEW.lower())) == []
    [effect] = imaged.agent_pools.side_effects(group, to_image(NEW))
    assert "AKS runs the image upgrade itself, with its own drain" in effect
    imaged.perform(to_image(NEW), *WEB)
    imaged.clock.advance(300)
    assert (images_of(imaged.group(*WEB)), imaged.group(*WEB).busy) == ((NEW, [NEW, OLD, OLD, NEW]), True)
    imaged.clock.advance(700)
    imaged.perform(to_image(NEW), *WEB)
    assert (images_of(imaged.group(*WEB)), imaged.writes) == ((NEW, [NEW] * 3), ["UpgradeNodeImage"])


def test_a_failed_upgrade_shows_in_the_nodes(imaged, web):
    web.upgrade_fails_after = 1
    imaged.perform(to_image(NEW), *WEB)
    imaged.clock.advance(1000)
    group = imaged.group(*WEB)
    assert (images_of(group), group.busy) == ((NEW, [NEW, OLD, OLD, NEW]), False)
    assert "UpgradeFailed" in group.self_upgrade.failure


def test_a_failed_launch_is_no_failed_upgrade(imaged, web):
    imaged.fleet.out_of_stock.add(SMALL)
    imaged.perform(Resize(3, 4), *WEB)
    imaged.clock.advance(60)
    group = imaged.group(*WEB)
    assert (bool(group.failure), group.self_upgrade.failure) == (True, None)


def test_only_the_latest_is_taken_and_that_is_checked_again_before_any_write(imaged, web):
    [objection] = objections(imaged, to_image(NEWEST))
    assert (
        f"latest node image, {NEW}, and not to {NEWEST}. Set image to the latest, or back to {OLD}"
        in objection
    )
    imaged.azure.publish_node_image(NEWEST)
    with pytest.raises(Refused, match=NEWEST):
        imaged.perform(to_image(NEW, nodeLabels={"a": "b"}), *WEB)
    web.set_image(NEWEST)
    [objection] = objections(imaged, to_image(OLD))
    assert f"has already, and not to {OLD}. Set image back to {NEWEST}." in objection
    assert imaged.writes == []


def test_settings_go_first_and_no_put_names_an_image(imaged, web):
    imaged.azure.activity_log.bodies = True
    imaged.perform(to_image(NEW, upgradeSettings={"maxSurge": "3"}), *WEB)
    assert (imaged.writes, list(map(len, web.reimaged))) == (["PutAgentPool", "UpgradeNodeImage"], [3])
    imaged.clock.advance(1000)
    events = imaged.azure.activity_log.events(web.subscription, "eventTimestamp ge '2026-01-01T00:00:00Z'")
    [sent] = {entry.properties["requestbody"] for *_, entry in events if entry.properties}
    assert ("maxSurge" in sent, "nodeImageVersion" in sent) == (True, False)


def test_slow_settings_put_the_upgrade_off(imaged, web):
    imaged.fleet.boot_delay = 6000
    with pytest.raises(TemporaryError, match="only then upgrades its image"):
        imaged.perform(to_image(NEW, nodeLabels={"a": "b"}), *WEB)
    assert imaged.writes == ["PutAgentPool"]


def test_an_upgrade_does_not_take_the_pool_back_to_a_stale_count(imaged, web):
    web.resize_scale_set(5)
    imaged.clock.advance(100)
    imaged.perform(to_image(NEW), *WEB)
    imaged.clock.advance(2000)
    assert images_of(imaged.group(*WEB)) == (NEW, [NEW] * 5)


def test_a_new_version_brings_the_latest_image(imaged, web):
    version = UpdateModel(settings={"orchestratorVersion": "1.33"})
    [objection] = objections(imaged, version)
    assert objection.endswith(f"Set image to {NEW}.")
    with pytest.raises(Refused, match="also moves web"):
        imaged.perform(version, *WEB)
    assert objections(imaged, UpdateModel(settings={"nodeLabels": {"a": "b"}})) == []
    imaged.perform(to_image(NEW, **version.settings), *WEB)
    imaged.clock.advance(1000)
    assert (images_of(imaged.group(*WEB)), imaged.writes) == ((NEW, [NEW] * 3), ["PutAgentPool"])


def test_a_pool_that_does_not_manage_its_image_is_not_asked_about_it(imaged, web):
    imaged.fields = ()
    assert objections(imaged, UpdateModel(settings={"orchestratorVersion": "1.33"})) == []
    step = successor(imaged, UpdateModel((LARGE,)))
    assert imaged.agent_pools.preflight_create(step) == []
    imaged.create(step)
    assert "GetUpgradeProfile" not in imaged.operations


@pytest.mark.parametrize(("sku", "latest"), [(LARGE, NEW), (ARM, NEW_ON_ARM)])
def test_a_successor_is_born_on_the_latest_image(imaged, web, sku, latest):
    for model in (UpdateModel((sku,)), to_image(NEWEST, sku)):
        [objection] = imaged.agent_pools.preflight_create(successor(imaged, model))
        assert objection.endswith(f"Set image to {latest}.")
        assert objections(imaged, model) == [objection]
        with pytest.raises(Refused, match="successor of web"):
            imaged.create(successor(imaged, model))
    step = successor(imaged, to_image(latest, sku))
    assert imaged.agent_pools.preflight_create(step) == []
    imaged.create(step)
    assert images_of(imaged.group("next", AKS_LOCATION)) == (latest, [latest])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (to_image(NEW, osSKU="AzureLinux"), "another osSKU"),
        (to_image(NEW, enableFIPS=True), "another enableFIPS"),
        (to_image(NEW, creationData={"sourceResourceId": "/snapshots/a"}), "a snapshot"),
        (to_image(NEW, "Standard_D2_v3"), "a size of another Hyper-V generation"),
    ],
)
def test_a_successor_whose_image_cannot_be_known(imaged, web, model, cause):
    [objection] = imaged.agent_pools.preflight_create(successor(imaged, model))
    assert objection.startswith(f"With {cause}")
    assert "Take image out of the spec" in objection


@pytest.mark.parametrize(
    ("x64", "arm"),
    [
        (NEW, NEW_ON_ARM),
        ("AKSAzureLinux-V3gen2-1.0", "AKSAzureLinux-V3gen2arm64-1.0"),
        (WINDOWS_NODE_IMAGE, None),
    ],
)
def test_the_same_release_on_another_architecture(x64, arm):
    assert (on_architecture(x64, "Arm64"), on_architecture(arm or x64, "x64")) == (arm, x64)


def test_a_new_pool_is_checked_against_a_neighbour_of_its_family(imaged, web):
    def step(image):
        return Create(AKS_LOCATION, "new", {}, 1, to_image(image, SMALL))

    [objection] = imaged.agent_pools.preflight_create(step(OLD))
    assert objection.endswith(f"Set image to {NEW}.")
    assert imaged.agent_pools.preflight_create(step("AKSAzureLinux-V3gen2-202601.07.0")) == []
    imaged.create(step(NEW))
    assert images_of(imaged.group("new", AKS_LOCATION)) == (NEW, [NEW])


@pytest.mark.parametrize(
    ("image", "day"),
    [
        (NEW, (2025, 12, 18)),
        ("AKSUbuntu-1804-2021.03.29", (2021, 3, 29)),
        (WINDOWS_NODE_IMAGE, (2025, 12, 12)),
        ("AKSUbuntu-2204-202513.01.0", None),
        ("AKSFlatcar-gen2-4.5.6", None),
    ],
)
def test_the_date_is_in_the_version(imaged, web, image, day):
    group, requests = imaged.group(*WEB), len(imaged.operations)
    [described] = imaged.agent_pools.describe_images(group, [image, "latest"]).values()
    assert described.published == (day and datetime(*day, tzinfo=UTC).timestamp())
    assert len(imaged.operations) == requests


def test_pools_of_one_family_share_a_source(imaged, web):
    imaged.azure.add_agent_pool("api", aks_cluster="other", settings={"orchestratorVersion": "1.32.9"})
    imaged.azure.add_agent_pool("later")
    other = replace(AKS_LOCATION, cluster="other")
    groups = [imaged.group(*WEB), imaged.group("api", other), imaged.group("later", AKS_LOCATION)]
    one, same, later = (imaged.agent_pools.image_source(group, OLD, FOLLOW) for group in groups)
    assert isinstance(imaged.agent_pools, Images)
    assert one == same
    assert (one.key == later.key, later.name) == (False, "AKSUbuntu-2204gen2containerd")
    with pytest.raises(PoolwardenError, match="web doesn't run AKSUbuntu-2204gen2arm64containerd"):
        imaged.agent_pools.image_source(groups[0], NEW_ON_ARM, FOLLOW)
    releases = imaged.agent_pools.releases(groups[0], OLD, FOLLOW)
    assert [(each.id, each.rank) for each in releases.images] == [(NEW, (202512, 18, 0))]
    assert (releases.only_current, imaged.operations.count("GetUpgradeProfile")) == (False, 1)


def test_only_whoever_asked_for_an_upgrade_is_named(imaged, web):
    imaged.clock.advance(10)
    imaged.perform(Tag({"a": "b"}), *WEB)
    web.set_image(NEW)
    assert said(answer(imaged, asking(imaged, AKS_LOCATION, "image"))) == (DANA, "the portal")
    since = imaged.clock.now()
    web.take_image(NEWEST)  # as AKS's upgrade channel might, with no event
    with web.console(SAM, "cli"):
        web.tags["team"] = "a"
    assert answer(imaged, asking(imaged, AKS_LOCATION, "image", after=since)) is None


def test_a_pool_without_a_node_image_version_says_so(imaged, web):
    cluster = AksCluster(imaged.clients, AKS_LOCATION)
    pools = cluster.pools()
    del pools["web"]["properties"]["nodeImageVersion"]
    group = cluster.groups(cluster.read(), pools, ["web"], ["web"])["web"]
    assert group.extra == {"image": None}
    assert "AKS gives no node image version" in group.unknown["image"]


@pytest.mark.sweep
def test_a_plan_notes_a_new_pool_whose_image_cannot_be_checked(rig):
    place = creatable(AKS, rig)
    rig.write_spec(AKS, "arm", **place, count=1, sku=ARM, image=NEW_ON_ARM)
    rig.write_spec(AKS, "checked", **place, count=1, image=AKS.offer(rig.sandbox, NEWEST))
    rig.write_spec(AKS, "plain", **place, count=1)
    arm, checked, plain = map(rig.plan, ("arm", "checked", "plain"))
    assert {arm.status, checked.status, plain.status} == {"pending"}
    [note] = arm.notes
    assert f"will boot from AKS's latest node image. If that isn't {NEW_ON_ARM}," in note
    assert checked.notes == plain.notes == ()
