"""Steps: single changes, as data. The core chooses them and an adapter performs them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from bot.core.group import Group
from bot.core.pool import DrainRules, Location
from bot.core.values import Value

TagEdits: TypeAlias = Mapping[str, str | None]
"""None removes a tag. Tags that aren't named stay, and none of these reaches the nodes."""


@dataclass(frozen=True, slots=True)
class Tag:
    edits: TagEdits


@dataclass(frozen=True, slots=True)
class Resize:
    """Raise the count and move the bounds. None leaves a value alone.

    The adapter reads the count again just before it writes, and raises Conflict unless it is `expected`.
    A count is lowered this way only to cancel nodes that the cloud never launched; the adapter raises
    Conflict if the group turns out to hold more nodes than the new count.
    """

    expected: int
    count: int | None = None
    min: int | None = None
    max: int | None = None
    tags: TagEdits = field(default_factory=dict)
    """Written in the same call where the cloud can, else right after it."""
    tags_ahead: TagEdits = field(default_factory=dict)
    """Only where `tags` can't go in the same call: written before the count is read again, and put back
    as they were if the resize is known not to have landed. `tags` names each of these keys too."""


@dataclass(frozen=True, slots=True)
class Remodel:
    """Change what new nodes are built from. None leaves a value alone, and running nodes stay as they are."""

    sku: tuple[str, ...] | None = None
    subnets: tuple[str, ...] | None = None
    settings: Mapping[str, Value] = field(default_factory=dict)
    """A merge patch on the group's settings."""


@dataclass(frozen=True, slots=True)
class Remove:
    """Delete these nodes, lowering the count by one for each. A node that is already going is skipped."""

    nodes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class SetRebalancing:
    allowed: bool


@dataclass(frozen=True, slots=True)
class SetProtection:
    nodes: tuple[str, ...]
    protected: bool


@dataclass(frozen=True, slots=True)
class Tidy:
    """Delete what earlier Remodel steps made for this group and it no longer uses."""


@dataclass(frozen=True, slots=True)
class Delete:
    """Delete the group. It is empty, unless its service drains it on deletion."""


@dataclass(frozen=True, slots=True)
class Create:
    """Make a group, tagged in the same call. A name that is taken raises Conflict and overwrites nothing."""

    location: Location
    name: str
    tags: Mapping[str, str]
    count: int
    model: Remodel
    min: int | None = None
    max: int | None = None
    """Without bounds no autoscaler is set up; a cloud that needs some gets 0 and the count."""
    blueprint: Mapping[str, Value] | None = None
    like: Group | None = None
    """A predecessor, from which everything that `model` doesn't name is copied, but for the bot's tags."""


@dataclass(frozen=True, slots=True)
class Cordon:
    """Begin a drain: cordon the node, take it out of load balancers, shield it, and note the time."""

    member: str
    at: float


@dataclass(frozen=True, slots=True)
class Evict:
    """Ask once for each pod to leave. A budget that says "not now" is no error."""

    member: str
    rules: DrainRules


@dataclass(frozen=True, slots=True)
class Shield:
    """Keep cluster-autoscaler from reclaiming a new node while it is still empty."""

    member: str


@dataclass(frozen=True, slots=True)
class Release:
    """Lift the marks that the bot put on a node, and no others."""

    member: str


GroupStep: TypeAlias = Tag | Resize | Remodel | Remove | SetRebalancing | SetProtection | Tidy | Delete
ClusterStep: TypeAlias = Cordon | Evict | Shield | Release
Step: TypeAlias = GroupStep | Create | ClusterStep
