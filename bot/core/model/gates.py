"""Gates: alarms and queries that must be quiet for a rollout to go on."""

from dataclasses import dataclass
from enum import StrEnum


class GateKind(StrEnum):
    ALARM = "cloudWatchAlarm"
    PROMETHEUS = "prometheus"


@dataclass(frozen=True, slots=True)
class Gate:
    kind: GateKind
    target: str
    """An alarm's ARN, or its name in the pool's own account and region; or a query, of one line or more."""

    @property
    def needs_aws_location(self) -> bool:
        return self.kind is GateKind.ALARM and not self.target.startswith("arn:")
