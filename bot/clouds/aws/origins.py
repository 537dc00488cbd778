"""The user's launch template behind one of the bot's copies: whether it has moved on, and going back."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from bot.clouds.aws.bulk import batches, merged
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import (
    DEFAULT,
    LATEST,
    TemplateOrigin,
    TemplateRef,
    VersionSummary,
    find_version,
    require_version,
    summarise,
)
from bot.core.errors import PoolwardenError

_FILTER_VALUES = 200
_NUMBER_OF = {LATEST: "LatestVersionNumber", DEFAULT: "DefaultVersionNumber"}


@dataclass(frozen=True, slots=True)
class Source:
    """The template version that a change starts from. Its user data may hold secrets."""

    ref: TemplateRef
    version: Json = field(repr=False)
    copy: Json | None = field(default=None, repr=False)
    """The version of the bot's copy, if the group is on one that was made from this template."""

    @property
    def name(self) -> str:
        return str(self.version["LaunchTemplateName"])

    @property
    def data(self) -> Json:
        data: Json = self.version.get("LaunchTemplateData", {})
        return data

    @property
    def is_copy(self) -> bool:
        """The template that it was copied from is gone, so the copy is all there is."""
        return VersionSummary.of(self.version).origin is not None


def source_of(api: Api, ref: TemplateRef) -> Source:
    version = require_version(api, ref)
    if origin := VersionSummary.of(version).origin:
        original = TemplateRef(origin.id, origin.version)
        if found := find_version(api, original):
            return Source(original, found, copy=version)
    return Source(ref, version)


def copy_note(source: Source, reason: str, *, own_image: bool = False) -> str:
    if own_image:
        return (
            f"Launch template {source.name} will be copied, because {reason}. Its later versions won't reach "
            "the group until the next change of sku, subnets or image, and their images only through `image`."
        )
    return (
        f"Launch template {source.name} will be copied, because {reason}. "
        "Its later versions won't reach the group until the next change of sku or subnets."
    )


def return_notes(source: Source, *, copied_again: bool) -> list[str]:
    origin = VersionSummary.of(source.copy).origin if source.copy else None
    if origin is None:
        return []
    notes = (
        [] if copied_again else [f"The group will go from its copy back to launch template {source.name}."]
    )
    if (number := str(source.version["VersionNumber"])) != origin.number:
        notes.append(
            f"New nodes will be built from version {number} of launch template {source.name}, "
            f"where the group's copy holds version {origin.number}."
        )
    return notes


def outdated(
    api: Api, templates: Mapping[str, VersionSummary], with_image: Collection[str] = ()
) -> dict[str, str]:
    """What to tell of each group whose copy has fallen behind. `templates` is by the group's name.

    A spec that names the image has chosen it over the origin's, so a version that changes no more is no news.
    """
    numbers = _moved_on(api, templates.values())
    behind = {
        name: (each, each.origin)
        for name, each in templates.items()
        if each.origin and each.origin in numbers
    }
    newer = {
        name: TemplateRef(origin.id, origin.version)
        for name, (copy, origin) in behind.items()
        if copy.origin_digest and name in with_image
    }
    versions = {}
    with suppress(PoolwardenError):
        versions = summarise(api, newer.values(), share=0)
    return {
        name: _behind(copy, origin, numbers[origin], name in with_image)
        for name, (copy, origin) in behind.items()
        if name not in newer
        or (newer[name] in versions and versions[newer[name]].digest != copy.origin_digest)
    }


def _behind(copy: VersionSummary, origin: TemplateOrigin, number: int, with_image: bool) -> str:
    fields = "sku, subnets or image" if with_image else "sku or subnets"
    said = (
        f"The group runs on a copy of version {origin.number} of launch template {origin.name}, whose "
        f"{origin.version} is now version {number}. The next change of {fields} starts from that"
    )
    if copy.origin_digest and not with_image:
        return (
            f"{said}, but keeps image {copy.image}. To follow the template again, set `image` to its image."
        )
    return f"{said}."


def _moved_on(api: Api, summaries: Collection[VersionSummary]) -> dict[TemplateOrigin, int]:
    """The number of each origin whose alias now means another version. Empty if that can't be read."""
    origins = {each.origin for each in summaries if each.origin and each.origin.version in _NUMBER_OF}

    def read(names: list[str]) -> dict[str, Json]:
        # By filter, because one deleted template would fail a whole call by id.
        filters = [{"Name": "launch-template-name", "Values": names}]
        listed = api.items("ec2:DescribeLaunchTemplates", "LaunchTemplates", Filters=filters, MaxResults=200)
        return {template["LaunchTemplateId"]: template for template in listed}

    try:
        templates = merged(read, batches((origin.name for origin in origins), _FILTER_VALUES))
    except PoolwardenError:
        return {}
    numbers = {origin: templates.get(origin.id, {}).get(_NUMBER_OF[origin.version]) for origin in origins}
    return {
        origin: number
        for origin, number in numbers.items()
        if number is not None and str(number) != origin.number
    }
