"""The cloud port: observe many pools, check a change, perform a step.

Adapters are safe to call from several threads, and raise nothing but the errors of core.errors.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.core.model.pool import Location, Pool
from bot.core.model.steps import Create, GroupStep, UpdateModel

BeforeWrite: TypeAlias = Callable[[], None]
"""Called before every request that changes something. It raises if the lease is lost."""


@dataclass(frozen=True, slots=True)
class Query:
    location: Location
    pool: str
    names: tuple[str, ...]
    search: bool = False
    """Also look for groups tagged with the pool's name. Adapters that replace groups always do."""
    fields: frozenset[str] = frozenset()
    """The `on_request` fields to read. Every later write keeps the group's value of these, unless its step
    names another."""


@dataclass(frozen=True, slots=True)
class Matches:
    """The outcome of a whole read: a group that isn't here doesn't exist."""

    named: Mapping[str, Group] = field(default_factory=dict)
    """By the name as the query spelled it."""
    tagged: tuple[Group, ...] = ()
    """Tagged poolwarden-pool with the pool's name, whoever the owner is."""
    aliased: tuple[Group, ...] = ()
    """Bearing the pool's name in another tool's tag (aks-engine's poolName)."""


@dataclass(frozen=True, slots=True)
class NameRule:
    """What a generated name may be. It always starts with a letter and is in lower case."""

    max_length: int
    hyphens: bool


class Cloud(Protocol):
    def observe(self, queries: Sequence[Query]) -> Mapping[Query, Matches | PoolwardenError]:
        """Read in bulk. A failed or partial read gives its error to each query that it touches."""

    def discover(self, location: Location) -> Sequence[Group]:
        """Every group in a region or subscription, or in the narrower place that `location` names.

        Groups that belong to EKS or AKS are given as their node groups and agent pools instead.
        """

    def preflight(self, group: Group, model: UpdateModel, extra_nodes: int) -> Sequence[str]:
        """Why nodes built from `model` can't replace the group's: each reason with its way out."""

    def preflight_create(self, step: Create) -> Sequence[str]: ...

    def launch_failure(self, group: Group, since: float) -> str | None:
        """Why the cloud isn't launching the nodes that the group lacks, in its own words.

        None if the latest try since then didn't fail.
        """

    def name_rule(self, pool: Pool, like: Group | None) -> NameRule: ...

    def perform(self, group: Group, step: GroupStep, before_write: BeforeWrite) -> None:
        """Returns once the cloud has accepted the step. Waits for no node to start or stop."""

    def create(self, step: Create, before_write: BeforeWrite) -> None: ...
