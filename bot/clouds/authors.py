"""Which of an audit log's events gave a field its value. The wrong name is worse than none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.fields import SETTING_PREFIX, is_setting, same
from bot.core.ports.audit_log import AuthorQuery
from bot.core.values import Value

SKEW: Final = 60.0
"""How far the cloud's clock may be ahead of the bot's."""
LONGEST_NAME: Final = 80
POOLWARDEN: Final = "poolwarden"


@dataclass(frozen=True, slots=True)
class Write:
    """One event, as it bears on one field of one group."""

    author: Author
    fits: bool | None
    """Whether it left the field at the value asked about. None if it may have: the event doesn't say."""
    nameable: bool = True
    """False for one that failed half-way or isn't done. It only keeps others from being named."""


@dataclass(frozen=True, slots=True)
class CutOff:
    """A listing was given up before it reached the start of the window."""

    whole_after: float
    error: PoolwardenError


def start_of(query: AuthorQuery) -> float:
    """Events from before the group was made are about an earlier one of the same name."""
    return max(query.after, query.group.created_at or -math.inf)


def find_author(
    query: AuthorQuery, writes: Iterable[Write], cut_offs: Iterable[CutOff], *, all_arrived: bool
) -> Author | PoolwardenError | None:
    """Whoever first sent the value since the field last had another. Later senders only repeated it.

    `all_arrived` says that no event of the window can still be on its way.
    """
    # CloudTrail's times are whole seconds.
    start, end = math.floor(start_of(query)), query.before + SKEW
    cut = max((each for each in cut_offs if each.whole_after >= start), key=_horizon, default=None)
    known = [each for each in writes if each.author.at >= start and each.author.at > _horizon(cut)]
    undone = max((each.author.at for each in known if each.fits is False), default=None)
    if undone is None and cut:
        return cut.error
    since = start if undone is None else undone
    # Of two events in the same second, the one that fits the live value came last.
    run = [each for each in known if each.fits is not False and since <= each.author.at <= end]
    first_fit = min((each.author.at for each in run if each.fits), default=end)
    suspects = [each for each in run if each.author.at <= first_fit]
    if any(each.fits is None for each in suspects) and not all_arrived:
        return None
    return _sole_author(suspects)


def fits(query: AuthorQuery, sent: Value) -> bool | None:
    """Whether sending this whole value left the field at the one asked about."""
    if not is_setting(query.field):
        return same(query.field, sent, query.value, ranked=query.group.sku_ranked)
    return _fits_setting(query.field, sent, query.value, live_setting(query))


def live_setting(query: AuthorQuery) -> Value:
    """All of it. The query's value has only the keys that Git names."""
    return query.group.settings.get(query.field.removeprefix(SETTING_PREFIX))


def plain(text: object) -> str:
    """A name from an event: printable, on one line, and at most LONGEST_NAME characters."""
    if not isinstance(text, str):
        return ""
    name = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def _fits_setting(field: str, sent: Value, named: Value, live: Value) -> bool | None:
    if not all(isinstance(each, dict) for each in (sent, named, live)):
        return same(field, sent, named)
    parts = [_fits_setting(field, sent.get(key), named[key], live.get(key)) for key in named]
    if False in parts:
        return False
    # Whether Git names a key that has gone since can't be told from here.
    return None if None in parts or sent.keys() - live.keys() else True


def _horizon(cut: CutOff | None) -> float:
    return cut.whole_after if cut else -math.inf


def _sole_author(suspects: list[Write]) -> Author | None:
    named = [each.author for each in suspects if each.nameable and each.author.who]
    if not named or len({each.author.who for each in suspects}) > 1:
        return None
    latest = max(named, key=lambda author: author.at)
    one_tool = len({each.author.tool for each in suspects}) == 1
    return latest if one_tool else Author(latest.who, "", latest.at)
