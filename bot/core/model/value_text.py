"""A field's values as they read in a message."""

import json

from bot.core.model.fields import as_names, field_named
from bot.core.values import Value


def show(field: str, value: Value) -> str:
    if field_named(field).replaces_nodes:
        return ", ".join(name.rpartition("/")[2] for name in as_names(value)) or "none"
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def show_pair(field: str, one: Value, other: Value) -> tuple[str, str]:
    """Resource ids are cut to the part that tells them apart."""
    if field_named(field).replaces_nodes:
        names = (*as_names(one), *as_names(other))
        if len({name.rpartition("/")[0].casefold() for name in names}) > 1:
            return ", ".join(as_names(one)) or "none", ", ".join(as_names(other)) or "none"
    return show(field, one), show(field, other)
