"""`plan --unmanaged`: the groups in the specs' locations that no pool names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Final

from bot.app.adoption import alias_of, may_be, possibly_bound, spelled
from bot.app.listing import Listings, failures_in, groups_in, list_groups
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog, Problem
from bot.core.model.group import OWNER_TAG, POOL_TAG, Group
from bot.core.model.outcome import Outcome, Unmanaged, UnmanagedGroup
from bot.core.model.pool import Location, Pool
from bot.core.model.state import State
from bot.core.observed.binding import query_for, replacements_under_way
from bot.core.observed.marks import PREDECESSOR_TAG
from bot.core.ports.cloud import Matches, Query
from bot.core.ports.specs import Tree
from bot.core.text import listed
from bot.engine.wiring import Ports
from bot.specs.limits import MAX_FILE_BYTES

_NOWHERE: Final = "No pool gives a location to search for unmanaged groups."


def with_unmanaged(
    outcome: Outcome,
    ports: Ports,
    tree: Tree,
    catalog: Catalog,
    state: State,
    default_owner: str,
    selected: Collection[str],
) -> Outcome:
    """Looks in the locations of the `selected` pools, or of all. Every pool's groups count as managed."""
    owner = catalog.settings.owner or default_owner
    listings = list_groups(
        ports, (pool.location for pool in catalog.pools if not selected or pool.name in selected)
    )
    groups, broken = groups_in(listings), _BrokenSpecs(tree, catalog)
    managed = {group.id for group in _managed(catalog.pools, listings, groups, owner, state)}
    rest = [group for group in groups if group.id not in managed and not broken.may_name(group)]
    found = [_described(group, owner) for group in rest]
    errors = [Problem(failure) for failure in failures_in(listings)]
    unmanaged = Unmanaged(
        tuple(sorted(found, key=lambda group: (str(group.location), group.name))),
        complete=bool(listings) and not (errors or catalog.problems),
    )
    notes = (*outcome.notes, *broken.notes(), *(() if listings else [_NOWHERE]))
    return replace(outcome, unmanaged=unmanaged, errors=(*outcome.errors, *errors), notes=notes)


def _described(group: Group, owner: str) -> UnmanagedGroup:
    holder = group.tags.get(OWNER_TAG)
    return UnmanagedGroup(
        group.name, group.location, len(group.present), None if holder == owner else holder, group.controller
    )


def _managed(
    pools: Sequence[Pool], listings: Listings, groups: Sequence[Group], owner: str, state: State
) -> Iterator[Group]:
    """Binds each pool as a pass would, but to what is listed already."""
    replacing = replacements_under_way(state)
    indexes: dict[Location, _Index] = {}
    for pool in pools:
        at = pool.location
        if at not in indexes:
            # Only its own listing says which account a spec that names none is in.
            own = listings.get(at)
            nearby = groups if own is None or isinstance(own, PoolwardenError) else own
            indexes[at] = _Index(at, nearby)
        query = query_for(pool, replacing.get((at, pool.cloud_name or ""), ()))
        for matches in indexes[at].matches(query):
            yield from possibly_bound(pool, matches, owner, state)


class _Index:
    """The groups that may be at one location, by account and by each name that could lead to them."""

    def __init__(self, location: Location, groups: Iterable[Group]) -> None:
        self._groups: defaultdict[str, list[Group]] = defaultdict(list)
        for group in groups:
            if may_be(group.location, location):
                for name in {name.casefold() for name in _names(group)}:
                    self._groups[name].append(group)

    def matches(self, query: Query) -> Iterator[Matches]:
        """One for each account that has any."""
        names = (*query.names, query.pool)
        found = {group.id: group for name in names for group in self._groups.get(name.casefold(), ())}
        for account in {group.location.account for group in found.values()}:
            here = [group for group in found.values() if group.location.account == account]
            by_name = {spelled(group.name, query.location): group for group in here}
            yield Matches(
                {
                    name: group
                    for name in query.names
                    if (group := by_name.get(spelled(name, query.location)))
                },
                tuple(group for group in here if group.tags.get(POOL_TAG) == query.pool),
                tuple(group for group in here if (alias_of(group) or "").lower() == query.pool.lower()),
            )


def _names(group: Group) -> Iterator[str]:
    yield from filter(None, (group.name, group.tags.get(POOL_TAG), alias_of(group)))


class _BrokenSpecs:
    """A spec that can't be understood may mean any group whose name is in its text."""

    def __init__(self, tree: Tree, catalog: Catalog) -> None:
        files = {problem.file for problem in catalog.problems if problem.file}
        self._files = sorted(file for file in files if file.split("/")[0] == "pools")
        texts = {file: _text_of(tree, file) for file in self._files}
        self._unread = [file for file, text in texts.items() if text is None]
        self._text = "\n".join(filter(None, texts.values())).casefold()

    def may_name(self, group: Group) -> bool:
        names = filter(None, (*_names(group), group.tags.get(PREDECESSOR_TAG)))
        return any(
            name in self._text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", self._text)
            for name in map(str.casefold, names)
        )

    def notes(self) -> Iterator[str]:
        if self._files:
            yield (
                f"Fix {listed(self._files)} for a whole list of unmanaged groups: a broken spec's "
                "location isn't searched, and any group that its file mentions is left out."
            )
        if self._unread:
            yield f"{listed(self._unread)} can't be read, and may name a group that is listed as unmanaged."


def _text_of(tree: Tree, file: str) -> str | None:
    entry = tree.entry(file)
    if entry is None or not entry.regular or entry.size > MAX_FILE_BYTES:
        return None
    try:
        # Without its zero bytes, UTF-16 reads well enough to find a name.
        return tree.read([file])[file].replace(b"\0", b"").decode(errors="replace")
    except PoolwardenError:
        return None
