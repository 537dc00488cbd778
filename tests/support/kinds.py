"""Every kind of group, described so that one test can run on all of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from bot.sandbox.aws.resources import IMAGES as AMIS
from bot.sandbox.aws.resources import RELEASES
from bot.sandbox.aws.service import REGION
from bot.sandbox.azure.arm import RESOURCE_GROUP, SUBSCRIPTION, subnet_id
from bot.sandbox.azure.images import IMAGES, NODE_IMAGES

AWS_SKUS = ("m5.large", "m6i.large", "c5.large")
AWS_SUBNETS = (["subnet-0a1", "subnet-0b2"], ["subnet-0b2", "subnet-0c3"])
AZURE_SKUS = ("Standard_D2s_v5", "Standard_D4s_v5", "Standard_D8s_v5")
AZURE_SUBNETS = ([subnet_id("a")], [subnet_id("b")])
IN_AZURE = {"subscription": SUBSCRIPTION, "resourceGroup": RESOURCE_GROUP}


@dataclass(frozen=True)
class Kind:
    name: str
    location: dict
    skus: tuple
    """The first is the one that a group starts with, and likewise for `subnets`."""
    subnets: tuple
    adder: Callable

    def __repr__(self):
        return self.name

    @property
    def on_aws(self):
        return self.subnets is AWS_SUBNETS

    @property
    def managed(self):
        return self.name in ("eks", "aks")

    @property
    def images(self):
        """Oldest first. A group starts with the first."""
        return {"eks": RELEASES, "aks": NODE_IMAGES}.get(self.name) or (AMIS if self.on_aws else IMAGES)

    def offer(self, sandbox, image):
        """AKS can only move to its latest image."""
        if self.name == "aks":
            sandbox.azure.publish_node_image(image)
        return image

    def add(self, sandbox, name, **options):
        place = {"subnets": self.subnets[0]} if self.on_aws else {"subnet": self.subnets[0][0]}
        return self.adder(sandbox)(name, **{"sku": self.skus[0], **place, **options})


def _flexible(sandbox):
    return lambda name, **options: sandbox.azure.add_scale_set(name, flexible=True, **options)


def _agent_pool(sandbox):
    def add(name, **options):
        if not (options.get("system") or sandbox.azure.clusters):
            sandbox.azure.add_agent_pool("system", system=True, count=0)  # every real cluster has one
        return sandbox.azure.add_agent_pool(name, **options)

    return add


ASG = Kind("asg", {"aws": {"region": REGION}}, AWS_SKUS, AWS_SUBNETS, lambda sandbox: sandbox.aws.add_asg)
MIXED = Kind("mixed", ASG.location, tuple([sku, "r5.large"] for sku in AWS_SKUS), AWS_SUBNETS, ASG.adder)
UNIFORM = Kind(
    "uniform", {"azure": IN_AZURE}, AZURE_SKUS, AZURE_SUBNETS, lambda sandbox: sandbox.azure.add_scale_set
)
FLEXIBLE = Kind("flexible", UNIFORM.location, AZURE_SKUS, AZURE_SUBNETS, _flexible)
MIX = Kind(
    "mix", UNIFORM.location, tuple([sku, "Standard_E2s_v5"] for sku in AZURE_SKUS), AZURE_SUBNETS, _flexible
)
EKS = Kind(
    "eks",
    {"eks": {"region": REGION, "cluster": "prod"}},
    AWS_SKUS,
    AWS_SUBNETS,
    lambda sandbox: sandbox.aws.add_node_group,
)
AKS = Kind(
    "aks",
    {"aks": IN_AZURE | {"cluster": "prod"}},
    AZURE_SKUS,
    AZURE_SUBNETS,
    _agent_pool,
)

IN_PLACE = (ASG, MIXED, UNIFORM, FLEXIBLE, MIX)
MANAGED = (EKS, AKS)
BOTH_CLOUDS = (ASG, UNIFORM)
SERVICES = (*BOTH_CLOUDS, *MANAGED)


def creatable(kind, rig):
    """The location block of a spec that says what to create its group from."""
    ((provider, block),) = kind.location.items()
    if kind is EKS:
        rig.sandbox.aws.add_eks_cluster(context="prod")
        extra = {"settings": {"nodeRole": "arn:aws:iam::123456789012:role/nodes"}}
    elif kind is AKS:
        rig.sandbox.azure.add_agent_pool("system", system=True, count=1, cluster="prod")
        extra = {"settings": {"maxPods": 50}}
    elif kind.on_aws:
        rig.sandbox.aws.add_template("base", sku="c5.large")
        extra = {"launchTemplate": "base"}
    else:
        rig.person.commit({"templates/base.json": json.dumps(rig.sandbox.azure.template())})
        extra = {"template": "templates/base.json"}
    return {provider: block | extra}
