"""What to change in Terraform so that it leaves the pools' groups to the bot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.core.model.fields import COUNT, MAX, MIN, field_named
from bot.core.model.pool import Pool, Provider
from bot.core.terraform.matching import is_replaceable
from bot.core.terraform.model import (
    AUTOSCALER,
    PROCESSES,
    TAGS,
    Advice,
    Attribute,
    Effect,
    Finding,
    GroupChange,
    TerraformGroup,
)


def advise(
    contested: Sequence[tuple[Pool, GroupChange, Sequence[Finding]]], everything: Sequence[TerraformGroup]
) -> Advice:
    """`everything` is all the groups of the file, which shows whether a block has other instances."""
    ignored: dict[str, set[str]] = defaultdict(set)
    leaving: dict[str, str] = {}
    shared, default_pools = [], []
    for pool, change, findings in contested:
        group = change.before or change.after
        assert group is not None
        written = list(_written(pool, group))
        if all(_can_be_ignored(each, written) for each in findings):
            shared.append(pool)
            default_pools += [pool.name] * group.is_default_pool
            named = [
                Attribute(each.address, each.attribute) for each in findings if each.field and each.attribute
            ]
            for address, path in (*written, *named):
                ignored[address.block].add(path)
        if not group.is_default_pool:
            leaving |= {address.text: address.block for address in group.addresses}
    staying = {
        _source(each.block) for group in everything for each in group.addresses if each.text not in leaving
    }
    return Advice(
        ignore_changes={block: tuple(sorted(paths)) for block, paths in ignored.items()},
        ignore_tags=any(map(_has_ignore_tags, shared)),
        temporary_names=tuple(
            pool.name for pool in shared if is_replaceable(pool.location) and not pool.rollout.temporary_name
        ),
        removed=tuple(dict.fromkeys(block for block in leaving.values() if _source(block) not in staying)),
        state_rm=tuple(address for address, block in leaving.items() if _source(block) in staying),
        default_pools=tuple(default_pools),
    )


def _source(block: str) -> str:
    """Two calls may be of one module, and deleting a block there would destroy the other call's groups."""
    *modules, kind, name = block.split(".")
    return f"{'module.' * bool(modules)}{kind}.{name}"


def _can_be_ignored(finding: Finding, written: Sequence[Attribute]) -> bool:
    """Nothing stops a creation or a deletion, and a replacement may be for a reason of Terraform's own."""
    if finding.effect is Effect.REPLACE:
        return any(each.path == finding.attribute for each in written)
    return finding.effect in (Effect.CHANGE, Effect.STRIP_TAGS) and finding.attribute is not None


def _written(pool: Pool, group: TerraformGroup) -> Iterator[Attribute]:
    """All that the bot may write for this pool, and not only what it has written so far."""
    fields = set(pool.values())
    if any(field_named(name).is_size or field_named(name).replaces_nodes for name in fields):
        fields |= {COUNT, MIN, MAX, AUTOSCALER, PROCESSES}  # A change of nodes moves these for a time.
    if not _has_ignore_tags(pool):
        fields.add(TAGS)
    for name in fields & group.readings.keys():
        reading = group.readings[name]
        if not reading.read_only:
            yield reading.attribute
        yield from (Attribute(reading.attribute.address, path) for path in reading.rivals)


def _has_ignore_tags(pool: Pool) -> bool:
    """The azurerm provider has no such setting."""
    return pool.location.provider in (Provider.AWS, Provider.EKS)
