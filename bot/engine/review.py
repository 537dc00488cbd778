"""`plan --changed-since`: a plan of only the pools that differ between two trees."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from bot.core.model.catalog import Catalog
from bot.core.model.outcome import Outcome, PoolOutcome
from bot.core.model.state import State
from bot.core.ports.specs import Tree
from bot.engine.changes import changed_blueprints, changed_pools, restaged_pools
from bot.engine.plan import plan_catalog
from bot.engine.pools.details import only_to_create
from bot.engine.wiring import Options, Ports

NOTHING_CHANGED: Final = "No pool is changed."


def plan_changes(
    ports: Ports, earlier: Tree, tree: Tree, state: State, default_owner: str, options: Options
) -> Outcome:
    before, after = ports.specs.load(earlier), ports.specs.load(tree)
    return plan_catalog_changes(ports, before, after, state, default_owner, options)


def plan_catalog_changes(
    ports: Ports, before: Catalog, after: Catalog, state: State, default_owner: str, options: Options
) -> Outcome:
    changed = changed_pools(before, after)
    restaged = restaged_pools(before, after)
    selected, removed = changed.edited.union(restaged), changed.removed
    if asked := options.pools:
        known = {pool.name for pool in after.pools} | {problem.pool for problem in after.problems} | removed
        selected, removed = (selected & asked) | (asked - known), removed & asked
    if selected:
        outcome = plan_catalog(ports, after, state, default_owner, replace(options, pools=selected))
        blueprints = changed_blueprints(before, after)
        pools = (_with_unused_keys(pool, blueprints.get(pool.name, ())) for pool in outcome.pools)
        outcome = replace(outcome, pools=tuple(_with_note(pool, restaged.get(pool.name)) for pool in pools))
    else:  # To `plan`, no selection means every pool.
        errors = tuple(problem for problem in after.problems if problem.pool is None)
        outcome = Outcome(errors=errors, notes=tuple(map(str, after.warnings)))
    notes = [f"Pool {name} is no longer managed. Its group is left as it is." for name in sorted(removed)]
    return replace(outcome, notes=(*outcome.notes, *(notes if notes or selected else [NOTHING_CHANGED])))


def _with_note(pool: PoolOutcome, note: str | None) -> PoolOutcome:
    return replace(pool, notes=(*pool.notes, note)) if note else pool


def _with_unused_keys(pool: PoolOutcome, keys: Iterable[str]) -> PoolOutcome:
    """Comparing with the group doesn't show every such change: Azure never returns customData."""
    for words in map(only_to_create, keys if pool.live is not None else ()):
        if not any(note.startswith(words) for note in pool.notes):
            pool = replace(
                pool, notes=(*pool.notes, f"{words}, so this change doesn't reach {pool.cloud_name}.")
            )
    return pool
