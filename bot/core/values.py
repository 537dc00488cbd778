"""The fields that a spec can manage, and when two of their values are the same."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Final, TypeAlias

Value: TypeAlias = Any
"""JSON data: a list of names for sku and subnets, a number for the sizes, anything for a setting."""

SKU: Final = "sku"
SUBNETS: Final = "subnets"
COUNT: Final = "count"
MIN: Final = "min"
MAX: Final = "max"
CLOUD_NAME: Final = "cloudName"
RETIRE: Final = "retire"
SETTING_PREFIX: Final = "settings."

NODE_FIELDS: Final = (SKU, SUBNETS)
SIZE_FIELDS: Final = (COUNT, MIN, MAX)


def is_setting(field: str) -> bool:
    return field.startswith(SETTING_PREFIX)


def folded(names: Iterable[str]) -> list[str]:
    """No cloud has two SKUs or subnets that differ only in case, so spelling is for display alone."""
    return list(dict.fromkeys(name.casefold() for name in names))


def same(field: str, one: Value, other: Value, *, ranked: bool = False) -> bool:
    if one == other:
        return True
    if is_setting(field):
        return bool(_comparable(one) == _comparable(other))
    if field not in NODE_FIELDS or not isinstance(one, list) or not isinstance(other, list):
        return False
    if ranked and field == SKU:
        return folded(one) == folded(other)
    return set(folded(one)) == set(folded(other))


def _comparable(setting: Value) -> Value:
    """Services reorder lists, return numbers as text, and drop what is empty."""
    if isinstance(setting, dict):
        entries = {key: _comparable(value) for key, value in setting.items()}
        return sorted((key, value) for key, value in entries.items() if value is not None) or None
    if isinstance(setting, list):
        return sorted((_comparable(item) for item in setting), key=repr) or None
    return None if setting is None else str(setting)


def merge_patch(target: Value, patch: Value) -> Value:
    """RFC 7386: mappings merge, null removes a key, anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def clamp(number: int, lowest: int | None, highest: int | None) -> int:
    if highest is not None:
        number = min(number, highest)
    return number if lowest is None else max(number, lowest)


def digest(*parts: Value, length: int = 6) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]
