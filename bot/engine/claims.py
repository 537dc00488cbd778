"""Groups that more than one pool claims, and groups that none does."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from bot.core.binding import Binding
from bot.core.catalog import Catalog
from bot.core.pool import Pool, Source
from bot.core.state import Record


def clashes(catalog: Catalog, bound: Sequence[tuple[Pool, Binding]]) -> list[str | None]:
    """Why each can't have its group, or None. A pool that names it keeps it against one that found it."""
    named = {(pool.location, pool.cloud_name.casefold()): pool for pool in catalog.pools if pool.cloud_name}
    claimants = defaultdict(list)
    for pool, binding in bound:
        for group in binding.groups:
            claimants[group.id].append(pool)

    def clash(pool: Pool, binding: Binding) -> str | None:
        for group in binding.groups:
            # Two specs that name one group are refused on loading; `named` is for those left out of a read.
            naming = pool if pool.cloud_name else named.get((pool.location, group.name.casefold()), pool)
            others = (*claimants[group.id], naming)
            rivals = {other.name for other in others if other.cloud_name or not pool.cloud_name} - {pool.name}
            if rivals:
                names = ", ".join(sorted(rivals))
                return f"{group.name} is also the group of pool {names}. Give each pool its own cloudName."
        return None

    return [clash(pool, binding) for pool, binding in bound]


def unclaimed(
    catalog: Catalog, records: Mapping[str, Record], claimed: Collection[str], unread: Sequence[Pool]
) -> dict[str, Record]:
    """The records of groups that no spec names. What couldn't be read may name them, so doubt keeps one."""
    broken = {problem.pool for problem in catalog.problems}
    if broken - {record.pool for record in records.values()}:
        return {}  # a broken file, or a broken pool under a new name, could mean any of them
    names = broken | {pool.name for pool in unread}
    places = {(pool.location, (pool.cloud_name or "").casefold()) for pool in unread}

    def doubtful(record: Record) -> bool:
        spellings = ("", record.name, *record.former_names)
        return record.pool in names or any((record.location, name.casefold()) in places for name in spellings)

    return {
        group_id: record
        for group_id, record in records.items()
        if not (group_id in claimed or record.retired or doubtful(record))
    }


def stand_in(record: Record) -> Pool:
    """A pool that manages nothing, under which a group's guards can be lifted."""
    context = record.intent.context if record.intent else None
    return Pool(record.pool, record.location, Source("", 0), record.name, context=context)
