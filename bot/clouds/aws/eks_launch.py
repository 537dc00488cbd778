"""What a new node group is launched from: the user's template where EKS allows it, else a copy."""

from dataclasses import dataclass, replace

from bot.clouds.aws import copies, eks_image, eks_settings, image_fit, origins, type_settings
from bot.clouds.aws.origins import Source
from bot.clouds.aws.sessions import Api, Json, Writer
from bot.clouds.aws.templates import DEFAULT, LATEST, TemplateRef, find_version
from bot.core.errors import Refused
from bot.core.model.steps import Create

_OF_THE_IMAGE = ("amiType", "releaseVersion", "version")


@dataclass(frozen=True, slots=True)
class Launch:
    source: Source
    held: str | None
    """The type that the template must hold. EKS takes it from there or from the request, never both."""
    copied_because: str | None
    fit: type_settings.Fit
    image: str | None = None
    """The custom AMI that it must launch. None if that is left to the template or to EKS."""


def plan(api: Api, step: Create, request: Json) -> Launch | None:
    """Reads only. None for a node group without a launch template."""
    ref = eks_settings.template_in(request)
    source = origins.source_of(api, ref) if ref else None
    custom = bool(source and source.data.get(image_fit.IMAGE_ID))
    if image := image_fit.wanted_image(step.model, step.like):
        eks_image.refuse_mismatch(step, request, image, custom=custom)
    if source is None:
        return None
    image = (image or image_fit.pinned_image(source)) if custom else None
    booting = image_fit.fit(api, source, image)
    own = source.data.get("InstanceType")
    types = request.get("instanceTypes") or ([own] if own else [])
    inherited = step.like if "launchTemplate" not in step.model.settings else None
    fit = type_settings.fit(api, source, (inherited.sku or ()) if inherited else (), types)
    held = types[0] if own and len(types) == 1 else None
    reason = None
    if held != own:
        reason = f"it holds the type {own}, which EKS lets no node group override"
    elif fit.edits:
        reason = f"it has settings that don't suit {' or '.join(types)}"
    elif booting.edits:
        reason = f"it doesn't give image {image}"
    elif source.is_copy:
        reason = "it is deleted with the old group, and the template that it came from is gone"
    fit.edits |= booting.edits
    fit.notes += booting.notes
    pinned = str((step.blueprint or {}).get("version")).isdigit()
    if reason and inherited and not (pinned or source.copy or source.is_copy):
        source = replace(source, ref=_by_alias(api, source))
    return Launch(source, held, reason, fit, image)


def notes(launch: Launch) -> list[str]:
    if launch.fit.problems:
        return []
    reason = launch.copied_because
    own_image = image_fit.IMAGE_ID in launch.fit.edits
    said = [origins.copy_note(launch.source, reason, own_image=own_image)] if reason else []
    return said + origins.return_notes(launch.source, copied_again=bool(reason)) + launch.fit.notes


def for_image(request: Json, launch: Launch | None) -> Json:
    """Without what EKS refuses beside a custom image."""
    if launch and launch.source.data.get("ImageId"):
        return {key: value for key, value in request.items() if key not in _OF_THE_IMAGE}
    return request


def with_template(writer: Writer, holder: str, request: Json, launch: Launch) -> Json:
    """Makes the copy, if there is to be one."""
    if launch.fit.problems:
        raise Refused(" ".join(launch.fit.problems))
    version = launch.source.version
    ref = TemplateRef(version["LaunchTemplateId"], str(version["VersionNumber"]))
    if launch.copied_because:
        ref = copies.with_type(writer, holder, launch.source.ref, launch.held, launch.fit.edits)
    if launch.held:
        request = {key: value for key, value in request.items() if key != "instanceTypes"}
    return for_image(request, launch) | {"launchTemplate": {"id": ref.template, "version": ref.version}}


def _by_alias(api: Api, source: Source) -> TemplateRef:
    """EKS keeps only a version's number, and can't move a group on a copy to the template's next version.

    So the copy notes the alias that the number stands for, by which a newer version is noticed.
    """
    template = source.version["LaunchTemplateId"]
    if source.version.get("DefaultVersion"):
        return TemplateRef(template, DEFAULT)
    latest = find_version(api, TemplateRef(template, LATEST)) or {}
    is_latest = latest.get("VersionNumber") == source.version["VersionNumber"]
    return TemplateRef(template, LATEST) if is_latest else source.ref
