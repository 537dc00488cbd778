"""A pool's effective values, and where each was written."""

from dataclasses import dataclass

from bot.core.model.catalog import Problem
from bot.core.model.pool import Source
from bot.core.values import Value


@dataclass(frozen=True, slots=True)
class ExplainedValue:
    key: str
    """With dots, as in rollout.maxSurge."""
    value: Value
    """As a spec would write it. None is unmanaged if it is built in, and otherwise a setting to clear."""
    source: Source | None = None
    """None if it is built in."""


@dataclass(frozen=True, slots=True)
class Explanation:
    pool: str
    source: Source | None = None
    values: tuple[ExplainedValue, ...] = ()
    """Empty if the pool is in error."""
    stage: str | None = None
    stage_source: Source | None = None
    errors: tuple[Problem, ...] = ()

    @property
    def failed(self) -> bool:
        return bool(self.errors)
