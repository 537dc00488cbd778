"""A pool's labels, and the selectors that choose pools by them. Both are kept in lower case."""

import re
from collections.abc import Iterable, Mapping
from typing import Final

MAX_LABELS: Final = 50
"""On one pool, and in one selector."""
LABEL_WORD: Final = re.compile(r"[a-z0-9](?:[\w./-]{0,61}[a-z0-9])?", re.IGNORECASE | re.ASCII)
"""A key or a value."""
LABEL_RULE: Final = "use up to 63 letters, digits and . _ - /, and start and end with a letter or digit"


def matches(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in selector.items())


def selector_text(selector: Mapping[str, str]) -> str:
    """As `--select` takes it."""
    return ",".join(f"{key}={value}" for key, value in selector.items())


def parse_selector(terms: Iterable[str]) -> dict[str, str]:
    """Each term is KEY=VALUE, or several with commas between. Raises ValueError, also for an empty term."""
    selector: dict[str, str] = {}
    for pair in (pair for term in terms for pair in term.strip().removesuffix(",").split(",")):
        key, equals, value = (part.strip().lower() for part in pair.partition("="))
        if not (equals and LABEL_WORD.fullmatch(key) and LABEL_WORD.fullmatch(value)):
            raise ValueError(f"{pair.strip()[:80]!r} is not KEY=VALUE; write a label such as env=prod")
        if selector.setdefault(key, value) != value:
            raise ValueError(f"{key} can't be both {selector[key]} and {value}, and all must match; give one")
        if len(selector) > MAX_LABELS:
            raise ValueError(f"there are more than {MAX_LABELS} labels; give fewer")
    return selector
