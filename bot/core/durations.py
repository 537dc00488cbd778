"""Durations and times as people write them: 90s, 30m, 2h, 1h30m, 0.2s."""

import re
from datetime import UTC, datetime
from typing import Final

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LAST_TIME: Final = 253_402_214_400.0
"""The end of what `datetime` can hold. Stored times are input like any other."""
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([dhms]) ?"


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError with a message fit for the user."""
    written = text.strip().lower()
    if written == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_PART}){{1,4}}", written):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 90s, 30m or 2h")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, written))


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    parts, rest = [], round(seconds)
    for unit, length in _SECONDS.items():
        number, rest = divmod(rest, length)
        if number:
            parts.append(f"{number}{unit}")
    return "".join(parts)


def format_time(moment: float) -> str:
    return f"{_utc(moment):%Y-%m-%d %H:%M} UTC"


def iso_time(moment: float) -> str:
    return f"{_utc(moment):%Y-%m-%dT%H:%M:%SZ}"


def _utc(moment: float) -> datetime:
    return datetime.fromtimestamp(min(moment, _LAST_TIME) if moment > 0 else 0, UTC)
