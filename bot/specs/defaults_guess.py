"""Whether something broken under pools/ was meant as Defaults.

If it was, the pools below must not go on without it. If it was a pool, its neighbours must.
"""

import re
from collections.abc import Collection
from typing import Final

from bot.specs import scalars
from bot.specs.defaults_schema import DEFAULTS_KEYS
from bot.specs.document import Document

_FILE_NAME: Final = re.compile(r"(?<![a-z])defaults(?![a-z])[^/]*$", re.IGNORECASE)
_COMMENT: Final = re.compile(r"(?<!\S)#.*")
_KIND: Final = re.compile(r"""\bkind["']?[^\S\n]*[:=\s]\s{0,80}["']?([a-z]{1,20})""", re.IGNORECASE)
_TOP_KEY: Final = re.compile(r"^(?:- )?(\w{1,40}) ?:", re.MULTILINE)
_KEYS: Final = frozenset(key.lower() for key in DEFAULTS_KEYS)


def is_named_defaults(path: str) -> bool:
    """All that there is to go by for a file that can't be opened. `default` is a common name for a pool."""
    return bool(_FILE_NAME.search(path))


def has_defaults_kind(text: str) -> bool:
    kinds = _kinds(text)
    if "pool" in kinds:
        kinds.discard("default")  # More likely a label's value.
    return any(map(_is_like_defaults, kinds))


def text_is_defaults(path: str, text: str) -> bool:
    """For a file that isn't valid YAML."""
    if has_defaults_kind(text):
        return True
    keys = _TOP_KEY.findall(text)
    if "pool" in _kinds(text) or "name" in keys:
        return False
    return is_named_defaults(path) or (not _kinds(text) and _mostly_defaults_keys(keys))


def document_is_defaults(path: str, document: Document, *, beside_pools: bool) -> bool:
    """For one of any kind. A stray --- cuts a pool in two, so its nameless half is no sign of Defaults."""
    data = document.data if isinstance(document.data, dict) else {}
    kind = next((document.peek(key) for key in data if key.lower() == "kind"), None) or ""
    if kind.lower() != "pool" and _is_like_defaults(kind):
        return True
    if "name" in data or "cloudName" in data:
        return False
    if is_named_defaults(path):
        return True
    if kind:
        is_ours = (document.peek("apiVersion") or "").lower().startswith("poolwarden")
        return is_ours and scalars.nearest(kind, ("Pool", "Policy")) is None
    return not beside_pools and _mostly_defaults_keys(data)


def _kinds(text: str) -> set[str]:
    return {kind.lower() for kind in _KIND.findall(_COMMENT.sub("", text))}


def _is_like_defaults(kind: str) -> bool:
    return scalars.nearest(kind, ("Pool", "Policy", "Defaults")) == "Defaults"


def _mostly_defaults_keys(keys: Collection[str]) -> bool:
    return 2 * sum(key.lower() in _KEYS for key in keys) > len(keys)
