"""A fast reader for the plain YAML that nearly every spec is written in.

It knows block mappings, block lists of one-line values, one-line [lists] and {mappings}, and simple
scalars. It never reports an error: on anything else it steps aside for the full parser.
"""

import re
from typing import NamedTuple

from bot.specs.document import Data, Document, KeyPath, unquoted

_MAX_DEPTH = 12
_KEY = r"[A-Za-z][A-Za-z0-9_./-]{0,100}"
_QUOTED = r"""(?P<quoted>"[^"\\]*"|'[^']*')"""
_FLOW_WORD = r"[A-Za-z0-9/_$](?::*[A-Za-z0-9_./@%+=*$()-])*+"
_BLOCK_WORD = r"[A-Za-z0-9/_$](?::*[A-Za-z0-9_./@%+=*$(),-])*+"

_UNUSUAL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LINE = re.compile(rf"( *)(?:({_KEY}):|-)(?: +(?:#.*)?$| +|$)(.*)")
_SEPARATOR = re.compile(r"---(?: +(?:#.*)?)?")
_BLOCK_SCALAR = re.compile(rf"{_QUOTED}|{_BLOCK_WORD}(?: +{_BLOCK_WORD})*+")
_FLOW_SCALAR = re.compile(rf"{_QUOTED}|{_FLOW_WORD}(?: +{_FLOW_WORD})*+")
_FLOW_KEY = re.compile(rf"({_KEY}): +")
_SPACES = re.compile(r" *")
_COMMA = re.compile(r", *")
_LINE_END = re.compile(r"(?: +#.*| *)$")


class _Unusual(Exception):
    pass


class _Line(NamedTuple):
    number: int
    indent: int
    key: str | None
    """None for a list item."""
    value: str


def read_quickly(text: str) -> list[Document] | None:
    """What the full parser would give, or None."""
    text = text.replace("\r\n", "\n")
    if _UNUSUAL_CHARACTER.search(text):
        return None
    try:
        return [_Reader(lines).document() for lines in _split(text) if lines]
    except _Unusual:
        return None


def _split(text: str) -> list[list[_Line]]:
    documents: list[list[_Line]] = [[]]
    for number, line in enumerate(text.split("\n"), 1):
        if match := _LINE.match(line):
            documents[-1].append(_Line(number, len(match[1]), match[2], match[3]))
        elif _SEPARATOR.fullmatch(line):
            documents.append([])
        elif line.lstrip(" ")[:1] not in ("", "#"):
            raise _Unusual
    return documents


def _expect(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    if match := pattern.match(text, at):
        return match
    raise _Unusual


class _Reader:
    def __init__(self, lines: list[_Line]) -> None:
        self._places: dict[KeyPath, int] = {(): lines[0].number}
        self._ahead = [_Line(0, -1, None, ""), *reversed(lines)]  # The next line is last, over an end mark.

    def document(self) -> Document:
        data = self._mapping(())
        if len(self._ahead) > 1:
            raise _Unusual
        return Document(data, self._places)

    def _mapping(self, path: KeyPath) -> Data:
        data: dict[str, Data] = {}
        indent = self._ahead[-1].indent
        while self._ahead[-1].indent == indent:
            line = self._ahead.pop()
            if line.key is None or line.key in data or len(path) > _MAX_DEPTH:
                raise _Unusual
            place = (*path, line.key)
            self._places[place] = line.number
            data[line.key] = self._inline(line, place) if line.value else self._nested(indent, place)
        return data

    def _nested(self, indent: int, path: KeyPath) -> Data:
        following = self._ahead[-1]
        if following.key is None:
            return self._list(path) if following.indent >= indent else None
        return self._mapping(path) if following.indent > indent else None

    def _list(self, path: KeyPath) -> Data:
        items: list[Data] = []
        indent = self._ahead[-1].indent
        while self._ahead[-1].indent == indent and self._ahead[-1].key is None:
            line = self._ahead.pop()
            place = (*path, len(items))
            self._places[place] = line.number
            items.append(self._inline(line, place))
        return items

    def _inline(self, line: _Line, path: KeyPath) -> Data:
        value, end = self._value(line, 0, path, _BLOCK_SCALAR)
        _expect(_LINE_END, line.value, end)
        return value

    def _value(self, line: _Line, at: int, path: KeyPath, scalar: re.Pattern[str]) -> tuple[Data, int]:
        if line.value.startswith(("[", "{"), at):
            return self._flow(line, at, path)
        match = _expect(scalar, line.value, at)
        return match[0][1:-1] if match["quoted"] else unquoted(match[0]), match.end()

    def _flow(self, line: _Line, at: int, path: KeyPath) -> tuple[Data, int]:
        text = line.value
        is_list = text[at] == "["
        members: dict[str | int, Data] = {}
        at = _expect(_SPACES, text, at + 1).end()
        while not text.startswith("]" if is_list else "}", at):
            if members:
                at = _expect(_COMMA, text, at).end()
            key: str | int = len(members)
            if not is_list:
                match = _expect(_FLOW_KEY, text, at)
                key, at = match[1], match.end()
            if key in members or len(path) > _MAX_DEPTH:
                raise _Unusual
            self._places[*path, key] = line.number
            members[key], at = self._value(line, at, (*path, key), _FLOW_SCALAR)
            at = _expect(_SPACES, text, at).end()
        return list(members.values()) if is_list else members, at + 1
