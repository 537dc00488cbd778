"""One resource instance's values, whichever format they came in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bot.core.terraform.model import UNKNOWN, Address, Attribute, Reading
from bot.core.values import Value
from bot.terraform.addresses import address_of
from bot.terraform.formats import Json

Shape = Callable[[Value], Value]
"""Turns an attribute into a field's value, or into UNKNOWN if it doesn't have the expected type."""


@dataclass(frozen=True)
class Resource:
    module: str
    type: str
    name: str
    key: int | str | None
    values: Json
    unknown: Any = None
    sensitive: Any = None
    """These two mirror `values`, with true at whatever is so."""
    is_data: bool = False
    expressions: Json = field(default_factory=dict)
    """Of its block. Only a plan has them."""
    provider: Json = field(default_factory=dict)
    """The region, account or subscription that its provider works in, as far as the file shows."""

    @cached_property
    def address(self) -> Address:
        return address_of(self.module, self.local_name, self.key)

    @property
    def local_name(self) -> str:
        return f"{'data.' * self.is_data}{self.type}.{self.name}"

    def get(self, path: str) -> Value:
        """`path` reads as in a[0].b. None if it isn't set, and UNKNOWN if any part of it is."""
        return UNKNOWN if _is_marked(self.unknown, path) else _at(self.values, path)

    def text(self, path: str) -> str | None:
        value = self.get(path)
        return value if isinstance(value, str) and value else None

    def blocks(self, path: str) -> list[str]:
        """The path of each item of a list, even of one with unknown parts."""
        items = _at(self.values, path)
        return [f"{path}[{index}]" for index in range(len(items))] if isinstance(items, list) else []

    def has(self, path: str) -> bool:
        """Whether its schema has the attribute, set or not."""
        parent, _, key = path.rpartition(".")
        holder = _at(self.values, parent)
        return (isinstance(holder, dict) and key in holder) or self.is_unknown(path)

    def is_unknown(self, path: str) -> bool:
        """As a whole, so that not even its items can be listed."""
        return _at(self.values, path) is None and self.get(path) is UNKNOWN

    def is_sensitive(self, path: str) -> bool:
        return _is_marked(self.sensitive, path)

    def reading(self, path: str, shape: Shape) -> Reading:
        value = self.get(path)
        return self.holding(path, value if value is UNKNOWN else shape(value))

    def holding(self, path: str, value: Value) -> Reading:
        return Reading(value, Attribute(self.address, path), self.is_sensitive(path))

    def opaque(self, path: str) -> Reading:
        """For a block that isn't translated: all that can be told is whether it changes."""
        value = self.get(path)
        return Reading(UNKNOWN, Attribute(self.address, path), basis=None if value is UNKNOWN else [value])

    def references(self, attribute: str) -> set[str]:
        return set(_references(self.expressions.get(attribute)))


class Resources:
    """All those of a state, or of one side of a plan."""

    def __init__(self, resources: Iterable[Resource]) -> None:
        self._by_type: dict[str, list[Resource]] = defaultdict(list)
        self._indexes: dict[tuple[str, str], dict[str, list[Resource]]] = {}
        for resource in sorted(resources, key=lambda each: each.is_data):
            self._by_type[resource.type].append(resource)

    def having(self, kind: str, path: str, text: str | None) -> Sequence[Resource]:
        """Without case, as Azure's ids need."""
        if (kind, path) not in self._indexes:
            index = self._indexes[kind, path] = defaultdict(list)
            for resource in self._by_type[kind]:
                index[(resource.text(path) or "").casefold()].append(resource)
        return self._indexes[kind, path].get(text.casefold(), ()) if text else ()

    def referred_to(self, kind: str, holder: Resource, attribute: str) -> Resource | None:
        """What an attribute's expression names, for a resource that has no id yet."""
        names = {re.sub(r"\[.*", "", each) for each in holder.references(attribute)}
        found = [
            each for each in self._by_type[kind] if each.module == holder.module and each.local_name in names
        ]
        if len(found) > 1:
            found = [each for each in found if each.key == holder.key]
        return found[0] if len(found) == 1 else None


def number(value: Value) -> Value:
    return value if value is None or (type(value) is int and value >= 0) else UNKNOWN


def string(value: Value) -> Value:
    """A provider stores "" for what isn't set."""
    return (value or None) if isinstance(value, str | None) else UNKNOWN


def flag(value: Value) -> Value:
    return bool(value) if isinstance(value, bool | None) else UNKNOWN


def names(value: Value) -> Value:
    items = value if isinstance(value, list) else [] if value in (None, "") else [value]
    return list(dict.fromkeys(items)) if all(isinstance(each, str) for each in items) else UNKNOWN


def name_set(value: Value) -> Value:
    listed = names(value)
    return listed if listed is UNKNOWN else sorted(listed)


def mapping(value: Value) -> Value:
    if not isinstance(value, dict | None):
        return UNKNOWN
    return {key: str(item) for key, item in (value or {}).items() if item is not None}


def _steps(path: str) -> list[str | int]:
    return [int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", path)]


def _child(value: Any, step: str | int) -> Any:
    if isinstance(value, list):
        return value[step] if isinstance(step, int) and step < len(value) else None
    return value.get(str(step)) if isinstance(value, dict) else None


def _at(value: Any, path: str) -> Any:
    for step in _steps(path):
        value = _child(value, step)
    return value


def _is_marked(marks: Any, path: str) -> bool:
    for step in _steps(path):
        if marks is True:
            return True
        marks = _child(marks, step)
    return any(each is True for each in _within(marks))


def _within(value: Any) -> Iterator[Any]:
    """Itself and all that it holds, however deep."""
    pending = [value]
    while pending:
        yield (each := pending.pop())
        pending += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()


def _references(expression: Any) -> Iterator[str]:
    for each in _within(expression):
        if isinstance(each, dict) and isinstance(each.get("references"), list):
            yield from map(str, each["references"])
