"""Turns drafts into pools: applies defaults, policies and templates, and rejects duplicates."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.model.catalog import Problem
from bot.core.model.labels import matches
from bot.core.model.pool import Pool, Source
from bot.core.model.providers import group_identity
from bot.core.model.stages import Stage
from bot.core.text import listed
from bot.core.values import Value
from bot.specs.document import Fault
from bot.specs.inheritance import inherited_error
from bot.specs.new_names import contested_names
from bot.specs.policies import DEFAULT_POLICY, PolicyIndex
from bot.specs.pool_files import Draft, merged_rollout
from bot.specs.pool_rules import gate_violation
from bot.specs.settings_schema import Defaults

_NO_DEFAULTS = Defaults.model_construct()


@dataclass(frozen=True, slots=True)
class PoolResolver:
    defaults: Defaults | None
    """None if the settings file is broken."""
    policies: PolicyIndex
    templates: Mapping[str, Mapping[str, Value] | Problem]
    stages: Sequence[Stage] = ()
    gates_place: Source | None = None
    """Of the gates in `defaults`."""

    def pools(self, drafts: Sequence[Draft]) -> tuple[list[Pool], list[Problem]]:
        duplicates = _duplicates(drafts)
        pools, problems = [], []
        for index, draft in enumerate(drafts):
            faults = [*draft.faults, *duplicates.get(index, ())]
            pool = draft.pool and self._complete(draft, draft.pool, faults)
            if pool and not faults:
                pools.append(pool)
            problems += [
                Problem(fault.message, draft.source.file, fault.line, draft.name) for fault in faults
            ]
        return sorted(pools, key=lambda pool: pool.name), problems

    def _complete(self, draft: Draft, pool: Pool, faults: list[Fault]) -> Pool:
        """The pool with its defaults, policy and template. Errors are appended to `faults`."""
        changes: dict[str, Value] = {}
        if draft.template:
            template = changes["blueprint"] = self.templates[draft.template]
            if isinstance(template, Problem):
                faults.append(draft.fault(("azure", "template"), f"azure.template: {template}"))
        if self.defaults is None:
            faults.append(Fault(pool.source.line, f"pool {pool.name!r} waits on the settings file; fix that"))
            return pool
        defaults = self.defaults if draft.inherited is None else _NO_DEFAULTS
        try:
            changes["policy"] = self.policies.find(draft.policy or defaults.policy or DEFAULT_POLICY).name
        except ValueError as error:
            faults.append(draft.fault(("policy",), f"pool {pool.name!r}: {error}"))
        try:
            if draft.rollout or defaults.rollout:
                rollout = changes["rollout"] = merged_rollout(draft.rollout, defaults)
                # The pool's own gates have been checked, so these are the settings'.
                for message in filter(None, (gate_violation(gate, pool.location) for gate in rollout.gates)):
                    message = f"defaults.rollout.gates: {message}"
                    place = self.gates_place
                    faults.append(
                        Fault(pool.source.line, inherited_error(place, message) if place else message)
                    )
        except ValueError as error:
            faults.append(draft.fault(("rollout", "maxSurge"), str(error)))
        if pool.context is None and defaults.cluster:
            changes["context"] = defaults.cluster.context
        if stages := [stage.name for stage in self.stages if matches(stage.select, pool.labels)]:
            changes["stage"] = stages[0]
            if len(stages) > 1:
                message = f"pool {pool.name!r} is in the stages {listed(stages)}, and may be in only one"
                faults.append(Fault(pool.source.line, f"{message}; change its labels, or their select"))
        return replace(pool, **changes)


def _duplicates(drafts: Sequence[Draft]) -> dict[int, list[Fault]]:
    """Faults by draft index. Pools that share a name or a group are all in error: any may be the mistake."""
    faults = defaultdict(list)
    for index, other in _sharing(drafts, lambda draft: draft.name and draft.name.casefold()):
        place = f"{other.source.file}:{other.line('name')}"
        message = f"name: {other.name!r} is also the name of the pool at {place}; rename one"
        faults[index].append(Fault(drafts[index].line("name"), message))
    for index, other in _sharing(drafts, _group):
        place = f"{other.source.file}:{other.line('cloudName')}"
        message = f"cloudName: pool {other.name!r} at {place} names the same group; correct or remove one"
        faults[index].append(Fault(drafts[index].line("cloudName"), message))
    for index, fault in contested_names(drafts):
        faults[index].append(fault)
    return faults


def _sharing(drafts: Sequence[Draft], key: Callable[[Draft], Hashable]) -> Iterator[tuple[int, Draft]]:
    """The index of each draft that shares its key, with one of those that it shares it with."""
    holders = defaultdict(list)
    for index, draft in enumerate(drafts):
        if held := key(draft):
            holders[held].append(index)
    for indexes in holders.values():
        if len(indexes) > 1:
            yield indexes[0], drafts[indexes[1]]
            yield from ((index, drafts[indexes[0]]) for index in indexes[1:])


def _group(draft: Draft) -> Hashable:
    if draft.pool is None or draft.pool.cloud_name is None:
        return None
    return group_identity(draft.pool.location, draft.pool.cloud_name)
