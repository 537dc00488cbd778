"""The port for images' dates and new releases. A cloud adapter may implement it.

Nothing here bears on what is done to a group, so a failure gives a note.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from bot.core.model.group import Group
from bot.core.model.images import Image, ImageSource, ImageUpdates, Releases


@runtime_checkable
class Images(Protocol):
    def describe_images(self, group: Group, ids: Sequence[str]) -> Mapping[str, Image]:
        """By id as given, in bulk, as seen from the group's location. One that isn't found is left out."""

    def image_source(self, group: Group, image: str, updates: ImageUpdates) -> ImageSource:
        """Makes no request. `image` is the spec's. Raises PoolwardenError if there is nothing to follow."""

    def releases(self, group: Group, image: str, updates: ImageUpdates) -> Releases:
        """The images of that source which may be launched, in any order. Deprecated ones are left out."""
