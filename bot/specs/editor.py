"""Edits to a file of pools, which are read back and refused unless only the intended values changed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from bot.core.errors import EditError
from bot.core.values import Value
from bot.specs.changes import with_edits
from bot.specs.document import Document, Unreadable, same_data
from bot.specs.encoding import decode
from bot.specs.inheritance import Inheritance
from bot.specs.layout import Layout
from bot.specs.limits import MAX_FILE_BYTES
from bot.specs.merging import with_overrides
from bot.specs.pool_rules import check_pool
from bot.specs.reading import read_documents
from bot.specs.splicing import splice_mapping
from bot.specs.syntax import Node, Shape, parse_nodes, to_document

_SHARED = "write the value out in each place that shares it through an anchor or <<, or make the edit by hand"


def edit_file(
    path: str,
    content: bytes,
    edits: Mapping[str, Mapping[str, Value]],
    inheritance: Inheritance | None = None,
) -> bytes:
    """A value that a pool inherits gets an override in the pool's own document."""
    inheritance = inheritance or Inheritance()
    if inheritance.broken:
        raise EditError(f"{path}: the Defaults in {inheritance.broken} have an error; fix that")
    try:
        text, encoding = decode(content)
        nodes, documents = _parse(text)
    except Unreadable as error:
        raise EditError(f"{path}:{error.line or 1}: {error}") from None
    layout = Layout(text)
    intended = list(documents)
    for name, index in _locate(path, documents, edits).items():
        intended[index] = _intend(path, documents[index], name, edits[name], inheritance)
        if nodes[index].shape is Shape.MAPPING:
            splice_mapping(layout, nodes[index], documents[index].data, intended[index].data)
    edited = encoding.encode(layout.result())
    _verify(path, edited, intended)
    return edited


@lru_cache(maxsize=8)
def _parse(text: str) -> tuple[list[Node], list[Document]]:
    """Cached, because a file of many pools is edited once for each pool that has drifted."""
    nodes = parse_nodes(text)
    return nodes, [to_document(node) for node in nodes]


def _locate(path: str, documents: list[Document], edits: Mapping[str, object]) -> dict[str, int]:
    places = defaultdict(list)
    for index, document in enumerate(documents):
        places[document.peek("name")].append(index)
    for name in edits:
        if len(places[name]) != 1:
            found = len(places[name])
            raise EditError(f"{path}: {found} pools here are named {name!r}; there must be exactly one")
    return {name: places[name][0] for name in edits}


def _intend(
    path: str, document: Document, name: str, fields: Mapping[str, Value], inheritance: Inheritance
) -> Document:
    whole = inheritance.apply(document) if inheritance.applies_to(document) else None
    try:
        data = with_edits((whole or document).data, fields)
    except EditError as error:
        raise EditError(f"{path}:{document.line()}: pool {name!r}: {error}") from None
    if whole:
        data = with_overrides(document.data, whole.inherited, whole.data, data)
    intended = replace(document, data=data)
    _, faults = check_pool(inheritance.apply(intended) if whole else intended)
    if faults:
        raise EditError(
            f"{path}:{faults[0].line}: the edit would leave {name!r} invalid: {faults[0].message}"
        )
    return intended


def _verify(path: str, edited: bytes, intended: list[Document]) -> None:
    if len(edited) > MAX_FILE_BYTES:
        raise EditError(f"{path}: the edit would take the file past its size limit; split it")
    try:
        found = read_documents(edited)
    except Unreadable:
        found = []
    if len(found) != len(intended):
        raise EditError(f"{path}: the edit can't be made safely in this layout; {_SHARED}")
    for expected, actual in zip(intended, found, strict=True):
        if len(actual.faults) != len(expected.faults) or not same_data(expected.data, actual.data):
            raise EditError(
                f"{path}:{expected.line()}: the edit would change pool {expected.peek('name')!r} "
                f"in a way that wasn't asked for; {_SHARED}"
            )
