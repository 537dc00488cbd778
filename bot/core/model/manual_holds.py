"""What people have asked for outside the specs. It can delay or permit what Git asks for, and nothing else.

The fields' names are the keys of the stored JSON, so none may be renamed.
"""

from dataclasses import dataclass, field
from typing import Final

from bot.core.values import Value

EVERY_POOL: Final = "*"
LONGEST_HOLD: Final = 30 * 86400.0
LONGEST_REASON: Final = 200


@dataclass(frozen=True, slots=True)
class ManualHold:
    """A person's hold: until it ends, the pool gets no revert, proposal or step."""

    since: float
    until: float
    by: str = ""
    """Empty for a tag, which doesn't say who set it."""
    reason: str = ""
    tag_on: str = ""
    """The group whose tag this is. Empty for a hold on the holds branch."""

    def applies(self, now: float) -> bool:
        return now < self.ends

    @property
    def ends(self) -> float:
        return min(self.until, self.since + LONGEST_HOLD)


@dataclass(frozen=True, slots=True)
class RevertRequest:
    """Undo a pool's drift once, if it is still this drift."""

    comment: int
    by: str
    at: float
    live: dict[str, Value]
    drift: dict[str, str] = field(default_factory=dict)
    """By field, the digest of the incident that it was asked for in."""


@dataclass(frozen=True, slots=True)
class Approval:
    """It lets one merged change go on at one stage."""

    by: str
    at: float
    waived: list[str] = field(default_factory=list)
    """The pools that needn't prove the change first."""
    overridden: list[str] = field(default_factory=list)
    """Those of them that had failed, or whose change had been taken back. A later failure still stops it."""


def approval_key(commit: str, stage: str) -> str:
    return f"{commit} {stage}"


@dataclass(frozen=True, slots=True)
class CommandRecord:
    """A comment that has been acted on. It is stored with its effect, so that it runs once."""

    at: float
    answer: str
    accepted: bool = True
    unanswerable: bool = False
    """The forge has refused the answer, as on a locked thread."""


@dataclass(frozen=True, slots=True)
class ManualHolds:
    """The content of the holds branch."""

    pools: dict[str, ManualHold] = field(default_factory=dict)
    """By pool, or EVERY_POOL."""
    released: list[str] = field(default_factory=list)
    """The pools that the hold on EVERY_POOL no longer covers."""
    reverts: dict[str, RevertRequest] = field(default_factory=dict)
    """By pool."""
    commands: dict[str, CommandRecord] = field(default_factory=dict)
    """By the comment's id."""
    approvals: dict[str, Approval] = field(default_factory=dict)
    """By `approval_key`."""

    def on(self, pool: str, now: float) -> ManualHold | None:
        """Of the pool's own hold and the one on every pool, that which ends last."""
        keys = (pool,) if pool in self.released else (pool, EVERY_POOL)
        holds = (self.pools[key] for key in keys if key in self.pools and self.pools[key].applies(now))
        return max(holds, key=lambda hold: hold.ends, default=None)
