"""A pool: what Git says a group of nodes should be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.model.fields import given_values
from bot.core.model.gates import Gate
from bot.core.model.images import ImageUpdates
from bot.core.values import Value


class Provider(StrEnum):
    AWS = "aws"
    AZURE = "azure"
    EKS = "eks"
    AKS = "aks"


@dataclass(frozen=True, slots=True)
class Location:
    """Where a group lives. Only adapters look at the parts."""

    provider: Provider
    region: str | None = None
    account: str | None = None
    role_arn: str | None = None
    subscription: str | None = None
    resource_group: str | None = None
    cluster: str | None = None

    def __str__(self) -> str:
        parts = (self.account, self.subscription, self.region, self.resource_group, self.cluster)
        return f"{self.provider} {'/'.join(part for part in parts if part)}"


@dataclass(frozen=True, slots=True)
class Amount:
    """A number of nodes, or a percentage of the pool."""

    number: int
    percent: bool = False

    def rounded_up(self, total: int) -> int:
        return -(-total * self.number // 100) if self.percent else self.number

    def rounded_down(self, total: int) -> int:
        return total * self.number // 100 if self.percent else self.number

    def __str__(self) -> str:
        return f"{self.number}%" if self.percent else str(self.number)


@dataclass(frozen=True, slots=True)
class DrainRules:
    delete_empty_dir_data: bool = False
    evict_unmanaged_pods: bool = False


@dataclass(frozen=True, slots=True)
class Rollout:
    max_surge: Amount | None = None
    """None means the mechanism's default: 1 in place, 100% by replacement."""
    max_unavailable: Amount = Amount(0)
    ready_timeout: float = 15 * 60
    drain_timeout: float = 15 * 60
    drain: bool = True
    drain_rules: DrainRules = DrainRules()
    temporary_name: str | None = None
    min_ready: float = 0.0
    connection_drain: float = 60.0
    strand_pods: bool = False
    gates: tuple[Gate, ...] = ()


@dataclass(frozen=True, slots=True)
class Source:
    file: str
    """Relative to the root, with forward slashes."""
    line: int


@dataclass(frozen=True, slots=True)
class Pool:
    """None means that the spec leaves the field out, so it is never compared or written."""

    name: str
    location: Location
    source: Source
    cloud_name: str | None = None
    sku: tuple[str, ...] | None = None
    subnets: tuple[str, ...] | None = None
    count: int | None = None
    min: int | None = None
    max: int | None = None
    settings: Mapping[str, Value] = field(default_factory=dict)
    """The service's own property names. A None value clears the property."""
    blueprint: Mapping[str, Value] | None = None
    """What to create the group from, for its adapter to read.

    aws: {"launchTemplate": name or id, "version": str | None}. azure: the scale-set body, which
    may name a secret's variable and never holds its value. eks and aks: empty, as `settings` says it all.
    None: the spec doesn't say, so nothing is created.
    """
    policy: str = "review"
    context: str | None = None
    """The kubeconfig context of the cluster that the nodes join."""
    rollout: Rollout = Rollout()
    retire: bool = False
    extra: Mapping[str, Value] = field(default_factory=dict, hash=False)
    """The fields of `fields.FIELDS` that have no attribute here."""
    create_as: str | None = None
    """The exact name of a new group. None means a generated one."""
    image_updates: ImageUpdates | None = None
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    stage: str | None = None
    """The name of the one stage that selects it."""

    def values(self) -> dict[str, Value]:
        """The managed fields."""
        return given_values(self, self.settings)
