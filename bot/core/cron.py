"""Standard five-field cron lines, read the way cron itself reads them."""

import re
from dataclasses import dataclass

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_TERM = re.compile(r"(?:\*|(?P<first>\w{1,3})(?:-(?P<last>\w{1,3}))?)(?:/(?P<step>\d{1,2}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Cron:
    """When both kinds of day are restricted, a date need only match one of them."""

    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    """Sunday is 0."""
    days_restricted: bool
    """As in cron, a field that starts with * is not restricted, even with a step."""
    weekdays_restricted: bool


@dataclass(frozen=True, slots=True)
class _Field:
    label: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()

    def expand(self, text: str) -> frozenset[int]:
        return frozenset(number for term in text.split(",") for number in self._term(term))

    def _term(self, term: str) -> range:
        match = _TERM.fullmatch(term)
        step = int(match["step"] or 1) if match else 0
        if not match or not step:
            raise ValueError(f"{term!r} is not a cron {self.label}; write *, 5, 1-5, */10 or a list of these")
        if not match["first"]:
            return range(self.lowest, self.highest + 1, step)
        first = self._number(match["first"])
        if not match["last"]:
            return range(first, (self.highest if match["step"] else first) + 1, step)
        last = 7 if match["last"] == "sun" and first and "sun" in self.names else self._number(match["last"])
        if last < first:
            raise ValueError(f"the {self.label} range {term!r} runs backwards; split it in two with a comma")
        return range(first, last + 1, step)

    def _number(self, word: str) -> int:
        if word in self.names:
            return self.lowest + self.names.index(word)
        if not word.isdigit() or not self.lowest <= int(word) <= self.highest:
            raise ValueError(f"{word!r} is not a cron {self.label}; use {self.lowest} to {self.highest}")
        return int(word)


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("weekday", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


def parse_cron(text: str) -> Cron:
    """Raises ValueError with a message fit for the user."""
    written = text.strip().lower()
    parts = _SHORTHANDS.get(written, written).split()
    if len(parts) != len(_FIELDS):
        raise ValueError(
            f"{text!r} is not a cron line; write five fields (minute, hour, day, month, weekday), "
            f"such as '*/10 * * * *', or one of {', '.join(_SHORTHANDS)}"
        )
    minutes, hours, days, months, weekdays = map(_Field.expand, _FIELDS, parts)
    cron = Cron(
        minutes,
        hours,
        days,
        months,
        weekdays=frozenset(day % 7 for day in weekdays),
        days_restricted=not parts[2].startswith("*"),
        weekdays_restricted=not parts[4].startswith("*"),
    )
    if not cron.weekdays_restricted and min(days) > max(_LONGEST_MONTHS[month - 1] for month in months):
        raise ValueError(f"{text!r} never comes, as none of its months has that day; choose an earlier day")
    return cron
