"""Puts `image` on the groups of the queries that ask for it, and on no others."""

from collections.abc import Mapping
from dataclasses import replace

from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.ports.cloud import Query


def with_images(group: Group, image: str | None, of_nodes: Mapping[str, str | None]) -> Group:
    nodes = tuple(replace(node, extra={IMAGE: of_nodes.get(node.id)}) for node in group.nodes)
    return replace(group, nodes=nodes, extra={IMAGE: image})


def as_asked(group: Group, query: Query) -> Group:
    """Two queries may match one group, which is read once."""
    if IMAGE in group.extra and IMAGE not in query.fields:
        group = replace(group, nodes=tuple(replace(node, extra={}) for node in group.nodes), extra={})
    return replace(group, location=query.location)
