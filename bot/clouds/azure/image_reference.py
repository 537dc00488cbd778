"""The ways in which Azure names an image: as a spec's text, and as a body's imageReference."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Final, Self

from bot.clouds.azure.bodies import Json, dig, dig_lower, last_part
from bot.core.errors import Refused


class ImageKind(StrEnum):
    MARKETPLACE = "marketplace"
    GALLERY = "gallery"
    SHARED = "shared gallery"
    COMMUNITY = "community gallery"
    MANAGED = "managed"


# Dots alone would lead out of a URL's path, however they were quoted.
_NAME: Final = r"(?!\.+(?:[/:]|$))[^/:]+"
_VERSION: Final = r"([0-9]{1,20}(?:\.[0-9]{1,20}){0,3}|latest)"
_COMPUTE: Final = rf"/subscriptions/{_NAME}/resourceGroups/{_NAME}/providers/Microsoft\.Compute"
_IN_GALLERY: Final = rf"/{_NAME}/images/{_NAME})(?:/versions/{_VERSION})?"
_FORMS: Final = {
    kind: re.compile(pattern, re.IGNORECASE)
    for kind, pattern in {
        ImageKind.MARKETPLACE: rf"({_NAME}:{_NAME}:{_NAME}):{_VERSION}",
        ImageKind.GALLERY: rf"({_COMPUTE}/galleries{_IN_GALLERY}",
        ImageKind.SHARED: rf"(/SharedGalleries{_IN_GALLERY}",
        ImageKind.COMMUNITY: rf"(/CommunityGalleries{_IN_GALLERY}",
        ImageKind.MANAGED: rf"({_COMPUTE}/images/{_NAME})()",
    }.items()
}
_URN_KEYS: Final = ("publisher", "offer", "sku", "version")
_ID_KEYS: Final = {
    ImageKind.GALLERY: "id",
    ImageKind.MANAGED: "id",
    ImageKind.SHARED: "sharedGalleryImageId",
    ImageKind.COMMUNITY: "communityGalleryImageId",
}


@dataclass(frozen=True, slots=True)
class ImageReference:
    kind: ImageKind
    family: str
    """All but the version: publisher:offer:sku, or the id of a gallery's definition or a managed image."""
    version: str = ""
    """Empty for an alias, and for a managed image, which has none."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        for kind, form in _FORMS.items():
            if match := form.fullmatch(text):
                version = match[2] or ""
                return cls(kind, match[1], "" if version.lower() == "latest" else version)
        return None

    @classmethod
    def exact(cls, text: object) -> Self:
        """Raises Refused if the text names no exact image."""
        image = cls.parse(str(text))
        if image is None or image.is_alias:
            raise Refused(
                f"{text} is not an exact image. Write publisher:offer:sku:1.2.3, or the id of a gallery "
                "image's version."
            )
        return image

    @classmethod
    def of(cls, profile: Json) -> Self | None:
        """What a scale set's VM profile names."""
        return cls._named_by(dig(profile, "storageProfile", "imageReference"))

    @classmethod
    def booted(cls, reference: Json | None) -> Self | None:
        """The exact image, from a VM's imageReference."""
        image, version = cls._named_by(reference), dig_lower(reference, "exactVersion")
        if image and image.kind is not ImageKind.MANAGED and rank_of(version):
            return image.at(version)
        return None if image is None or image.is_alias else image

    @classmethod
    def _named_by(cls, reference: Json | None) -> Self | None:
        ids = filter(None, (dig(reference, key) for key in _ID_KEYS.values()))
        return cls.parse(str(next(ids, ":".join(str(dig(reference, key) or "") for key in _URN_KEYS))))

    def __str__(self) -> str:
        """As a spec spells it."""
        if self.kind is ImageKind.MARKETPLACE:
            return f"{self.family}:{self.version or 'latest'}"
        word = "versions" if self.kind is ImageKind.GALLERY else "Versions"
        return f"{self.family}/{word}/{self.version}" if self.version else self.family

    @property
    def is_alias(self) -> bool:
        return not self.version and self.kind is not ImageKind.MANAGED

    @property
    def name(self) -> str:
        """Of the family, and the same in every region."""
        return last_part(self.family)

    @property
    def label(self) -> str:
        """A short name for messages."""
        return str(self) if self.kind is ImageKind.MARKETPLACE else f"{self.name} {self.version}".strip()

    def at(self, version: str) -> Self:
        return replace(self, version=version)

    def patch(self, profile: Json) -> Json:
        """Azure merges a PATCH, so the keys of the form that the VM profile has now are cleared."""
        if self.kind is ImageKind.MARKETPLACE:
            reference = dict(zip(_URN_KEYS, str(self).split(":"), strict=True))
        else:
            reference = {_ID_KEYS[self.kind]: str(self)}
        cleared = dict.fromkeys(dig(profile, "storageProfile", "imageReference") or ())
        return {"storageProfile": {"imageReference": cleared | reference}}


def rank_of(version: str) -> tuple[int, ...]:
    """Empty unless it is all numbers."""
    return (
        tuple(map(int, version.split("."))) if re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20})*", version) else ()
    )
