"""The Activity Log. Each write makes several events, which show only after a delay and seldom hold values."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final
from uuid import NAMESPACE_URL, UUID, uuid5

from bot.core.values import clamp
from bot.sandbox.actors import Actor, Tool
from bot.sandbox.azure import views
from bot.sandbox.azure.agent_pool import CLUSTERS, SimAgentPool
from bot.sandbox.azure.arm import ArmError, AsyncOperation, Json, Target
from bot.sandbox.azure.scale_set import SCALE_SETS, SimScaleSet
from bot.sandbox.azure.subscriptions import Subscriptions
from bot.sandbox.fleet import Fleet, SimGroup
from bot.sandbox.http import Request, Response

API_VERSION: Final = "2015-04-01"
RETENTION: Final = 90 * 86_400
DURATION: Final = 3.0
"""Of an operation that was started by hand."""

_CLI: Final = "04b07795-8ddb-461a-bbee-02f9e1bf7b46"
_APPLICATIONS: Final = {Tool.CONSOLE: "c44b4083-3bb0-49c1-b47d-974e53cbdf3c"}
"""Every other tool borrows a person's sign-in from the CLI."""
_AKS: Final = "7319c514-987d-4e9b-ac3d-d38c4f427f4c"
_FILTER: Final = re.compile(
    r"eventTimestamp ge '([^']+)'(?: and eventTimestamp le '([^']+)')?"
    r"(?: and (resourceUri|resourceGroupName|resourceProvider|correlationId) eq '((?:[^']|'')+)')?"
)


@dataclass(frozen=True, slots=True)
class _Entry:
    number: int
    at: float
    delay: float
    resource: str
    action: str
    caller: Json
    properties: Json
    operation: AsyncOperation | None
    """None for one that is over at once."""
    refused: bool

    @property
    def correlation(self) -> str:
        return str(UUID(int=self.number))

    def has(self, key: str | None, value: str) -> bool:
        parts = self.resource.split("/")
        held = {"resourceUri": self.resource, "resourceGroupName": parts[4], "resourceProvider": parts[6]}
        return key is None or held.get(key, self.correlation).lower() == value.replace("''", "'").lower()

    def steps(self, now: float) -> Iterator[tuple[float, str]]:
        if not self.action.endswith(("/Scaleup/Action", "/Scaledown/Action")):
            yield self.at, "Started"
        if self.operation is None:
            yield self.at, "Failed" if self.refused else "Succeeded"
            return
        yield self.at, "Accepted"
        if (status := self.operation.view(now)["status"]) != "InProgress":
            yield self.operation.ends_at, "Succeeded" if status == "Succeeded" else "Failed"

    def event(self, at: float, status: str) -> Json:
        # Azure spells the same id in several ways, and the last event says less of the caller's request.
        first = status == "Started" or self.operation is None
        return {
            "eventTimestamp": datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0Z"),
            "correlationId": self.correlation,
            "resourceId": self.resource
            if first
            else self.resource.replace("resourceGroups", "resourcegroups"),
            "resourceGroupName": self.resource.split("/")[4].upper(),
            "operationName": {"value": self.action},
            "status": {"value": status},
            "properties": self.properties if first else {},
            **{key: value for key, value in self.caller.items() if key != "httpRequest" or at == self.at},
        }


class ActivityLog:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.bodies = False
        """An operation's first event holds what was sent, as those of some resource providers do."""
        self._entries: list[_Entry] = []

    def record(
        self,
        resource: str,
        action: str,
        caller: Json,
        body: Json | None = None,
        *,
        operation: AsyncOperation | None = None,
        refused: bool = False,
        properties: Json | None = None,
    ) -> None:
        """`caller` has the event's `caller`, `claims` and `httpRequest`."""
        properties = (properties or {}) | ({"requestbody": json.dumps(body)} if body and self.bodies else {})
        now, delay = self._fleet.clock.now(), self._fleet.audit_delay
        self._entries.append(
            _Entry(len(self._entries), now, delay, resource, action, caller, properties, operation, refused)
        )

    def record_call(
        self, request: Request, action: str, status: int, operation: AsyncOperation | None
    ) -> None:
        resource = request.path.rpartition("/")[0] if request.method == "POST" else request.path
        sent = {"method": request.method, "clientRequestId": request.headers.get("x-ms-client-request-id")}
        body = request.json() if self.bodies and status < 300 else None
        caller = _application("sandbox") | {"httpRequest": sent}
        self.record(resource, action, caller, body, operation=operation, refused=status >= 300)

    def events(self, subscription: str, condition: str) -> list[tuple[float, str, _Entry]]:
        """Newest first."""
        now, match = self._fleet.clock.now(), _FILTER.fullmatch(condition)
        if match is None:
            raise ArmError(400, "BadRequest", "The $filter is missing, or isn't one of the allowed patterns.")
        start, end = (
            datetime.fromisoformat(text).timestamp() if text else now for text in match.groups()[:2]
        )
        if start < now - RETENTION:
            raise ArmError(400, "BadRequest", "The start time cannot be more than 90 days in the past.")
        found = [
            (at, status, entry)
            for entry in self._entries
            if entry.resource.split("/")[2].lower() == subscription.lower()
            and entry.has(match[3], match[4] or "")
            for at, status in entry.steps(now)
            if start <= at <= min(end, now - entry.delay)
        ]
        return sorted(found, key=lambda event: event[0])[::-1]

    @contextmanager
    def change(self, group: SimGroup, actor: Actor) -> Iterator[None]:
        """Wraps a change made by hand, and records the operations that would have made it."""
        if not isinstance(group, SimScaleSet):
            yield
            return
        count, bounds, model = group.desired, (group.min, group.max), _model(group)
        stored = group.count if isinstance(group, SimAgentPool) else count
        image = group.node_image if isinstance(group, SimAgentPool) else None
        yield
        if group.deleting:
            return
        resized, rebound = group.desired != count, (group.min, group.max) != bounds
        remodelled = _model(group) != model
        if isinstance(group, SimAgentPool):
            direct = actor.tool is Tool.AUTOSCALER or group.count == stored
            if remodelled or rebound or (resized and not direct):
                self._write(group.view()["id"], f"{CLUSTERS}/agentPools", _caller(actor), group.view())
            if group.node_image != image:
                action = f"{CLUSTERS}/agentPools/upgradeNodeImageVersion/action"
                operation = AsyncOperation("Upgrading", self._fleet.clock.now() + DURATION)
                self.record(group.view()["id"], action, _caller(actor), operation=operation)
            if resized:
                own = _identity(group.aks.id) if actor.tool is Tool.AUTOSCALER else _caller(actor)
                self._resize(group, own if direct else _application("AKS", _AKS))
            return
        if rebound and group.autoscale:
            setting = views.autoscale_setting(group)
            self._write(setting["id"], views.AUTOSCALE_SETTINGS, _caller(actor), setting)
        by_itself = actor.tool in (Tool.AUTOSCALER, Tool.SCHEDULE) or group.desired == clamp(
            count, group.min, group.max
        )
        if resized and group.autoscale and by_itself:
            self._autoscale(group, count)
            resized = False
        if resized or remodelled or (rebound and not group.autoscale):
            self._write(group.id, SCALE_SETS, _caller(actor), views.scale_set(group) if self.bodies else None)

    def _write(self, resource: str, kind: str, caller: Json, body: Json | None, method: str = "PUT") -> None:
        operation = AsyncOperation("Updating", self._fleet.clock.now() + DURATION)
        sent = {"method": method, "clientRequestId": str(UUID(int=len(self._entries)))}
        self.record(resource, f"{kind}/write", caller | {"httpRequest": sent}, body, operation=operation)

    def _resize(self, group: SimScaleSet, caller: Json) -> None:
        self._write(group.id, SCALE_SETS, caller, {"sku": {"capacity": group.desired}}, "PATCH")

    def _autoscale(self, group: SimScaleSet, was: int) -> None:
        direction = "Scaleup" if group.desired > was else "Scaledown"
        self.record(
            views.autoscale_setting(group)["id"],
            f"Microsoft.Insights/AutoscaleSettings/{direction}/Action",
            {"caller": "Microsoft.Insights/autoscaleSettings"},
            properties={
                "ResourceName": group.id,
                "OldInstancesCount": str(was),
                "NewInstancesCount": str(group.desired),
            },
        )
        self._resize(group, _application("Azure Monitor"))


class LoggedSubscriptions(Subscriptions):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet)
        self.activity_log = ActivityLog(fleet)
        fleet.recorders.append(self.activity_log.change)


def list_events(azure: LoggedSubscriptions, target: Target) -> Response:
    if target.request.query["api-version"] != API_VERSION:
        raise ArmError(
            400, "InvalidResourceType", f"The supported api-version of eventtypes is {API_VERSION}."
        )
    events = azure.activity_log.events(target.subscription, target.request.query.get("$filter", ""))
    return azure.page(target, events, lambda event: event[2].event(*event[:2]))


def _model(group: SimScaleSet) -> object:
    rest = group.settings if isinstance(group, SimAgentPool) else group.properties
    return group.sku, group.subnets, dict(group.tags), deepcopy(rest)


def _caller(actor: Actor) -> Json:
    if actor.tool is Tool.AUTOSCALER or not actor.is_person:
        name = "cluster-autoscaler" if actor.tool is Tool.AUTOSCALER else actor.who
        return _identity(f"/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{name}")
    claims = {
        "appid": _APPLICATIONS.get(actor.tool, _CLI),
        "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn": actor.who,
    }
    return {"caller": actor.who, "claims": claims}


def _identity(resource: str) -> Json:
    caller = _application(resource)
    return caller | {"claims": caller["claims"] | {"xms_mirid": resource}}


def _application(name: str, application: str | None = None) -> Json:
    """The caller of a program's request is the id of its service principal, which isn't the application's."""
    claims = {"appid": application or str(uuid5(NAMESPACE_URL, f"application/{name}")), "idtyp": "app"}
    return {"caller": str(uuid5(NAMESPACE_URL, f"principal/{name}")), "claims": claims}
