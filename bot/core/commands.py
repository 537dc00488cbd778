"""Reads a command from the first line of a comment, as in "/poolwarden hold web 6h the shop is down"."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Final

from bot.core.durations import parse_duration

PREFIX: Final = "/poolwarden"
LONGEST_LINE: Final = 2000
_ALL: Final = "--all"
# Not needed, but typed by anyone who knows the command line.
_POOL: Final = "--pool"
_REASON: Final = "--reason"
_FILLERS: Final = ("--for", "for")


class Verb(StrEnum):
    REVERT = "revert"
    HOLD = "hold"
    RELEASE = "release"
    APPROVE = "approve"


@dataclass(frozen=True, slots=True)
class Command:
    verb: Verb
    pools: tuple[str, ...] = ()
    """Names or globs. With none, it is about those of the pull request."""
    every_pool: bool = False
    seconds: float = 0.0
    reason: str = ""
    stage: str = ""
    commit: str = ""


def command_line(body: str) -> str | None:
    """The line that addresses the bot. A quote, a code block or any text before it makes it no command."""
    line = next((each for each in body.splitlines() if each.strip()), "")
    addressed = [word.lower() for word in line.split()[:1]] == [PREFIX]
    return line.strip() if addressed and not line.expandtabs(4).startswith(" " * 4) else None


def parse_command(line: str) -> Command:
    """Raises ValueError with a message fit for the user."""
    if len(line) > LONGEST_LINE:
        raise ValueError(f"The line has more than {LONGEST_LINE:,} characters.")
    name, *words = line.split()[1:] or [""]
    if name.lower().rstrip(".!") not in set(Verb):
        raise ValueError(f"{name[:40]!r} is not a command." if name else "That names no command.")
    verb = Verb(name.lower().rstrip(".!"))
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if verb is Verb.APPROVE:
        return _approval(words)
    names, seconds, reason = _split_hold(words) if verb is Verb.HOLD else (words, 0.0, "")
    names = [name.strip("`'\"") for name in " ".join(names).replace(",", " ").split() if name != _POOL]
    return Command(verb, tuple(name for name in names if name != _ALL), _ALL in names, seconds, reason)


def _approval(words: list[str]) -> Command:
    given = [word.strip("`'\".!") for word in words if word not in ("--stage", "--commit")]
    if not given or len(given) > 2 or not all(re.fullmatch("(?i)[0-9a-f]{4,64}", each) for each in given[1:]):
        raise ValueError("approve takes the name of a stage, and then at most a commit's id.")
    return Command(Verb.APPROVE, stage=given[0], commit="".join(given[1:]))


def _split_hold(words: list[str]) -> tuple[list[str], float, str]:
    """The pools, the duration and the reason. After the duration, only a flag can name a pool."""
    names, seconds, rest = [], None, list(words)
    while rest:
        word = rest[0]
        if word == _POOL and len(rest) > 1:
            names.append(rest.pop(1))
        elif seconds is None and _is_duration(word):
            seconds = parse_duration(word.rstrip(",:."))
        elif word == _ALL or (seconds is None and word not in _FILLERS):
            names.append(word)
        elif seconds is not None:
            break
        del rest[0]
    if seconds is None:
        raise ValueError("A hold needs a duration, such as 90m, 6h or 2d.")
    if rest[:1] == [_REASON]:
        del rest[0]
    if _REASON in names or {_ALL, _POOL} & set(rest):
        raise ValueError("Put the pools and the duration before the reason.")
    return names, seconds, " ".join(rest).removeprefix('"').removesuffix('"')


def _is_duration(word: str) -> bool:
    try:
        parse_duration(word.rstrip(",:."))
    except ValueError:
        return False
    return True
