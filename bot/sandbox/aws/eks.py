"""The EKS API for managed node groups, rejecting what the real one rejects."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import parse_qs

from bot.sandbox.aws.node_group import DEFAULT_AMI_TYPE, SimNodeGroup, cluster_version
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.resources import Template, architecture_of
from bot.sandbox.aws.wire import ApiError, Json, page_of
from bot.sandbox.fleet import Cause
from bot.sandbox.http import Request

_NOT_SETTINGS = {
    "nodegroupName",
    "scalingConfig",
    "subnets",
    "instanceTypes",
    "tags",
    "clientRequestToken",
    "launchTemplate",
}
_NODE_GROUP = r"/clusters/(?P<cluster>[^/]+)/node-groups/(?P<name>[^/]+)"
_TAGS = r"/tags/arn:aws:eks:[^/]+/(?P<cluster>[^/]+)/(?P<name>[^/]+)/[^/]+"


class Route(NamedTuple):
    action: str
    handler: Callable[[Region, Request, Json], Json]
    names: Json


def route(request: Request) -> Route | None:
    for method, pattern, action, handler in _ROUTES:
        if method == request.method and (match := re.fullmatch(pattern, request.path)):
            return Route(action, handler, match.groupdict())
    return None


def list_clusters(region: Region, request: Request, names: Json) -> Json:
    return _paged(region, request, "clusters", list(region.clusters))


def describe_cluster(region: Region, request: Request, names: Json) -> Json:
    _cluster(region, names)
    return {"cluster": {"name": names["cluster"], "version": cluster_version(region, names["cluster"])}}


def list_node_groups(region: Region, request: Request, names: Json) -> Json:
    return _paged(
        region, request, "nodegroups", [name for name, each in _cluster(region, names).items() if each.exists]
    )


def describe(region: Region, request: Request, names: Json) -> Json:
    return _view(_node_group(region, names))


def create(region: Region, request: Request, names: Json) -> Json:
    body, siblings = request.json(), _cluster(region, names)
    name = body["nodegroupName"]
    if name in siblings and siblings[name].exists:
        raise ApiError("ResourceInUseException", f"NodeGroup already exists with name {name}", 409)
    if not re.fullmatch(r"[0-9A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise _invalid("The nodegroup name must be at most 63 letters, digits, hyphens and underscores.")
    if unknown := [subnet for subnet in body["subnets"] if subnet not in region.subnets]:
        raise _invalid(f"The subnet ID '{unknown[0]}' does not exist")
    sizes = _checked_sizes({"minSize": 1, "desiredSize": 2, "maxSize": 2} | body.get("scalingConfig", {}))
    source = _source(region, body)
    settings = {key: value for key, value in body.items() if key not in _NOT_SETTINGS}
    version = cluster_version(region, names["cluster"])
    if settings.setdefault("version", version) != version:
        raise _invalid(f"The nodegroup's Kubernetes version must be the cluster's, {version}.")
    _check_settings(settings)
    data = source[0].versions[source[1]] if source else {}
    if "ImageId" not in data:
        settings["releaseVersion"] = _release(region, settings)
    group = SimNodeGroup(
        region,
        names["cluster"],
        name,
        instance_types=_instance_types(region, body, data),
        settings=settings,
        source=source,
        subnets=body["subnets"],
        desired=sizes["desiredSize"],
        min=sizes["minSize"],
        max=sizes["maxSize"],
        tags=_checked_tags(body.get("tags", {})),
        cluster=region.contexts.get(names["cluster"]),
    )
    return _view(group.register(booted=False))


def update_config(region: Region, request: Request, names: Json) -> Json:
    group, body = _node_group(region, names), request.json()
    if group.status != "ACTIVE":
        raise ApiError("ResourceInUseException", f"Nodegroup cannot be updated as it is {group.status}", 409)
    if body.keys() <= {"clientRequestToken"}:
        raise _invalid("No changes needed for the nodegroup config provided")
    sizes = _checked_sizes(_sizes(group) | body["scalingConfig"]) if "scalingConfig" in body else {}
    settings = group.settings | {key: body[key] for key in body.keys() - _NOT_SETTINGS}
    settings["labels"] = _edited_labels(group.settings.get("labels", {}), body.get("labels", {}))
    settings["taints"] = _edited_taints(group.settings.get("taints", []), body.get("taints", {}))
    _check_settings(settings)
    group.update = (region.fleet.clock.now() + region.quirks.eks_delay, sizes, settings)
    group.settle()
    return {
        "update": {
            "id": f"update-{next(region.fleet.serials)}",
            "status": "InProgress",
            "type": "ConfigUpdate",
        }
    }


def delete(region: Region, request: Request, names: Json) -> Json:
    group = _node_group(region, names)
    if group.status == "UPDATING":
        raise ApiError("ResourceInUseException", "Nodegroup cannot be deleted while it is being updated", 409)
    group.destroy(Cause.API)
    region.templates.pop(group.asg_name, None)
    return _view(group)


def tag(region: Region, request: Request, names: Json) -> Json:
    group = _node_group(region, names)
    group.tags = _checked_tags(group.tags | request.json()["tags"])
    return {}


def untag(region: Region, request: Request, names: Json) -> Json:
    group = _node_group(region, names)
    for key in parse_qs(request.url.partition("?")[2]).get("tagKeys", []):
        group.tags.pop(key, None)
    return {}


def _invalid(message: str) -> ApiError:
    return ApiError("InvalidParameterException", message)


def _paged(region: Region, request: Request, key: str, items: list[str]) -> Json:
    size = int(request.query.get("maxResults", 100))
    page, token = page_of(items, request.query.get("nextToken"), size, region.quirks.short_pages)
    return {key: page, "nextToken": token}


def _cluster(region: Region, names: Json) -> dict[str, SimNodeGroup]:
    if names["cluster"] not in region.clusters:
        raise ApiError("ResourceNotFoundException", f"No cluster found for name: {names['cluster']}.", 404)
    return region.clusters[names["cluster"]]


def _node_group(region: Region, names: Json) -> SimNodeGroup:
    group = _cluster(region, names).get(names["name"])
    if group is None or not group.exists:
        raise ApiError("ResourceNotFoundException", f"No node group found for name: {names['name']}.", 404)
    return group


def _sizes(group: SimNodeGroup) -> Json:
    return {"minSize": group.min, "desiredSize": group.recorded_desired, "maxSize": group.max}


def _view(group: SimNodeGroup) -> Json:
    status = group.status
    template, number = group.source or (None, 0)
    described = {
        "nodegroupName": group.name,
        "nodegroupArn": group.arn,
        "clusterName": group.eks_cluster,
        "createdAt": group.created_at,
        "status": status,
        "scalingConfig": _sizes(group),
        "instanceTypes": group.instance_types or None,
        "subnets": list(group.subnets),
        "resources": None if status == "CREATING" else {"autoScalingGroups": [{"name": group.asg_name}]},
        "health": {"issues": [group.issue] if group.issue else []},
        "launchTemplate": template and {"id": template.id, "name": template.name, "version": str(number)},
        "tags": group.tags,
    }
    return {"nodegroup": described | group.settings}


def _source(region: Region, body: Json) -> tuple[Template, int] | None:
    named = body.get("launchTemplate")
    if not named:
        return None
    try:
        template = region.template(named.get("id"), named.get("name"))
        number = template.number(named.get("version", "$Default"))
    except ApiError as error:
        raise _invalid(str(error)) from None
    clashing = {"diskSize", "remoteAccess"}
    if "ImageId" in template.versions[number]:
        clashing |= {"amiType", "version", "releaseVersion"}
    if clash := sorted(clashing & body.keys()):
        raise _invalid(f"You cannot specify {clash[0]} with this launch template.")
    return template, number


def _release(region: Region, settings: Json) -> str:
    ami_type, version = settings.get("amiType", DEFAULT_AMI_TYPE), settings["version"]
    known = region.releases.of(ami_type, version)
    release: str = settings.get("releaseVersion", known[-1])
    if release not in known:
        raise _invalid(f"Requested release version {release} is not valid for Kubernetes version {version}.")
    if settings.get("diskSize", 20) < (size := region.release_image(ami_type, version, release).size):
        raise _invalid(f"The disk size must be at least the image's {size} GiB.")
    return release


def _instance_types(region: Region, body: Json, template_data: Json) -> list[str]:
    held, listed = template_data.get("InstanceType"), body.get("instanceTypes", [])
    if held and listed:
        raise _invalid("Cannot specify instance types in launch template and API request")
    types: list[str] = listed or ([] if held else ["t3.medium"])
    needed = "arm64" if "ARM" in body.get("amiType", "") else "x86_64"
    if custom := template_data.get("ImageId"):
        if (image := region.images.get(region.resolve(custom))) is None:
            raise _invalid(f"The image id '[{custom}]' does not exist")
        needed = image.architecture
    if wrong := [sku for sku in types or [str(held)] if architecture_of(sku) != needed]:
        raise _invalid(f"[{wrong[0]}] is not a valid instance type for the requested amiType")
    return types


def _checked_sizes(sizes: Json) -> Json:
    if sizes["maxSize"] < 1 or not 0 <= sizes["minSize"] <= sizes["desiredSize"] <= sizes["maxSize"]:
        raise _invalid(
            "Desired capacity {desiredSize} must be between min {minSize} and max {maxSize}, "
            "and max at least 1".format(**sizes)
        )
    return sizes


def _checked_tags(tags: dict[str, str]) -> dict[str, str]:
    for key, value in tags.items():
        if key.startswith("aws:") or len(value) > 256 or not re.fullmatch(r"[\w\s.:/=+\-@]*", key + value):
            raise ApiError(
                "BadRequestException", f"The tag {key} is reserved, too long or has invalid characters."
            )
    if len(tags) > 50:
        raise ApiError("BadRequestException", "A resource may have at most 50 tags.")
    return tags


def _check_settings(settings: Json) -> None:
    if settings.get("updateConfig", {}).keys() >= {"maxUnavailable", "maxUnavailablePercentage"}:
        raise _invalid("Give either maxUnavailable or maxUnavailablePercentage, not both.")
    for taint in settings.get("taints", []):
        if taint.get("effect") not in ("NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"):
            raise _invalid(f"The taint effect {taint.get('effect')} is not valid.")


def _edited_labels(labels: Json, edits: Json) -> Json:
    removed = edits.get("removeLabels", [])
    added: Json = edits.get("addOrUpdateLabels", {})
    if added.keys() & removed:
        raise _invalid("A label cannot be both updated and removed.")
    return {key: value for key, value in labels.items() if key not in removed} | added


def _edited_taints(taints: list[Json], edits: Json) -> list[Json]:
    added: list[Json] = edits.get("addOrUpdateTaints", [])
    replaced = {(taint.get("key"), taint.get("effect")) for taint in added + edits.get("removeTaints", [])}
    return [taint for taint in taints if (taint["key"], taint["effect"]) not in replaced] + added


_ROUTES = (
    ("GET", "/clusters", "ListClusters", list_clusters),
    ("GET", "/clusters/(?P<cluster>[^/]+)", "DescribeCluster", describe_cluster),
    ("GET", "/clusters/(?P<cluster>[^/]+)/node-groups", "ListNodegroups", list_node_groups),
    ("POST", "/clusters/(?P<cluster>[^/]+)/node-groups", "CreateNodegroup", create),
    ("GET", _NODE_GROUP, "DescribeNodegroup", describe),
    ("DELETE", _NODE_GROUP, "DeleteNodegroup", delete),
    ("POST", _NODE_GROUP + "/update-config", "UpdateNodegroupConfig", update_config),
    ("POST", _TAGS, "TagResource", tag),
    ("DELETE", _TAGS, "UntagResource", untag),
)
