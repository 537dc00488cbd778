"""Lists a pool's effective values, each with the file and line that gave it."""

from collections.abc import Iterator, Mapping

from bot.core.durations import format_duration
from bot.core.model.explanation import ExplainedValue
from bot.core.model.images import DEFAULT_MIN_AGE
from bot.core.model.pool import Amount, Pool, Rollout, Source
from bot.core.model.providers import PROVIDERS
from bot.core.values import Value
from bot.specs.gate_schema import GateSpec
from bot.specs.inheritance import LayeredDocument
from bot.specs.merging import holds
from bot.specs.policies import DEFAULT_POLICY
from bot.specs.pool_schema import PoolSpec, RolloutDefaults
from bot.specs.section import Section

_Path = tuple[str, ...]
_NOT_SHOWN = frozenset({"apiVersion", "kind", "name"})


def explained_values(pool: Pool, document: LayeredDocument) -> list[ExplainedValue]:
    """`document` is that of `pool`, and so is valid."""
    values = []
    for path, value in _written(PoolSpec.model_validate(document.data), ()):
        own = Source(pool.source.file, document.line(*path))
        values.append(ExplainedValue(".".join(path), value, document.inherited_from(*path) or own))
    values += (
        ExplainedValue(".".join(path), _as_written(value))
        for path, value in _built_in(pool)
        if not holds(document.data, path)
    )
    order = [field.alias for field in PoolSpec.model_fields.values()]
    shown = (each for each in values if each.key not in _NOT_SHOWN)
    return sorted(shown, key=lambda each: order.index(each.key.partition(".")[0]))


def _written(section: Section, path: _Path) -> Iterator[tuple[_Path, Value]]:
    for name, field in type(section).model_fields.items():
        value, inner = getattr(section, name), (*path, field.alias or name)
        if name not in section.model_fields_set or value is None:
            continue
        if isinstance(value, Section):
            yield from _written(value, inner)
        elif not isinstance(value, dict):
            yield inner, _as_written(value)
        elif value or name == "settings":  # Even empty, it lets the group be created.
            yield from _leaves(value, inner)


def _leaves(value: Value, path: _Path) -> Iterator[tuple[_Path, Value]]:
    if isinstance(value, Mapping) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, value


def _as_written(value: Value) -> Value:
    if isinstance(value, tuple):
        return [_as_written(item) for item in value]
    if isinstance(value, GateSpec):
        gate = value.to_gate()
        return {gate.kind.value: gate.target}
    if isinstance(value, Amount):
        return str(value) if value.percent else value.number
    return format_duration(value) if isinstance(value, float) else value


def _built_in(pool: Pool) -> Iterator[tuple[_Path, Value]]:
    yield from (((key,), None) for key in ("sku", "subnets", "image", "count"))
    if pool.image_updates:
        yield ("imageUpdates", "minAge"), DEFAULT_MIN_AGE
    yield ("policy",), DEFAULT_POLICY
    is_replaced = PROVIDERS[pool.location.provider].temporary_name is not None
    rollout = Rollout(Amount(100, percent=True) if is_replaced else Amount(1))
    for name, field in RolloutDefaults.model_fields.items():
        value = getattr(rollout if hasattr(rollout, name) else rollout.drain_rules, name)
        yield ("rollout", field.alias or name), float(value) if type(value) is int else value
    yield ("retire",), False
