"""Keeps an imported spec in sync with its group in a folder that has Defaults."""

from bot.core.model.fields import COUNT, node_fields
from bot.core.model.pool import Provider
from bot.specs.document import Data, Document, KeyPath, same_data
from bot.specs.inheritance import Inheritance
from bot.specs.merging import holds, value_at
from bot.specs.pool_files import draft_of
from bot.specs.pool_schema import IGNORE_DEFAULTS
from bot.specs.reading import read_documents


def fitted_to_defaults(text: str, inheritance: Inheritance) -> str:
    """With what it mustn't inherit listed. Raises ValueError, with the reason, if it would be invalid."""
    if not inheritance.has_defaults:
        return text
    if keys := _keys_that_add_values(_document(text), inheritance):
        text += "# The group may differ from these Defaults. Take a key out of the list to apply it.\n"
        text += f"{IGNORE_DEFAULTS}: [{', '.join(keys)}]\n"
    if faults := draft_of("", _document(text), inheritance).faults:
        raise ValueError(f"it doesn't fit its folder's Defaults, so use another --into: {faults[0].message}")
    return text


def _document(text: str) -> Document:
    return read_documents(text.encode())[0]


def _keys_that_add_values(own: Document, inheritance: Inheritance) -> list[str]:
    whole = inheritance.apply(own).data
    paths: list[KeyPath] = [(field.name,) for field in node_fields()]
    paths += [(COUNT,), *((provider.value, "settings") for provider in Provider)]
    return [
        ".".join(map(str, path))
        for path in paths
        if holds(whole, path) and not same_data(_given(own.data, path), _given(whole, path))
    ]


def _given(data: Data, path: KeyPath) -> Data:
    return (value_at(data, path) if holds(data, path) else None) or None
