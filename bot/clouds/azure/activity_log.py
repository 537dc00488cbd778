"""Reads Azure's Activity Log, and joins the several events of each operation."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from typing import Final

from bot.clouds.authors import POOLWARDEN, CutOff, plain
from bot.clouds.azure.bodies import Json, Scope, dig, dig_lower, last_part
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.request_ids import Reach, reach_of
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.author import Author

PERMISSION: Final = "Microsoft.Insights/eventtypes/values/read"
API_VERSION: Final = "2015-04-01"
MOST_PAGES: Final = 30
"""Azure puts up to 200 events on each."""

_EVENTS: Final = "Microsoft.Insights/eventtypes/management/values"
_CLAIM: Final = "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/"
_TOOLS: Final = {
    "c44b4083-3bb0-49c1-b47d-974e53cbdf3c": "the portal",
    "04b07795-8ddb-461a-bbee-02f9e1bf7b46": "the Azure CLI",
    "1950a258-227b-4e31-a9cf-717495945fc2": "Azure PowerShell",
}
"""By the application that signed the caller in. The log holds no user agent."""
_AKS: Final = "7319c514-987d-4e9b-ac3d-d38c4f427f4c"
_ORDER: Final = {"started": 0, "accepted": 1}


@dataclass(slots=True)
class Activity:
    """One operation. Ids, names and statuses are in lower case."""

    resource: str
    operation: str
    author: Author
    by_person: bool
    by_aks: bool
    identity_of: str
    """The resource whose managed identity made the call, if one did."""
    reach: Reach | None
    """What it can have changed, if it was the bot's."""
    is_patch: bool
    properties: Json
    statuses: set[str] = field(default_factory=set)

    @property
    def succeeded(self) -> bool:
        return "succeeded" in self.statuses and "failed" not in self.statuses

    @property
    def refused(self) -> bool:
        """One that fails after it was accepted may have changed the model all the same."""
        return self.statuses == {"started", "failed"}

    @property
    def body(self) -> Json | None:
        """What was sent, which only some events hold."""
        try:
            body = json.loads(self.properties.get("requestbody") or "")
        except (ValueError, TypeError):
            return None
        return body if isinstance(body, dict) else None


@dataclass(slots=True)
class Listing:
    activities: list[Activity]
    cut_off: CutOff | None = None


def read_activities(clients: Clients, scope: Scope, since: float, until: float) -> Listing:
    condition = (
        f"eventTimestamp ge '{_time(math.floor(since))}' and eventTimestamp le '{_time(math.ceil(until))}'"
    )
    if scope.resource_group:
        quoted = scope.resource_group.replace("'", "''")
        condition += f" and resourceGroupName eq '{quoted}'"
    events: list[Json] = []
    query = {"api-version": API_VERSION, "$filter": condition}
    try:
        for spent, (page, last) in enumerate(
            clients.pages(Scope(scope.subscription).path(_EVENTS), query), 1
        ):
            events += page
            if not last and spent >= MOST_PAGES:
                return Listing(_joined(events), _cut_off(scope, events))
    except AccessDenied as error:
        # Azure's own words hold ids and times, which change.
        what = f"{PERMISSION} in subscription {scope.subscription}"
        if str(error).startswith("Azure denied access"):
            raise AccessDenied(f"Azure denied {what}. Grant it to see who made a change.") from None
        raise AccessDenied(f"Azure rejected the credentials for {what}. Renew them.") from None
    return Listing(_joined(events))


def _cut_off(scope: Scope, events: list[Json]) -> CutOff:
    times = [_time_of(event) for event in events]
    # Azure gives the newest first, but doesn't promise to.
    in_order = all(later >= earlier for later, earlier in pairwise(times))
    error = PoolwardenError(
        f"poolwarden reads {MOST_PAGES} pages of the Activity Log, and subscription {scope.subscription} "
        "has more. Look for the change in the resource's own activity log."
    )
    return CutOff(times[-1] if times and in_order else math.inf, error)


def _joined(events: Iterable[Json]) -> list[Activity]:
    """A deployment or a run of Terraform gives all its operations one correlation id."""
    found: dict[tuple[str, ...], list[Activity]] = defaultdict(list)
    for event in sorted(events, key=lambda each: (_time_of(each), _ORDER.get(_status(each), 2))):
        resource, operation = dig_lower(event, "resourceId"), dig_lower(event, "operationName", "value")
        earlier = found[resource, operation, dig_lower(event, "correlationId")]
        if not earlier or _status(event) == "started":
            earlier.append(_activity(event, resource, operation))
        earlier[-1].statuses.add(_status(event))
    return [activity for activities in found.values() for activity in activities]


def _activity(event: Json, resource: str, operation: str) -> Activity:
    claims, caller = event.get("claims") or {}, plain(event.get("caller"))
    application, identity_of = dig_lower(claims, "appid"), dig_lower(claims, "xms_mirid")
    person = caller if "@" in caller else plain(claims.get(f"{_CLAIM}upn"))
    if person:
        who = person
    elif identity_of:
        who = f"managed identity {plain(last_part(claims['xms_mirid']))}"
    elif application == _AKS:
        who = "AKS"
    elif application and application not in _TOOLS:
        who = f"service principal {plain(application)}"
    else:
        who = caller
    reach = reach_of(dig_lower(event, "httpRequest", "clientRequestId"))
    return Activity(
        resource,
        operation,
        Author(who, _TOOLS.get(application, "") if reach is None else POOLWARDEN, _time_of(event)),
        by_person=bool(person),
        by_aks=application == _AKS,
        identity_of=identity_of,
        reach=reach,
        is_patch=dig_lower(event, "httpRequest", "method") == "patch",
        properties=event.get("properties") or {},
    )


def _status(event: Json) -> str:
    return dig_lower(event, "status", "value")


def _time_of(event: Json) -> float:
    return datetime.fromisoformat(dig(event, "eventTimestamp")).timestamp()


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
