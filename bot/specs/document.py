"""A YAML document as data that remembers its lines, and how each scalar was written.

YAML's own typing loses text (012345678901, 1.30, 12e3), so scalars stay strings until a key reads them.
"""

import re
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from bot.core.values import Value

Data: TypeAlias = Any
"""Dicts and lists of Plain, str (it was quoted) and None."""
KeyPath: TypeAlias = tuple[str | int, ...]

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+(?:e[-+][0-9]{1,3})?|e[-+][0-9]{1,3})")


class Plain(str):
    """An unquoted scalar, which may stand for a number or a boolean."""

    __slots__ = ()


class Unreadable(Exception):
    """Nothing in the file can be trusted. The message gives the cause and the remedy."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, slots=True)
class Fault:
    line: int
    message: str


@dataclass(slots=True)
class Document:
    data: Data = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    def line(self, *path: str | int) -> int:
        """Of the value at `path`, or of the nearest one around it."""
        while path not in self.lines:
            path = path[:-1]
        return self.lines[path]

    def fault(self, path: KeyPath, message: str) -> Fault:
        return Fault(self.line(*path), message)

    def peek(self, *path: str) -> str | None:
        """The text at `path`, however wrong the rest may be."""
        value = self.data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value.strip() or None if isinstance(value, str) else None


def unquoted(text: str) -> Plain | None:
    return None if text in _NULLS else Plain(text)


def scalar_value(scalar: str | None) -> Value:
    if not isinstance(scalar, Plain):
        return scalar
    if _INTEGER.fullmatch(scalar):
        return int(scalar)
    if _DECIMAL.fullmatch(scalar):
        return float(scalar)
    return _BOOLEANS.get(scalar.lower(), str(scalar))


def same_data(one: Data, other: Data) -> bool:
    """Equal in text and in meaning: 3 is not "3", but web is "web"."""
    if one is other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_data(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_data, one, other))
    return bool(one == other and scalar_value(one) == scalar_value(other))
