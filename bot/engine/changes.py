"""Which pools a change to the files touches, directly or through Defaults, a policy or a setting."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.core.model.catalog import Catalog
from bot.core.model.fields import RETIRE
from bot.core.model.labels import selector_text
from bot.core.model.pool import Pool, Source
from bot.core.model.providers import CREATE_AS, PROVIDERS, is_same_name, scope_of
from bot.core.values import digest

_NOWHERE = Source("", 0)


@dataclass(frozen=True, slots=True)
class ChangedPools:
    edited: frozenset[str]
    """New, different or newly broken."""
    removed: frozenset[str]
    lost: frozenset[str]
    """Gone while some file can't be read, so perhaps not on purpose."""


def changed_pools(before: Catalog, after: Catalog) -> ChangedPools:
    """Comments, layout, labels, stages and the file that gives a value count for nothing."""
    old, new = _definitions(before), _definitions(after)
    edited = frozenset(name for name, definition in new.items() if old.get(name) != definition)
    gone = frozenset(old.keys() - new.keys())
    if any(problem.file and not problem.pool for problem in after.problems):
        return ChangedPools(edited, frozenset(), gone)
    return ChangedPools(edited, gone, frozenset())


def restaged_pools(before: Catalog, after: Catalog) -> dict[str, str]:
    """Those whose labels or place among the stages differ, each with a sentence that says how.

    That asks nothing of the cloud, so `changed_pools` leaves it out.
    """
    old, changes = {pool.name: pool for pool in before.pools}, {}
    old_stages, new_stages = _stage_rules(before), _stage_rules(after)
    for pool in after.pools:
        if (was := old.get(pool.name)) is None:
            continue
        if was.stage != pool.stage:
            changes[pool.name] = f"It moves from {_stage(was)} to {_stage(pool)}."
        elif old_stages.get(was.stage) != new_stages.get(pool.stage):
            changes[pool.name] = f"The soak, approval or place in the order of {_stage(pool)} changes."
        elif was.labels != pool.labels:
            changes[pool.name] = f"Its labels become: {selector_text(pool.labels) or 'none'}."
    return changes


def _stage(pool: Pool) -> str:
    return f"stage {pool.stage}" if pool.stage else "no stage"


def _stage_rules(catalog: Catalog) -> dict[str | None, object]:
    stages = catalog.settings.stages
    return {
        stage.name: (stage.soak, stage.approval, [earlier.name for earlier in stages[:index]])
        for index, stage in enumerate(stages)
    }


def field_digests(pool: Pool | None) -> dict[str, str]:
    if pool is None:
        return {}
    values = pool.values() | ({RETIRE: True} if pool.retire else {})
    return {name: digest(value) for name, value in values.items()}


def blueprint_digests(pool: Pool | None) -> dict[str, str]:
    """For each key that it has and that is only used to create its group."""
    if pool is None:
        return {}
    values = {PROVIDERS[pool.location.provider].blueprint_key: pool.blueprint, CREATE_AS: pool.create_as}
    return {key: digest(value) for key, value in values.items() if key and value}


def changed_blueprints(before: Catalog, after: Catalog) -> dict[str, dict[str, str]]:
    """Of each pool that stays where it is, the `blueprint_digests` that have changed."""
    old = {pool.name: pool for pool in before.pools}
    return {
        pool.name: digests
        for pool in after.pools
        if (was := old.get(pool.name))
        and (was.blueprint, was.create_as) != (pool.blueprint, pool.create_as)
        and scope_of(was.location) == scope_of(pool.location)
        and (digests := _changed_digests(was, pool))
    }


def _changed_digests(was: Pool, pool: Pool) -> dict[str, str]:
    holding = blueprint_digests(was)
    if pool.create_as and is_same_name(pool.location, pool.create_as, pool.cloud_name):
        holding[CREATE_AS] = digest(pool.create_as)
    return {key: value for key, value in blueprint_digests(pool).items() if holding.get(key) != value}


def _definitions(catalog: Catalog) -> Mapping[str, object]:
    """By pool: everything that governs it, or what is wrong with it."""
    faults: dict[str, list[str]] = {}
    for problem in catalog.problems:
        if problem.pool:
            faults.setdefault(problem.pool, []).append(problem.message)
    settings = catalog.settings
    sound = {
        pool.name: (
            replace(pool, source=_NOWHERE, labels={}, stage=None),
            catalog.policies[pool.policy],
            settings.owner,
            settings.max_deletions_per_pass if pool.retire else None,
        )
        for pool in catalog.pools
    }
    return {**faults, **sound}
