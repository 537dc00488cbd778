"""Responses that Azure really gave, served over loopback and read through the SDK."""

import json
from datetime import datetime

import pytest

from bot.clouds.azure.writer import ResourceWriter
from bot.core.errors import Conflict, Refused
from bot.core.model.group import Health, Operation
from bot.core.model.steps import Tag, UpdateModel
from bot.sandbox.azure.service import AKS_LOCATION, LOCATION, SimulatedAzure
from bot.sandbox.http import Response
from tests.support.azure import Bench, images_of


class Replay(SimulatedAzure):
    def __init__(self, fleet):
        super().__init__(fleet)
        self.answers = {}
        self.sent = []

    def handle(self, request):
        self.sent.append(request)
        answer = self.answers.get(self.describe(request).name, {"value": []})
        return answer if isinstance(answer, Response) else Response.json(answer)


@pytest.fixture
def replay():
    with Bench(Replay) as bench:
        yield bench


@pytest.fixture
def load(recordings):
    return lambda name: json.loads((recordings / "azure" / name).read_text())


@pytest.fixture
def cases(load):
    def of_kind(*kinds):
        found = [case for case in load("index.json")["payloads"] if case["kind"] in kinds]
        assert found
        return [(load(case["file"]), case["expected"]) for case in found]

    return of_kind


def read(replay, body, **answers):
    replay.azure.answers |= {"GetScaleSet": body, **answers}
    return replay.group(body["name"])


def test_scale_sets(replay, cases):
    listed = [
        pair for body, expected in cases("vmss_list") for pair in zip(body["value"], expected, strict=True)
    ]
    for body, expected in cases("vmss") + listed:
        replay.azure.answers["ListScaleSets"] = {"value": [body]}
        group = replay.see(body["name"], LOCATION, search=True).named[body["name"]]
        sizes = expected.get("vm_sizes") or [expected["sku"]]
        assert (group.name, group.count) == (expected["name"], expected["capacity"])
        assert list(group.sku or [None]) == sizes
        assert list(group.subnets or ()) == expected["subnet_ids"][:1]
        assert (Operation.UPDATE_MODEL in group.refusals) == (expected["upgrade_mode"] == "Automatic")


def test_ownership_and_states(replay, load):
    assert read(replay, load("vmss-aks-owned.json")).controller == "AKS agent pool nodepool1"
    assert read(replay, load("vmss-patch-response-updating.json")).busy


def test_uniform_machines(replay, load, cases):
    for body, expected in cases("vmss_vm_list"):
        nodes = read(replay, load("vmss-uniform-windows.json"), ListInstances=body).nodes
        assert [(node.label, node.sku, [node.subnet]) for node in nodes] == [
            (vm["name"].lower(), vm["sku"], vm["subnet_ids"]) for vm in expected
        ]


def test_health(replay, load):
    scale_set, vms = load("vmss-uniform-windows.json"), load("vms-list-with-instance-view.json")
    assert read(replay, scale_set, ListInstances=vms).nodes[0].health is Health.HEALTHY
    vms["value"][0]["properties"]["instanceView"] = load("vm-instance-view-stopped.json")
    [node] = read(replay, scale_set).nodes
    assert (node.health, node.problem) == (Health.UNHEALTHY, "VM stopped")


def test_a_hand_attached_member_of_a_set_without_a_profile(replay, load):
    absent = Response.json(load("error-404.json"), 404)
    members = {"value": [load("vm-flexible-member.json")]}
    group = read(replay, load("vmss-flexible-no-profile.json"), ListVms=members, GetNic=absent)
    assert [(node.label, node.sku, node.subnet, node.attached) for node in group.nodes] == [
        ("vm1", "Standard_DS1_v2", None, True)
    ]


def test_errors(replay, load):
    stale = Response.json(load("error-412-etag.json"), 412)
    group = read(replay, load("vmss-uniform-windows.json"), UpdateScaleSet=stale)
    with pytest.raises(Conflict, match="PreconditionFailed"):
        replay.scale_sets.perform(group, Tag({"a": "b"}), replay.before_write)
    assert replay.azure.sent[-1].headers["if-match"] == load("vmss-uniform-windows.json")["etag"]
    replay.azure.answers["GetScaleSet"] = Response.json(load("error-404.json"), 404)
    assert replay.see("web").named == {}


def test_operations(replay, load):
    path = "/subscriptions/s/providers/Microsoft.Compute/locations/here/operations/1"
    accepted = Response(200, headers={"Azure-AsyncOperation": replay.clients.url(path)})

    def seconds_waited(name):
        replay.azure.answers["GetOperation"], start = load(name), replay.clock.now()
        ResourceWriter(replay.clients, path, replay.before_write).finish(accepted)
        return replay.clock.now() - start

    assert seconds_waited("lro-succeeded.json") == seconds_waited("lro-aks-succeeded-with-error.json") == 0
    assert 0 < seconds_waited("lro-in-progress.json") <= 60
    with pytest.raises(Refused, match="InvalidParameter: Disks or snapshot cannot be resized down"):
        seconds_waited("lro-failed.json")


def test_restricted_sizes(replay, load, cases):
    [(skus, expected)] = cases("sku_list")
    scale_set = load("vmss-uniform-windows.json") | {"zones": ["1", "2", "3"]}
    del scale_set["properties"]["virtualMachineProfile"]["storageProfile"]["osDisk"]["managedDisk"]
    group = read(replay, scale_set, ListSkus=skus, GetSubnet={"properties": {"addressPrefix": "10.0.0.0/24"}})
    for sku in expected:
        objections = replay.scale_sets.preflight(group, UpdateModel(sku=(sku["name"],)), 1)
        assert bool(objections) == bool(sku["restrictions"]), objections


def test_a_size_without_premium_storage(replay, load):
    answers = {"ListSkus": load("resource-skus.json"), "GetSubnet": {"properties": {}}}
    group = read(replay, load("vmss-uniform-windows.json"), **answers)
    [objection] = replay.scale_sets.preflight(group, UpdateModel(sku=("Standard_D2_v2",)), 1)
    assert "premium disks" in objection


def test_identity_and_overprovisioning(replay, load):
    spot = read(replay, load("vmss-flexible-spot.json"))
    created = datetime.fromisoformat("2024-08-26T09:40:39.577114+00:00").timestamp()
    assert (spot.unique_id, spot.created_at) == ("16518468-a706-46a9-83a0-126f118e8bb9", created)
    zonal = read(replay, load("vmss-uniform-zonal-lb.json"), ListInstances=load("vms-list-stale-model.json"))
    assert (spot.overprovision, zonal.overprovision, zonal.created_at) == (0, 0.2, None)
    assert zonal.nodes[0].unique_id == "0701c4ac-a57e-4dae-8cd8-b795a4dddad4"


def test_the_capacity_of_sizes(replay, load):
    skus = load("resource-skus.json")
    group = read(replay, load("vmss-uniform-windows.json"), ListSkus=skus)
    model = UpdateModel(sku=("Standard_D2_v2", "Standard_D13_v2_Promo", "Standard_NV6"))
    assert [
        (kind.architecture, kind.capacity) for kind in replay.scale_sets.new_nodes(group, model).types
    ] == [
        ("amd64", {"cpu": 2000, "memory": 7 * 2**30, "nvidia.com/gpu": 0}),
        (None, {"cpu": 8000, "memory": 56 * 2**30, "nvidia.com/gpu": 0}),
        ("amd64", {"cpu": 6000, "memory": 56 * 2**30}),
    ]


@pytest.mark.parametrize(
    ("name", "capabilities", "capacity"),
    [
        ("Standard_NV4ads_V710_v5", {"vCPUs": "4"}, {"cpu": 4000}),
        ("Standard_E8-2s_v5", {"vCPUs": "8", "vCPUsAvailable": "2"}, {"cpu": 2000, "nvidia.com/gpu": 0}),
        ("Standard_B1ls", {"MemoryGB": "0.5"}, {"memory": 2**29, "nvidia.com/gpu": 0}),
    ],
)
def test_sizes_with_odd_capabilities(replay, load, name, capabilities, capacity):
    listed = [{"name": key, "value": value} for key, value in capabilities.items()]
    sku = load("resource-skus.json")["value"][0] | {"name": name, "capabilities": listed}
    group = read(replay, load("vmss-uniform-windows.json"), ListSkus={"value": [sku]})
    assert replay.scale_sets.new_nodes(group, UpdateModel(sku=(name,))).types[0].capacity == capacity


@pytest.mark.parametrize(
    ("changes", "resources", "passes"),
    [
        ({}, [], True),
        ({"latestModelApplied": True}, [], False),
        ({"provisioningState": "Updating"}, [], False),
        ({"timeCreated": None}, [], False),
        ({}, [{"name": "Health"}], False),
        ({}, [{"name": "older", "properties": {"type": "ApplicationHealthWindows"}}], False),
    ],
)
def test_an_old_machine_needs_no_verdict_only_if_it_lacks_the_check(replay, load, changes, resources, passes):
    scale_set, vms = load("vmss-uniform-windows.json"), load("vms-list-with-instance-view.json")
    extension = {"name": "health", "properties": {"type": "ApplicationHealthWindows"}}
    scale_set["properties"]["virtualMachineProfile"]["extensionProfile"] = {"extensions": [extension]}
    [vm] = vms["value"]
    created = datetime.fromisoformat(vm["properties"]["timeCreated"]).timestamp()
    replay.clock.advance(max(0, created + 86_400 - replay.clock.now()))
    vm["properties"] |= {"latestModelApplied": False, **changes}
    vm["resources"] = resources
    assert (replay.scale_sets.failing_checks(read(replay, scale_set, ListInstances=vms)) == {}) is passes


def test_agent_pools(replay, load, cases):
    [(cluster, [in_cluster])], [(pool, expected)] = cases("managed_cluster"), cases("agent_pool")
    [profile] = cluster["properties"]["agentPoolProfiles"]
    pools = [
        pool,
        {
            "id": f"{cluster['id']}/agentPools/{profile['name']}",
            "name": profile["name"],
            "properties": profile,
        },
    ]
    sets = [
        load("vmss-aks-owned.json")
        | {"tags": {"aks-managed-poolName": each["name"]}, "sku": {"capacity": each["properties"]["count"]}}
        for each in pools
    ]
    replay.azure.answers |= {
        "GetCluster": cluster,
        "ListAgentPools": {"value": pools},
        "ListScaleSets": {"value": sets},
    }
    for values in (expected, in_cluster):
        group = replay.group(values["name"], AKS_LOCATION)
        assert (group.sku, group.count, group.subnets) == ((values["sku"],), values["capacity"], None)
    assert any(cluster["properties"]["nodeResourceGroup"].lower() in each.path for each in replay.azure.sent)


def test_an_agent_pool_from_its_clusters_own_body(replay, load):
    scale_set = load("vmss-aks-owned.json") | {"tags": {"aks-managed-poolName": "agentpool1"}}
    cluster = load("aks-managed-cluster.json")
    replay.azure.answers |= {"GetCluster": cluster, "ListScaleSets": {"value": [scale_set]}}
    group = replay.group("agentpool1", AKS_LOCATION)
    assert (group.id, group.sku) == (f"{cluster['id']}/agentpools/agentpool1".lower(), ("Standard_D2s_v3",))
    assert (group.stopped, group.native.hand_edits, "name" in group.settings) == (None, (), False)
    assert "ListAgentPools" not in replay.operations
    objections = replay.agent_pools.preflight(group, UpdateModel(settings={"orchestratorVersion": "1.31"}), 0)
    assert "1.30.9" in objections[0]


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("vmss-aks-owned.json", "microsoft-aks:aks:aks-ubuntu-1604-202003:2020.03.05"),
        ("vmss-flexible-no-profile.json", None),
        ("vmss-flexible-spot.json", "OpenLogic:CentOS:7.5:1.10.0"),
        ("vmss-instance-mix.json", "MicrosoftWindowsServer:WindowsServer:2016-Datacenter:1.10.0"),
        ("vmss-list-resource-group.json", "MicrosoftWindowsServer:WindowsServer:2019-Datacenter:1.10.0"),
        ("vmss-list-subscription-uppercase.json", "OpenLogic:CentOS:7.2:1.10.0"),
        (
            "vmss-multi-nic.json",
            "/subscriptions/{subscription-id}/resourceGroups/myResourceGroup/providers/Microsoft.Compute/"
            "images/nsgcustom",
        ),
        ("vmss-patch-response-updating.json", "Canonical:UbuntuServer:18.04-LTS:1.10.0"),
        ("vmss-uniform-spot-automatic.json", "Canonical:UbuntuServer:16.04.0-LTS:1.10.0"),
        ("vmss-uniform-windows.json", "MicrosoftWindowsServer:WindowsServer:2019-Datacenter:1.10.0"),
        ("vmss-uniform-zonal-lb.json", "Canonical:UbuntuServer:16.04.0-LTS:1.10.0"),
    ],
)
def test_the_image_of_a_scale_set(replay, load, name, image):
    """No listing of versions was recorded, so that one is made up."""
    replay.fields = ["image"]
    [body] = load(name).get("value", [load(name)])
    versions = [{"name": "1.10.0"}, {"name": "1.9.0"}]
    assert read(replay, body, ListImageVersions=versions).extra == {"image": image}


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("vms-list-stale-model.json", ["Canonical:UbuntuServer:16.04.0-LTS:16.04.201906280"] * 2),
        ("vms-list-uppercase-disk-ids.json", ["Canonical:UbuntuServer:16.04.0-LTS:16.04.202009220"] * 2),
        (
            "vms-list-with-instance-view.json",
            ["MicrosoftWindowsServer:WindowsServer:2019-Datacenter:17763.8276.260109"],
        ),
    ],
)
def test_the_images_of_uniform_machines(replay, load, name, images):
    replay.fields = ["image"]
    group = read(replay, load("vmss-uniform-windows.json"), ListInstances=load(name))
    assert images_of(group) == (None, images)


def test_the_image_of_a_flexible_machine(replay, load):
    replay.fields = ["image"]
    answers = {"ListVms": {"value": [load("vm-flexible-member.json")]}, "GetNic": {}}
    group = read(replay, load("vmss-flexible-no-profile.json"), **answers)
    assert images_of(group) == (None, ["OpenLogic:CentOS:7.5:7.5.201808150"])


def test_the_images_of_agent_pools(replay, load):
    """No VM of an agent pool was recorded, so one gets the image of the recorded scale set."""
    replay.fields = ["image"]
    pool, scale_set, vms = map(
        load, ("aks-agent-pool.json", "vmss-aks-owned.json", "vms-list-with-instance-view.json")
    )
    vms["value"][0]["properties"] |= scale_set["properties"]["virtualMachineProfile"]
    sets = [scale_set | {"tags": {"aks-managed-poolName": name}} for name in ("agentpool1", pool["name"])]
    replay.azure.answers |= {
        "GetCluster": load("aks-managed-cluster.json"),
        "ListScaleSets": {"value": sets[:1]},
    }
    assert replay.group("agentpool1", AKS_LOCATION).extra == {
        "image": "AKSUbuntu-2204gen2containerd-202502.09.0"
    }
    replay.azure.answers |= {
        "ListAgentPools": {"value": [pool]},
        "ListScaleSets": {"value": sets},
        "ListInstances": vms,
    }
    group = replay.group(pool["name"], AKS_LOCATION)
    assert images_of(group) == ("AKSUbuntu-1804-2021.03.29", ["AKSUbuntu-1804-2020.03.05"])
