"""SSM parameters that name images. Nothing is decrypted, and no other value is passed on or quoted."""

from collections.abc import Iterable, Mapping
from typing import Final

from bot.clouds.aws import amis
from bot.clouds.aws.bulk import batches, merged
from bot.clouds.aws.sessions import Api
from bot.clouds.group_image import Unknown
from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError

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


def resolve(api: Api, images: Iterable[str]) -> dict[str, str | Unknown]:
    """The AMI that each of these ImageIds means now."""

    def attempt(names: list[str]) -> Mapping[str, str | PoolwardenError]:
        try:
            return read(api, names)
        except PoolwardenError as error:
            if len(names) == 1 or isinstance(error, TemporaryError):
                return dict.fromkeys(names, error)
        # One name that is denied or malformed fails the call for all the others.
        return {name: value for each in names for name, value in attempt([each]).items()}

    def meant(image: str) -> str | Unknown:
        if image.startswith(ALIAS_PREFIX):
            return _ami_in(image, values.get(image.removeprefix(ALIAS_PREFIX)))
        if amis.is_id(image):
            return image
        return Unknown(f"The group launches {image}, which is no AMI id or SSM alias. Give it one of those.")

    spelled = set(images)
    names = (image.removeprefix(ALIAS_PREFIX) for image in spelled if image.startswith(ALIAS_PREFIX))
    values = merged(attempt, batches(names, _NAMES_AT_ONCE))
    return {image: meant(image) for image in spelled}


def _ami_in(alias: str, answer: str | PoolwardenError | None) -> str | Unknown:
    if isinstance(answer, str) and amis.is_id(answer):
        return answer
    if answer is None:
        why = "names no parameter in this region and account. Create the parameter, or correct the alias."
    elif isinstance(answer, str):
        why = "names a parameter that holds no AMI id. Make it a plain String that holds one."
    elif isinstance(answer, AccessDenied):
        why = f"can't be read. {answer}"  # A denial is in poolwarden's words, and names the permission.
    elif isinstance(answer, TemporaryError):
        why = "can't be read for now, as SSM is busy or doesn't answer. It is tried again in the next pass."
    else:
        why = "can't be read, as ssm:GetParameters fails for it. Check the parameter's name and version."
    return Unknown(f"The alias {alias} {why}")
