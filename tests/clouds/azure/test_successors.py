"""What an agent pool's successor inherits, what is corrected, and what is said about it."""

import pytest

from bot.core.model.steps import Create, UpdateModel
from bot.sandbox.azure.arm import resource_id
from bot.sandbox.azure.service import AKS_LOCATION
from bot.sandbox.azure.views import default_properties
from tests.support.azure import CPU_TAG, GPU, LARGE, SMALL, TYPE_TAG

WITH_DISK, WITH_SMALL_DISK = "Standard_D8ds_v5", "Standard_D2ds_v5"
SPOT = {"scaleSetPriority": "Spot", "scaleSetEvictionPolicy": "Delete", "spotMaxPrice": -1}


def creation(bench, sku=None, patch=None, spec=None):
    model = UpdateModel(sku=sku and (sku,), settings=patch or {})
    like = bench.group("work", AKS_LOCATION)
    return Create(AKS_LOCATION, "next", {}, 1, model, like=like, named_settings=spec or {})


def succeed(bench, *change, **named):
    """The successor, and what a plan would have said of it."""
    step = creation(bench, *change, **named)
    assert not bench.agent_pools.preflight_create(step)
    bench.create(step)
    return bench.fleet.group("next"), " ".join(bench.agent_pools.side_effects(step.like, step.model))


@pytest.mark.parametrize(
    ("gib", "sku", "disk", "said"),
    [
        (300, WITH_SMALL_DISK, ("Ephemeral", 75), True),
        (300, "Standard_D16ds_v5", ("Ephemeral", 600), True),
        (300, LARGE, ("Managed", 128), True),
        (100, WITH_SMALL_DISK, ("Managed", 100), True),
        (60, WITH_SMALL_DISK, ("Ephemeral", 60), False),
    ],
)
def test_an_ephemeral_disk_follows_the_size(bench, gib, sku, disk, said):
    bench.azure.add_agent_pool(
        "work", sku=WITH_DISK, settings={"osDiskType": "Ephemeral", "osDiskSizeGB": gib}
    )
    new, effects = succeed(bench, sku)
    assert (new.settings["osDiskType"], new.settings["osDiskSizeGB"]) == disk
    assert ("OS disk" in effects) is said


def test_a_disk_that_the_spec_names_is_kept_or_refused(bench):
    disk = {"osDiskType": "Ephemeral", "osDiskSizeGB": 300}
    bench.azure.add_agent_pool("work", sku=WITH_DISK, settings=disk)
    [objection] = bench.agent_pools.preflight_create(creation(bench, WITH_SMALL_DISK, spec=disk))
    assert "75 GiB" in objection and "osDiskSizeGB" in objection
    assert succeed(bench, "Standard_D16ds_v5", spec=disk)[0].settings["osDiskSizeGB"] == 300


def test_a_spot_successor_has_no_max_surge(bench):
    upgrades = {"maxSurge": "10%", "drainTimeoutInMinutes": 5}
    bench.azure.add_agent_pool("work", settings={"upgradeSettings": upgrades})
    [objection] = bench.agent_pools.preflight_create(
        creation(bench, None, SPOT, {"upgradeSettings": upgrades})
    )
    new, effects = succeed(bench, None, SPOT)
    assert new.settings["upgradeSettings"] == {"drainTimeoutInMinutes": 5}
    assert "maxSurge" in effects and "maxSurge" in objection


def test_a_regular_successor_has_no_spot_fields(bench):
    bench.azure.add_agent_pool("work", settings=SPOT)
    regular = {"scaleSetPriority": "Regular"}
    [objection] = bench.agent_pools.preflight_create(creation(bench, None, regular, {"spotMaxPrice": -1}))
    new, effects = succeed(bench, None, regular)
    assert new.settings.keys() & SPOT.keys() == {"scaleSetPriority"}
    assert "spotMaxPrice" in effects and "spotMaxPrice" in objection


@pytest.mark.parametrize(
    ("before", "after"), [("1.32.1", "1.32"), ("1.33.1", "1.33.2"), ("1.33.2", "1.33.2"), ("1.32", "1.32")]
)
def test_a_successor_keeps_the_minor_version_and_not_a_dropped_patch(bench, before, after):
    work = bench.azure.add_agent_pool("work", settings={"orchestratorVersion": before})
    work.aks.dropped_versions = {"1.32.1", "1.33.1"}
    new, effects = succeed(bench, LARGE)
    assert (new.settings["orchestratorVersion"], before in effects) == (after, before != after)


def test_a_version_that_the_spec_names_is_kept(bench):
    version = {"orchestratorVersion": "1.32.1"}
    bench.azure.add_agent_pool("work", settings=version)
    assert succeed(bench, LARGE, spec=version)[0].settings["orchestratorVersion"] == "1.32.1"


@pytest.mark.parametrize(("version", "words"), [("1.34", "newer than"), ("1.20", "minor versions behind")])
def test_a_new_pool_needs_a_version_that_suits_the_control_plane(bench, version, words):
    bench.azure.add_agent_pool("work")
    step = creation(bench, LARGE, {"orchestratorVersion": version})
    assert words in bench.agent_pools.preflight_create(step)[0]


def test_gpu_settings_stay_behind_and_a_gpu_taint_is_named(bench):
    gpu = {"gpuInstanceProfile": "MIG1g", "gpuProfile": {"driver": "None"}}
    bench.azure.add_agent_pool("work", sku=GPU, settings=gpu | {"nodeTaints": ["sku=gpu:NoSchedule"]})
    new, effects = succeed(bench, LARGE)
    assert not new.settings.keys() & gpu.keys()
    assert "gpuInstanceProfile" in effects and "sku=gpu:NoSchedule" in effects


def test_another_os_type_starts_without_the_old_ones_settings(bench):
    bench.azure.add_agent_pool("work", settings={"osType": "Windows", "osSKU": "Windows2022"})
    new, effects = succeed(bench, None, {"osType": "Linux"})
    assert (new.settings["osSKU"], "osSKU" in effects) == ("Ubuntu", True)


def test_autoscaler_tags_are_corrected_and_other_mentions_of_the_size_are_named(bench):
    tags = {TYPE_TAG: SMALL, CPU_TAG: "2", "cost": SMALL}
    bench.azure.add_agent_pool("work", tags=tags, settings={"nodeLabels": {"size": SMALL.lower()}})
    new, effects = succeed(bench, LARGE)
    assert new.tags == {TYPE_TAG: LARGE, CPU_TAG: "4", "cost": SMALL}
    assert new.settings["nodeLabels"] == {"size": SMALL.lower()}
    assert all(words in effects for words in (TYPE_TAG, CPU_TAG, "tag cost", "label size"))


@pytest.mark.parametrize(
    "key", ["capacityReservationGroupID", "hostGroupID", "proximityPlacementGroupID", "nodePublicIPPrefixID"]
)
def test_a_link_that_limits_the_successor_is_kept_and_named(bench, key):
    bench.azure.add_agent_pool("work", settings={key: "/subscriptions/s/things/mine"})
    new, effects = succeed(bench, LARGE)
    assert (new.settings[key], "mine" in effects) == ("/subscriptions/s/things/mine", True)


def test_a_temporary_kubelet_disk_needs_a_size_that_has_one(bench):
    bench.azure.add_agent_pool("work", sku=WITH_DISK, settings={"kubeletDiskType": "Temporary"})
    assert "temporary disk" in bench.agent_pools.preflight_create(creation(bench, LARGE))[0]


def test_what_was_put_on_the_scale_set_directly_is_named(bench):
    work = bench.azure.add_agent_pool("work", tags={"team": "a"})
    identities = resource_id(
        work.subscription, "{}", "Microsoft.ManagedIdentity/userAssignedIdentities", "{}"
    )
    own, added = identities.format(work.resource_group, "kubelet"), identities.format("apps", "vault-reader")
    extensions = [
        {"name": "billing", "properties": {"publisher": "Microsoft.AKS"}},
        {"name": "scanner", "properties": {"publisher": "Acme"}},
    ]
    assert bench.group("work", AKS_LOCATION).native.hand_edits == ()
    profile = default_properties("work", work.subscription, flexible=False)["virtualMachineProfile"]
    work.set_extras = {
        "tags": {"patched-by": "ops"},
        "identity": {"userAssignedIdentities": {own: {}, added: {}}},
        "properties": {"virtualMachineProfile": profile | {"extensionProfile": {"extensions": extensions}}},
    }
    effects = succeed(bench, LARGE)[1]
    assert all(name in effects for name in ("patched-by", "vault-reader", "scanner", "front/work"))
    assert not any(name in effects for name in ("kubelet", "billing", "team", "aks-managed"))


def test_a_change_in_place_names_only_a_lagging_count_and_an_upgrade(bench):
    work = bench.azure.add_agent_pool("work", settings={"hostGroupID": "/h", "orchestratorVersion": "1.32"})

    def effects(**settings):
        return bench.agent_pools.side_effects(
            bench.group("work", AKS_LOCATION), UpdateModel(settings=settings)
        )

    assert effects(nodeLabels={"a": "b"}) == effects(orchestratorVersion="1.32.2") == []
    assert "AKS upgrades" in effects(orchestratorVersion="1.33.2")[0]
    work.resize_scale_set(8)
    assert "count of 3" in effects(nodeLabels={"a": "b"})[0]
