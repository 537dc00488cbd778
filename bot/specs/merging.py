"""How a nearer document's data goes over what it inherits: mappings merge, and all else replaces."""

from typing import Final

from bot.core.model.pool import Provider
from bot.specs.document import Data, KeyPath, same_data

_IMAGE_SOURCES: Final = ({"ssm"}, {"owner", "name"}, {"latest"})
_SECTIONS: Final = frozenset(
    {("labels",), ("rollout",), ("cluster",)}
    | {path for block in Provider for path in ((block.value,), (block.value, "settings"))}
)
"""Left empty, these add nothing. Any other empty value is an error, or within `settings` clears a key."""


def merged(weak: Data, strong: Data, path: KeyPath = ()) -> Data:
    """Neither is changed, and the result shares parts with both."""
    if strong is None and path in _SECTIONS:
        return weak
    if not (isinstance(weak, dict) and isinstance(strong, dict)):
        return strong
    result = _compatible(weak, strong, path)
    for key, value in strong.items():
        result[key] = merged(result[key], value, (*path, key)) if key in result else value
    return result


def _compatible(weak: dict[str, Data], strong: dict[str, Data], path: KeyPath) -> dict[str, Data]:
    """A copy of `weak`, without the keys that name something other than `strong` does."""
    if path == ("imageUpdates",) and any(keys & strong.keys() for keys in _IMAGE_SOURCES):
        others = {key for keys in _IMAGE_SOURCES if not keys & strong.keys() for key in keys}
        return {key: value for key, value in weak.items() if key not in others}
    # A version is that of the template named beside it.
    if path[1:] == ("launchTemplate",) and all(each.keys() & {"name", "id"} for each in (weak, strong)):
        return {}
    return dict(weak)


def with_overrides(own: Data, inherited: Data, old: Data, new: Data) -> Data:
    """`own`, with as little added as turns the merged value from `old` into `new`."""
    if not all(isinstance(each, dict) for each in (inherited, old, new)):
        return new
    result = dict(own) if isinstance(own, dict) else {}
    for key, value in new.items():
        if key not in old or not same_data(old[key], value):
            result[key] = with_overrides(result.get(key), inherited.get(key), old.get(key), value)
    for key in old:
        if key not in new and key in inherited:
            result[key] = None  # Only `settings` loses keys, and there null says that the group has none.
        elif key not in new:
            del result[key]
    return result


def holds(data: Data, path: KeyPath) -> bool:
    for part in path:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if not (in_list or (isinstance(data, dict) and part in data)):
            return False
        data = data[part]
    return True


def value_at(data: Data, path: KeyPath) -> Data:
    for part in path:
        data = data[part]
    return data


def without(data: Data, dotted: str) -> Data:
    """`data` itself if it has no such key. A key may have dots of its own, as a Kubernetes label does."""
    if not isinstance(data, dict):
        return data
    if dotted in data:
        return {key: value for key, value in data.items() if key != dotted}
    for key, value in data.items():
        if dotted.startswith(f"{key}.") and (rest := without(value, dotted[len(key) + 1 :])) is not value:
            return data | {key: rest}
    return data
