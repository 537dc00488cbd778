"""Which pools ask, with `createAs`, for a name that another spec has a claim on."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from bot.core.model.pool import Pool
from bot.core.model.providers import CREATE_AS, group_identity
from bot.specs.document import Fault
from bot.specs.pool_files import Draft


def contested_names(drafts: Sequence[Draft]) -> Iterator[tuple[int, Fault]]:
    """By draft index. A pool whose cloudName says that the group is its own is never in error for this."""
    if not any(draft.create_as_line for draft in drafts):
        return
    claims: dict[Hashable, list[Draft]] = defaultdict(list)
    for draft in drafts:
        if pool := draft.pool:
            temporary = getattr(draft.rollout, "temporary_name", None)
            for name in filter(None, (pool.cloud_name or pool.create_as or pool.name, temporary)):
                claims[group_identity(pool.location, name)].append(draft)
    for index, draft in enumerate(drafts):
        if draft.pool and draft.pool.create_as and draft.create_as_line:
            rivals = claims[group_identity(draft.pool.location, draft.pool.create_as)]
            if other := next((each for each in rivals if each is not draft), None):
                place = f"{other.source.file}:{other.source.line}"
                message = f"{CREATE_AS}: pool {other.name!r} at {place} claims that name too; choose another"
                yield index, Fault(draft.create_as_line, message)
        elif draft.pool and not (draft.pool.cloud_name or draft.pool.create_as):
            # Going by its own name, it could take the group that the other has just made.
            rivals = claims[group_identity(draft.pool.location, draft.pool.name)]
            if other := next(
                (each for each in rivals if each.create_as_line and _asks_for(each, draft.pool)), None
            ):
                place = f"{other.source.file}:{other.source.line}"
                message = f"pool {other.name!r} at {place} claims that name too, with {CREATE_AS}"
                yield index, Fault(draft.source.line, f"{message}; rename this pool, or give it a cloudName")


def _asks_for(draft: Draft, pool: Pool) -> bool:
    return draft.pool is not None and (draft.pool.create_as or "").casefold() == pool.name.casefold()
