"""Reads the gates that are CloudWatch alarms."""

from typing import Final

from bot.clouds.aws.sessions import Api, Json, Sessions
from bot.core.errors import AccessDenied
from bot.core.model.gates import Gate
from bot.core.model.pool import Location, Provider
from bot.core.ports.gates import GateMisconfigured, GateReading, Gates
from bot.core.shared_reads import SharedReads
from bot.core.text import shortened

_DESCRIBE: Final = "cloudwatch:DescribeAlarms"
_ON_EVERYTHING: Final = f'A composite alarm shows only with {_DESCRIBE} on the resource "*".'
_LONGEST_REASON: Final = 300


def alarm_place(gate: Gate, pool: Location) -> Location:
    """Where the alarm is read, and as whom. Only a pool on AWS has a role."""
    if gate.needs_aws_location:
        return Location(Provider.AWS, pool.region, pool.account, pool.role_arn)
    _, _, _, region, account, _ = gate.target.split(":", 5)
    return Location(Provider.AWS, region, account, pool.role_arn)


class AlarmGates(Gates):
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._reads: SharedReads[Json] = SharedReads(sessions.clock.now)

    def read_gate(self, gate: Gate, location: Location, since: float | None) -> GateReading:
        if gate.needs_aws_location and location.provider not in (Provider.AWS, Provider.EKS):
            raise GateMisconfigured(
                f"The pool isn't on AWS, so a name doesn't locate the alarm {gate.target}. Give the ARN."
            )
        place = alarm_place(gate, location)
        name = gate.target if gate.needs_aws_location else gate.target.split(":", 6)[6]
        alarm = self._reads.get((gate, place), lambda: _describe(self._api(gate, place), name, place))
        changed = alarm.get("StateTransitionedTimestamp") or alarm["StateUpdatedTimestamp"]
        at = min(changed.timestamp(), self._sessions.clock.now())  # AWS's clock may be ahead.
        moved = at if since is not None and at > since else None
        if why := _why_shut(alarm):
            return GateReading(shut=f"alarm {name} {why}", last_open=moved)
        return GateReading(last_shut=moved)

    def _api(self, gate: Gate, place: Location) -> Api:
        if gate.needs_aws_location:
            return self._sessions.api(place)
        # DescribeAlarms takes only a name, so it would answer for a namesake in the caller's own account.
        api = self._sessions.api(Location(Provider.AWS, place.region, role_arn=place.role_arn))
        if api.account() != place.account:
            raise GateMisconfigured(
                f"The alarm {gate.target} is in account {place.account}, but this pool's gates are read with "
                f"credentials for {api.account()}. Name an alarm in that account."
            )
        return api


def _describe(api: Api, name: str, place: Location) -> Json:
    """Each type is asked for alone, as a permission on single alarms is enough for a metric alarm."""
    if alarm := _find(api, name, "MetricAlarm"):
        return alarm
    where = " of account ".join(filter(None, (place.region or "the default region", place.account)))
    try:
        alarm = _find(api, name, "CompositeAlarm")
    except AccessDenied as error:
        raise AccessDenied(f"{where} has no metric alarm named {name}. {error} {_ON_EVERYTHING}") from None
    if alarm is None:
        raise GateMisconfigured(
            f"CloudWatch shows no metric or composite alarm named {name} in {where}. "
            f"Create it, or correct rollout.gates. {_ON_EVERYTHING}"
        )
    return alarm


def _find(api: Api, name: str, kind: str) -> Json | None:
    alarms = api.items(_DESCRIBE, f"{kind}s", AlarmNames=[name], AlarmTypes=[kind])
    return next((alarm for alarm in alarms if alarm.get("AlarmName") == name), None)


def _why_shut(alarm: Json) -> str | None:
    state = alarm.get("StateValue", "no known state")
    if state != "OK":
        reason = shortened(alarm.get("StateReason", ""), _LONGEST_REASON).rstrip(".")
        return f"is in {state} ({reason})" if reason else f"is in {state}"
    if evaluation := alarm.get("EvaluationState"):
        return f"is OK, but CloudWatch can't fully evaluate it ({evaluation})"
    return None
