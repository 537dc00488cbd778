"""The holds file in each commit of the holds branch."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from bot.core.model.manual_holds import ManualHolds
from bot.repo.commits import IDENTITY, parse_commit
from bot.repo.holds_format import HOLDS_FILE, decode
from bot.repo.logs import Log, Logged, file_versions
from bot.repo.mirror import Mirror

_BATCH: Final = 100
_BY = re.compile(r"^(?:By: |Take a command from )(.+?)(?: on \d+)?$", re.MULTILINE)
_AUTHOR = re.compile(r"^author (.*) \d+ [+-]\d+$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class HoldsStep:
    commit: Logged
    holds: ManualHolds | None
    """None if the file can't be read."""
    by: str
    """Empty if the commit doesn't say."""


def holds_at(mirror: Mirror, commit: str | None) -> ManualHolds | None:
    return _parse(*file_versions(mirror, [commit], HOLDS_FILE)) if commit else ManualHolds()


def holds_steps(mirror: Mirror, log: Log) -> Iterator[HoldsStep]:
    for start in range(0, len(log.commits), _BATCH):
        batch = log.commits[start : start + _BATCH]
        ids = [each.id for each in batch]
        for commit, content, raw in zip(
            batch, file_versions(mirror, ids, HOLDS_FILE), mirror.read(ids), strict=True
        ):
            yield HoldsStep(commit, _parse(content), _who(raw))


def _parse(content: bytes | None) -> ManualHolds | None:
    with suppress(ValueError):
        return None if content is None else decode(content)
    return None


def _who(raw: bytes) -> str:
    """The bot's commits name the person in their message. One made by hand has them as its author."""
    commit, headers = parse_commit(raw), raw.decode(errors="replace").partition("\n\n")[0]
    people = [*(() if commit.own else _AUTHOR.findall(headers)), *_BY.findall(commit.message)]
    return next((who for who in reversed(people) if who != IDENTITY), "")
