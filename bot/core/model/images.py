"""Machine images, and the sources that publish new ones."""

from dataclasses import dataclass
from typing import Final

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
