"""The free-form `settings` of EKS and AKS pools, and scale-set templates, as JSON data."""

from collections.abc import Collection
from difflib import SequenceMatcher

from bot.core.values import Value
from bot.specs.document import Data, scalar_value

_TEXT_PROPERTIES = frozenset(
    {"availabilityzones", "zones", "labels", "nodelabels", "taints", "nodetaints", "tags"}
)

_REMEDIES = {
    "use the pool's sku": ("vmSize", "instanceTypes"),
    "use the pool's subnets": ("vnetSubnetID", "subnets"),
    "use the pool's count": ("count", "minCount", "maxCount", "enableAutoScaling", "scalingConfig"),
    "use the pool's cloudName": ("name", "nodegroupName"),
    "use cluster, beside settings": ("clusterName",),
    "use launchTemplate, beside settings": ("launchTemplate",),
    "remove it, as the bot keeps its own records in tags and preserves yours": ("tags",),
    "write the properties directly under settings": ("properties",),
}
RESERVED = {key.casefold(): remedy for remedy, keys in _REMEDIES.items() for key in keys}
"""Properties that another part of the spec governs, with what to do instead."""


_OTHER_NAMES = {
    "labels": "nodeLabels",
    "taints": "nodeTaints",
    "zones": "availabilityZones",
    "version": "orchestratorVersion",
    "nodelabels": "labels",
    "nodetaints": "taints",
}
"""What another service or tool calls a property."""


def misspelt_for(key: str, known: Collection[str]) -> str | None:
    """The known key that was surely meant. Any other may be one that the service has added since."""
    plain = key[:80].casefold().replace("_", "").replace("-", "")
    if (other := _OTHER_NAMES.get(plain)) in known:
        return other
    slips = {name: _slips(plain, name.casefold()) for name in known}
    nearest = min(slips, key=slips.__getitem__)
    return nearest if slips[nearest] <= 2 else None


def _slips(one: str, other: str) -> int:
    """The letters to take out and put in, so 2 for one that is wrong or out of place."""
    matched = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return len(one) + len(other) - 2 * matched


def wants_text(key: str) -> bool:
    """Whether the clouds take only strings in this property, however much they look like numbers."""
    return key.lower() in _TEXT_PROPERTIES or key.lower().endswith("version")


def json_value(data: Data, *, as_text: bool = False) -> Value:
    if isinstance(data, dict):
        return {key: json_value(item, as_text=as_text or wants_text(key)) for key, item in data.items()}
    if isinstance(data, list):
        return [json_value(item, as_text=as_text) for item in data]
    return str(data) if as_text and data is not None else scalar_value(data)
