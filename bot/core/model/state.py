"""What the bot remembers between passes. It never holds a target that Git doesn't.

The fields' names are the keys of the stored JSON, so none may be renamed.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.model.author import Author
from bot.core.model.images import ImageHistory
from bot.core.model.manual_holds import ManualHold
from bot.core.model.merged_changes import MergedChanges
from bot.core.model.pool import Location
from bot.core.values import Value


class Origin(StrEnum):
    GIT = "git"
    CLOUD = "cloud"
    BOTH = "both"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Seen:
    """One field, as the last pass saw it."""

    git: Value
    live: Value
    origin: Origin | None = None
    """Who caused the difference or the stale nodes, if there were any."""


@dataclass(frozen=True, slots=True)
class Drift:
    """One field's difference from Git, from when it was first seen until the two next agree."""

    began: float
    inherited: bool = False
    """It was there at first contact or before this key existed, so it may be older than `began`."""
    after: float | None = None
    """When the live value before the present one was first seen, if that is known."""
    author: Author | None = None
    searched: bool = False
    """The audit log can't be read, so it isn't asked again about this value."""
    overtook: bool = False
    """It came while a change from Git was still to be applied."""


@dataclass(frozen=True, slots=True)
class Aim:
    """One field that an intent is bringing to Git's value."""

    origin: Origin
    own: list[Value]
    """The live values that are the bot's own work: the one it found, then each that it aimed for."""
    forced: bool = False
    """Asked for with --revert."""
    reached: Value = None
    """The last live value that was the bot's own."""


@dataclass(frozen=True, slots=True)
class BoundHistory:
    """One group's min or max during a replacement."""

    seen: int | None = None
    own: list[int | None] = field(default_factory=list)
    """The value at the start, and each that the bot has asked for."""
    asked: int | None = None
    """The last of those, until it is seen."""


@dataclass(frozen=True, slots=True)
class ReplacementRecord:
    """How many nodes a pool needs while they are spread over two groups."""

    demand: int
    counts: dict[str, int] = field(default_factory=dict)
    """As last seen. This and the rest are by group name."""
    asked: dict[str, int] = field(default_factory=dict)
    """A higher count that the bot has asked for, and not yet seen."""
    removing: dict[str, list[str]] = field(default_factory=dict)
    """Nodes that it has asked to have removed, and still seen."""
    bounds: dict[str, BoundHistory] = field(default_factory=dict)
    """By group name and field, as in "web min"."""
    their_bounds: dict[str, int] = field(default_factory=dict)
    """By field, what someone else has set on either group."""
    successor_failed: bool = False
    """A drain onto the successor was called off, as its pods didn't serve again."""


@dataclass(frozen=True, slots=True)
class Evicted:
    """The workloads that a change has evicted. They must serve before each drain, and at its end."""

    change: str
    """As in a DrainRecord."""
    ready: dict[str, int] = field(default_factory=dict)
    """By controller, the ready replicas that it had."""
    returned: list[str] = field(default_factory=list)
    """The uids of pods that came back to a drained node, and go down with it."""
    earlier: dict[str, int] = field(default_factory=dict)
    """`ready` of the changes that this one took over from, as a revert does."""


@dataclass(frozen=True, slots=True)
class FailedLaunch:
    """A node or a successor that never came up. The bot deletes it, and with it the cloud's own record."""

    change: str
    """As in a DrainRecord."""
    words: str
    healthy: list[str] = field(default_factory=list)
    """The new nodes that had come up by then. Any other shows that the cause has cleared."""


@dataclass(frozen=True, slots=True)
class Intent:
    """A change that the bot has begun, recorded before its first write."""

    started_at: float
    policy: str
    aims: dict[str, Aim] = field(default_factory=dict)
    start_count: int = 0
    found: dict[str, Value] = field(default_factory=dict)
    """The live values at the start: drift that is older than the intent doesn't pause it."""
    original_nodes: list[str] = field(default_factory=list)
    """The nodes that it found. One of these that doesn't match the cluster is never removed."""
    joined_nodes: list[str] = field(default_factory=list)
    """Later nodes that have been in the cluster, or may have. These too are never removed undrained."""
    nodes_at_remodel: list[str] | None = None
    """The nodes when the new model took effect. A later one that is stale shows an override."""
    nodes_at_balancing: list[str] | None = None
    """The nodes when evening out the zones began, so that none is moved twice."""
    move: ReplacementRecord | None = None
    """Set during a replacement."""
    context: str | None = None
    """The cluster whose nodes may bear the bot's marks."""
    checked: str | None = None
    """The fingerprint of the target that passed preflight."""
    holds_slot: bool = False
    """It counts against maxConcurrentRollouts."""
    waiting_for: str | None = None
    waiting_since: float | None = None
    ready_since: dict[str, float] = field(default_factory=dict)
    """By node, since when it has passed its checks. Only where that must last for a time."""
    taints: list[str] | None = None
    """key:effect of the taints that a ready node may have. None if no old node was in a cluster."""
    evicted: Evicted | None = None
    tags: dict[str, dict[str, str]] = field(default_factory=dict)
    """By group, the bot's tags, so that they can be put back if something strips them."""
    unique_ids: dict[str, str] = field(default_factory=dict)
    """By node id, where the cloud reuses those."""
    progress: list[int] | None = None
    """The furthest that the nodes have got, as `Job.progress` measures it."""
    progress_at: float | None = None
    relaunched: bool = False
    """Since then, new nodes have been lost and the timeout has started again."""
    seen_nodes: list[str] = field(default_factory=list)
    """The nodes at the last step, less those that the bot was removing."""
    churn: bool = False
    """Something else has removed a node, or changed an autoscaled count, during the change."""
    last_nodes: list[str] | None = None
    """The nodes when the last old one had gone. The change doesn't wait for any that come later."""
    failing_since: float | None = None
    """Since when its reads or writes have kept failing. Only where a policy limits the slots."""
    failed_launch: FailedLaunch | None = None
    """For the forecast. It bears on no decision."""


@dataclass(frozen=True, slots=True)
class Trouble:
    """A gate is shut, or a pool in its soak doesn't serve."""

    since: float


@dataclass(frozen=True, slots=True)
class Record:
    pool: str
    name: str
    location: Location
    seen: dict[str, Seen] = field(default_factory=dict)
    intent: Intent | None = None
    reverts: dict[str, list[float]] = field(default_factory=dict)
    former_names: list[str] = field(default_factory=list)
    """Predecessors' names, which resolve to this group."""
    named_in_git: bool = True
    retired: bool = False
    unique_id: str | None = None
    """The group's, so that one made again under its name doesn't inherit the record."""
    known_at: float | None = None
    """For a record that was stored without that: a time by which it existed."""
    changed_at: dict[str, float] = field(default_factory=dict)
    """By field, when its live value was first seen. Only for those that have been seen to change."""
    drift: dict[str, Drift] = field(default_factory=dict)
    """By field."""
    hold_tags: dict[str, float] = field(default_factory=dict)
    """By the value of a hold tag, when it was first seen. Its 30 days run from then."""
    revert_comment: int | None = None
    """The last comment whose request for a revert has been taken up."""
    nodes_behind: int = 0
    """How many nodes booted from another image than the spec's. For `status`."""
    trouble: Trouble | None = None


@dataclass(frozen=True, slots=True)
class Difference:
    git: Value
    live: Value
    origin: str
    action: str


@dataclass(frozen=True, slots=True)
class ReportedPull:
    """A pool's proposal."""

    branch: str
    standing: str
    number: int | None = None
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Report:
    """Where a pool stands that is out of sync or held. It is for people, and bears on no decision.

    Statuses and the like are plain text here, so that one from a newer version can still be shown.
    """

    status: str
    since: float
    """When it took that status."""
    message: str = ""
    """Empty while it is rolling, as that message changes with every step."""
    changes: dict[str, Difference] = field(default_factory=dict)
    """By field. While it is rolling, `live` is the value that the change began from."""
    pull: ReportedPull | None = None
    hold: ManualHold | None = None
    replaces_nodes: bool = False
    """It is rolling, and nodes are being replaced."""
    waits_for: str = ""
    """A `WaitKind`, while it is pending for one."""


@dataclass(frozen=True, slots=True)
class Finished:
    """A change that has ended, and that no notification has told of yet."""

    pool: str
    reverted: bool
    changes: dict[str, list[Value]] = field(default_factory=dict)
    """By field, the old value and the new. A new group gives `cloudName`, and a deleted one `retire`."""


@dataclass(frozen=True, slots=True)
class Merge:
    """A merged pull request whose final comment is still to be written."""

    number: int
    pools: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each pool that it changed, a digest of each field's new value."""
    told: str = ""
    """A digest of what its comment says of each pool. Empty while it has none."""


@dataclass(frozen=True, slots=True)
class Notices:
    """What has been said on the forge. None of it bears on what is done to a group."""

    commit: str | None = None
    """The base branch has been searched for merged pull requests up to here."""
    merges: list[Merge] = field(default_factory=list)
    dashboard: str | None = None
    """A digest of the issue's body. Empty while it is closed, and None while none is kept."""
    refused_at: float | None = None
    """When the forge refused that body."""
    dashboard_at: float | None = None
    """When the issue was last written."""
    alerted: dict[str, str] = field(default_factory=dict)
    """By pool or "file:PATH", the status that the last notification gave: blocked, missing or error."""
    finished: dict[str, Finished] = field(default_factory=dict)
    """By pool and kind."""
    audit_denied: list[str] = field(default_factory=list)
    """A digest of each refusal to show an audit log that has been reported."""


@dataclass(frozen=True, slots=True)
class State:
    groups: dict[str, Record] = field(default_factory=dict)
    """By the group's canonical id."""
    notices: Notices = field(default_factory=Notices)
    saved_at: float | None = field(default=None, compare=False)
    """When it was last written. It isn't stored in the file."""
    reports: dict[str, Report] = field(default_factory=dict)
    """By pool."""
    images: ImageHistory = field(default_factory=ImageHistory)
    merged: MergedChanges = field(default_factory=MergedChanges)
