"""The Images port on AWS: the dates of images, and where a pool's next one is published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.clouds.aws import amis, eks_releases, parameters
from bot.clouds.aws.sessions import Api, Json, Sessions
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.group import Group
from bot.core.model.images import Image, ImageSource, ImageUpdates, Releases
from bot.core.model.pool import Provider


@dataclass(frozen=True, slots=True)
class _Needs:
    """What a pool can take from a source."""

    ami_type: str | None = None
    """It takes release versions of this type. None if it takes AMI ids."""
    kubernetes: str | None = None


class AwsImages:
    """The base of both adapters."""

    _sessions: Sessions

    def describe_images(self, group: Group, ids: Sequence[str]) -> Mapping[str, Image]:
        ami_ids = [each.lower() for each in ids if amis.is_id(each.lower())]
        known = amis.describe(self._sessions.api(group.location), ami_ids) if ami_ids else {}
        found = {
            each: amis.to_image(known[each.lower()])
            if each.lower() in known
            else eks_releases.to_image(each, _ami_type(group))
            for each in ids
        }
        return {each: image for each, image in found.items() if image}

    def image_source(self, group: Group, image: str, updates: ImageUpdates) -> ImageSource:
        needs = _needs(group, image)
        if updates.name:
            _require_amis(needs)
            kind, lookup = "name", f"{updates.owner}/{updates.name}"
            name = lookup
        elif updates.ssm:
            # A shared parameter's ARN holds its region and account.
            kind, lookup, name = "ssm", updates.ssm, updates.ssm.rpartition(":parameter")[2]
        else:
            kind, lookup = "latest", _recommended(group, needs)
            name = f"EKS {needs.kubernetes} {str(needs.ami_type).partition('_')[0]}"
        account, region = group.id.split("/")[1:3]
        place = ("aws", account, region, group.location.role_arn or "")
        form = "ami" if needs.ami_type is None else needs.ami_type.partition("_")[0]
        return ImageSource(" ".join((*place, form, needs.kubernetes or "", kind, lookup)), name)

    def releases(self, group: Group, image: str, updates: ImageUpdates) -> Releases:
        api, needs, now = self._sessions.api(group.location), _needs(group, image), self._sessions.clock.now()
        if updates.name:
            _require_amis(needs)
            # EC2 shows an owner its deprecated images, whatever is asked.
            listed = amis.search(api, str(updates.owner), updates.name)
            usable = (ami for ami in listed if not (amis.is_deprecated(ami, now) or _misfit(ami, needs)))
            return Releases(tuple(map(amis.to_image, usable)))
        name = updates.ssm or _recommended(group, needs)
        value = _value(api, name)
        if needs.ami_type:
            return Releases((_release(name, value, needs.ami_type, needs.kubernetes),), only_current=True)
        ami = _ami(api, name, value, needs)
        return Releases(() if amis.is_deprecated(ami, now) else (amis.to_image(ami),), only_current=True)


def _ami_type(group: Group) -> str:
    return str(group.settings.get("amiType", eks_releases.DEFAULT_AMI_TYPE))


def _needs(group: Group, image: str) -> _Needs:
    if group.location.provider is not Provider.EKS:
        return _Needs()
    ami_type, version = _ami_type(group), group.settings.get("version")
    if amis.is_id(image.lower()):
        return _Needs(None, version)
    # While an upgrade is under way, the spec's version is the one to follow.
    return _Needs(ami_type, eks_releases.kubernetes_of(image, ami_type) or version)


def _require_amis(needs: _Needs) -> None:
    if needs.ami_type:
        raise PoolwardenError(
            "`owner` and `name` find AMIs, and this node group takes release versions. "
            "Set `imageUpdates` to `latest: true`."
        )


def _recommended(group: Group, needs: _Needs) -> str:
    if needs.ami_type in (None, eks_releases.CUSTOM):
        raise PoolwardenError(
            f"{group.name} boots an AMI of your choice, which has no latest release. "
            "Give `imageUpdates` an `ssm` parameter, or an `owner` and a `name`."
        )
    name = eks_releases.recommended(str(needs.ami_type), str(needs.kubernetes))
    if name is None:
        raise PoolwardenError(
            f"poolwarden doesn't know where EKS lists the releases of {needs.ami_type}. "
            "Name that parameter in `imageUpdates.ssm`."
        )
    return name


def _value(api: Api, name: str) -> str:
    try:
        values = parameters.read(api, [name])
    except AccessDenied as error:
        raise AccessDenied(f"Can't read SSM parameter {name}. {error}") from None
    if name not in values:
        raise PoolwardenError(
            f"SSM parameter {name} doesn't exist in this region and account. "
            "Create it, or correct `imageUpdates`."
        )
    return values[name]


def _release(name: str, value: str, ami_type: str, kubernetes: str | None) -> Image:
    image = eks_releases.to_image(_release_in(value), ami_type)
    if image is None:
        raise PoolwardenError(
            f"SSM parameter {name} holds no release version of {ami_type}, which this node group needs. "
            "Name a plain String that does, or set `imageUpdates` to `latest: true`."
        )
    if (version := eks_releases.kubernetes_of(image.id, ami_type)) not in (None, kubernetes):
        raise PoolwardenError(_other_version(name, image.id, version, kubernetes))
    return image


def _release_in(value: str) -> str:
    """EKS also publishes JSON objects that describe a release."""
    try:
        return str(json.loads(value)["release_version"]) if value.startswith("{") else value
    except (ValueError, KeyError, RecursionError):
        return ""


def _ami(api: Api, name: str, value: str, needs: _Needs) -> Json:
    if not amis.is_id(value):
        raise PoolwardenError(
            f"SSM parameter {name} holds no AMI id. Set `imageUpdates.ssm` to a plain String that holds one."
        )
    ami = amis.describe(api, [value]).get(value)
    if ami is None or ami.get("State") != "available":
        raise PoolwardenError(
            f"SSM parameter {name} names {value}, which isn't available to this account in this region. "
            "Share or copy the AMI, or correct the parameter."
        )
    if version := _misfit(ami, needs):
        raise PoolwardenError(_other_version(name, value, version, needs.kubernetes))
    return ami


def _misfit(ami: Json, needs: _Needs) -> str | None:
    """The AMI's Kubernetes version, if its name shows one and the pool runs another."""
    version = eks_releases.kubernetes_in_name(ami.get("Name", ""))
    return version if needs.kubernetes and version != needs.kubernetes else None


def _other_version(name: str, image: str, version: str | None, running: str | None) -> str:
    return (
        f"SSM parameter {name} names {image}, which is for Kubernetes {version}, not the pool's {running}. "
        "Upgrade the pool, or set `imageUpdates.ssm` to the parameter of its version."
    )
