"""Reads a command from the first line of a comment, as in "/poolwarden hold web 6h the shop is down"."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Final

from bot.core.durations import parse_duration

PREFIX: Final = "/poolwarden"
LONGEST_LINE: Final = 2000
_ALL: Final = "--all"
_FLAGS: Final = ("--pool", "--for", "--reason")
"""Not needed, but typed by anyone who knows the command line."""


class Verb(StrEnum):
    REVERT = "revert"
    HOLD = "hold"
    RELEASE = "release"


@dataclass(frozen=True, slots=True)
class Command:
    verb: Verb
    pools: tuple[str, ...] = ()
    """Names or globs. With none, it is about those of the pull request."""
    every_pool: bool = False
    seconds: float = 0.0
    reason: str = ""


def command_line(body: str) -> str | None:
    """The line that addresses the bot. A quote, a code block or any text before it makes it no command."""
    line = next((each for each in body.splitlines() if each.strip()), "")
    addressed = [word.lower() for word in line.split()[:1]] == [PREFIX]
    return line.strip() if addressed and not line.expandtabs(4).startswith(" " * 4) else None


def parse_command(line: str) -> Command:
    """Raises ValueError with a message fit for the user."""
    if len(line) > LONGEST_LINE:
        raise ValueError(f"The line has more than {LONGEST_LINE:,} characters.")
    name, *words = [word for word in line.split()[1:] if word not in _FLAGS] or [""]
    if name.lower().rstrip(".!") not in set(Verb):
        raise ValueError(f"{name[:40]!r} is not a command." if name else "That names no command.")
    verb = Verb(name.lower().rstrip(".!"))
    seconds, reason = 0.0, ""
    if verb is Verb.HOLD:
        at = next((index for index, word in enumerate(words) if _is_duration(word)), None)
        if at is None:
            raise ValueError("A hold needs a duration, such as 90m, 6h or 2d.")
        end = next((index for index in range(at, len(words)) if not _is_duration(words[index])), len(words))
        seconds = sum(parse_duration(word.rstrip(",:.")) for word in words[at:end])
        reason = " ".join(words[end:]).removeprefix('"').removesuffix('"')
        words = words[: at - 1] if words[at - 1 : at] == ["for"] else words[:at]
    names = [name.strip("`'\"") for name in " ".join(words).replace(",", " ").split()]
    return Command(verb, tuple(name for name in names if name != _ALL), _ALL in names, seconds, reason)


def _is_duration(word: str) -> bool:
    try:
        parse_duration(word.rstrip(",:."))
    except ValueError:
        return False
    return True
