"""Puts on a group its image, or the reason why that can't be known."""

from dataclasses import dataclass, replace
from typing import Any

from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.ports.cloud import Query


@dataclass(frozen=True, slots=True)
class Unknown:
    why: str
    """Whole sentences with the way out. The same in every pass, so no cloud's own message is quoted."""


def with_image(group: Group, image: str | Unknown) -> Group:
    return replace(group, **image_attributes(image))


def image_attributes(image: str | Unknown) -> dict[str, Any]:
    if isinstance(image, Unknown):
        return {"extra": {IMAGE: None}, "unknown": {IMAGE: image.why}}
    return {"extra": {IMAGE: image}}


def with_image_if_asked(group: Group, query: Query) -> Group:
    """Two queries may match one group, which is read once. Only the one that asked gets its images."""
    if IMAGE in query.fields or IMAGE not in group.extra:
        return group
    return replace(group, extra={}, unknown={}, nodes=tuple(replace(node, extra={}) for node in group.nodes))
