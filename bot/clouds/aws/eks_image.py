"""A new node group's image: a release version in the request, or an AMI in its launch template."""

from bot.clouds.aws import amis, eks_releases, image_fit, instance_types, parameters
from bot.clouds.aws.eks_releases import CUSTOM, DEFAULT_AMI_TYPE
from bot.clouds.aws.sessions import Api, Json
from bot.core.errors import AccessDenied, Refused
from bot.core.model.steps import Create


def in_request(api: Api, step: Create, request: Json) -> Json:
    """With the wanted release version, and the AMI type that the instance types need."""
    image = image_fit.wanted_image(step.model, step.like)
    if image is None or amis.is_id(image):
        return request
    ami_type = request.get("amiType", DEFAULT_AMI_TYPE)
    types = request.get("instanceTypes", [])
    if not _named(step, "amiType") and (step.like is None or set(types) != set(step.like.sku or ())):
        needed = set(map(instance_types.architecture, instance_types.describe_types(api, types).values()))
        if needed in ({"arm64"}, {"amd64"}):
            ami_type = eks_releases.for_architecture(ami_type, "arm64" if "arm64" in needed else "x86_64")
    return request | {"releaseVersion": image, "amiType": ami_type}


def refuse_mismatch(step: Create, request: Json, image: str, *, custom: bool) -> None:
    """`custom`: the launch template names an AMI."""
    if amis.is_id(image) != custom:
        raise Refused(
            f"The launch template names its own AMI, so EKS takes no release version such as {image}. "
            "Set `image` to an AMI id."
            if custom
            else f"An AMI id such as {image} needs a launch template that names an AMI and joins the cluster "
            "by its user data, and this group has none. Set `image` to a release version."
        )
    if custom:
        return
    ami_type = request["amiType"]
    if eks_releases.to_image(image, ami_type) is None:
        example = "1.39.0-3a880b44" if eks_releases.is_bottlerocket(ami_type) else "1.33.0-20250519"
        raise Refused(
            f"{image} is no release version of {ami_type}. Set `image` to one such as {example}, or name the "
            "right `eks.settings.amiType`."
        )
    of_image, version = eks_releases.kubernetes_of(image, ami_type), request.get("version")
    if of_image and version and of_image != version:
        raise Refused(_other_version(step, image, of_image, version))


def problems(api: Api, step: Create, request: Json, image: str, data: Json) -> list[str]:
    """`data` is that of the launch template, as it would be used. It is empty if there is none."""
    types = request.get("instanceTypes") or list(filter(None, [data.get("InstanceType")]))
    if amis.is_id(image):
        return image_fit.problems(api, image, types, data) or _moves_version(api, step, image)
    ami_type = request["amiType"]
    of_image = eks_releases.kubernetes_of(image, ami_type)
    version = request.get("version") or _cluster_version(api, request) or of_image
    if of_image and version != of_image:
        return [
            f"Image {image} is for Kubernetes {of_image}, and EKS creates node groups only on the cluster's "
            f"{version}. Set `image` to a release of {version}."
        ]
    if unfit := _other_architecture(api, types, ami_type):
        return unfit
    ami_id = release_ami(api, ami_type, version, image) if version else None
    ami = amis.describe(api, [ami_id]).get(ami_id) if ami_id else None
    if ami is None:
        return []
    if size := request.get("diskSize"):
        disk = {"DeviceName": ami.get("RootDeviceName"), "Ebs": {"VolumeSize": size}}
        return image_fit.small_disks(ami, {"BlockDeviceMappings": [disk]}, image, "`eks.settings.diskSize`")
    return image_fit.small_disks(ami, data, image)


def _other_architecture(api: Api, types: list[str], ami_type: str) -> list[str]:
    needed = eks_releases.architecture(ami_type)
    return [
        f"{sku} is {'/'.join(offered)}, but AMI type {ami_type} is {needed}. Choose {needed} types only, or "
        "change `eks.settings.amiType`."
        for sku, described in instance_types.describe_types(api, types).items()
        if needed not in (offered := described["ProcessorInfo"]["SupportedArchitectures"])
    ]


def release_ami(api: Api, ami_type: str, version: str, release: str) -> str | None:
    """Raises Refused if EKS has no such release. None if that can't be told; EKS itself refuses it then."""
    newest, wanted = (eks_releases.paths(ami_type, version, each) for each in (None, release))
    if newest is None or wanted is None:
        return None
    try:
        values = parameters.read(api, [newest.release, *wanted])
    except AccessDenied:
        return None
    if values.get(newest.release, release) != release and (
        wanted.ami not in values or values.get(wanted.release, release) != release
    ):
        raise Refused(
            f"EKS has no release {release} of {ami_type} for Kubernetes {version} in this region. "
            f"Set `image` to one that it has, such as {values[newest.release]}."
        )
    return values.get(wanted.ami)


def notes(api: Api, step: Create, request: Json, now: float) -> list[str]:
    """For a successor."""
    image = image_fit.wanted_image(step.model, step.like)
    if image is None or amis.is_id(image):
        return image_fit.deprecation(api, image, now)
    was, ami_type = (step.like.settings if step.like else {}).get("amiType", CUSTOM), request["amiType"]
    said = []
    if was != ami_type and not _named(step, "amiType"):
        said.append(f"The new group's amiType will be {ami_type} in place of {was}, to suit its types.")
    ami = release_ami(api, ami_type, request["version"], image) if "version" in request else None
    return said + image_fit.deprecation(api, ami, now, image)


def _moves_version(api: Api, step: Create, image: str) -> list[str]:
    """EKS doesn't know which Kubernetes a custom AMI holds, so this goes by the names of the AMIs."""
    live = step.like.settings if step.like else {}
    present = str(live.get("releaseVersion"))
    held = {
        ami_id: eks_releases.kubernetes_in_name(ami.get("Name", ""))
        for ami_id, ami in amis.describe(api, {image, present}).items()
    }
    named, of_image = _named(step, "version"), held.get(image)
    moving = named and named != live.get("version")
    version = named if moving else held.get(present) or live.get("version")
    if of_image and version and of_image not in (version, named):
        return [_other_version(step, image, of_image, version)]
    return []


def _other_version(step: Create, image: str, of_image: str, version: str) -> str:
    if _named(step, "version") == version:
        return (
            f"Image {image} is for Kubernetes {of_image}, but `eks.settings.version` is {version}. "
            "Change the two together."
        )
    return (
        f"Image {image} is for Kubernetes {of_image}, and the group runs {version}. Set `image` to one for "
        f'{version}, or to upgrade, also set `eks.settings.version` to "{of_image}".'
    )


def _named(step: Create, setting: str) -> str | None:
    value = step.model.settings.get(setting) or step.named_settings.get(setting)
    return str(value) if value else None


def _cluster_version(api: Api, request: Json) -> str | None:
    try:
        return str(api.read("eks:DescribeCluster", "cluster", name=request["clusterName"])["version"])
    except AccessDenied:
        return None
