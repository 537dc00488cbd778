"""Marks: the tags in which the bot notes what it must undo on a group, in case the state branch is lost.

Values use only characters that every service allows in a tag, and stay under 256 of them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final, NamedTuple

from bot.core.model.group import OWNER_TAG, POOL_TAG, Group
from bot.core.values import Value, digest

PREFIX: Final = "poolwarden-"
CHANGE_TAG: Final = PREFIX + "change"
SURGE_TAG: Final = PREFIX + "surge"
MIN_TAG: Final = PREFIX + "min"
MAX_TAG: Final = PREFIX + "max"
RAISED_TAG: Final = PREFIX + "raised-min"
REBALANCING_TAG: Final = PREFIX + "rebalancing"
PROTECTED_TAG: Final = PREFIX + "protected-"
PREDECESSOR_TAG: Final = PREFIX + "predecessor"
SIZES_TAG: Final = PREFIX + "sizes"

DIGESTS_PER_TAG: Final = 30
MOST_PROTECTED: Final = 10 * DIGESTS_PER_TAG

PAUSED: Final = "paused"
PAUSED_UNEVEN: Final = "paused-uneven"
"""The zones were uneven already, so the cloud can't even them out and the bot needn't try."""


class MovedBound(NamedTuple):
    """A min or max that the bot has moved for the length of a change."""

    original: int
    furthest: int

    def covers(self, bound: int) -> bool:
        return min(self) <= bound <= max(self)


class Sizes(NamedTuple):
    """A pool's sizes when its replacement began."""

    nodes: int
    min: int | None
    max: int | None


@dataclass(frozen=True, slots=True)
class Marks:
    aims: frozenset[str] = frozenset()
    """A digest of each field and value that is being rolled out."""
    surge: int = 0
    """Nodes borrowed on top of the count; negative for nodes owed."""
    min: MovedBound | None = None
    max: MovedBound | None = None
    rebalancing: str | None = None
    protected: frozenset[str] = frozenset()
    """Digests of the nodes that the bot protected."""
    predecessor: str | None = None
    sizes: Sizes | None = None
    count: int | None = None
    """The count of which `surge` is a part, so that a later decrease can be seen."""
    raised: MovedBound | None = None
    """The min that the bot has raised for a moment, to grow the group."""

    def is_raised(self, group: Group) -> bool:
        return self.raised is not None and group.min == self.raised.furthest

    def original_min(self, group: Group) -> int | None:
        return original_bound(
            self.raised.original if self.raised and self.is_raised(group) else group.min, self.min
        )

    @property
    def guarded(self) -> bool:
        """Whether a change has left anything on the group that must be undone."""
        return bool(self.aims or self.surge or self.min or self.max or self.rebalancing or self.protected)

    def tags(self, pool: str, owner: str) -> dict[str, str]:
        protected = sorted(self.protected)
        tags = {
            POOL_TAG: pool,
            OWNER_TAG: owner,
            CHANGE_TAG: " ".join(sorted(self.aims)[:DIGESTS_PER_TAG]),
            SURGE_TAG: surge_note(self.surge, self.count),
            RAISED_TAG: _joined(self.raised),
            MIN_TAG: _joined(self.min),
            MAX_TAG: _joined(self.max),
            REBALANCING_TAG: self.rebalancing,
            PREDECESSOR_TAG: self.predecessor,
            SIZES_TAG: _joined(self.sizes),
        }
        for number, start in enumerate(range(0, len(protected), DIGESTS_PER_TAG), 1):
            tags[f"{PROTECTED_TAG}{number}"] = " ".join(protected[start : start + DIGESTS_PER_TAG])
        return {key: value for key, value in tags.items() if value}


_NO_MARKS: Final = Marks()


def read_marks(group: Group, owner: str, *, fixed_count: bool = False) -> Marks:
    tags = group.tags
    if tags.get(OWNER_TAG) != owner:
        return _NO_MARKS
    protected = (value.split() for key, value in tags.items() if key.startswith(PROTECTED_TAG))
    raised = _moved_bound(tags.get(RAISED_TAG, ""))
    surge = _settled_surge(group, fixed_count, raised)
    if raised and group.min != raised.furthest:
        raised = None  # Else the same min, set later by someone else, would pass for the bot's.
    return Marks(
        aims=frozenset(tags.get(CHANGE_TAG, "").split()),
        surge=surge,
        min=_moved_bound(tags.get(MIN_TAG, "")),
        max=_moved_bound(tags.get(MAX_TAG, "")),
        rebalancing=tags.get(REBALANCING_TAG),
        protected=frozenset(item for items in protected for item in items),
        predecessor=tags.get(PREDECESSOR_TAG),
        sizes=_sizes(tags.get(SIZES_TAG, "")),
        count=group.count if surge > 0 else None,
        raised=raised,
    )


def tag_edits(group: Group, wanted: Mapping[str, str]) -> dict[str, str | None]:
    """What makes the bot's own tags equal to `wanted`."""
    surplus = {key: None for key in group.tags if key not in wanted and _is_mark(key)}
    return {key: value for key, value in wanted.items() if group.tags.get(key) != value} | surplus


def original_bound(bound: int | None, moved: MovedBound | None) -> int | None:
    """The bound as it would be without the bot. One that someone has moved since is theirs."""
    return moved.original if moved and bound is not None and moved.covers(bound) else bound


def aim_digest(field: str, value: Value) -> str:
    return digest(field, value)


@lru_cache(maxsize=4096)
def node_digest(node_id: str) -> str:
    return digest(node_id)


# A count and a tag can't always change in one call. So the surge tag is written first, with the surge both
# before and after the change. The next read tells from the count and the nodes which of them holds.


def surge_note(surge: int, count: int | None = None) -> str | None:
    if surge > 0 and count is not None:
        return f"{surge} of:{count}"
    return str(surge) if surge else None


def resize_note(surge: int, count: int, surge_after: int) -> str:
    return f"{surge} at:{count}:{surge_after}"


def removal_note(surge: int, count: int, nodes: Sequence[str]) -> str:
    return f"{surge} from:{count} " + " ".join(node_digest(node) for node in nodes)


def _settled_surge(group: Group, fixed_count: bool, raised: MovedBound | None) -> int:
    note, count = group.tags.get(SURGE_TAG, ""), group.count or 0
    if resize := re.fullmatch(r"(-?\d{1,6}) at:(\d{1,6}):(-?\d{1,6})", note):
        before, asked, after = map(int, resize.groups())
        # An autoscaler may set the very count that the bot was about to, but it never raises the min.
        proved = raised is not None and group.min == raised.furthest == asked
        if count == asked and (fixed_count or proved or after <= before):
            return after
        return _less_decrease(before, asked - (after - before), group)
    if removal := re.fullmatch(r"(-?\d{1,6}) from:(\d{1,6}) (.*)", note):
        gone = len(set(removal[3].split()) - {node_digest(node.id) for node in group.present})
        dropped = int(removal[2]) - count
        # A node that died by itself is gone without lowering the count, so it returned no surge. That
        # can be told only if no autoscaler changes the count.
        returned = min(gone, dropped) if fixed_count and dropped >= 0 else gone
        return _less_decrease(int(removal[1]) - returned, int(removal[2]) - returned, group)
    if settled := re.fullmatch(r"(-?\d{1,6})(?: of:(\d{1,6}))?", note):
        return _less_decrease(int(settled[1]), int(settled[2] or 0), group)
    return 0


def _less_decrease(surge: int, expected: int, group: Group) -> int:
    """A decrease that someone else has made comes out of the surge, which is never given back twice."""
    decrease = max(0, expected - group.count) if group.count is not None else 0
    return max(0, surge - decrease) if surge > 0 else surge


def own_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Empty unless a change has left more than the pool's name and owner."""
    if not any(map(_is_mark, tags)):
        return {}
    return {key: value for key, value in tags.items() if _is_mark(key) or key in (POOL_TAG, OWNER_TAG)}


def _is_mark(key: str) -> bool:
    fixed = (CHANGE_TAG, SURGE_TAG, MIN_TAG, MAX_TAG, REBALANCING_TAG, PREDECESSOR_TAG, SIZES_TAG)
    return key in (*fixed, RAISED_TAG) or key.startswith(PROTECTED_TAG)


def _joined(numbers: Iterable[int | None] | None) -> str | None:
    return ":".join("" if number is None else str(number) for number in numbers) if numbers else None


def _moved_bound(text: str) -> MovedBound | None:
    match = re.fullmatch(r"(\d{1,9}):(\d{1,9})", text)
    return MovedBound(int(match[1]), int(match[2])) if match else None


def _sizes(text: str) -> Sizes | None:
    match = re.fullmatch(r"(\d{1,9}):(\d{0,9}):(\d{0,9})", text)
    if not match:
        return None
    return Sizes(int(match[1]), int(match[2]) if match[2] else None, int(match[3]) if match[3] else None)
