"""Scale sets' images: what each model gives now, the checks before a change, and new releases."""

from collections.abc import Iterable, Mapping, Sequence

from bot.clouds.azure.bodies import Json, Scope
from bot.clouds.azure.bulk import read_each, try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NoSuchScope, NotFound, denied_action
from bot.clouds.azure.image_catalog import (
    Family,
    Place,
    Version,
    latest_of,
    list_versions,
    read_details,
    resolve,
)
from bot.clouds.azure.image_fit import image_effects, image_objections
from bot.clouds.azure.image_reference import ImageKind, ImageReference, rank_of
from bot.clouds.azure.preflight import Preflight
from bot.clouds.azure.scale_set_group import ScaleSetDetails
from bot.clouds.azure.scale_set_model import placement_of, profile_of
from bot.clouds.group_image import Unknown
from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError
from bot.core.model.group import Group
from bot.core.model.images import Image, ImageSource, Releases

_NO_IMAGE = Unknown(
    "The scale set has no VM profile that names a marketplace, gallery or managed image. "
    "Give it one, or remove image from the spec."
)


def model_images(clients: Clients, scale_sets: Iterable[Json]) -> dict[str, str | Unknown]:
    """By each set's id, the exact image of a node launched now."""
    bodies = {body["id"]: body for body in scale_sets}
    named = {
        set_id: (image, _place_of(body))
        for set_id, body in bodies.items()
        if (image := ImageReference.of(profile_of(body))) and "location" in body
    }
    aliased = (Family.of(image, place) for image, place in named.values() if image.is_alias)
    listings = read_each(lambda family: list_versions(clients, family), aliased)

    def exact(image: ImageReference, place: Place) -> str | Unknown:
        if not image.is_alias:
            return str(image)
        versions = listings[Family.of(image, place)]
        if isinstance(versions, PoolwardenError):
            return Unknown(f"The alias {image} {_why_unlisted(versions)}")
        if latest := latest_of(versions, place.region):
            return str(image.at(latest))
        return Unknown(
            f"The alias {image} has no version that can be the latest in {place.region}. "
            "Publish one there, or give the scale set another image."
        )

    return {set_id: exact(*named[set_id]) if set_id in named else _NO_IMAGE for set_id in bodies}


def _why_unlisted(error: PoolwardenError) -> str:
    """Azure's own message is left out, as it may hold a time or a request's id."""
    if action := denied_action(error):
        return f"can't be read. Grant {action} to the identity that poolwarden runs as."
    if isinstance(error, AccessDenied):
        return "can't be read, as Azure rejects the credentials. Renew them, and check the image's tenant."
    if isinstance(error, TemporaryError):
        return (
            "can't be read for now, as Azure is busy or doesn't answer. It is tried again in the next pass."
        )
    if isinstance(error, NotFound | NoSuchScope):
        return "names an image that doesn't exist. Publish it, or give the scale set another image."
    return "can't be read, as listing its versions fails. Check the scale set's image reference."


def gives(clients: Clients, scale_set: Json, image: ImageReference) -> bool:
    """Whether the model launches this image as it is, perhaps through an alias."""
    current = ImageReference.of(profile_of(scale_set))
    if current is None or current.family.lower() != image.family.lower():
        return False
    resolved = resolve(clients, current, _place_of(scale_set))
    return resolved is not None and resolved.version == image.version


class ScaleSetImages:
    def __init__(self, clients: Clients, preflight: Preflight) -> None:
        self._clients = clients
        self._preflight = preflight

    def objections(self, body: Json, image: ImageReference, sizes: Sequence[str]) -> list[str]:
        if gives(self._clients, body, image):
            # The model stays as it is, so Azure's own upgrades are no obstacle.
            body = body | {"properties": body["properties"] | {"upgradePolicy": {}}}
        return self.misfits(_place_of(body).subscription, body, image, sizes)

    def misfits(
        self, subscription: str, body: Json, image: ImageReference, sizes: Sequence[str]
    ) -> list[str]:
        place = Place(subscription, placement_of(body).region_name)
        offered = self._preflight.offered(*place)
        known = [offered[name.lower()] for name in sizes if name.lower() in offered]
        return list(image_objections(body, image, read_details(self._clients, image, place), known))

    def effects(self, body: Json, image: ImageReference) -> list[str]:
        details = read_details(self._clients, image, _place_of(body))
        if details is None:
            return []
        if gives(self._clients, body, image):
            body = {}  # The model stays as it is.
        return list(image_effects(body, image, details, self._clients.clock.now()))

    def describe(self, group: Group, ids: Sequence[str]) -> Mapping[str, Image]:
        """One listing for each family."""
        place, parsed = _place(group), ((text, ImageReference.parse(text)) for text in ids)
        images = {text: image for text, image in parsed if image and not image.is_alias}
        samples = {Family.of(image, place): image for image in images.values()}
        listings = read_each(lambda family: self._versions(samples[family], place), samples)
        return {
            text: Image(text, rank_of(version.name), published=version.published)
            for text, image in images.items()
            for version in unwrap(listings[Family.of(image, place)])
            if version.name == image.version
        }

    def source(self, group: Group, text: str) -> ImageSource:
        image, place = _followed(text), _place(group)
        # A gallery's id holds its subscription. What is offered depends on the region all the same.
        reader = "" if image.kind is ImageKind.GALLERY else place.subscription
        return ImageSource(f"azure {reader}/{place.region} {image.family}".lower(), image.name)

    def releases(self, group: Group, text: str) -> Releases:
        image, place, now = _followed(text), _place(group), self._clients.clock.now()
        versions = unwrap(
            try_read(lambda family: list_versions(self._clients, family), Family.of(image, place))
        )
        return Releases(
            tuple(
                Image(str(image.at(each.name)), rank_of(each.name), published=each.published)
                for each in versions
                if each.may_be_latest(place.region) and (each.end_of_life is None or each.end_of_life > now)
            )
        )

    def _versions(self, image: ImageReference, place: Place) -> list[Version]:
        if image.kind is ImageKind.MANAGED:
            details = read_details(self._clients, image, place)
            return [details.version] if details else []
        try:
            return list_versions(self._clients, Family.of(image, place))
        except (NotFound, NoSuchScope):
            return []


def _followed(text: str) -> ImageReference:
    image = ImageReference.exact(text)
    if image.kind is ImageKind.MANAGED:
        raise PoolwardenError(
            f"{image.name} is a managed image, which has no versions to follow. Publish it in a compute "
            "gallery and set image to a version's id, or remove imageUpdates."
        )
    return image


def _place(group: Group) -> Place:
    details: ScaleSetDetails = group.native
    return Place(Scope.of(group.id).subscription, details.placement.region_name)


def _place_of(scale_set: Json) -> Place:
    return Place(Scope.of(scale_set["id"]).subscription, placement_of(scale_set).region_name)
