"""What is remembered of each merge that changed what nodes are built from, where a root has stages or gates.

It only ever delays what Git asks for. The fields' names are keys of the stored state, so none may be renamed.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.values import Value


class PartStatus(StrEnum):
    """Where one pool stands with one change. It is stored as plain text."""

    UNSEEN = "not read yet"
    WAITING = "waiting"
    PENDING = "pending"
    """It is about to begin, or something other than its stage keeps it, such as a window."""
    ROLLING = "rolling"
    SOAKING = "soaking"
    DONE = "done"
    BLOCKED = "blocked"
    ERROR = "in error"
    NOT_APPLIED = "not being applied"
    """Its policy only reports, or the cloud has drifted."""
    EMPTY = "without nodes"
    TAKEN_BACK = "taken back"
    SUPERSEDED = "given another value"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class FieldChange:
    before: Value
    """The value to go back to: the last that it proved, of a change that neither failed nor still waits."""
    after: Value
    between: list[Value] = field(default_factory=list)
    """The values that Git gave it since `before`."""
    proved: list[Value] = field(default_factory=list)
    """Those of them that this pool proved."""
    undone: list[Value] = field(default_factory=list)
    """If it takes an earlier change back, that change's values."""
    superseded: bool = False
    """A later merge has set this field."""


@dataclass(frozen=True, slots=True)
class Part:
    """One pool's part in a change."""

    fields: dict[str, FieldChange] = field(default_factory=dict)
    stage: str | None = None
    unread: dict[str, Value] | None = None
    """Set while the merge has left its spec broken: the values that it had before."""
    status: str = PartStatus.UNSEEN
    touched: bool = False
    """The bot has begun to change its group."""
    finished: bool = False
    """It has been seen with the new values on every node."""
    rolls_back: bool = False
    """It has been seen with the values that this change takes back."""
    serving_since: float | None = None
    proved: bool = False
    failure: str = ""
    """The gate or the workload that has stopped it."""
    waits_for: str = ""
    """Its message, while a window, a gate, a hold or a queue keeps it."""
    nodes: int | None = None
    replicas: dict[str, int] = field(default_factory=dict)
    """The nodes that it had, and the evicted workloads' replicas. They must stay ready through the soak."""


@dataclass(frozen=True, slots=True)
class MergedChange:
    commit: str
    """Empty for what `plan` finds that no pass has seen."""
    seen_at: float
    pools: dict[str, Part] = field(default_factory=dict)
    pull: int | None = None
    """The pull request's number. 0 if there was none, and None until the forge has said."""
    begun: list[str] = field(default_factory=list)
    """The stages that have been let go on."""
    recovered: bool = False
    """It is recent, and was found in Git's history with no state at hand."""


@dataclass(frozen=True, slots=True)
class MergedChanges:
    commit: str | None = None
    """The base branch has been searched up to here."""
    changes: list[MergedChange] = field(default_factory=list)
    """Oldest first."""
