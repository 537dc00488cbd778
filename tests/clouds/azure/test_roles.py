"""The shipped roles hold exactly the actions that the adapters' requests need."""

import json
from dataclasses import replace
from pathlib import Path

from bot.core.model.steps import Create, Delete, Remove, Resize, SetProtection, Tag, UpdateModel
from bot.core.ports.audit_log import AuthorQuery
from bot.sandbox.azure.arm import resource_id
from bot.sandbox.azure.images import IMAGES, NODE_IMAGES, gallery_image
from bot.sandbox.azure.service import AKS_LOCATION, LOCATION, SUBSCRIPTION, subnet_id
from tests.support.azure import COMMUNITY, LARGE, MANAGED, SHARED, to_image

ROLES = Path(__file__).parents[3] / "deploy" / "roles"


def actions(role):
    return set(json.loads((ROLES / f"azure-{role}.json").read_text())["Actions"])


def linked_template(bench, image):
    """A scale set that links to one of everything."""

    def link(path):
        return {"id": resource_id(SUBSCRIPTION, "Shared", *path.split(" "))}

    body = bench.azure.template(flexible=True)
    profile = body["properties"]["virtualMachineProfile"]
    profile["storageProfile"]["imageReference"] = link(f"Microsoft.Compute {image}")
    nic = profile["networkProfile"]["networkInterfaceConfigurations"][1]["properties"]
    nic["networkSecurityGroup"] = link("Microsoft.Network networkSecurityGroups/web")
    prefix = link("Microsoft.Network publicIPPrefixes/web")
    nic["ipConfigurations"][0]["properties"] |= {
        "loadBalancerInboundNatPools": [link("Microsoft.Network loadBalancers/front/inboundNatPools/ssh")],
        "applicationGatewayBackendAddressPools": [
            link("Microsoft.Network applicationGateways/front/backendAddressPools/web")
        ],
        "applicationSecurityGroups": [link("Microsoft.Network applicationSecurityGroups/web")],
        "publicIPAddressConfiguration": {"name": "web", "properties": {"publicIPPrefix": prefix}},
    }
    identity = link("Microsoft.ManagedIdentity userAssignedIdentities/web")["id"]
    return body | {"identity": {"type": "UserAssigned", "userAssignedIdentities": {identity: {}}}}


def test_the_roles_are_enough_and_hold_nothing_more(bench):
    bench.azure.add_scale_set("web", min=0, max=4, health="probe")
    bench.azure.add_scale_set("flex", flexible=True, health="extension")
    bench.azure.add_agent_pool("work")

    bench.scale_sets.discover(LOCATION)
    bench.scale_sets.preflight(bench.group(), UpdateModel(sku=(LARGE,)), 1)
    bench.scale_sets.launch_failure(replace(bench.group(), failure="failed"), 0)
    for name in ("web", "flex"):
        bench.scale_sets.failing_checks(bench.group(name))
        bench.scale_sets.new_nodes(bench.group(name), UpdateModel(sku=(LARGE,)))
    bench.agent_pools.new_nodes(bench.group("work", AKS_LOCATION), UpdateModel(sku=(LARGE,)))
    bench.scale_sets.side_effects(bench.group(), UpdateModel(sku=(LARGE,)))
    bench.agent_pools.side_effects(bench.group("work", AKS_LOCATION), UpdateModel(sku=(LARGE,)))
    assert bench.see("absent", AKS_LOCATION).named == {}
    bench.scale_sets.authors([AuthorQuery(bench.group(), "count", 3, bench.clock.now(), bench.clock.now())])
    for image in (IMAGES[1], gallery_image("1.0.0"), MANAGED, f"{SHARED}/1.0.0", f"{COMMUNITY}/1.0.0"):
        bench.azure.publish_image(image)
        bench.scale_sets.preflight(bench.group(), to_image(image), 1)
        bench.scale_sets.describe_images(bench.group(), [image])
    bench.azure.publish_node_image(NODE_IMAGES[1])
    bench.agent_pools.preflight(bench.group("work", AKS_LOCATION), to_image(NODE_IMAGES[1]), 0)
    assert bench.azure.actions_used == actions("read")

    bench.perform(to_image(NODE_IMAGES[1]), "work", AKS_LOCATION)
    bench.clock.advance(3600)
    bench.perform(UpdateModel(subnets=(subnet_id("b"),)))
    bench.perform(SetProtection((bench.group().nodes[0].id,), protected=False))
    bench.perform(Resize(3, max=5))
    for number, image in enumerate(("images/a", "galleries/g/images/a/versions/1", "galleries/g/images/a")):
        if number < 2:
            bench.azure.publish_image(resource_id(SUBSCRIPTION, "Shared", "Microsoft.Compute", image))
        bench.create(
            Create(LOCATION, f"new{number}", {}, 1, UpdateModel(), blueprint=linked_template(bench, image))
        )
    for place in (("web", LOCATION), ("flex", LOCATION), ("work", AKS_LOCATION)):
        bench.perform(Tag({"a": "b"}), *place)
        bench.perform(Remove(tuple(node.id for node in bench.group(*place).nodes)), *place)
        bench.clock.advance(60)
        bench.perform(Delete(), *place)
    assert bench.azure.actions_used == actions("write")
