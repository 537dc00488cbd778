"""Everything that one root's files say, and what is wrong with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.core.model.committer import DEFAULT_COMMITTER, Committer
from bot.core.model.policy import Policy
from bot.core.model.pool import Pool
from bot.core.model.stages import Stage


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    """The cause, then the remedy."""
    file: str | None = None
    line: int | None = None
    pool: str | None = None
    """The pool that it puts in error, where the name could be read."""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


@dataclass(frozen=True, slots=True)
class PullRequestSettings:
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    """Users, and teams as org/team."""
    max_new_per_pass: int = 10


@dataclass(frozen=True, slots=True)
class Schedule:
    """Exactly one of `every` and `cron` is set."""

    every: float | None = 300.0
    cron: str | None = None
    timezone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Settings:
    owner: str | None = None
    base_branch: str | None = None
    schedule: Schedule = Schedule()
    pull_requests: PullRequestSettings = PullRequestSettings()
    dashboard: bool = True
    max_deletions_per_pass: int = 3
    commands_allow: tuple[str, ...] = ()
    """Logins whose comments count as commands, besides those with write access."""
    committer: Committer = DEFAULT_COMMITTER
    stages: tuple[Stage, ...] = ()
    """In the order in which they take a change."""


@dataclass(frozen=True, slots=True)
class Catalog:
    pools: tuple[Pool, ...] = ()
    """Sorted by name. Only pools that are sound, and whose policy and the settings are sound too."""
    policies: Mapping[str, Policy] = field(default_factory=dict)
    settings: Settings = Settings()
    problems: tuple[Problem, ...] = ()
    broken_stages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By stage: the pools in error that are in it or may be, and the files that may hide such a pool.

    A pool whose labels can't be made out is under every stage. A stage with none has no entry.
    """
    warnings: tuple[Problem, ...] = ()
    """Mistakes that put no pool in error. `validate` fails on them, and a pass only notes them."""
    broken_labels: Mapping[str, Mapping[str, str] | None] = field(default_factory=dict)
    """The labels of each pool in error. None where they can't be made out."""
