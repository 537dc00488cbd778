"""Numbers and lists as they read in a message, and the cause that a message gives."""

import re
from collections.abc import Sequence
from typing import Final

_MONTH: Final = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_POD_LETTER: Final = "[bcdfghjklmnpqrstvwxz2456789]"
_INCIDENTALS: Final = (
    # Request ids, and the ids of resources, nodes and pods.
    r"\b(?:request|correlation|trace|tracking|activity|operation)[ _-]?id\W{1,4}(?=[\w:-]*\d)\w+(?:[:-]\w+)*",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r"\b(?:0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f]{8,})\b",
    r"(?<=vmss)[0-9a-z]{6}\b|(?<=[a-z])000[0-9a-z]{3}\b|(?<=\w)_\d+\b",
    rf"-{_POD_LETTER}{{8,10}}-{_POD_LETTER}{{5}}\b|-(?=[a-z]*\d){_POD_LETTER}{{5}}\b",
    # Addresses.
    r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b|\bip(?:-\d{1,3}){4}\b|\bport[= ]\d+",
    r"(?<![\w:])(?=:{0,2}[0-9a-f])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}\b(?:\.\d+)?(?:\]:\d+)?",
    # Dates and times.
    r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
    r"\b\d{8}T\d{6}Z|\b\d\d?/\d\d?/\d{4}\b|\b\d\d?:\d\d\b|(?<=\d )[AP]M\b",
    rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?\d\d? {_MONTH}\b(?: \d{{4}})?",
)
_INCIDENTAL = re.compile("|".join(_INCIDENTALS), re.IGNORECASE)


def listed(items: Sequence[str], most: int = 3) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def counted(number: int, noun: str = "node") -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    """On one line of at most that many characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def cause_of(message: str) -> str:
    """For comparing: the same for messages that differ only in ids, addresses and times. Counts are kept."""
    return _INCIDENTAL.sub("#", message)
