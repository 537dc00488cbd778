"""`import --context`: which kubeconfig context each imported group gets."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final

from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.specs import scalars

_PLACEHOLDER: Final = re.compile(r"\{(cluster|region|account)\}")
_LONGEST: Final = 512
_CLUSTER_TAG: Final = "kubernetes.io/cluster/"


def check_context(text: str) -> str:
    """Raises ValueError."""
    pattern = scalars.text(text)
    if len(pattern) > _LONGEST:
        raise ValueError(f"the value is over {_LONGEST} characters long; shorten it")
    if re.search("[{}]", _PLACEHOLDER.sub("", pattern)):
        raise ValueError("only {cluster}, {region} and {account} may stand in braces; correct the name")
    return pattern


def contexts_of(groups: Sequence[Group], pattern: str) -> Mapping[str, str]:
    """By the group's id, for Kubernetes groups. Raises rather than name the wrong cluster."""
    contexts = {group.id: _filled(pattern, group) for group in groups if group.kubernetes}
    clusters: defaultdict[str, set[str]] = defaultdict(set)
    for group in groups:
        if group.id in contexts and (cluster := _cluster_of(group)):
            at = group.location
            parts = (at.account, at.subscription, at.region, at.resource_group, cluster)
            clusters[contexts[group.id]].add("/".join(filter(None, parts)).lower())
    for context, found in clusters.items():
        if len(found) > 1:
            one, other, *_ = sorted(found)
            raise PoolwardenError(
                f"--context: {context!r} can't stand for both the clusters {one} and {other}. Nothing was "
                "imported. Put {cluster}, {region} or {account} in it, or import one cluster at a time."
            )
    return contexts


def _filled(pattern: str, group: Group) -> str:
    at = group.location
    values = {"cluster": _cluster_of(group), "region": at.region, "account": at.account or at.subscription}
    if unknown := [key for key in _PLACEHOLDER.findall(pattern) if not values[key]]:
        raise PoolwardenError(
            f"--context: the {unknown[0]} of {group.name} ({at}) isn't known. Nothing was imported. "
            f"Import that group first, with --name and a context that has no {{{unknown[0]}}}."
        )
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), pattern)


def _cluster_of(group: Group) -> str | None:
    tagged = (key.removeprefix(_CLUSTER_TAG) for key in group.tags if key.startswith(_CLUSTER_TAG))
    return group.location.cluster or next(tagged, None)
