"""The keys of a Policy document."""

from datetime import UTC, time, tzinfo
from typing import Annotated, Literal

from pydantic import Field

from bot.core.model.fields import policy_keys
from bot.core.model.policy import Action, Limits, Policy, Window
from bot.core.model.pool import Amount
from bot.specs import scalars, windows
from bot.specs.document import Data
from bot.specs.section import AMOUNT, NAME, NON_EMPTY_TEXTS, NUMBER, ApiVersion, Section, one_of, reads

_DRIFT_ACTIONS = ("propose", "revert", "report", "ignore")
_DriftAction = Annotated[str, one_of(*_DRIFT_ACTIONS)]


class OnDrift(Section):
    sku: _DriftAction = Field("propose", description="For a changed instance type or VM size.")
    subnets: _DriftAction = Field("propose", description="For changed subnets.")
    image: Annotated[str | None, one_of(*_DRIFT_ACTIONS)] = Field(
        None, description="For a changed image. As for sku if left out."
    )
    count: _DriftAction = Field("propose", description="For a changed number of nodes, min or max.")
    settings: _DriftAction = Field("propose", description="For changed EKS or AKS settings.")


def _on_drift(value: Data) -> OnDrift:
    if not isinstance(value, dict):
        value = dict.fromkeys(policy_keys(), scalars.keyword(*_DRIFT_ACTIONS)(value))
    return OnDrift.model_validate(value)


class LimitsSpec(Section):
    allowed_skus: Annotated[tuple[str, ...] | None, NON_EMPTY_TEXTS] = Field(
        None, description='Patterns, such as "m6i.*", of the SKUs that the bot may move a pool to.'
    )
    max_count: Annotated[int | None, NUMBER] = Field(
        None, description="The most nodes that a pool may ask for."
    )
    max_scale_down: Annotated[Amount | None, AMOUNT] = Field(
        None, description="The most that one change may shrink a pool by: a number or a percentage."
    )
    max_concurrent_rollouts: Annotated[int | None, reads(scalars.positive_number, int)] = Field(
        None, description="How many of this policy's pools may roll at once."
    )


class WindowSpec(Section):
    days: Annotated[frozenset[int], reads(windows.days, str | list[str])] = Field(
        frozenset(range(7)), description="The days on which it opens, such as mon-thu. Every day if left out."
    )
    opens: Annotated[time, reads(windows.time_of_day)] = Field(
        alias="from", description='When it opens, such as "09:00".'
    )
    closes: Annotated[time, reads(windows.closing_time)] = Field(
        alias="to", description="When it closes. At or before `from` means on the next day."
    )
    timezone: Annotated[tzinfo, reads(windows.time_zone)] = Field(
        UTC, description="An IANA time zone, such as Europe/Berlin. UTC if left out."
    )


class PolicySpec(Section):
    """What the bot may do about a difference, how much of it, and when."""

    api_version: ApiVersion = Field(description="The version of this format.")
    kind: Annotated[str, one_of("Policy")] = Field(description="What this document is.")
    name: Annotated[str, NAME] = Field(
        description="What pools call it. A built-in's name overrides that one."
    )
    on_git_change: Annotated[str, one_of("apply", "report")] = Field(
        "apply", description="What to do when a spec changes."
    )
    on_drift: Annotated[OnDrift | None, reads(_on_drift, Literal[_DRIFT_ACTIONS] | OnDrift)] = Field(
        None, description="What to do when the cloud changes: one word for all fields, or one for each."
    )
    limits: LimitsSpec | None = Field(None, description="Changes beyond these are blocked.")
    windows: list[WindowSpec] = Field([], description="When nodes may be removed. At any time if left out.")

    def to_policy(self) -> Policy:
        return Policy(
            self.name,
            Action(self.on_git_change),
            {key: Action(word) for key, word in self.on_drift or OnDrift.model_validate({}) if word},
            Limits(**dict(self.limits or {})),
            tuple(Window(each.days, each.opens, each.closes, each.timezone) for each in self.windows),
        )
