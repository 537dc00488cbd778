"""Which discovered groups become pools, and under what names."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Final

from bot.core.errors import PoolwardenError
from bot.core.model.group import OWNER_TAG, POOL_TAG, Group
from bot.core.model.pool import Location, Pool, Provider
from bot.core.model.providers import PROVIDERS, scope_of
from bot.core.model.state import State
from bot.core.observed.binding import bind, query_for
from bot.core.observed.marks import PREDECESSOR_TAG, read_marks
from bot.core.ports.cloud import Matches
from bot.engine.pools.observer import Observer
from bot.specs import scalars

_LONGEST_STEM: Final = 56
_LONGEST_SUFFIX: Final = 36
# Git on Windows can't check out a file of such a name.
_DEVICE: Final = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@dataclass(frozen=True, slots=True)
class GroupFilter:
    names: Sequence[str]
    """Shell patterns, of which one must match."""
    tags: Sequence[str]
    """KEY or KEY=VALUE, all of which must match."""

    def matches(self, group: Group) -> bool:
        named = any(fnmatchcase(group.name.casefold(), pattern.casefold()) for pattern in self.names)
        return (named or not self.names) and all(_has_tag(group, tag) for tag in self.tags)


def _has_tag(group: Group, tag: str) -> bool:
    key, equals, wanted = tag.partition("=")
    values = _tag_values(group, key)
    return wanted in values if equals else bool(values)


def _tag_values(group: Group, key: str) -> list[str]:
    return [value for name, value in group.tags.items() if name.casefold() == key.casefold()]


def pools_by_group(
    groups: Sequence[Group], pools: Sequence[Pool], observer: Observer, owner: str
) -> dict[str, str]:
    """The pool that already means each group, by the group's id. Only pools in the same places are read."""
    places = {group.location for group in groups}
    near = {each for each in {pool.location for pool in pools} if any(may_be(each, one) for one in places)}
    nearby = [pool for pool in pools if pool.location in near]
    return {
        group.id: pool.name
        for pool, matches in zip(nearby, observer.find_groups(nearby), strict=True)
        for group in _meant_by(pool, matches, groups, owner)
    }


def _meant_by(
    pool: Pool, matches: Matches | PoolwardenError, groups: Sequence[Group], owner: str
) -> Sequence[Group]:
    """Where a pass would fail to tell, every group that the pool might mean."""
    if isinstance(matches, PoolwardenError):
        names = {name.casefold() for name in query_for(pool).names}
        here = [group for group in groups if may_be(group.location, pool.location)]
        return [
            group for group in here if group.name.casefold() in names or group.tags.get(POOL_TAG) == pool.name
        ]
    tagged = [group for group in matches.tagged if group.tags.get(OWNER_TAG) == owner]
    return [*possibly_bound(pool, matches, owner, State()), *tagged]


def possibly_bound(pool: Pool, matches: Matches, owner: str, state: State) -> Sequence[Group]:
    """The pool's groups. Where a pass would refuse to choose, all that it would choose from."""
    try:
        return bind(pool, matches, owner, state).groups
    except PoolwardenError:
        tagged = (group for group in matches.tagged if group.tags.get(OWNER_TAG, owner) == owner)
        return [*matches.named.values(), *matches.aliased, *tagged]


def may_be(one: Location, other: Location) -> bool:
    """Whether the two could be the same place: one that names no account could be in any."""
    return _place(one) == _place(other) and len({_account(one), _account(other)} - {None}) < 2


def spelled(name: str, location: Location) -> str:
    """Equal for two names that the location's cloud takes for one."""
    return name.casefold() if PROVIDERS[location.provider].names_ignore_case else name


def _place(location: Location) -> str:
    """Without the account, which a spec needn't name."""
    return "/".join((location.provider, *scope_of(location))).casefold()


def skip_reasons(groups: Sequence[Group], owner: str) -> dict[str, str]:
    """Why a group is not for importing, by its id."""
    predecessors = {(group.location, group.tags.get(PREDECESSOR_TAG)) for group in groups}
    found = {}
    for group in groups:
        if (holder := group.tags.get(OWNER_TAG, owner)) != owner:
            found[group.id] = f"it belongs to the poolwarden owner {holder!r}"
        elif group.deleting:
            found[group.id] = "it is being deleted"
        elif PREDECESSOR_TAG in group.tags:
            found[group.id] = f"it is taking over from {group.tags[PREDECESSOR_TAG]}; let that move finish"
        elif (group.location, group.name) in predecessors:
            found[group.id] = "its nodes are moving to another group; let that move finish"
        elif read_marks(group, owner).guarded:
            found[group.id] = "it is half-way through a change; let a reconcile finish that"
    return found


def pool_names(
    groups: Sequence[Group], in_use: Collection[str], pools: Sequence[Pool] = (), prefix: str = ""
) -> Mapping[str, str]:
    """By the group's id. Groups tagged with a pool's name choose first, then those whose own name will do.

    Namesakes, among the groups or in `pools`, are told apart by where they are.
    """
    stems = {group.id: _stem(group, prefix) for group in groups}
    namesakes: defaultdict[str, set[Location]] = defaultdict(set)
    for group in groups:
        namesakes[stems[group.id].casefold()].add(group.location)
    for pool in pools:
        name = pool.name.casefold()
        namesakes[name].add(pool.location)
        # An earlier import may have told it from its own namesakes already.
        stem = prefix + _slug(pool.cloud_name or name)
        if name.startswith(f"{stem}-"):
            namesakes[stem].add(pool.location)
    taken, names = {name.casefold() for name in in_use}, {}
    for group in sorted(
        groups, key=lambda group: (POOL_TAG not in group.tags, _slug(group.name) != group.name)
    ):
        stem = stems[group.id]
        choices = _pool_names(group, stem, namesakes[stem.casefold()])
        names[group.id] = next(name for name in choices if name.casefold() not in taken)
        taken.add(names[group.id].casefold())
    return names


def _stem(group: Group, prefix: str) -> str:
    with suppress(ValueError):
        tagged = scalars.name(group.tags.get(POOL_TAG))
        return tagged if tagged.startswith(prefix) else scalars.name(prefix + tagged)
    return _slug(prefix + _slug(alias_of(group) or group.name))


def alias_of(group: Group) -> str | None:
    """aks-engine calls a Windows pool's scale set 1234k8s01, and keeps the pool's name in a tag."""
    return (
        next(iter(_tag_values(group, "poolName")), None)
        if group.location.provider is Provider.AZURE
        else None
    )


def _pool_names(group: Group, stem: str, namesakes: Collection[Location]) -> Iterator[str]:
    apart = _what_differs(group.location, namesakes)
    if not apart or group.tags.get(POOL_TAG) == stem:
        yield stem
    suffix = _slug("-".join(apart or scope_of(group.location)[-1:]))[:_LONGEST_SUFFIX].rstrip("-_")
    yield from _numbered(f"{_slug(stem[: _LONGEST_STEM - len(suffix) - 1])}-{suffix}")


def _what_differs(location: Location, others: Collection[Location]) -> list[str]:
    """As few parts of the location as tell it from the others: the account, then the narrowest."""
    found = []
    for part in (_account_part(0), _account_part(-1), *map(_scope_part, (-1, -2))):
        if not (ours := part(location)):
            continue
        # A spec with no account may well be in this one, unless nothing else tells them apart.
        alike = [
            other
            for other in others
            if (part(other) == ours if part(other) else _place(other) != _place(location))
        ]
        if len(alike) < len(others):
            found.append(ours)
        others = alike
    return found


def _account_part(block: int) -> Callable[[Location], str]:
    """A subscription's id is long, and one of its blocks will do."""
    return lambda location: (_account(location) or location.subscription or "").split("-")[block].casefold()


def _scope_part(index: int) -> Callable[[Location], str]:
    return lambda location: ("", *scope_of(location))[index].casefold()


def _account(location: Location) -> str | None:
    return PROVIDERS[location.provider].account(location)


def file_name(pool: str, taken: set[str]) -> str:
    """Adds it to `taken`, which is in lower case because some disks don't tell case apart."""
    stem = f"pool-{pool.lower()}" if _DEVICE.fullmatch(pool.lower()) else pool.lower()
    name = next(f"{each}.yaml" for each in _numbered(stem) if f"{each}.yaml" not in taken)
    taken.add(name)
    return name


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in itertools.count(2))


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", plain).strip("-_")[:_LONGEST_STEM].rstrip("-_") or "pool"
