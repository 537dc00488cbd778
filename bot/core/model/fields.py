"""The fields that a spec can manage. Whatever differs from one field to the next is described here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import eq
from typing import Any, ClassVar, Final, Protocol, TypeVar

from bot.core.values import Value, folded

SKU: Final = "sku"
SUBNETS: Final = "subnets"
IMAGE: Final = "image"
COUNT: Final = "count"
MIN: Final = "min"
MAX: Final = "max"
SETTING_PREFIX: Final = "settings."

# These can be written to a spec or reported as changes, but have no live value to compare.
CLOUD_NAME: Final = "cloudName"
RETIRE: Final = "retire"


class HasFields(Protocol):
    """A pool, a group, a node or a model update."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def extra(self) -> Mapping[str, Value]:
        """By name, the values of fields that have no attribute of their own."""


_Holder = TypeVar("_Holder", bound=HasFields)


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    policy_key: str
    """Its key in a policy's onDrift."""
    equal: Callable[[Value, Value], bool] = eq
    equal_if_ranked: Callable[[Value, Value], bool] | None = None
    """Used instead on a group that tries its SKUs in order."""
    canonical: Callable[[Value], Value] = lambda value: value
    """One spelling of a value. Open pull requests hold its digest, so it must never change."""
    is_size: bool = False
    """A number of nodes. Every other field is part of the model: what new nodes are built from."""
    replaces_nodes: bool = False
    """A node whose own value Git doesn't name is stale."""
    attribute: str | None = None
    """Where a pool, a group and a model update keep it. None means in `extra`."""
    node_attribute: str | None = None
    """The same for a node."""
    on_request: bool = False
    """Reading it may cost requests, so a group has it only if `Query.fields` names it."""
    policy_fallback: str | None = None
    """The key of onDrift that governs it where a policy leaves its own out."""

    def read(self, holder: HasFields) -> Value:
        """The value in a pool, a group or a model update, as JSON data. None if it has none."""
        value = getattr(holder, self.attribute) if self.attribute else holder.extra.get(self.name)
        return list(value) if isinstance(value, tuple) else value

    def read_node(self, node: HasFields) -> str | None:
        value: str | None = (
            getattr(node, self.node_attribute) if self.node_attribute else node.extra.get(self.name)
        )
        return value

    def write(self, holder: _Holder, value: Value) -> _Holder:
        return _with(holder, self.name, self.attribute, tuple(value) if isinstance(value, list) else value)

    def write_node(self, node: _Holder, value: str | None) -> _Holder:
        return _with(node, self.name, self.node_attribute, value)


def _with(holder: _Holder, name: str, attribute: str | None, value: Value) -> _Holder:
    changes = {attribute: value} if attribute else {"extra": {**holder.extra, name: value}}
    return replace(holder, **changes)


def _same_names(one: Value, other: Value) -> bool:
    return isinstance(one, list) and isinstance(other, list) and set(folded(one)) == set(folded(other))


def _same_order(one: Value, other: Value) -> bool:
    return isinstance(one, list) and isinstance(other, list) and folded(one) == folded(other)


def _same_name(one: Value, other: Value) -> bool:
    return isinstance(one, str) and isinstance(other, str) and one.casefold() == other.casefold()


def _same_setting(one: Value, other: Value) -> bool:
    return bool(_comparable(one) == _comparable(other))


def _comparable(setting: Value) -> Value:
    """Services reorder lists, return numbers as text, and drop what is empty."""
    if isinstance(setting, dict):
        entries = {key: _comparable(value) for key, value in setting.items()}
        return sorted((key, value) for key, value in entries.items() if value is not None) or None
    if isinstance(setting, list):
        return sorted((_comparable(item) for item in setting), key=repr) or None
    return None if setting is None else str(setting)


FIELDS: Final = {
    field.name: field
    for field in (
        Field(
            SKU,
            policy_key=SKU,
            equal=_same_names,
            equal_if_ranked=_same_order,
            canonical=folded,
            replaces_nodes=True,
            attribute="sku",
            node_attribute="sku",
        ),
        Field(
            SUBNETS,
            policy_key=SUBNETS,
            equal=_same_names,
            canonical=lambda names: sorted(folded(names)),
            replaces_nodes=True,
            attribute="subnets",
            node_attribute="subnet",
        ),
        Field(
            IMAGE,
            policy_key=IMAGE,
            policy_fallback=SKU,
            equal=_same_name,
            canonical=str.casefold,
            replaces_nodes=True,
            on_request=True,
        ),
        Field(COUNT, policy_key=COUNT, is_size=True, attribute="count"),
        Field(MIN, policy_key=COUNT, is_size=True, attribute="min"),
        Field(MAX, policy_key=COUNT, is_size=True, attribute="max"),
    )
}

SETTINGS: Final = Field("settings", policy_key="settings", equal=_same_setting)
"""Describes every `settings.*` field. Their values are in the holder's `settings`."""


def is_setting(field: str) -> bool:
    return field.startswith(SETTING_PREFIX)


def field_named(name: str) -> Field:
    """A name with no description, such as `retire`, is compared by equality and replaces nothing."""
    return FIELDS.get(name) or (SETTINGS if is_setting(name) else Field(name, policy_key=name))


def node_fields() -> list[Field]:
    return [field for field in FIELDS.values() if field.replaces_nodes]


def requested_fields(pool: HasFields) -> frozenset[str]:
    """The `on_request` fields that it manages."""
    return frozenset(name for name in pool.extra if field_named(name).on_request)


def policy_keys() -> tuple[str, ...]:
    return tuple(dict.fromkeys(field.policy_key for field in (*FIELDS.values(), SETTINGS)))


def same(field: str, one: Value, other: Value, *, ranked: bool = False) -> bool:
    if one == other:
        return True
    described = field_named(field)
    return ((ranked and described.equal_if_ranked) or described.equal)(one, other)


def as_names(value: Value) -> list[str]:
    """The values that a node may have, given that of a field which replaces nodes."""
    return value if isinstance(value, list) else [] if value is None else [value]


def given_values(holder: HasFields, settings: Mapping[str, Value]) -> dict[str, Value]:
    """The fields that have a value, and every setting."""
    read = ((name, field.read(holder)) for name, field in FIELDS.items() if _holds(holder, field))
    values = {name: value for name, value in read if value is not None}
    return values | {SETTING_PREFIX + key: value for key, value in settings.items()}


def _holds(holder: HasFields, field: Field) -> bool:
    """A model update has no sizes."""
    return field.attribute is None or hasattr(holder, field.attribute)


def with_values(holder: _Holder, values: Mapping[str, Value]) -> _Holder:
    """A copy of a pool, a group or a model update with these fields set."""
    for name, value in values.items():
        if is_setting(name):
            settings = {**getattr(holder, "settings", {}), name.removeprefix(SETTING_PREFIX): value}
            holder = replace(holder, settings=settings)
        else:
            holder = FIELDS[name].write(holder, value)
    return holder
