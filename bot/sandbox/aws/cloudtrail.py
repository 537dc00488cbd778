"""CloudTrail's event history. It records writes, refused ones too, and shows each only after a delay."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Final

from bot.sandbox.actors import Actor, Tool
from bot.sandbox.aws.resources import Resources
from bot.sandbox.aws.wire import ApiError, Json, page_of, timestamp
from bot.sandbox.fleet import Fleet

LOOKUPS_PER_SECOND: Final = 2
RETENTION: Final = 90 * 86_400

_AGENTS: Final = {
    Tool.CONSOLE: "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    Tool.CLI: "aws-cli/2.31.0 md/awscrt#0.27.6 ua/2.1 os/linux#6.8.0 lang/python#3.13.7",
    Tool.TERRAFORM: "APN/1.0 HashiCorp/1.0 Terraform/1.13.3 terraform-provider-aws/6.14.0 aws-sdk-go-v2/1",
    Tool.SDK: "Boto3/1.40.0 md/Botocore#1.40.0 ua/2.1 lang/python#3.13.7 Botocore/1.40.0",
    Tool.AUTOSCALER: "aws-sdk-go/1.48.7 (go1.24; linux; amd64) cluster-autoscaler/1.33.0",
}
_SOURCES: Final = {"Nodegroup": "eks", "LaunchTemplate": "ec2"}
_ATTRIBUTES: Final = ("EventId", "EventName", "EventSource", "ReadOnly", "Username")
_UNSIMULATED_ATTRIBUTES: Final = ("ResourceType", "ResourceName", "AccessKeyId")


@dataclass(frozen=True, slots=True)
class _Entry:
    at: int
    arrives_at: float
    record: Json

    def summary(self) -> Json:
        return {
            "EventId": self.record["eventID"],
            "EventName": self.record["eventName"],
            "EventSource": self.record["eventSource"],
            "EventTime": self.at,
            "ReadOnly": "false",
            "Username": self.record["userIdentity"].get("arn", "").rpartition("/")[2],
        }


class CloudTrail:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.burst = 20
        """The lookups that a region answers at once, before it holds callers to two a second."""
        self._entries: dict[Resources, list[_Entry]] = defaultdict(list)
        self._spent: dict[Resources, tuple[float, float]] = {}

    def record(
        self,
        region: Resources,
        caller: Json,
        name: str,
        request: Json | None,
        response: Json | None = None,
        *,
        error: str | None = None,
        later: float = 0.0,
    ) -> None:
        """`caller` has the event's `userIdentity` and `userAgent`."""
        at, entries = self._fleet.clock.now() + later, self._entries[region]
        source = next((service for word, service in _SOURCES.items() if word in name), "autoscaling")
        record = {
            "eventID": f"00000000-0000-4000-8000-{len(entries):012}",
            "eventTime": timestamp(math.floor(at)).replace(".000", ""),
            "eventSource": f"{source}.amazonaws.com",
            "eventName": name,
            "awsRegion": region.name,
            "recipientAccountId": region.account,
            "requestParameters": request,
            "responseElements": None if error else response,
            **caller,
            **({"errorCode": error} if error else {}),
        }
        entries.append(_Entry(math.floor(at), at + self._fleet.audit_delay, record))

    def lookup(self, region: Resources, request: Json) -> Json:
        self._throttle(region)
        now, size = self._fleet.clock.now(), request.get("MaxResults", 50)
        start, end = request.get("StartTime", -math.inf), request.get("EndTime", math.inf)
        if not 1 <= size <= 50:
            raise ApiError("InvalidMaxResultsException", "MaxResults must be between 1 and 50.")
        if start > end:
            raise ApiError("InvalidTimeRangeException", "The start time must precede the end time.")
        wanted = _attribute(request.get("LookupAttributes") or [])
        # Later pages go on with the listing that the first began.
        token, _, listed_at = (request.get("NextToken") or f"@{now!r}").partition("@")
        entries = [
            entry
            for entry in reversed(self._entries[region])
            if max(start, now - RETENTION) <= entry.at <= end
            and entry.arrives_at <= float(listed_at or now)
            and wanted.items() <= entry.summary().items()
        ]
        entries.sort(key=lambda entry: -entry.at)
        page, following = page_of(entries, token, size, region.quirks.short_pages)
        events = [entry.summary() | {"CloudTrailEvent": json.dumps(entry.record)} for entry in page]
        return {"Events": events, **({"NextToken": f"{following}@{listed_at}"} if following else {})}

    def _throttle(self, region: Resources) -> None:
        now = self._fleet.clock.now()
        spent, counted_at = self._spent.get(region, (0.0, now))
        spent = max(0.0, spent - (now - counted_at) * LOOKUPS_PER_SECOND)
        if spent + 1 > self.burst:
            raise ApiError("ThrottlingException", "Rate exceeded")
        self._spent[region] = spent + 1, now


def caller_of(actor: Actor, account: str) -> Json:
    """A person signs in through IAM Identity Center, and a program has a role of its name."""
    role, session = "AWSReservedSSO_Admin_0123456789abcdef", actor.who
    if actor.tool is Tool.AUTOSCALER or not actor.is_person:
        role, session = (
            "cluster-autoscaler" if actor.tool is Tool.AUTOSCALER else actor.who,
            "1768384800000000000",
        )
    console = {"sessionCredentialFromConsole": "true"} if actor.tool is Tool.CONSOLE else {}
    return {
        "userIdentity": role_identity(account, role, session),
        "userAgent": _AGENTS[actor.tool],
        **console,
    }


def role_identity(account: str, role: str, session: str) -> Json:
    return {
        "type": "AssumedRole",
        "arn": f"arn:aws:sts::{account}:assumed-role/{role}/{session}",
        "accountId": account,
        "sessionContext": {"sessionIssuer": {"type": "Role", "userName": role}},
    }


def as_logged(value: Any) -> Any:
    """Auto Scaling's form fields as an event has them: "VPCZoneIdentifier" is "vPCZoneIdentifier"."""
    if isinstance(value, dict):
        return {key[0].lower() + key[1:]: _typed(key, part) for key, part in value.items()}
    return [as_logged(each) for each in value] if isinstance(value, list) else value


def _typed(key: str, value: Any) -> Any:
    if key in ("MinSize", "MaxSize", "DesiredCapacity"):
        return int(value)
    return value == "true" if key == "ShouldDecrementDesiredCapacity" else as_logged(value)


def _attribute(attributes: list[Json]) -> Json:
    wanted = {each["AttributeKey"]: each["AttributeValue"] for each in attributes}
    if len(attributes) > 1 or not wanted.keys() <= {*_ATTRIBUTES, *_UNSIMULATED_ATTRIBUTES}:
        raise ApiError("InvalidLookupAttributesException", "Give at most one valid lookup attribute.")
    return wanted
