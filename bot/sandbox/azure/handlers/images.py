"""The Microsoft.Compute requests for marketplace, gallery and managed images."""

from datetime import UTC, datetime
from typing import Final

from bot.sandbox.azure.arm import ArmError, Json, Target, not_found
from bot.sandbox.azure.images import SimImage
from bot.sandbox.azure.subscriptions import Subscriptions
from bot.sandbox.http import Response

GALLERY_API_VERSION: Final = "2026-03-03"


def list_marketplace_versions(azure: Subscriptions, target: Target) -> Response:
    """A bare array, with no pages and no dates."""
    expanded = target.request.query.get("$expand") == "properties/imageDeprecationStatus"
    versions = azure.images.versions(_urn(target))
    if not versions:
        raise ArmError(404, "NotFound", "Artifact: VMImage was not found.")
    return Response.json(
        [
            {"name": each.version, "location": target.names[0]}
            | ({"properties": _deprecation(each)} if expanded else {})
            for each in versions
        ]
    )


def get_marketplace_version(azure: Subscriptions, target: Target) -> Response:
    image = azure.images.find(f"{_urn(target)}:{target.names[5]}")
    if image is None:
        raise ArmError(404, "NotFound", "Artifact: VMImage was not found.")
    disk = {"osDiskImage": {"operatingSystem": image.os, "sizeInGb": image.disk_gib}}
    properties = _traits(image) | _deprecation(image) | disk | ({"plan": image.plan} if image.plan else {})
    return Response.json({"name": image.version, "location": target.names[0], "properties": properties})


def get_definition(azure: Subscriptions, target: Target) -> Response:
    image = _gallery_versions(azure, target)[0]
    properties = _traits(image) | {"osType": image.os, "osState": _os_state(image)}
    properties |= {"purchasePlan": image.plan} if image.plan else {}
    return Response.json({"name": target.names[-1], "properties": properties})


def list_gallery_versions(azure: Subscriptions, target: Target) -> Response:
    versions = [each for each in _gallery_versions(azure, target) if _is_shown(each, target)]
    return azure.page(target, versions, lambda each: _version(each, target))


def get_gallery_version(azure: Subscriptions, target: Target) -> Response:
    for image in _gallery_versions(azure, target):
        if image.version == target.names[-1] and _is_shown(image, target):
            return Response.json(_version(image, target))
    raise not_found("Microsoft.Compute/galleries/images/versions", target.names[-1])


def get_managed_image(azure: Subscriptions, target: Target) -> Response:
    image = azure.images.find(target.request.path)
    if image is None:
        raise not_found("Microsoft.Compute/images", target.names[0])
    disk = {"osType": image.os, "osState": _os_state(image), "diskSizeGB": image.disk_gib}
    properties = {
        "hyperVGeneration": image.generation,
        "provisioningState": image.state,
        "storageProfile": {"osDisk": disk},
    }
    return Response.json({"id": image.id, "location": image.regions[0], "properties": properties})


def _urn(target: Target) -> str:
    _, publisher, _, offer, sku, *_ = target.names
    return f"{publisher}:{offer}:{sku}"


def _gallery_versions(azure: Subscriptions, target: Target) -> list[SimImage]:
    if target.request.query["api-version"] != GALLERY_API_VERSION:
        raise ArmError(400, "NoRegisteredProviderFound", f"Galleries take api-version {GALLERY_API_VERSION}.")
    parts = target.request.path.split("/")
    # A shared or community gallery is read through the caller's subscription and a region.
    family = "/".join(parts[:11] if target.resource_group else ["", *parts[7:11]])
    if not (versions := azure.images.versions(family)):
        raise not_found("Microsoft.Compute/galleries/images", parts[10])
    return versions


def _is_shown(image: SimImage, target: Target) -> bool:
    return bool(target.resource_group) or image.is_in(target.names[0])


def _version(image: SimImage, target: Target) -> Json:
    profile: Json = {"publishedDate": _time(image.published_at), "excludeFromLatest": image.excluded}
    profile |= {} if image.end_of_life is None else {"endOfLifeDate": _time(image.end_of_life)}
    if not target.resource_group:
        disk = {"storageProfile": {"osDiskImage": {"diskSizeGB": image.disk_gib}}}
        return {"name": image.version, "properties": profile | disk}
    profile["targetRegions"] = [
        {"name": _display_name(region)} | ({"excludeFromLatest": True} if region in image.excluded_in else {})
        for region in image.regions
    ]
    properties: Json = {
        "publishingProfile": profile,
        "provisioningState": image.state,
        "storageProfile": {"osDiskImage": {"sizeInGB": image.disk_gib}},
    }
    if target.request.query.get("$expand") == "ReplicationStatus":
        summary = [
            {"region": _display_name(region), "state": "Completed" if image.is_in(region) else "Replicating"}
            for region in image.regions
        ]
        properties["replicationStatus"] = {"summary": summary}
    return {"id": image.id, "name": image.version, "properties": properties}


def _traits(image: SimImage) -> Json:
    features = [{"name": name, "value": value} for name, value in image.features.items()]
    return {"architecture": image.architecture, "hyperVGeneration": image.generation, "features": features}


def _deprecation(image: SimImage) -> Json:
    due = {} if image.end_of_life is None else {"scheduledDeprecationTime": _time(image.end_of_life)}
    return {"imageDeprecationStatus": {"imageState": image.deprecation, **due}}


def _os_state(image: SimImage) -> str:
    return "Specialized" if image.specialized else "Generalized"


def _display_name(region: str) -> str:
    return region.replace("europe", " europe").title()


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0+00:00")
