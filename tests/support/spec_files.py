"""Roots held in memory, and short ways to write the files in them."""

import hashlib

from bot.core.ports.specs import Entry
from bot.specs.loader import YamlSpecs

AWS = "aws: {region: eu-west-1}"
AZURE = "azure: {subscription: s1, resourceGroup: rg}"
AKS = "aks: {subscription: s1, resourceGroup: rg, cluster: prod}"
EKS = "eks: {region: eu-west-1, cluster: prod}"
SUBNET = "/subscriptions/s1/resourceGroups/rg/providers/Microsoft.Network/virtualNetworks/v/subnets/a"


class MemoryTree:
    def __init__(self, files):
        self.files = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        self.reads = []

    def under(self, directory):
        return [self.entry(path) for path in sorted(self.files) if path.startswith(f"{directory}/")]

    def entry(self, path):
        content = self.files.get(path)
        return (
            None if content is None else Entry(path, len(content), digest=hashlib.sha1(content).hexdigest())
        )

    def read(self, paths):
        self.reads += paths
        return {path: self.files[path] for path in paths}


def pool(*lines, name="web", at=AWS):
    """`lines` begin at line 5."""
    return "\n".join(["apiVersion: poolwarden/v1", "kind: Pool", f"name: {name}", at, *lines, ""])


def defaults(*lines):
    """`lines` begin at line 3."""
    return "\n".join(["apiVersion: poolwarden/v1", "kind: Defaults", *lines, ""])


def policy(*lines, name="strict"):
    return "\n".join(["apiVersion: poolwarden/v1", "kind: Policy", f"name: {name}", *lines, ""])


def load(files):
    return YamlSpecs().load(MemoryTree(files))


def load_pools(content):
    catalog = load({"pools/web.yaml": content})
    assert catalog.problems == ()
    return catalog.pools
