"""The simulated Azure punishes what the adapters are careful never to do."""

import json

import pytest

from bot.sandbox.azure.images import NODE_IMAGES, gallery_image
from bot.sandbox.fleet import Cause
from bot.sandbox.http import Request
from tests.support.azure import LARGE, SMALL


def send(bench, method, path, body=None):
    request = Request(method, f"{path}?api-version=1", {"host": "localhost"}, json.dumps(body).encode())
    return bench.azure.handle(request)


def test_a_lower_capacity_takes_the_newest_machine(bench):
    web = bench.azure.add_scale_set("web")
    send(bench, "PATCH", web.id, {"sku": {"capacity": 2}})
    assert [machine.removed_by for machine in web.machines] == [None, None, Cause.SCALE_IN]


def test_an_autoscale_setting_clamps_the_capacity(bench):
    web = bench.azure.add_scale_set("web", max=4)
    send(bench, "PATCH", web.id, {"sku": {"capacity": 6}})
    assert (web.desired, len(web.active)) == (4, 4)


def test_an_automatic_upgrade_takes_every_machine_down(bench):
    web = bench.azure.add_scale_set("web", upgrade_mode="Automatic")
    old = web.machines
    send(bench, "PATCH", web.id, {"sku": {"name": LARGE}})
    assert [machine.removed_by for machine in old] == [Cause.REBALANCE] * 3


def test_aks_allows_sixty_reads_of_agent_pools_and_then_one_a_second(bench):
    path = f"{bench.azure.add_agent_pool('work').aks.id}/agentPools"
    assert [send(bench, "GET", path, {}).status for _ in range(61)] == [200] * 60 + [429]
    bench.clock.advance(1)
    assert [send(bench, "GET", path, {}).status for _ in range(2)] == [200, 429]


def test_a_patch_replaces_all_tags(bench):
    web = bench.azure.add_scale_set("web", tags={"team": "a"})
    send(bench, "PATCH", web.id, {"tags": {"new": "b"}})
    assert web.tags == {"new": "b"}


@pytest.mark.parametrize(
    ("method", "name", "properties", "words"),
    [
        ("PUT", "no-hyphens", {"vmSize": SMALL}, "name no-hyphens is invalid"),
        ("PUT", "new", {"vmSize": SMALL, "nodeImageVersion": "x"}, "nodeImageVersion"),
        ("PUT", "work", {"vmSize": LARGE}, "PropertyChangeNotAllowed"),
        ("PUT", "work", {"count": 4, "enableAutoScaling": True, "minCount": 1, "maxCount": 5}, "autoscaler"),
        ("DELETE", "work", {}, "at least one system"),
    ],
)
def test_aks_rejects(bench, method, name, properties, words):
    work = bench.azure.add_agent_pool("work", system=True, min=1, max=5)
    response = send(bench, method, f"{work.aks.id}/agentPools/{name}", {"properties": properties})
    assert response.status == 400
    assert words in response.body.decode()


def test_an_image_in_a_put_is_a_rollback_within_a_week(bench):
    work = bench.azure.add_agent_pool("work")
    work.set_image(NODE_IMAGES[1])

    def put(image):
        status = send(bench, "PUT", work.view()["id"], {"properties": {"nodeImageVersion": image}}).status
        bench.clock.advance(8 * 86_400 if status == 200 else 0)
        return status, {machine.image for machine in work.machines}

    assert put(NODE_IMAGES[2]) == (400, {NODE_IMAGES[1]})
    assert put(NODE_IMAGES[0]) == (200, {NODE_IMAGES[0]})
    assert put(NODE_IMAGES[1]) == (400, {NODE_IMAGES[0]})


def test_a_patch_merges_an_image_reference(bench):
    web = bench.azure.add_scale_set("web")
    storage = {"imageReference": {"id": bench.azure.publish_image(gallery_image("1.0.0")).id}}
    answer = send(
        bench, "PATCH", web.id, {"properties": {"virtualMachineProfile": {"storageProfile": storage}}}
    )
    assert b"one platform image or one id" in answer.body
