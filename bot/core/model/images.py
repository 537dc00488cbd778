"""Machine images, and the sources that publish new ones."""

from dataclasses import dataclass, field
from typing import Final

from bot.core.model.proposal import ProposalLink

DEFAULT_MIN_AGE: Final = 3 * 86400.0


@dataclass(frozen=True, slots=True)
class ImageUpdates:
    """A pool's `imageUpdates`. With neither `ssm` nor `name`, it follows the family of the pool's image."""

    ssm: str | None = None
    owner: str | None = None
    name: str | None = None
    """A pattern with * and ?, for the images of `owner`."""
    min_age: float = DEFAULT_MIN_AGE


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    """As a spec's `image` holds it."""
    rank: tuple[int, ...]
    """Higher is newer: a date, or the parts of a version. Only comparable within a source."""
    name: str = ""
    """Empty where the id says it all."""
    published: float | None = None
    architecture: str | None = None
    """In the cloud's spelling. None where it isn't known, or a source has only one."""


@dataclass(frozen=True, slots=True)
class ImageSource:
    key: str
    """Equal for all the pools that one lookup serves. It is stored, so its form must not change."""
    name: str
    """The same in every region and account, as in "/golden/node". Its pools share a pull request."""


@dataclass(frozen=True, slots=True)
class Releases:
    """What one lookup of a source gave."""

    images: tuple[Image, ...]
    only_current: bool = False
    """The source names one image at a time, and those that it named earlier can still be launched."""


# The fields of the next three classes are keys of the stored state, so none may be renamed.


@dataclass(frozen=True, slots=True)
class KnownImage:
    id: str
    seen_at: float
    """When the bot first saw it."""
    rank: list[int] | None = None
    """This and the next three are as in `Image`. None until the cloud has described it."""
    name: str = ""
    published: float | None = None
    architecture: str | None = None
    taken_back: str | None = None
    """Set once a pool has gone from it to an older image: the key of that pool's source."""

    @property
    def since(self) -> float:
        return self.seen_at if self.published is None else self.published


@dataclass(frozen=True, slots=True)
class PoolImage:
    image: str
    """The spec's."""
    live: str | None = None
    """The group's, where that is another."""
    source: str | None = None
    source_name: str = ""
    """The key and the name of an `ImageSource`."""
    min_age: float = 0.0
    previous: str | None = None
    """The spec's image before this one, from the same source."""

    @property
    def images(self) -> tuple[str, ...]:
        return (self.image, self.live) if self.live else (self.image,)


@dataclass(frozen=True, slots=True)
class ImageHistory:
    """It bears on what is proposed and reported, and never on what is done to a group."""

    known: dict[str, KnownImage] = field(default_factory=dict)
    """By id, in lower case."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """By a source's key, the ids of its images that some pool may be offered, newest first."""
    pools: dict[str, PoolImage] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class NewerImage:
    image: KnownImage
    due_at: float | None = None
    """When it will be `minAge` old. None once it is."""
    taken_back: bool = False

    @property
    def is_due(self) -> bool:
        return self.due_at is None and not self.taken_back


@dataclass(frozen=True, slots=True)
class ImageStanding:
    """A pool's image, for people."""

    id: str
    nodes_behind: int | None = None
    """The nodes that booted from another. None if the group hasn't been read."""
    known: KnownImage | None = None
    age: float | None = None
    newer: NewerImage | None = None
    proposal: ProposalLink | None = None
