"""The image that a group launches. It is read only for the queries that ask for it."""

from collections.abc import Mapping, Sequence

from bot.clouds.aws import parameters
from bot.clouds.aws.asg_description import PartialGroup
from bot.clouds.aws.sessions import Api
from bot.clouds.aws.templates import TemplateRef, VersionSummary, missing_template
from bot.clouds.group_image import Unknown
from bot.core.model.fields import IMAGE
from bot.core.model.group import POOL_TAG
from bot.core.ports.cloud import Query
from bot.core.text import listed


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
) -> dict[str, str | Unknown]:
    """By group. Unknown if part of it can't be read, or its types boot different images."""
    spelled = {partial.group.name: _spellings(partial, templates, configured) for partial in partials}
    meant = parameters.resolve(
        api, (image for images in spelled.values() for image in images if isinstance(image, str))
    )

    def agreed(spellings: Sequence[str | Unknown]) -> str | Unknown:
        images = [meant[each] if isinstance(each, str) else each for each in spellings]
        if reasons := [each.why for each in images if isinstance(each, Unknown)]:
            return Unknown(min(reasons))  # The same one, in whatever order AWS lists the overrides.
        if len(set(images)) == 1:
            return images[0]
        return Unknown(
            f"The group's launch template and overrides boot different images "
            f"({listed(sorted(set(map(str, spellings))))}). Give them all one, or remove image from the spec."
        )

    return {name: agreed(spellings) for name, spellings in spelled.items()}


def _spellings(
    partial: PartialGroup,
    templates: Mapping[TemplateRef, VersionSummary],
    configured: Mapping[str, str | None],
) -> list[str | Unknown]:
    """Each ImageId that the group may launch, as it is written."""

    def held(ref: TemplateRef) -> str | Unknown:
        if ref not in templates:
            return Unknown(missing_template(ref))
        return templates[ref].image or Unknown(
            f"Version {ref.version} of launch template {ref.template} names no image. "
            "Use a version that does, or remove image from the spec."
        )

    if name := partial.configuration:
        gone = f"Launch configuration {name} is gone, or names no image. Give the group a launch template."
        return [configured.get(name) or Unknown(gone)]
    if not partial.launches_from and not partial.override_images:
        return [Unknown("The group has no launch template or launch configuration. Give it a template.")]
    # AWS doesn't say whether an ordinary launch honours an override's image, so both must agree.
    return [*map(held, partial.launches_from), *partial.override_images]
