"""What a plan would undo. Git is the measure: a plan that brings a group to Git's value is no conflict."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from bot.core.compare.drift import named_part
from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, field_named, is_setting, same
from bot.core.model.policy import Action, Policy
from bot.core.model.pool import Pool
from bot.core.observed.marks import PREFIX, own_tags
from bot.core.terraform.advice import advise
from bot.core.terraform.matching import PoolFinder
from bot.core.terraform.model import (
    AUTOSCALER,
    PROCESSES,
    TAGS,
    UNKNOWN,
    Effect,
    Finding,
    GroupChange,
    PlanCheck,
    Reading,
    TerraformGroup,
)
from bot.core.text import listed
from bot.core.values import Value


def check_plan(
    changes: Sequence[GroupChange],
    finder: PoolFinder,
    policies: Mapping[str, Policy],
    stored: Sequence[TerraformGroup] = (),
) -> PlanCheck:
    """`stored` is all the groups of the state, of which a plan made with -target changes only some."""
    kept = {
        pool.name
        for each in changes
        if each.before and not each.deletes
        for pool in finder.naming(each.before)
    }
    conflicts: list[Finding] = []
    observed: list[Finding] = []
    pools, contested = set(), []
    for change in changes:
        for pool, findings in _by_pool(change, finder, kept):
            pools.add(pool.name)
            ours = [each for each in findings if _is_the_bots(each, policies[pool.policy])]
            conflicts += ours
            observed += (each for each in findings if each not in ours)
            if ours:
                contested.append((pool, change, ours))
    groups = [group for change in changes if (group := change.before or change.after)]
    return PlanCheck(
        tuple(conflicts), tuple(observed), tuple(sorted(pools)), advise(contested, [*groups, *stored])
    )


def _is_the_bots(finding: Finding, policy: Policy) -> bool:
    """Where the bot never writes to the cloud, there is no work of its to undo."""
    actions = [policy.drift_action(finding.field)] if finding.field else policy.on_drift.values()
    return policy.on_git_change is Action.APPLY or Action.REVERT in actions


def _by_pool(
    change: GroupChange, finder: PoolFinder, kept: Container[str]
) -> Iterator[tuple[Pool, list[Finding]]]:
    """`kept` names the pools whose groups some resource holds, and goes on holding."""
    before, after = change.before, change.after
    held = finder.naming(before) if before else []
    if before and change.deletes:
        for pool in held:
            effect, verb = (Effect.REPLACE, "replace") if change.creates else (Effect.DELETE, "delete")
            finding = _whole(pool, before, effect, f"would {verb} its group")
            yield pool, [replace(finding, attribute=each) for each in change.causes] or [finding]
        for pool in finder.in_cluster_of(before) if before.is_default_pool else ():
            if pool not in held:
                yield pool, [_whole(pool, before, Effect.DELETE, "would delete its whole cluster")]
    elif before and not change.creates:
        for pool in held:  # With no `after`, Terraform only forgets the group.
            yield pool, _updates(pool, before, after, change.rotations) if after else []
    if after and change.creates:
        for pool in finder.made_again_by(change):
            # A pool of a cluster that is yet to be made is only a namesake of one that exists.
            namesake = pool.name in kept and pool.location.cluster and after.location.cluster is None
            if not (namesake or (change.deletes and pool in held)):
                yield pool, [_whole(pool, after, Effect.CREATE, _making(pool, after, finder))]


def _updates(
    pool: Pool, before: TerraformGroup, after: TerraformGroup, rotations: Sequence[str]
) -> list[Finding]:
    findings = [*_fields(pool, before, after), *_tags(pool, before, after)]
    told = {finding.attribute for finding in findings}
    rotation = _whole(pool, after, Effect.REPLACE, "would delete its group and make it again, with no drain")
    findings += (replace(rotation, attribute=each) for each in rotations if each not in told)
    is_fixed = pool.count is not None and pool.max is None
    if is_fixed and after.scaled and not before.scaled and not any(each.field == COUNT for each in findings):
        message = (
            f"would give it a scaling policy, a schedule or an autoscale setting; Git has count {pool.count}"
        )
        findings.append(replace(_whole(pool, after, Effect.CHANGE, message), field=COUNT))
    return findings


def _has_paused_rebalancing(group: TerraformGroup) -> bool:
    """ignore_tags hides the bot's tags from a plan, which then shows only the process that it suspends."""
    suspended = group.readings[PROCESSES].value if PROCESSES in group.readings else []
    return suspended is not UNKNOWN and "AZRebalance" in suspended


def _making(pool: Pool, group: TerraformGroup, finder: PoolFinder) -> str:
    if pool.cloud_name is None or pool in finder.naming(group):
        return "would make its group again"
    return f"would make its group again, though the pool now has {pool.cloud_name}"


def _whole(pool: Pool, group: TerraformGroup, effect: Effect, message: str) -> Finding:
    return Finding(pool.name, pool.source, group.address, effect, message)


def _fields(pool: Pool, before: TerraformGroup, after: TerraformGroup) -> Iterator[Finding]:
    resumes = _has_paused_rebalancing(before) and not _has_paused_rebalancing(after)
    managed, under_way = pool.values(), resumes or bool(own_tags(before.tags))
    for name, new in after.readings.items():
        old = before.readings.get(name)
        if name == TAGS or not _changes(name, old, new, ranked=after.sku_ranked):
            continue
        if name in managed and (problem := _against_git(name, managed[name], old, new, after.sku_ranked)):
            yield _finding(pool, old, new, problem, name)
        elif name not in managed and (problem := _against_count(pool, name, new)):
            yield _finding(pool, old, new, problem, COUNT)
        elif under_way and (name == PROCESSES or field_named(name).is_size):
            # Even to Git's own value: that takes the surge away, and the cloud picks which nodes go.
            yield _finding(pool, old, new, "would change this in the middle of a rollout", COUNT)
    for name, old in before.readings.items():
        if name in managed and name not in after.readings:
            finding = _finding(pool, None, old, f"would remove what holds its {name}", name)
            yield replace(finding, effect=Effect.DELETE)


def _changes(name: str, old: Reading | None, new: Reading, *, ranked: bool) -> bool:
    if old is None:
        return True
    if new.basis is not None and new.basis == old.basis:
        return False
    return new.value is UNKNOWN or old.value is UNKNOWN or not same(name, old.value, new.value, ranked=ranked)


def _against_git(name: str, git: Value, old: Reading | None, new: Reading, ranked: bool) -> str | None:
    if new.value is UNKNOWN:
        return f"would give {name} a value that the plan doesn't show; Git has {_shown(git)}"
    value = named_part(new.value, git)
    untouched = old is not None and is_setting(name) and same(name, named_part(old.value, git), value)
    if untouched or same(name, git, value, ranked=ranked):
        return None
    return f"would set {name} to {_planned(replace(new, value=value))}; Git has {_shown(git)}"


def _against_count(pool: Pool, name: str, new: Reading) -> str | None:
    """A fixed count manages no bounds, but they must hold it."""
    if pool.count is None or pool.max is not None or new.value is None:
        return None
    if name == AUTOSCALER and new.value:
        return f"would hand count to the autoscaler; Git has {pool.count}"
    if name in (MIN, MAX) and new.value is UNKNOWN:
        return f"would give {name} a value that the plan doesn't show; Git has count {pool.count}"
    if (name == MIN and new.value > pool.count) or (name == MAX and new.value < pool.count):
        return f"would set {name} to {_planned(new)}, which rules out Git's count of {pool.count}"
    return None


def _finding(pool: Pool, old: Reading | None, new: Reading, message: str, field: str) -> Finding:
    """If the group still points at the same resource, it is that one which has changed."""
    elsewhere = old and old.through == new.through and (new.value is not UNKNOWN or field == IMAGE)
    address, path = new.through if elsewhere and new.through else new.attribute
    return Finding(pool.name, pool.source, address, Effect.CHANGE, message, path, field)


def _tags(pool: Pool, before: TerraformGroup, after: TerraformGroup) -> Iterator[Finding]:
    kept = after.tags
    if lost := sorted(
        key for key, value in before.tags.items() if key.startswith(PREFIX) and kept.get(key) != value
    ):
        reading = after.readings[TAGS]
        message = f"{'may' if reading.value is UNKNOWN else 'would'} strip the bot's tags: {listed(lost)}"
        yield Finding(
            pool.name, pool.source, after.address, Effect.STRIP_TAGS, message, reading.attribute.path
        )


def _planned(reading: Reading) -> str:
    return "a sensitive value" if reading.sensitive else _shown(reading.value)


def _shown(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    return "none" if value is None else str(value)
