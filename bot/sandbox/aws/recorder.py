"""Turns the bot's calls, and changes made by hand, into CloudTrail events and scaling activities."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Final

from bot.sandbox.actors import Actor, Tool
from bot.sandbox.aws import eks
from bot.sandbox.aws.cloudtrail import CloudTrail, as_logged, caller_of, role_identity
from bot.sandbox.aws.group import SimAsg
from bot.sandbox.aws.node_group import SimNodeGroup
from bot.sandbox.aws.region import Region
from bot.sandbox.aws.wire import ApiError, Json, timestamp, unflatten
from bot.sandbox.fleet import Machine, SimGroup
from bot.sandbox.http import Request

_TERMINATE: Final = "TerminateInstanceInAutoScalingGroup"
_UPDATE: Final = "UpdateAutoScalingGroup"
_EKS: Final = "eks-nodegroup.amazonaws.com"


@dataclass(frozen=True, slots=True)
class _Snapshot:
    sizes: Json
    subnets: tuple[str, ...]
    launch: Json
    latest: int
    default: int
    settings: Json
    active: list[Machine]

    @classmethod
    def of(cls, group: SimAsg) -> "_Snapshot":
        template = group.template
        return cls(
            {"minSize": group.min, "maxSize": group.max, "desiredCapacity": group.desired},
            group.subnets,
            _launch_source(group),
            max(template.versions) if template else 0,
            template.default if template else 0,
            deepcopy(group.settings) if isinstance(group, SimNodeGroup) else {},
            group.active,
        )


class Recorder:
    def __init__(self, trail: CloudTrail) -> None:
        self._trail = trail

    @contextmanager
    def call(self, region: Region, identity: Json, action: str, request: Request) -> Iterator[None]:
        """Wraps a write that comes through the API."""
        caller = {"userIdentity": identity, "userAgent": request.headers.get("user-agent", "")}
        sent = _parameters(action, request)
        owner = region.group_of_instance.get(sent.get("instanceId", ""))
        group = (
            owner if isinstance(owner, SimAsg) else region.groups.get(sent.get("autoScalingGroupName", ""))
        )
        was = group.desired if group else 0
        try:
            yield
        except ApiError as error:
            self._trail.record(region, caller, action, sent, error=error.code)
            raise
        response = None
        if group and action == _TERMINATE:
            response = {
                "activity": _removal(group, sent["instanceId"], was, "taken out of service", group.desired)
            }
        elif group and action == _UPDATE:
            _note_resizing(group, was, _constraints(group, "a user request"))
        self._trail.record(region, caller, action, sent, response)
        if action == "UpdateNodegroupConfig" and "scalingConfig" in sent:
            self._pass_on(region.clusters[sent["name"]][sent["nodegroupName"]], sent["scalingConfig"])

    @contextmanager
    def change(self, group: SimGroup, actor: Actor) -> Iterator[None]:
        """Wraps a change made by hand, and records the calls that would have made it."""
        if not isinstance(group, SimAsg):
            yield
            return
        before = _Snapshot.of(group)
        yield
        if group.deleting:
            return
        gone = [machine for machine in before.active if not machine.active]
        was, own = before.sizes["desiredCapacity"], _own_cause(group, actor)
        if own:
            _note_resizing(group, was, own)
            return
        caller = caller_of(actor, group.region.account)
        if gone and was - len(gone) == group.desired:
            calls = list(_removals(group, gone, was))
            before.sizes["desiredCapacity"] = group.desired
        else:
            calls = []
            _note_resizing(group, was, _constraints(group, "a user request"))
        calls += _calls(group, before, actor)
        for name, sent, response in calls:
            self._trail.record(group.region, caller, name, sent, response)
            if "scalingConfig" in sent:
                self._pass_on(group, sent["scalingConfig"])

    def _pass_on(self, group: SimAsg, sizes: Json) -> None:
        """EKS makes a call of its own to the Auto Scaling group."""
        region = group.region
        identity = role_identity(region.account, "AWSServiceRoleForAmazonEKSNodegroup", "EKS")
        sent = {key.replace("desiredSize", "desiredCapacity"): value for key, value in sizes.items()}
        self._trail.record(
            region,
            {"userIdentity": identity | {"invokedBy": _EKS}, "userAgent": _EKS},
            _UPDATE,
            {"autoScalingGroupName": group.asg_name, **sent},
            later=region.quirks.eks_delay,
        )


_Call = tuple[str, Json, Json | None]


def _parameters(action: str, request: Request) -> Json:
    if "Action" not in request.form:
        found = eks.route(request)
        names = {"name": found.names["cluster"], "nodegroupName": found.names.get("name")} if found else {}
        return names | (request.json() or {})
    form = {key: value for key, value in request.form.items() if key not in ("Action", "Version")}
    if "LaunchTemplate" in action:
        return {f"{action}Request": unflatten({key: form[key] for key in form if "UserData" not in key})}
    logged: Json = as_logged(unflatten(form))
    return logged


def _calls(group: SimAsg, before: _Snapshot, actor: Actor) -> Iterator[_Call]:
    sizes = {"minSize": group.min, "maxSize": group.max, "desiredCapacity": group.desired}
    changed = {key: value for key, value in sizes.items() if before.sizes[key] != value}
    if actor.tool is Tool.AUTOSCALER:
        if changed:
            yield (
                "SetDesiredCapacity",
                {"autoScalingGroupName": group.asg_name, "desiredCapacity": group.desired},
                None,
            )
        return
    # The console sends all three sizes, whichever was edited.
    sent: Json = sizes if changed and actor.tool is Tool.CONSOLE else changed
    if isinstance(group, SimNodeGroup):
        yield from _node_group_calls(group, before, sent)
        return
    yield from _template_calls(group, before)
    if group.subnets != before.subnets:
        sent = sent | {"vPCZoneIdentifier": ",".join(group.subnets)}
    if (launch := _launch_source(group)) != before.launch:
        sent = sent | launch
    if sent:
        yield _UPDATE, {"autoScalingGroupName": group.asg_name, **sent}, None


def _template_calls(group: SimAsg, before: _Snapshot) -> Iterator[_Call]:
    if (template := group.template) is None:
        return

    def call(name: str, sent: Json, response: Json) -> _Call:
        return (
            name,
            {f"{name}Request": {"LaunchTemplateName": template.name, **sent}},
            {f"{name}Response": response},
        )

    for number in range(before.latest + 1, max(template.versions) + 1):
        version = {"launchTemplateId": template.id, "versionNumber": number}
        yield call(
            "CreateLaunchTemplateVersion", {"SourceVersion": number - 1}, {"launchTemplateVersion": version}
        )
    if template.default != before.default:
        summary = {"launchTemplateId": template.id, "defaultVersionNumber": template.default}
        yield call(
            "ModifyLaunchTemplate", {"SetDefaultVersion": template.default}, {"launchTemplate": summary}
        )


def _node_group_calls(group: SimNodeGroup, before: _Snapshot, sizes: Json) -> Iterator[_Call]:
    names = {"name": group.eks_cluster, "nodegroupName": group.name}
    old, new = before.settings, deepcopy(group.settings)
    config = {key: new[key] for key in new if new[key] != old.get(key)}
    versions: Json = {key: config.pop(key) for key in ("version", "releaseVersion") if key in config}
    if versions:
        if group.source and new["amiType"] == "CUSTOM" and "releaseVersion" in versions:
            versions = {"launchTemplate": {"id": group.source[0].id, "version": str(group.source[1])}}
        yield "UpdateNodegroupVersion", names | versions, None
    if (labels := new.get("labels", {})) != (had := old.get("labels", {})):
        added = {key: value for key, value in labels.items() if had.get(key) != value}
        config["labels"] = {"addOrUpdateLabels": added, "removeLabels": sorted(had.keys() - labels.keys())}
    if (taints := new.get("taints", [])) != (had := old.get("taints", [])):
        kept = {(each["key"], each["effect"]) for each in taints}
        config["taints"] = {
            "addOrUpdateTaints": [each for each in taints if each not in had],
            "removeTaints": [each for each in had if (each["key"], each["effect"]) not in kept],
        }
    if sizes:
        config["scalingConfig"] = {key.replace("Capacity", "Size"): value for key, value in sizes.items()}
    if config:
        yield "UpdateNodegroupConfig", names | config, None


def _launch_source(group: SimAsg) -> Json:
    if group.template is None:
        return {"launchConfigurationName": group.configuration}
    template = {"launchTemplateId": group.template.id, "version": group.version}
    if not group.overrides:
        return {"launchTemplate": template}
    mixed = {"launchTemplateSpecification": template, "overrides": as_logged(group.overrides)}
    return {"mixedInstancesPolicy": {"launchTemplate": mixed}}


def _own_cause(group: SimAsg, actor: Actor) -> str | None:
    """Policies and schedules make no call, so CloudTrail has nothing of them."""
    if actor.tool is Tool.SCHEDULE:
        return _constraints(group, "a scheduled action")
    if actor.tool is Tool.AUTOSCALER and (group.policies or group.scaling_policy):
        return f"a monitor alarm load in state ALARM triggered policy {next(iter(group.policies), 'cpu')}"
    return None


def _constraints(group: SimAsg, who: str) -> str:
    sizes = f"min: {group.min}, max: {group.max}, desired: {group.desired}"
    return f"{who} update of AutoScalingGroup constraints to {sizes}"


def _note_resizing(group: SimAsg, was: int, cause: str) -> None:
    """Only a change that launches or terminates something leaves an activity."""
    if group.desired != was:
        doing = "Launching a new EC2 instance" if group.desired > was else "Terminating EC2 instance"
        _note(group, doing, f"{cause} changing the desired capacity from {was} to {group.desired}")


def _removals(group: SimAsg, gone: list[Machine], was: int) -> Iterator[_Call]:
    for number, machine in enumerate(gone):
        standby = machine.details.get("standby")
        how = "moved to standby" if standby else "taken out of service"
        activity = _removal(group, machine.id, was - number, how, was - number - 1)
        sent = {"shouldDecrementDesiredCapacity": True}
        if standby:
            names = {"autoScalingGroupName": group.asg_name, "instanceIds": [machine.id]}
            yield "EnterStandby", names | sent, {"activities": [activity]}
        else:
            yield _TERMINATE, {"instanceId": machine.id, **sent}, {"activity": activity}


def _removal(group: SimAsg, instance: str, was: int, how: str, left: int) -> Json:
    shrinking = f", shrinking the capacity from {was} to {left}" if left != was else ""
    cause = f"instance {instance} was {how} in response to a user request{shrinking}"
    return {
        "autoScalingGroupName": group.asg_name,
        "cause": _note(group, f"Terminating EC2 instance: {instance}", cause),
    }


def _note(group: SimAsg, description: str, cause: str) -> str:
    now = group.fleet.clock.now()
    cause = f"At {timestamp(now)[:19]}Z {cause}."
    group.resizings.append((now, description, cause))
    return cause
