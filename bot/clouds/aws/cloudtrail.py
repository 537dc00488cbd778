"""Reads one region's CloudTrail events by name, at the pace that CloudTrail allows."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Final

from bot.clouds.authors import CutOff
from bot.clouds.aws.callers import is_by_eks, tool_used, who_called
from bot.clouds.aws.sessions import Api, Json
from bot.core.errors import AccessDenied, PoolwardenError, Throttled
from bot.core.model.author import Author
from bot.core.ports.clock import Clock

LOOKUP: Final = "cloudtrail:LookupEvents"
PAGE_SIZE: Final = 50
MOST_PAGES: Final = 20
"""For each name of an event."""
PAUSE: Final = 0.5
"""An account gets two lookups a second in each region."""
UNPACED: Final = 4
"""The few lookups that most calls need wait only if they are throttled."""
THROTTLED_PAUSES: Final = (1.0, 1.0, 2.0)


@dataclass(frozen=True, slots=True)
class Event:
    """A call that succeeded. Its keys are in lower case, as each service spells them in its own way."""

    name: str
    author: Author
    request: Json
    response: Json
    by_eks: bool


@dataclass(slots=True)
class Listing:
    events: dict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))
    """By subject: a group's name, "CLUSTER/NODEGROUP", or a launch template's id."""
    cut_off: CutOff | None = None


class CloudTrail:
    def __init__(self, api: Api, clock: Clock, account: str) -> None:
        self._api = api
        self._clock = clock
        self._account = account
        self._sent = 0
        self._sent_at = -math.inf

    def events_named(self, name: str, since: float) -> Listing:
        listing, oldest = Listing(), math.inf
        request: Json = {
            "LookupAttributes": [{"AttributeKey": "EventName", "AttributeValue": name}],
            "StartTime": datetime.fromtimestamp(math.floor(since), UTC),
            "MaxResults": PAGE_SIZE,
        }
        for _ in range(MOST_PAGES):
            page, request["NextToken"] = self._page(request)
            for entry in page:
                at = entry["EventTime"].timestamp()
                oldest = min(oldest, at)
                if event := _event(name, at, json.loads(entry["CloudTrailEvent"])):
                    listing.events[_subject(event)].append(event)
            if not request["NextToken"]:
                return listing
        error = PoolwardenError(
            f"poolwarden reads the newest {MOST_PAGES * PAGE_SIZE:,} {name} events of a region, and account "
            f"{self._account} has more. Look for the change in CloudTrail's event history."
        )
        listing.cut_off = CutOff(oldest, error)
        return listing

    def _page(self, request: Json) -> tuple[list[Json], str | None]:
        pauses = iter(THROTTLED_PAUSES)
        while True:
            if self._sent >= UNPACED and (wait := self._sent_at + PAUSE - self._clock.now()) > 0:
                self._clock.sleep(wait)
            self._sent, self._sent_at = self._sent + 1, self._clock.now()
            try:
                return self._api.page(LOOKUP, "Events", **request)
            except Throttled:
                if (pause := next(pauses, None)) is None:
                    raise
                self._sent = max(self._sent, UNPACED)
                self._clock.sleep(pause)
            except AccessDenied as error:
                if not str(error).startswith(f"AWS denied {LOOKUP}"):
                    raise
                raise AccessDenied(
                    f"AWS denied {LOOKUP} in account {self._account}. Grant it to see who made a change."
                ) from None


def _event(name: str, at: float, record: Json) -> Event | None:
    if record.get("errorCode") or not record.get("requestParameters"):
        return None
    return Event(
        name,
        Author(who_called(record), tool_used(record), at),
        _unwrapped(record["requestParameters"], f"{name}Request"),
        _unwrapped(record.get("responseElements") or {}, f"{name}Response"),
        is_by_eks(record),
    )


def _unwrapped(part: Json, wrapper: str) -> Json:
    """EC2 wraps some calls' parameters. EKS's keep their case, as they hold the user's labels."""
    if "nodegroupName" in part:
        return {key.lower(): value for key, value in part.items()}
    unwrapped: Json = _folded(part.get(wrapper, part))
    return unwrapped


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower(): _folded(part) for key, part in value.items()}
    return [_folded(each) for each in value] if isinstance(value, list) else value


def _subject(event: Event) -> str:
    request, response = event.request, event.response
    if "nodegroupname" in request:
        # The cluster is `name` in the request's path, and `clusterName` in the SDKs.
        return f"{request.get('name') or request.get('clustername')}/{request['nodegroupname']}"
    parts = (
        request,
        *(response.get(key) or {} for key in ("activity", "launchtemplateversion", "launchtemplate")),
    )
    keys = ("autoscalinggroupname", "launchtemplateid")
    return next((str(part[key]) for key in keys for part in parts if key in part), "")
