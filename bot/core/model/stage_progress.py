"""How far a merged change has got, stage by stage, for people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.model.merged_changes import PartStatus
from bot.core.model.proposal import ProposalLink
from bot.core.model.stages import Stage
from bot.core.values import Value


class StageStatus(StrEnum):
    WAITING = "waiting"
    AWAITING_APPROVAL = "awaiting approval"
    PENDING = "pending"
    ROLLING = "rolling"
    SOAKING = "soaking"
    STOPPED = "stopped"
    DONE = "done"


@dataclass(frozen=True, slots=True)
class StageProgress:
    stage: Stage | None
    """None for the pools that are in none."""
    status: StageStatus
    pools: Mapping[str, PartStatus]
    waits_for: str = ""
    until: float | None = None
    """When its soak, or the one that it waits for, ends."""
    takes_approval: bool = False
    """Nothing but `approve` or a new merge would let it go on."""
    approved_by: str | None = None
    notes: Mapping[str, str] = field(default_factory=dict)
    """By pool, the window, gate, hold or queue that keeps it."""
    waves: int | None = None
    least_time: float | None = None
    """These two are of what is left, and need forecasts. The time includes the soak."""


@dataclass(frozen=True, slots=True)
class ChangeProgress:
    commit: str
    """Empty if no pass has seen it."""
    pull: int | None
    values: Mapping[str, tuple[Value, ...]]
    """By field, the distinct new values."""
    stages: tuple[StageProgress, ...]
    failures: Mapping[str, str]
    """By pool."""
    is_rollback: bool = False
    rollback: ProposalLink | None = None

    @property
    def least_time(self) -> float | None:
        if any(each.least_time is None for each in self.stages):
            return None
        in_turn = sum(each.least_time or 0.0 for each in self.stages if each.stage)
        return max([in_turn, *(each.least_time or 0.0 for each in self.stages)])
