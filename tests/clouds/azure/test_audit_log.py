"""Who changed it, from the Activity Log."""

from dataclasses import replace

import pytest

from bot.clouds.azure import activity_log
from bot.core.model.steps import Create, Resize, Tag, UpdateModel
from bot.core.ports.audit_log import AuthorQuery
from bot.sandbox.azure.arm import AsyncOperation
from bot.sandbox.azure.scale_set import SCALE_SETS, VMS
from bot.sandbox.azure.service import AKS_LOCATION, LOCATION, subnet_id
from bot.sandbox.clock import START
from tests.support.authors import ARRIVED, DANA, SAM, answer, asking, said
from tests.support.azure import LARGE, query

BY_DANA, BY_SAM = (DANA, "the portal"), (SAM, "the Azure CLI")
WRITE = f"{SCALE_SETS}/write"


def author(bench, field="count", location=LOCATION, **options):
    return said(answer(bench, asking(bench, location, field, **options)))


def call(bench, resource, action, caller=None, operation=None):
    bench.clock.advance(10)
    bench.azure.activity_log.record(resource, action, caller or {"caller": SAM}, operation=operation)


def test_a_write_without_values_is_named_only_when_no_other_can_still_arrive(bench):
    group = bench.azure.add_scale_set("web")
    with group.console(SAM, "cli"):
        group.tags["team"] = "a"
    bench.clock.advance(200)
    group.set_count(5)
    asked = asking(bench, LOCATION)
    assert answer(bench, asked, wait=150) is None, "only the tag's events have arrived"
    assert answer(bench, asked) is None, "either write could have been the one"


def test_request_bodies_tell_several_people_apart_at_once(bench):
    bench.azure.activity_log.bodies = True
    group = bench.azure.add_scale_set("web", max=9)
    group.set_count(5)
    group.set_bounds(0, 8)
    bench.clock.advance(10)
    with group.console(SAM, "cli"):
        group.set_sku(LARGE)
        group.set_subnets([subnet_id("b")])
        group.set_bounds(1, 8)
    queries = [asking(bench, LOCATION, field) for field in ("count", "max", "sku", "subnets", "min")]
    bench.clock.advance(310)
    assert list(map(said, bench.scale_sets.authors(queries))) == [BY_DANA] * 2 + [BY_SAM] * 3


@pytest.mark.parametrize("bodies", [False, True])
def test_an_agent_pools_bounds_and_settings(bench, bodies):
    bench.azure.activity_log.bodies = bodies
    pool = bench.azure.add_agent_pool("web", min=1, max=5)
    with pool.console():
        pool.settings["nodeLabels"] = {"a": "1"}
        pool.set_bounds(1, 6)
    assert [author(bench, field, AKS_LOCATION) for field in ("max", "settings.nodeLabels")] == [BY_DANA] * 2
    call(bench, pool.aks.id, "Microsoft.ContainerService/managedClusters/write")
    assert author(bench, "max", AKS_LOCATION) == (BY_DANA if bodies else None), (
        "a cluster's body holds its pools"
    )


def test_autoscale_is_named_for_the_count_and_hides_nobody_else(bench):
    group = bench.azure.add_scale_set("web", max=9)
    group.autoscale_resource_group = "Monitoring"
    bench.azure.add_resource_group("Monitoring")
    group.set_sku(LARGE)
    for _ in range(2):
        bench.clock.advance(600)
        group.autoscale_up()
    with group.console(SAM, "cli"):
        group.set_bounds(0, 8)
    assert author(bench) == ("autoscale setting web-autoscale", "Azure autoscale")
    assert (author(bench, "sku"), author(bench, "max")) == (BY_DANA, BY_SAM)


def test_an_agent_pools_count_can_change_in_its_scale_set(bench):
    bench.azure.add_agent_pool("web").resize_scale_set(5)
    bench.azure.add_agent_pool("auto", min=1, max=5).autoscale_up()
    assert author(bench, location=AKS_LOCATION) == BY_DANA
    assert author(bench, location=AKS_LOCATION, name="auto") == (
        "managed identity prod",
        "cluster-autoscaler",
    )


@pytest.mark.parametrize(
    ("caller", "who"),
    [
        ({"caller": "1", "claims": {"appid": "2"}}, "service principal 2"),
        ({"caller": "1", "claims": {"appid": "2", "xms_mirid": "/a/Deploy"}}, "managed identity Deploy"),
        ({"caller": "a\n@example.com"}, "a @example.com"),
        ({"caller": ""}, None),
    ],
)
def test_who_called(bench, caller, who):
    call(bench, bench.azure.add_scale_set("web").id, WRITE, caller)
    assert author(bench) == (who and (who, ""))


@pytest.mark.parametrize(
    ("resource", "action", "counts"),
    [
        (f"{SCALE_SETS}/web", f"{SCALE_SETS}/delete/action", True),
        (f"{SCALE_SETS}/web/virtualMachines/3", f"{SCALE_SETS}/virtualMachines/delete", True),
        (f"{VMS}/web_0123abcd", f"{VMS}/delete", True),
        (f"{VMS}/web2_0123abcd", f"{VMS}/delete", False),
        (f"{SCALE_SETS}/web", f"{SCALE_SETS}/restart/action", False),
        (f"{SCALE_SETS}/web", "Microsoft.Authorization/policies/audit/action", False),
    ],
)
def test_only_an_operation_that_can_change_the_field_counts(bench, resource, action, counts):
    group = bench.azure.add_scale_set("web")
    call(bench, group.id.replace(f"{SCALE_SETS}/web", resource), action)
    assert (author(bench), author(bench, "sku")) == ((SAM, "") if counts else None, None)


@pytest.mark.parametrize("lasts", [30, 86_400])
def test_a_write_that_fails_late_or_goes_on_is_not_named_but_may_be_the_cause(bench, lasts):
    group = bench.azure.add_scale_set("web")
    call(
        bench,
        group.id,
        WRITE,
        operation=AsyncOperation("Updating", START + lasts, {"code": "AllocationFailed"}),
    )
    assert author(bench) is None
    group.set_sku(LARGE)
    assert author(bench) is None


@pytest.mark.parametrize("location", [LOCATION, AKS_LOCATION], ids=["scale set", "aks"])
def test_the_bots_writes_bear_only_on_the_fields_that_they_can_change(bench, location):
    group = (bench.azure.add_agent_pool if location.cluster else bench.azure.add_scale_set)("web")
    bench.clock.advance(10)
    bench.perform(Tag({"poolwarden-pool": "web"}), "web", location)
    bench.clock.advance(100)
    assert author(bench, location=location) is None
    group.set_count(5)
    assert author(bench, location=location) == BY_DANA

    bench.perform(Resize(5, count=6), "web", location)
    bench.clock.advance(30)
    after = bench.clock.now()
    group.set_count(7)
    assert author(bench, location=location) is None
    assert author(bench, location=location, after=after) == BY_DANA, (
        "the bot's write only ended in this window"
    )


def test_the_bots_making_the_group_hides_nobody(bench):
    model = UpdateModel((LARGE,), (subnet_id("a"),))
    bench.create(Create(LOCATION, "web", {}, 1, model, blueprint=bench.azure.template()))
    bench.clock.advance(600)
    bench.fleet.group("web").set_count(2)
    assert author(bench, after=START - 86_400) == BY_DANA


def test_a_listing_that_is_cut_off_says_the_limit_and_still_answers_what_it_can(bench, monkeypatch):
    monkeypatch.setattr(activity_log, "MOST_PAGES", 3)
    bench.azure.page_size = 4
    old, new = bench.azure.add_scale_set("web"), bench.azure.add_scale_set("new")
    old.set_count(5)
    for _ in range(5):
        call(bench, old.id, WRITE)
    bench.clock.advance(10)
    new.set_count(5)
    queries = [asking(bench, LOCATION), asking(bench, LOCATION, name="new", after=bench.clock.now())]
    bench.clock.advance(ARRIVED)
    cut, found = bench.scale_sets.authors(queries)
    assert "reads 3 pages of the Activity Log" in str(cut)
    assert said(found) == BY_DANA


@pytest.mark.sweep
@pytest.mark.parametrize("resource_groups", [1, 100])
def test_500_drifted_sets_take_one_listing(bench, resource_groups):
    bench.azure.page_size = 200
    places = [replace(LOCATION, resource_group=f"rg{number % resource_groups}") for number in range(500)]
    for number, place in enumerate(places):
        bench.azure.add_scale_set(f"web{number}", resource_group=place.resource_group, count=0).set_count(1)
    seen = bench.scale_sets.observe([query(f"web{number}", place) for number, place in enumerate(places)])
    groups = [group for matches in seen.values() for group in matches.named.values()]
    bench.clock.advance(ARRIVED)
    bench.network.calls.clear()
    found = bench.scale_sets.authors(
        [AuthorQuery(each, "count", 1, START - 7 * 86_400, START) for each in groups]
    )
    assert list(map(said, found)) == [BY_DANA] * 500
    assert bench.operations == ["ListActivityLog"] * 9
