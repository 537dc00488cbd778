"""Puts `image` on the groups of the queries that ask for it, and on no others."""

from collections.abc import Mapping
from dataclasses import replace

from bot.clouds.group_image import Unknown, with_image, with_image_if_asked
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.ports.cloud import Query


def with_images(group: Group, image: str | Unknown, of_nodes: Mapping[str, str | None]) -> Group:
    nodes = tuple(replace(node, extra={IMAGE: of_nodes.get(node.id)}) for node in group.nodes)
    return with_image(replace(group, nodes=nodes), image)


def as_asked(group: Group, query: Query) -> Group:
    return replace(with_image_if_asked(group, query), location=query.location)
