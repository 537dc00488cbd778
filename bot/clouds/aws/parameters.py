"""SSM parameters that name images. Nothing is decrypted, and no other value is passed on or quoted."""

from collections.abc import Iterable
from typing import Final

from bot.clouds.aws import amis
from bot.clouds.aws.bulk import batches, merged
from bot.clouds.aws.sessions import Api
from bot.core.errors import PoolwardenError, TemporaryError

ALIAS_PREFIX: Final = "resolve:ssm:"
_NAMES_AT_ONCE: Final = 10


def read(api: Api, names: list[str]) -> dict[str, str]:
    """By name as given, up to ten. One that doesn't exist is left out, and a SecureString reads as empty."""
    values = {}
    for parameter in api.read("ssm:GetParameters", "Parameters", Names=names):
        # The answer splits off a version or label, and may give the name where the ARN was asked for.
        selector = parameter.get("Selector", "").lstrip(":")
        for spelling in filter(None, (parameter["Name"], parameter.get("ARN"))):
            key = f"{spelling}:{selector}" if selector else spelling
            values[key.lstrip("/")] = "" if parameter.get("Type") == "SecureString" else parameter["Value"]
    return {name: values[name.lstrip("/")].strip() for name in names if name.lstrip("/") in values}


def resolve(api: Api, images: Iterable[str]) -> dict[str, str]:
    """The AMI that each of these ImageIds means now. An alias that can't be read is left out."""

    def attempt(names: list[str]) -> dict[str, str]:
        try:
            return read(api, names)
        except PoolwardenError as error:
            if len(names) == 1 or isinstance(error, TemporaryError):
                return {}
        # One name that is denied or malformed fails the call for all the others.
        return {name: value for each in names for name, value in attempt([each]).items()}

    spelled = set(images)
    names = (image.removeprefix(ALIAS_PREFIX) for image in spelled if image.startswith(ALIAS_PREFIX))
    values = merged(attempt, batches(names, _NAMES_AT_ONCE))
    meant = {image: values.get(image.removeprefix(ALIAS_PREFIX), image) for image in spelled}
    return {image: ami for image, ami in meant.items() if amis.is_id(ami)}
