"""Groups as Terraform holds them, and what is to be said of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Final, NamedTuple

from bot.core.model.catalog import Problem
from bot.core.model.pool import Location, Source
from bot.core.values import Value

TAGS: Final = "tags"
PROCESSES: Final = "processes"
AUTOSCALER: Final = "autoscaler"
"""These are read as fields are, though no spec names them."""


class Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN: Final = Unknown.UNKNOWN
"""A value that is known only after the apply, or that the file doesn't hold."""


class Address(NamedTuple):
    text: str
    """As in module.a["x"].aws_autoscaling_group.web[0]."""
    block: str
    """The same without instance keys, which all instances of one resource block share."""


class Attribute(NamedTuple):
    address: Address
    path: str
    """As ignore_changes spells it."""


@dataclass(frozen=True, slots=True)
class Reading:
    """One field of a group, and where Terraform sets it."""

    value: Value
    attribute: Attribute
    sensitive: bool = False
    basis: Value = None
    """What the value follows from, such as a template's id and version. If this stays, so does that."""
    through: Attribute | None = None
    """Where the value is, if `attribute` only points at another resource."""
    rivals: tuple[str, ...] = ()
    """Other attributes of that resource, which the bot may use in this one's place."""
    read_only: bool = False
    """The provider only reports it, so an apply never restores it."""


@dataclass(frozen=True, slots=True)
class TerraformGroup:
    address: Address
    location: Location
    """A part that the file doesn't give is None."""
    name: str | None
    readings: Mapping[str, Reading]
    """By field."""
    sku_ranked: bool = False
    scaled: bool = False
    """A scaling policy, a schedule or an autoscale setting acts on it."""
    is_default_pool: bool = False
    """It is part of its cluster's resource, which can't let go of it."""
    name_is_sensitive: bool = False

    @property
    def tags(self) -> Mapping[str, str]:
        tags = self.readings[TAGS].value if TAGS in self.readings else UNKNOWN
        return {} if tags is UNKNOWN else dict(tags)

    @property
    def addresses(self) -> list[Address]:
        """Its own, and that of an autoscale setting which holds its bounds."""
        return list(
            dict.fromkeys([self.address, *(each.attribute.address for each in self.readings.values())])
        )


@dataclass(frozen=True, slots=True)
class GroupChange:
    """One resource of a plan. Before it is made, or once it is deleted, that side is None."""

    before: TerraformGroup | None
    after: TerraformGroup | None
    deletes: bool = False
    creates: bool = False
    lost: TerraformGroup | None = None
    """What the resource held until the plan found it gone."""
    causes: tuple[str, ...] = ()
    """The attributes that force a replacement."""
    rotations: tuple[str, ...] = ()
    """The changed attributes for which the provider remakes the group, though it plans an update."""


class Effect(StrEnum):
    CHANGE = "change"
    STRIP_TAGS = "strip-tags"
    DELETE = "delete"
    REPLACE = "replace"
    CREATE = "create"


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that a plan would do to one pool's group."""

    pool: str
    source: Source
    address: Address
    effect: Effect
    message: str
    attribute: str | None = None
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Advice:
    """What to change in Terraform. Either share the groups, or hand them over."""

    ignore_changes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By resource block."""
    ignore_tags: bool = False
    temporary_names: tuple[str, ...] = ()
    """Pools whose groups would lose their names in a replacement."""
    removed: tuple[str, ...] = ()
    """Resource blocks of which every instance goes."""
    state_rm: tuple[str, ...] = ()
    """Addresses of instances whose block stays."""
    default_pools: tuple[str, ...] = ()
    """Pools that can only be shared."""


@dataclass(frozen=True, slots=True)
class PlanCheck:
    conflicts: tuple[Finding, ...] = ()
    observed: tuple[Finding, ...] = ()
    """On pools whose policy leaves that to others. They are no conflict."""
    pools: tuple[str, ...] = ()
    """Those whose groups are in the plan."""
    advice: Advice = Advice()
    errors: tuple[Problem, ...] = ()
