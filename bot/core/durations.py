"""Durations as people write them: 90s, 30m, 2h, 1h30m, 0.2s."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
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
