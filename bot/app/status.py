"""`status`: where each pool stands, from Git alone."""

from collections.abc import Collection, Mapping

from bot.app.stored_root import matching, stored_root
from bot.core.model.hold_edits import unexpired
from bot.core.ports.clock import Clock
from bot.core.status.standing import Standing, pool_names, standing


def run_status(
    repo: str, root: str, *, pools: Collection[str], clock: Clock, select: Mapping[str, str] | None = None
) -> Standing:
    """No `pools` means all."""
    with stored_root(repo, root, clock) as stored:
        state, catalog, now = stored.view.state(), stored.catalog, clock.now()
        holds = unexpired(stored.view.holds(), now)
        pools = stored.select(pools, select) if select else pools
    names = pool_names(catalog, state, holds)
    return standing(catalog, state, holds, matching(pools, names) if pools else names, now)
