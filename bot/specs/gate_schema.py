"""The keys of `rollout.gates`."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from bot.core.model.gates import Gate, GateKind
from bot.specs import scalars
from bot.specs.document import Data
from bot.specs.limits import MAX_ALARM_NAME, MAX_GATES, MAX_QUERY
from bot.specs.section import Section, list_of_at_most, reads

ALARM_ARN = "arn:aws:cloudwatch:REGION:ACCOUNT:alarm:NAME"
_ALARM_ARN = re.compile(
    r"arn:aws[a-z-]*:cloudwatch:[a-z]{2,4}(?:-[a-z]+){1,3}-[0-9]{1,2}:[0-9]{12}:alarm:(.+)"
)


def _alarm(value: Data) -> str:
    name = written = scalars.text(value)
    if written.lower().startswith("arn:"):
        if not (match := _ALARM_ARN.fullmatch(written)):
            raise ValueError(f"{scalars.shown(written)} is not an alarm's ARN; write {ALARM_ARN}")
        name = match[1]
    if len(name) > MAX_ALARM_NAME:
        raise ValueError(f"an alarm's name has at most {MAX_ALARM_NAME} characters; copy it from CloudWatch")
    return written


def _query(value: Data) -> str:
    """Its line breaks are kept, since a # comment ends at one."""
    if isinstance(value, dict | list):
        raise ValueError("this is not text; put the query in single quotes")
    query: str = (value or "").strip()
    if len(query) > MAX_QUERY:
        raise ValueError(f"the query is over {MAX_QUERY:,} characters long; shorten it with a recording rule")
    if not query:
        raise ValueError("the query is empty; give one, or remove the gate")
    if not re.sub(r"[\n\t]", " ", query).isprintable():
        raise ValueError("the query holds an invisible character; retype it")
    return query


class GateSpec(Section):
    cloud_watch_alarm: Annotated[str | None, reads(_alarm)] = Field(
        None,
        description="Open while this alarm is OK: its name in the pool's account and region, or its ARN.",
    )
    prometheus: Annotated[str | None, reads(_query)] = Field(
        None, description="Open while this query finds nothing."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cloud_watch_alarm is None) == (self.prometheus is None):
            raise ValueError("a gate is either cloudWatchAlarm or prometheus; give one, after its own '- '")
        return self

    def to_gate(self) -> Gate:
        if self.cloud_watch_alarm:
            return Gate(GateKind.ALARM, self.cloud_watch_alarm)
        return Gate(GateKind.PROMETHEUS, self.prometheus or "")


Gates = Annotated[tuple[GateSpec, ...], BeforeValidator(list_of_at_most(MAX_GATES, "gates"))]
