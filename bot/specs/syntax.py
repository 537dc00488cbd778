"""YAML text to nodes that know their place in it, and nodes to documents.

ruamel has two parsers. The one in Python decides what is valid and what it means. The one in C is
about ten times as fast but knows an older YAML, so it is used only to read, and only where the two agree.

Nodes are built from a parser's events because a composed tree forgets where an alias stood,
and because limits must be checked before anything is expanded.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.cyaml import CParser  # type: ignore[attr-defined]
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from bot.specs.document import Data, Document, Fault, KeyPath, Unreadable, unquoted
from bot.specs.limits import MAX_ALIASED_VALUES, MAX_DEPTH

_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_NO_BREAK_SPACE = re.compile(r"^ *(?:(?:- )?[\w.-]+:|-)?\xa0", re.MULTILINE)
_NEEDS_PYTHON_PARSER = (
    re.compile(r"[\t\x85\u2028\u2029\ufeff]"),  # a tab, a rare line break, or a stray byte order mark
    re.compile(r"%(?<![^\r\n]%)"),  # a directive: % at the start of a line
    re.compile(r"\.\.\.(?<![^\r\n]...)"),  # the end of a document: ... at the start of a line
    re.compile(r"[|>](?<!\S.)[-+0-9]{0,2} *+(?:[#\r\n]|\Z)"),  # a block scalar
    re.compile(r"[&*][-\w]++[:?%@`]"),  # punctuation in the name of an anchor
    re.compile(r"""["'] *+:\S"""),  # no space after a quoted key's colon
    re.compile(r"%00"),  # an escaped NUL, at which C cuts a tag short
    _CONFLICT_MARKER,
)
"""Text that the C parser may read differently, or accept where the Python parser doesn't."""
_STRING_TAG = "tag:yaml.org,2002:str"
_CHARACTERS_PER_VALUE = 100
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep; flatten them"


class Shape(Enum):
    SCALAR = auto()
    LIST = auto()
    MAPPING = auto()
    ALIAS = auto()


@dataclass(slots=True, eq=False)
class Node:
    shape: Shape
    line: int
    start: int
    """In characters. The span takes in quotes, tag and anchor, and no comment after the value."""
    end: int
    anchor: str | None = None
    text: str = ""
    style: str | None = None
    """A scalar's quote or block indicator; None if it is plain."""
    flow: bool = False
    children: list["Node"] = field(default_factory=list)
    """A list's items, a mapping's keys and values in turn, or the one node that an alias stands for."""
    weight: int = 1
    """How many values it holds once aliases are expanded."""
    height: int = 0

    @property
    def target(self) -> "Node":
        return self.children[0] if self.shape is Shape.ALIAS else self

    @property
    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))


def parse_documents(text: str) -> list[Document]:
    """The documents of `parse_nodes`, with the same errors, but by the C parser where it can."""
    if not any(pattern.search(text) for pattern in _NEEDS_PYTHON_PARSER):
        # The Python parser words every error, and accepts more, such as an unquoted ARN within braces.
        with suppress(YAMLError, ValueError, Unreadable):
            return [to_document(node) for node in _Builder(text, _c_events(text)).roots()]
    return [to_document(node) for node in parse_nodes(text)]


def _c_events(text: str) -> Iterator[Any]:
    # YAML().parse would give the same, but its set-up for each file takes several times as long as a spec.
    return iter(CParser(text).get_event, None)


def parse_nodes(text: str) -> list[Node]:
    """One node for each document that isn't empty; a document that is a list gives one for each item."""
    if marker := _CONFLICT_MARKER.search(text):
        message = "this is a Git conflict marker; finish the merge by keeping one side"
        raise Unreadable(message, _line_at(text, marker.start()))
    try:
        return _Builder(text, YAML(typ="safe", pure=True).parse(text)).roots()
    except MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    except ReaderError as error:
        message = f"YAML doesn't allow the character U+{error.character:04X}; remove it, and save as UTF-8"
        raise Unreadable(message, _line_at(text, error.position)) from None
    except (YAMLError, AssertionError, ValueError, OverflowError):  # The parser lets these through.
        raise Unreadable("this is not valid YAML; check its % directives and \\ escapes") from None


def to_document(node: Node) -> Document:
    document = Document(lines={(): node.line})
    document.data = _data(node, (), document)
    return document


class _Builder:
    def __init__(self, text: str, stream: Iterator[Any]) -> None:
        self._text = text
        self._events = stream
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def roots(self) -> list[Node]:
        roots = []
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                self._anchors = {}
                roots.append(self._node(next(self._events), 0))
        nodes = [node for root in roots for node in (root.children if root.shape is Shape.LIST else [root])]
        return [node for node in nodes if node.shape is not Shape.SCALAR or _scalar(node) is not None]

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(Shape.SCALAR, event.start_mark.line + 1, event.start_mark.index, event.end_mark.index)
        if depth > MAX_DEPTH:
            raise Unreadable(_TOO_DEEP, node.line)
        if isinstance(event, events.AliasEvent):
            return self._alias(node, event.anchor, depth)
        if event.tag is not None and event.tag != _STRING_TAG:
            message = "YAML tags aren't supported; remove the tag, or quote a value that starts with !"
            raise Unreadable(message, node.line)
        self._anchors.pop(event.anchor, None)
        if isinstance(event, events.ScalarEvent):
            self._fill_scalar(node, event)
        else:
            self._fill_collection(node, event, depth)
        if event.anchor:  # Registered last, so that an alias can't refer to a node around it.
            node.anchor = event.anchor
            self._anchors[event.anchor] = node
        return node

    def _alias(self, node: Node, name: str, depth: int) -> Node:
        target = self._anchors.get(name)
        if target is None:
            raise Unreadable(
                "this alias has no finished anchor above it in the same document; quote a value that "
                "starts with *, or write pools that share anchors as one list, without --- between them",
                node.line,
            )
        self._aliased += target.weight
        if self._aliased > MAX_ALIASED_VALUES:
            message = (
                f"aliases expand to more than {MAX_ALIASED_VALUES:,} values; split the file or use fewer"
            )
            raise Unreadable(message, node.line)
        if depth + target.height > MAX_DEPTH:
            raise Unreadable(_TOO_DEEP, node.line)
        node.shape, node.children = Shape.ALIAS, [target]
        node.weight, node.height = target.weight, target.height
        return node

    def _fill_scalar(self, node: Node, event: Any) -> None:
        node.text = event.value
        node.style = event.style or ('"' if event.tag else None)
        node.weight += len(node.text) // _CHARACTERS_PER_VALUE
        if node.style in ("|", ">"):
            node.end = node.start + len(self._text[node.start : node.end].rstrip())

    def _fill_collection(self, node: Node, event: Any, depth: int) -> None:
        node.shape = Shape.MAPPING if isinstance(event, events.MappingStartEvent) else Shape.LIST
        node.flow = bool(event.flow_style)
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            child = self._node(event, depth + 1)
            if node.shape is Shape.MAPPING and len(node.children) % 2 and child.start == child.end:
                child.start = child.end = after_colon(self._text, node.children[-1])
            node.children.append(child)
            node.weight += child.weight
            node.height = max(node.height, child.height + 1)
        node.end = event.end_mark.index if node.flow else node.children[-1].end


_COLON = re.compile(r"(?:[ \t]*:)?")


def after_colon(text: str, key: Node) -> int:
    match = _COLON.match(text, key.end)
    return match.end() if match else key.end


def _scalar(node: Node) -> str | None:
    return node.text if node.style else unquoted(node.text)


def _data(node: Node, path: KeyPath, document: Document) -> Data:
    node = node.target
    if node.shape is Shape.SCALAR:
        return _scalar(node)
    if node.shape is Shape.LIST:
        document.lines.update({(*path, index): item.line for index, item in enumerate(node.children)})
        return [_data(item, (*path, index), document) for index, item in enumerate(node.children)]
    data = {}
    for name, (key, value) in _members(node, document.faults).items():
        document.lines[*path, name] = key.line
        data[name] = _data(value, (*path, name), document)
    return data


def _members(mapping: Node, faults: list[Fault]) -> dict[str, tuple[Node, Node]]:
    """Its own keys, and those that it inherits through <<."""
    members: dict[str, tuple[Node, Node]] = {}
    for key, value in mapping.pairs:
        name = key.target.text
        if key.target.shape is not Shape.SCALAR:
            message = "a key here is a list or mapping; use a name, and fill in any {{ template }} first"
            raise Unreadable(message, key.line)
        if name in members:
            message = f"the key {name[:60]!r} is also on line {members[name][0].line}; keep only one"
            faults.append(Fault(key.line, message))
        members.setdefault(name, (key, value))
    if "<<" in members and not members["<<"][0].style:
        key, value = members.pop("<<")
        for source in value.target.children if value.target.shape is Shape.LIST else [value]:
            if source.target.shape is not Shape.MAPPING:
                raise Unreadable("<< can only merge mappings; write <<: *anchor", key.line)
            members = _members(source.target, faults) | members
    return members


def _line_at(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def _syntax_error(text: str, error: MarkedYAMLError) -> Unreadable:
    """Leaves out the parser's excerpt of the file, which could hold a secret."""
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1
    if text[mark.index : mark.index + 1] == "\t":
        return Unreadable("YAML doesn't allow a tab here; use spaces", line)
    opened = error.context_mark.line + 1 if error.context_mark else line
    if (space := _NO_BREAK_SPACE.search(text)) and _line_at(text, space.start()) <= line:
        message = "this line has a no-break space, as pasted text often does; retype its spaces"
        return Unreadable(message, _line_at(text, space.start()))
    if text.startswith("```", mark.index):
        return Unreadable("this is a Markdown code fence; remove it and its partner", line)
    if "quoted scalar" in (error.context or ""):
        return Unreadable("this quoted text is not closed, or has a bad \\ escape; check its quotes", opened)
    if "flow" in (error.context or ""):
        return Unreadable("this [ or { is not closed, or lacks a comma; check it and what follows", opened)
    if "simple key" in (error.context or ""):
        return Unreadable("this line is not 'key: value'; put a colon and a space after the key", opened)
    return Unreadable(
        f"this is not valid YAML ({error.problem}); check the indentation here and on the line above, "
        "put a space after each key's colon, and quote values that hold special characters",
        line,
    )
