"""What Auto Scaling's own history adds to CloudTrail: when a count changed, and what its policies did."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from bot.clouds.authors import CutOff, plain
from bot.clouds.aws.bulk import merged
from bot.clouds.aws.sessions import Api, Json
from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.fields import COUNT, MAX, MIN

PAGE_SIZE: Final = 100
MOST_PAGES: Final = 30
MOST_READ_BY_NAME: Final = 10

_STEP: Final = re.compile(r"At (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ) (.*?)(?=At \d{4}-\d\d-\d\dT|$)", re.DOTALL)
_NEW_COUNT: Final = re.compile(r"changing the desired capacity from (\d+) to (?!\1\b)(\d+)")
_POLICY: Final = re.compile(r"triggered policy (.+?) changing the desired")
_SCHEDULE: Final = re.compile(r"a scheduled action update of .* min: (\d+), max: (\d+)")
_RARE_CALLS: Final = {
    "was taken out of service in response to a user request": "TerminateInstanceInAutoScalingGroup",
    "was detached in response to a user request": "DetachInstances",
    "was moved to standby in response to a user request": "EnterStandby",
    "was moved out of standby in response to a user request": "ExitStandby",
    "Attaching an existing EC2 instance": "AttachInstances",
}


@dataclass(frozen=True, slots=True)
class Resizing:
    at: float
    sizes: Mapping[str, int]
    author: Author | None
    """None for a caller's, whom only CloudTrail names."""


@dataclass(slots=True)
class History:
    resizings: list[Resizing] = field(default_factory=list)
    calls: dict[str, float] = field(default_factory=dict)
    """The rarer calls that moved the count, each with when it last did."""
    cut_off: CutOff | None = None


def read_histories(api: Api, since: Mapping[str, float]) -> dict[str, History]:
    """For each named group, back to its own time at least."""
    if len(since) > MOST_READ_BY_NAME:
        return _read(api, since)
    return merged(lambda name: _read(api, {name: since[name]}, AutoScalingGroupName=name), list(since))


def _read(api: Api, since: Mapping[str, float], **request: str) -> dict[str, History]:
    found: dict[str, History] = defaultdict(History)
    pages = api.pages("autoscaling:DescribeScalingActivities", "Activities", MaxRecords=PAGE_SIZE, **request)
    oldest, cut_off = math.inf, None
    for spent, (page, more) in enumerate(pages, start=1):
        for activity in page:
            if activity["AutoScalingGroupName"] in since:
                _note(found[activity["AutoScalingGroupName"]], activity)
            # Those still in progress come first, however old they are.
            if activity["StatusCode"] in ("Successful", "Failed", "Cancelled"):
                oldest = min(oldest, activity["StartTime"].timestamp())
        if oldest < min(since.values()):
            break
        if more and spent >= MOST_PAGES:
            error = PoolwardenError(
                f"poolwarden reads the newest {MOST_PAGES * PAGE_SIZE:,} scaling activities, and there are "
                "more. Look for the change in the group's activity history."
            )
            cut_off = CutOff(oldest, error)
            break
    return {name: History(found[name].resizings, found[name].calls, cut_off) for name in since}


def _note(history: History, activity: Json) -> None:
    cause, started = activity.get("Cause", ""), activity["StartTime"].timestamp()
    history.resizings += _resizings(cause)
    for words, call in _RARE_CALLS.items():
        if words in cause or words in activity.get("Description", ""):
            history.calls[call] = max(started, history.calls.get(call, started))


def _resizings(cause: str) -> Iterator[Resizing]:
    """A cause is prose: "At TIME a monitor alarm … triggered policy NAME changing the desired capacity …"."""
    for time, step in _STEP.findall(cause):
        at, tool = datetime.fromisoformat(time).timestamp(), ""
        sizes = {COUNT: int(count[2])} if (count := _NEW_COUNT.search(step)) else {}
        if policy := _POLICY.search(step):
            tool = f"the scaling policy {plain(policy[1])}"
        elif schedule := _SCHEDULE.search(step):
            tool = "a scheduled action"
            sizes |= {MIN: int(schedule[1]), MAX: int(schedule[2])}
        if sizes:
            yield Resizing(at, sizes, Author("Auto Scaling", tool, at) if tool else None)
