"""Which of a managed group's settings `import --settings` writes down."""

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from bot.core.model.group import Group
from bot.core.model.pool import Provider
from bot.core.values import Value


class _Keys(NamedTuple):
    labels: str
    lists: tuple[str, ...]
    version: str


_KEYS: Final[Mapping[Provider, _Keys]] = {
    # A node group's zones are those of its subnets.
    Provider.EKS: _Keys("labels", ("taints",), "version"),
    Provider.AKS: _Keys("nodeLabels", ("nodeTaints", "availabilityZones"), "orchestratorVersion"),
}
_OWNED_LABELS: Final = ("eks.amazonaws.com/", "kubernetes.azure.com/", "poolwarden-", "poolwarden/")


def imported_settings(group: Group) -> Iterator[tuple[str, Value]]:
    """What is empty is written too, so that its first entry shows as drift."""
    keys = _KEYS.get(group.location.provider)
    if keys is None:
        return
    labels = group.settings.get(keys.labels) or {}
    chosen = {key: labels[key] for key in sorted(labels) if not key.startswith(_OWNED_LABELS)}
    if chosen or not labels:
        yield keys.labels, chosen or None
    # A list is compared whole, so the taint that AKS gives a Spot pool has to stay in it.
    yield from ((key, list(group.settings.get(key) or ())) for key in keys.lists)
    if version := group.settings.get(keys.version):
        yield keys.version, version
