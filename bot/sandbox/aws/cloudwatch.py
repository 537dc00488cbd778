"""CloudWatch's alarms, in the JSON protocol that botocore chooses for it."""

from dataclasses import dataclass
from typing import Final

from bot.sandbox.aws.resources import Resources
from bot.sandbox.aws.wire import Json, invalid, page_of
from bot.sandbox.fleet import Fleet

_STATES: Final = ("OK", "ALARM", "INSUFFICIENT_DATA")
_TYPES: Final = ("MetricAlarm", "CompositeAlarm", "LogAlarm")
_DAY: Final = 86_400


@dataclass(slots=True)
class Alarm:
    type: str
    state: str
    reason: str
    transitioned: float
    updated: float
    evaluation: str | None = None
    """Such as PARTIAL_DATA, for an alarm that CloudWatch can't fully evaluate."""


class CloudWatch:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.hides_composites = False
        """As for a caller whose permission is narrower than `*`."""
        self._alarms: dict[Resources, dict[str, Alarm]] = {}

    def set_alarm(self, region: Resources, name: str, state: str, reason: str, composite: bool) -> Alarm:
        """An alarm keeps the type that it was created with."""
        if state not in _STATES:
            raise ValueError(f"an alarm's state is one of {', '.join(_STATES)}")
        with self._fleet.lock:
            now, alarms = self._fleet.clock.now(), self._alarms.setdefault(region, {})
            if (alarm := alarms.get(name)) is None:
                since = now - _DAY if state == "OK" else now
                kind = "CompositeAlarm" if composite else "MetricAlarm"
                alarm = alarms[name] = Alarm(kind, state, reason, since, since)
            else:
                if state != alarm.state:
                    alarm.transitioned = now
                alarm.state, alarm.reason, alarm.updated = state, reason, now
            return alarm

    def describe_alarms(self, region: Resources, request: Json) -> Json:
        names, types = request.get("AlarmNames"), set(request.get("AlarmTypes") or ["MetricAlarm"])
        if not types.issubset(_TYPES):
            raise invalid(f"AlarmTypes must be among {', '.join(_TYPES)}.")
        if len(names or ()) > 100:
            raise invalid("AlarmNames must have length less than or equal to 100.")
        if self.hides_composites:
            types.discard("CompositeAlarm")
        found = [
            (name, alarm)
            for name, alarm in sorted(self._alarms.get(region, {}).items())
            if alarm.type in types and (not names or name in names)
        ]
        page, token = page_of(found, request.get("NextToken"), request.get("MaxRecords", 50), None)
        answer: Json = {
            f"{kind}s": [_view(region, name, alarm) for name, alarm in page if alarm.type == kind]
            for kind in _TYPES
        }
        return answer | ({"NextToken": token} if token else {})


def _view(region: Resources, name: str, alarm: Alarm) -> Json:
    return {
        "AlarmName": name,
        "AlarmArn": f"arn:aws:cloudwatch:{region.name}:{region.account}:alarm:{name}",
        "StateValue": alarm.state,
        "StateReason": alarm.reason,
        "StateUpdatedTimestamp": alarm.updated,
        "StateTransitionedTimestamp": alarm.transitioned,
        **({"EvaluationState": alarm.evaluation} if alarm.evaluation else {}),
    }
