"""What a pass has to say: where each pool stands, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final

from bot.core.model.author import Author
from bot.core.model.catalog import Problem, Settings
from bot.core.model.images import ImageStanding
from bot.core.model.manual_holds import ManualHold
from bot.core.model.policy import Action
from bot.core.model.pool import Location, Source
from bot.core.model.proposal import ProposalLink
from bot.core.model.stage_progress import ChangeProgress
from bot.core.model.state import Origin
from bot.core.values import Value

APPLYING: Final = "applying"
REVERTING: Final = "reverting"
"""The first word of a line of `done` that says what the steps after it are for."""


class Status(StrEnum):
    SYNCED = "synced"
    PENDING = "pending"
    DRIFTED = "drifted"
    ROLLING = "rolling"
    BLOCKED = "blocked"
    MISSING = "missing"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Change:
    field: str
    git: Value
    live: Value
    origin: Origin
    action: Action
    author: Author | None = None
    """Who gave it the live value, once the cloud's audit log has said."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """What a change costs if every new node comes up."""

    added: int
    removed: int
    replaced: int
    waves: int
    peak_total: int
    lowest_ready: int
    new_group: bool = False
    blocked_by: str | None = None
    warnings: tuple[str, ...] = ()
    reimaged: int = 0
    """Nodes that the service itself drains and builds again."""
    if_released: bool = False
    """The policy holds this back. See also `PoolOutcome.is_held_back`."""


@dataclass(frozen=True, slots=True)
class PoolOutcome:
    name: str
    status: Status
    message: str = ""
    cloud_name: str | None = None
    location: Location | None = None
    """For people: it has the account even where the spec leaves that to the credentials."""
    source: Source | None = None
    policy: str | None = None
    live: Mapping[str, Value] | None = None
    changes: tuple[Change, ...] = ()
    nodes: int = 0
    stale_nodes: int = 0
    notes: tuple[str, ...] = ()
    forecast: Forecast | None = None
    proposal: ProposalLink | None = None
    done: tuple[str, ...] = ()
    """What this pass did, in order."""
    in_flight: bool = False
    """Another step is due soon without anyone's help."""
    hold: ManualHold | None = None
    image: ImageStanding | None = None
    """None if its spec has no image."""

    @property
    def is_held_back(self) -> bool:
        """What is forecast happens only once a person has ended the hold, or changed the policy."""
        return self.forecast is not None and (self.forecast.if_released or self.hold is not None)


@dataclass(frozen=True, slots=True)
class UnmanagedGroup:
    name: str
    location: Location
    nodes: int = 0
    owner: str | None = None
    """The other poolwarden owner that it belongs to."""
    controller: str | None = None
    """The service or tool that it belongs to."""


@dataclass(frozen=True, slots=True)
class Unmanaged:
    """The groups in the specs' locations that no pool names."""

    groups: tuple[UnmanagedGroup, ...]
    complete: bool
    """False if a location wasn't listed, so that there may be more."""


@dataclass(frozen=True, slots=True)
class Outcome:
    pools: tuple[PoolOutcome, ...] = ()
    errors: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    names_proposal: ProposalLink | None = None
    base_branch: str | None = None
    commit: str | None = None
    settings: Settings | None = None
    """None if they couldn't be read."""
    unmanaged: Unmanaged | None = None
    """None unless they were asked for."""
    staged: tuple[ChangeProgress, ...] = ()
    """The merged changes that are going stage by stage, oldest first."""
    counts: Mapping[Status, int] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        statuses = [pool.status for pool in self.pools]
        object.__setattr__(self, "counts", {status: statuses.count(status) for status in Status})

    @property
    def failed(self) -> bool:
        return bool(self.errors or self.counts[Status.ERROR])

    @property
    def in_flight(self) -> bool:
        return any(pool.in_flight for pool in self.pools)
