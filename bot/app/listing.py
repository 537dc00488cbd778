"""Lists every group of many locations, side by side. One that fails doesn't lose the others."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Final, TypeAlias

from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.core.model.pool import Location
from bot.core.model.providers import with_account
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
