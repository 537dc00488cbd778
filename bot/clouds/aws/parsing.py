"""Reads EC2's and Auto Scaling's XML to the same result as the SDK, in a fraction of the time.

For each structure the SDK works out again where each of its members would be, and an instance has some
sixty. This works it out once for each answer, and leaves to the SDK whatever is unusual, errors included.
"""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

from botocore.parsers import EC2QueryParser, QueryParser, ResponseParser, ResponseParserFactory
from botocore.utils import parse_timestamp

_Members: TypeAlias = dict[str, tuple[str, Any]]
"""The name and shape of each member, by its XML tag."""

_UTC_TIME = re.compile(r"[12]\d{3}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?Z", re.ASCII)
_UNUSUAL_TRAITS = {"flattened", "location", "eventheader", "xmlAttribute"}


class QuickParsers(ResponseParserFactory):
    def create_parser(self, protocol_name: str) -> ResponseParser:
        quick = {"query": _QuickQuery, "ec2": _QuickEc2}.get(protocol_name)
        return quick() if quick else super().create_parser(protocol_name)


class _QuickQuery(QueryParser):
    def __init__(self) -> None:
        super().__init__(timestamp_parser=read_timestamp)
        self._members: dict[Any, _Members | None] = {}

    def _handle_structure(self, shape: Any, node: Element | list[Element]) -> Any:
        if shape not in self._members:
            self._members[shape] = _plain_members(shape)
        members = self._members[shape]
        if members is not None and not isinstance(node, list):
            children = {child.tag.rpartition("}")[2]: child for child in node}
            if len(children) == len(node):
                return self._read_members(members, children)
        return super()._handle_structure(shape, node)  # type: ignore[misc]

    def _read_members(self, members: _Members, children: dict[str, Element]) -> dict[str, Any]:
        parsed = {}
        for tag, (name, shape) in members.items():
            if (child := children.get(tag)) is None:
                continue
            if shape.type_name == "string":
                parsed[name] = child.text or ""
            else:
                parsed[name] = self._parse_shape(shape, child)  # type: ignore[attr-defined]
        return parsed


class _QuickEc2(_QuickQuery, EC2QueryParser):
    pass


def _plain_members(shape: Any) -> _Members | None:
    """None unless each member is simply one child with a tag of its own."""
    if shape.is_tagged_union or shape.metadata.get("exception"):
        return None
    if any(member.serialization.keys() & _UNUSUAL_TRAITS for member in shape.members.values()):
        return None
    members = {each.serialization.get("name", name): (name, each) for name, each in shape.members.items()}
    return members if len(members) == len(shape.members) else None


def read_timestamp(text: Any) -> datetime:
    if isinstance(text, str) and _UTC_TIME.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return parse_timestamp(text)
