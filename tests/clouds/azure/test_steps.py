from contextlib import suppress

import pytest

from bot.core.errors import AccessDenied, Conflict, Refused, Throttled
from bot.core.model.group import Health
from bot.core.model.steps import Create, Delete, Remove, Resize, SetProtection, Tag, UpdateModel
from bot.sandbox.azure.service import LOCATION, subnet_id
from tests.support.azure import LARGE, SMALL


def test_capacity_and_tags_go_in_one_patch_that_waits_for_no_machine(bench):
    web, start = bench.azure.add_scale_set("web", tags={"team": "a"}), bench.clock.now()
    bench.perform(Resize(3, 4, tags={"poolwarden-surge": "1"}, tags_ahead={"poolwarden-surge": "ahead"}))
    assert (web.desired, web.tags) == (4, {"team": "a", "poolwarden-surge": "1"})
    assert (bench.writes, bench.clock.now()) == (["UpdateScaleSet"], start)


@pytest.mark.parametrize(
    ("step", "writes"),
    [
        (Resize(3, 5, max=5), ["PutAutoscaleSetting", "UpdateScaleSet"]),
        (Resize(3, 4, min=4), ["UpdateScaleSet", "PutAutoscaleSetting"]),
        (Resize(3, max=6, tags={"poolwarden-max": "4:6"}), ["UpdateScaleSet", "PutAutoscaleSetting"]),
    ],
)
def test_bounds_move_in_an_order_that_never_lets_azure_scale_in(bench, step, writes):
    web = bench.azure.add_scale_set("web", min=1, max=4)
    bench.perform(step)
    assert bench.writes == writes
    assert (len(web.active), len(web.machines)) == (step.count or 3,) * 2
    assert (web.min, web.max) == (step.min or 1, step.max or 4)
    assert "notifications" in web.autoscale_extras


def test_bounds_in_tags_go_in_the_same_patch(bench):
    web = bench.azure.add_scale_set("web", min=1, max=3, autoscale=False)
    bench.perform(Resize(3, 5, max=5))
    assert (web.desired, web.max, bench.writes) == (5, 5, ["UpdateScaleSet"])


def test_max_is_never_lowered_below_the_count(bench):
    bench.azure.add_scale_set("web", min=1, max=4)
    with pytest.raises(Refused, match="Raise max"):
        bench.perform(Resize(3, max=2))


def test_a_change_between_the_read_and_the_write_is_a_conflict(bench):
    web = bench.azure.add_scale_set("web")
    bench.network.before.append(lambda call: call.write and web.set_count(9))
    with pytest.raises(Conflict):
        bench.perform(Resize(3, 4))
    assert web.desired == 9


def test_a_new_subnet_keeps_other_nics_and_load_balancer_pools(bench):
    web = bench.azure.add_scale_set("web")
    before = repr(web.wire_properties())
    bench.perform(UpdateModel(sku=(LARGE,), subnets=(subnet_id("b"),)))
    assert repr(web.wire_properties()) == before.replace(subnet_id("a"), subnet_id("b"))
    assert (web.sku, web.desired, bench.group().busy) == ((LARGE,), 3, False)


def test_an_instance_mix_stays_one_and_keeps_its_ranks(bench):
    ranked = {"skuProfile": {"allocationStrategy": "Prioritized"}}
    web = bench.azure.add_scale_set("web", sku=[SMALL, LARGE], properties=ranked)
    for sizes in ((LARGE, SMALL), (LARGE,)):
        bench.perform(UpdateModel(sku=sizes))
        assert (bench.group().sku, bench.group().sku_ranked, web.mix) == (sizes, True, True)


def test_the_upgrade_policy_is_checked_again_before_a_model_change(bench):
    web = bench.azure.add_scale_set("web")
    group = bench.group()
    web.properties["upgradePolicy"]["mode"] = "Automatic"
    with pytest.raises(Refused, match="Automatic"):
        bench.scale_sets.perform(group, UpdateModel(sku=(LARGE,)), bench.before_write)


def test_refusals_come_in_azures_words(bench):
    web = bench.azure.add_scale_set("web")
    bench.azure.refuses_subnet_change, bench.fleet.quota = True, 3
    with pytest.raises(Refused, match="subnet can't change"):
        bench.perform(UpdateModel(subnets=(subnet_id("b"),)))
    with pytest.raises(Refused, match="Cores quota"):
        bench.perform(Resize(3, 4))
    bench.network.after.append(
        lambda call: call.write and setattr(web.operation, "error", {"code": "Broken"})
    )
    with pytest.raises(Refused, match="Broken"):
        bench.perform(Tag({"a": "b"}))


def test_a_failed_allocation_leaves_a_failed_node(bench):
    bench.azure.add_scale_set("web")
    bench.fleet.out_of_stock.add(SMALL)
    bench.perform(Resize(3, 4))
    bench.clock.advance(10)
    group = bench.group()
    assert group.nodes[-1].health is Health.FAILED
    assert group.failure.startswith("AllocationFailed: ")
    assert bench.scale_sets.launch_failure(group, 0) == group.failure


@pytest.mark.parametrize("flexible", [False, True])
def test_a_machine_protected_since_the_read_is_not_deleted(bench, flexible):
    web = bench.azure.add_scale_set("web", flexible=flexible)
    group = bench.group()
    bench.perform(SetProtection((group.nodes[0].id,), protected=True))
    with pytest.raises(Refused, match="protected"):
        bench.scale_sets.perform(group, Remove((group.nodes[0].id,)), bench.before_write)
    assert len(web.active) == 3


def test_a_set_with_machines_is_not_deleted(bench):
    bench.azure.add_scale_set("web")
    with pytest.raises(Conflict, match="isn't empty"):
        bench.perform(Delete())


@pytest.mark.parametrize("writes_left", [0, 1])
def test_a_used_up_write_limit_is_respected_without_sending_or_sleeping(bench, writes_left):
    bench.azure.add_scale_set("web").writes.left = writes_left
    bench.azure.add_scale_set("other")
    with suppress(Throttled):
        bench.perform(Tag({"a": "1"}))
    group, sent, now = bench.group(), len(bench.operations), bench.clock.now()
    with pytest.raises(Throttled) as throttled:
        bench.scale_sets.perform(group, Tag({"a": "2"}), bench.before_write)
    assert (len(bench.operations), bench.clock.now()) == (sent, now)
    bench.clock.advance(throttled.value.retry_after)
    bench.perform(Tag({"a": "2"}))
    assert bench.group().tags == {"a": "2"}


def test_a_new_set_that_may_be_windows_gets_a_prefix_that_fits_and_bounds_as_tags(bench):
    template = bench.azure.template()
    template["properties"]["virtualMachineProfile"]["osProfile"] = {"adminUsername": "ops"}
    model = UpdateModel(sku=(LARGE,), subnets=(subnet_id("b"),))
    bench.create(Create(LOCATION, "frontend-1a2b3c", {"poolwarden-pool": "web"}, 2, model, 1, 5, template))
    made = bench.fleet.group("frontend-1a2b3c")
    assert made.properties["virtualMachineProfile"]["osProfile"]["computerNamePrefix"] == "fro1a2b3c"
    assert (made.sku, made.subnets, made.desired, made.min, made.max) == (model.sku, model.subnets, 2, 1, 5)


@pytest.mark.parametrize(
    ("model", "objection"),
    [
        (UpdateModel(subnets=(subnet_id("b", vnet="other"),)), "another virtual network"),
        (UpdateModel(subnets=(subnet_id("a"), subnet_id("b"))), "one subnet"),
        (UpdateModel(subnets=(subnet_id("gone"),)), "doesn't exist"),
        (UpdateModel(subnets=(subnet_id("tiny"),)), "3 free addresses, and the new nodes need 4"),
        (UpdateModel(sku=(SMALL, LARGE)), "instance mix"),
        (UpdateModel(sku=("Standard_Z9",)), "isn't offered in westeurope"),
        (UpdateModel(sku=("Standard_E2s_v5",)), "zone 2"),
        (UpdateModel(sku=("Standard_D2ps_v5",)), "Arm64"),
        (UpdateModel(sku=("Standard_D2_v3",)), "generation V2"),
        (UpdateModel(sku=("Standard_F2s_v2",)), "4 of 4 vCPUs left"),
    ],
)
def test_preflight_objects(bench, model, objection):
    bench.azure.add_scale_set("web", count=4, zones=["1", "2"])
    bench.azure.subnet_prefixes = {"gone": None, "tiny": "10.0.0.0/29"}
    bench.azure.lacking_zones = {"Standard_E2s_v5": ["2"]}
    bench.azure.core_limits = {"standardFSv2Family": 4}
    [reason] = bench.scale_sets.preflight(bench.group(), model, 1)
    assert objection in reason


def test_preflight_keeps_the_size_list_and_names_a_denied_action(bench):
    bench.azure.add_scale_set("web")
    assert not bench.scale_sets.preflight(bench.group(), UpdateModel(sku=(LARGE.upper(),)), 1)
    bench.azure.denied.add("Microsoft.Compute/locations/usages/read")
    with pytest.raises(AccessDenied, match=r"Grant Microsoft\.Compute/locations/usages/read"):
        bench.scale_sets.preflight(bench.group(), UpdateModel(sku=(LARGE,)), 1)
    assert bench.operations.count("ListSkus") == 1
