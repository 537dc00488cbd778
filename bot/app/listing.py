"""Lists every group of many locations, side by side. One that fails doesn't lose the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Final, TypeAlias

from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.core.model.pool import Location, Provider
from bot.core.model.providers import with_account
from bot.core.ports.cloud import Matches, Query
from bot.engine.defects import defects_as_errors
from bot.engine.wiring import Ports

Listings: TypeAlias = Mapping[Location, Sequence[Group] | PoolwardenError]

_AT_ONCE: Final = 8


def list_groups(ports: Ports, locations: Iterable[Location]) -> Listings:
    """Each group's location names its account."""

    def read(location: Location) -> Sequence[Group] | PoolwardenError:
        try:
            with defects_as_errors():
                found = ports.cloud(location.provider).discover(location)
        except PoolwardenError as error:
            return error
        return [replace(group, location=with_account(group.location, group.id)) for group in found]

    ports.progress.phase("Listing the groups")
    distinct = list(dict.fromkeys(locations))
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return dict(zip(distinct, threads.map(read, distinct), strict=True))


def read_again(
    ports: Ports, groups: Sequence[Group], fields: frozenset[str]
) -> dict[str, Group | PoolwardenError | None]:
    """By id, each group with the `on_request` fields that a listing leaves out. None if it has gone.

    Each adapter gets all its queries at once, and batches them by location.
    """
    by_provider: dict[Provider, dict[str, Query]] = defaultdict(dict)
    for group in groups:
        query = Query(group.location, group.name, (group.name,), fields=fields)
        by_provider[group.location.provider][group.id] = query
    found: dict[str, Group | PoolwardenError | None] = {}
    for provider, queries in by_provider.items():
        try:
            with defects_as_errors():
                answers = ports.cloud(provider).observe(list(queries.values()))
        except PoolwardenError as error:
            answers = dict.fromkeys(queries.values(), error)
        found |= {group_id: _named(query, answers[query]) for group_id, query in queries.items()}
    return found


def _named(query: Query, answer: Matches | PoolwardenError) -> Group | PoolwardenError | None:
    if isinstance(answer, PoolwardenError):
        return answer
    group = answer.named.get(query.names[0])
    return group and replace(group, location=query.location)


def groups_in(listings: Listings) -> list[Group]:
    """Each once, as the first location that holds it gave it."""
    groups: dict[str, Group] = {}
    for found in listings.values():
        for group in () if isinstance(found, PoolwardenError) else found:
            groups.setdefault(group.id, group)
    return list(groups.values())


def failures_in(listings: Listings) -> list[str]:
    return [
        f"The groups in {with_account(location, None)} can't be listed: {found}"
        for location, found in listings.items()
        if isinstance(found, PoolwardenError)
    ]
