"""Whether a group is built from the launch template that its spec would create it from."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

from bot.clouds.aws import origins, reading
from bot.clouds.aws.asg_description import names_a_copy, template_of
from bot.clouds.aws.sessions import Api, Json
from bot.clouds.aws.templates import DEFAULT
from bot.core.model.group import Group
from bot.core.values import Value

_MOST_READ_BY_NAME: Final = 5
_NO_TEMPLATE: Final = "has no launch template"


class TemplateMatcher:
    """For one read of the fleet. Past the first few groups of a region, it lists them all."""

    def __init__(self) -> None:
        self._asked: Counter[Api] = Counter()
        self._listed: dict[Api, dict[str, Json]] = {}

    def difference(self, api: Api, group: Group, blueprint: Mapping[str, Value]) -> str | None:
        asg = self._describe(api, group.name)
        if asg is None:
            return None
        if (ref := template_of(asg)) is None:
            return _NO_TEMPLATE
        if names_a_copy(asg):
            source = origins.source_of(api, ref)
            ref, name = source.ref, source.name
        else:
            policy = asg.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
            name = (policy.get("LaunchTemplateSpecification") or asg["LaunchTemplate"]).get(
                "LaunchTemplateName"
            )
        live = {"id": ref.template, "name": name, "version": ref.version}
        return _difference(live, blueprint["launchTemplate"], blueprint.get("version"))

    def _describe(self, api: Api, name: str) -> Json | None:
        self._asked[api] += 1
        if self._asked[api] > _MOST_READ_BY_NAME and api not in self._listed:
            listed = reading.describe(api, IncludeInstances=False)
            self._listed[api] = {asg["AutoScalingGroupName"]: asg for asg in listed}
        return self._listed[api].get(name) if api in self._listed else reading.find_settings(api, name)


def node_group_difference(group: Group, blueprint: Mapping[str, Value]) -> str | None:
    """EKS keeps only a version's number, so an alias can't be compared."""
    version = blueprint.get("version")
    number = version if str(version).isdigit() else None
    return _difference(group.settings.get("launchTemplate") or {}, blueprint["launchTemplate"], number)


def _difference(live: Json, template: str, version: str | None) -> str | None:
    if not live:
        return _NO_TEMPLATE
    running = str(live.get("version") or DEFAULT)
    if template in (live.get("id"), live.get("name")) and version in (None, running):
        return None
    return f"is built from launch template {live.get('name') or live.get('id')}, version {running}"
