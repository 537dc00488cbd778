"""The image that a group launches. It is read only for the queries that ask for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.clouds.aws import parameters
from bot.clouds.aws.asg_description import PartialGroup
from bot.clouds.aws.sessions import Api
from bot.clouds.aws.templates import TemplateRef, VersionSummary
from bot.core.model.fields import IMAGE
from bot.core.model.group import POOL_TAG, Group
from bot.core.ports.cloud import Query


def asked_for(queries: Sequence[Query], tags: Mapping[str, Mapping[str, str]]) -> set[str]:
    """The groups whose image some query wants. `tags` is by the group's name."""
    asking = [query for query in queries if IMAGE in query.fields]
    names, pools = {name for query in asking for name in query.names}, {query.pool for query in asking}
    return {name for name, own in tags.items() if name in names or own.get(POOL_TAG) in pools}


def launched_images(
    api: Api,
    partials: Sequence[PartialGroup],
    templates: Mapping[TemplateRef, VersionSummary],
    configured: Mapping[str, str | None],
) -> dict[str, str | None]:
    """By group. None if part of it can't be read, or its types boot different images."""

    def spellings(partial: PartialGroup) -> list[str]:
        if partial.configuration:
            return [configured.get(partial.configuration) or ""]
        held = (templates[ref].image if ref in templates else None for ref in partial.launches_from)
        # AWS doesn't say whether an ordinary launch honours an override's image, so both must agree.
        return [*(image or "" for image in held), *partial.override_images]

    spelled = {partial.group.name: spellings(partial) for partial in partials}
    meant = parameters.resolve(api, (image for images in spelled.values() for image in images))
    resolved = {name: {meant.get(image) for image in images} for name, images in spelled.items()}
    return {name: images.pop() if len(images) == 1 else None for name, images in resolved.items()}


def as_asked(group: Group, query: Query) -> Group:
    """Without the image, if that was read only for another query."""
    if IMAGE in query.fields or IMAGE not in group.extra:
        return group
    return replace(group, extra={}, nodes=tuple(replace(node, extra={}) for node in group.nodes))
