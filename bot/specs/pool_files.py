"""One file of pools, read without regard to any other, so that the result can be cached."""

import re
from dataclasses import dataclass

from bot.core.model.fields import FIELDS
from bot.core.model.pool import DrainRules, Pool, Rollout, Source
from bot.core.model.providers import CREATE_AS, PROVIDERS
from bot.specs.document import Document, Fault, Unreadable
from bot.specs.encoding import decode
from bot.specs.limits import MAX_POOLS
from bot.specs.location_schema import template_path
from bot.specs.pool_rules import check_pool
from bot.specs.pool_schema import Bounds, PoolSpec, RolloutDefaults
from bot.specs.reading import read_documents
from bot.specs.settings_schema import Defaults

_NAME_LINE = re.compile(r"""^name: +["']?(\w[\w.-]{0,62})["']?[ \t]*(?:#.*|\r)?$""", re.MULTILINE | re.ASCII)
_CITED_KEYS = (("name",), ("cloudName",), ("policy",), ("rollout", "maxSurge"), ("azure", "template"))
_NO_PROGRESS = "rollout: maxSurge and maxUnavailable are both 0, so no node could be replaced; raise one"


@dataclass(frozen=True, slots=True)
class Draft:
    """A document under pools/, before defaults, its policy and the other pools are taken into account."""

    source: Source
    name: str | None
    faults: tuple[Fault, ...] = ()
    pool: Pool | None = None
    """None if there are faults."""
    rollout: RolloutDefaults | None = None
    policy: str | None = None
    kind: str | None = None
    """As written, in lower case."""
    template: str | None = None
    lines: tuple[int, ...] = ()
    create_as_line: int | None = None
    """Set if the pool is still to be given a group of that name."""

    def line(self, *path: str) -> int:
        return self.lines[_CITED_KEYS.index(path)] if self.lines else self.source.line


def read_pool_file(path: str, content: bytes) -> list[Draft]:
    try:
        documents = read_documents(content)
    except Unreadable as error:
        return _pools_in_error(path, content, error)
    if len(documents) > MAX_POOLS:
        raise Unreadable(
            f"this file has more than {MAX_POOLS:,} documents; split the pools over several roots"
        )
    return [_draft(path, document) for document in documents]


def _pools_in_error(path: str, content: bytes, error: Unreadable) -> list[Draft]:
    """Puts in error each pool whose name can still be made out, so that none looks removed."""
    try:
        text, _ = decode(content)
    except Unreadable:
        text = content.decode(errors="replace")
    names = list(dict.fromkeys(_NAME_LINE.findall(text)))
    if not names:
        raise error
    line = error.line or 1
    others = [f"pool {name!r} is in a file that can't be read; fix this line" for name in names[1:]]
    return [
        Draft(Source(path, line), name, (Fault(line, message),), kind="pool")
        for name, message in zip(names, [str(error), *others], strict=True)
    ]


def _draft(path: str, document: Document) -> Draft:
    source = Source(path, document.line())
    kind = (document.peek("kind") or "").lower()
    name = document.peek("name")
    if kind == "policy":
        fault = Fault(document.line("kind"), "a Policy has no effect under pools/; move it to policies/")
        return Draft(source, name, (fault,), kind=kind)
    spec, faults = check_pool(document)
    template = document.peek("azure", "template")
    pool = _pool(spec, source) if spec else None
    is_new = pool and pool.create_as and not pool.cloud_name
    return Draft(
        source,
        name if name and name.isprintable() and len(name) <= 253 else None,
        tuple(faults),
        pool=pool,
        rollout=spec.rollout if spec else None,
        policy=spec.policy if spec else None,
        kind=kind,
        template=template and template_path(template),
        lines=tuple(document.line(*key) for key in _CITED_KEYS),
        create_as_line=document.line(pool.location.provider, CREATE_AS) if pool and is_new else None,
    )


def _pool(spec: PoolSpec, source: Source) -> Pool:
    (block,) = spec.blocks()
    location = block.location()
    count = spec.count
    spelling = str.lower if PROVIDERS[location.provider].lower_case_values else str
    others = (name for name, field in FIELDS.items() if field.attribute is None)
    return Pool(
        name=spec.name,
        location=location,
        source=source,
        cloud_name=spec.cloud_name,
        sku=spec.sku and tuple(map(spelling, spec.sku)),
        subnets=spec.subnets and tuple(map(spelling, spec.subnets)),
        count=count.desired if isinstance(count, Bounds) else count,
        min=count.min if isinstance(count, Bounds) else None,
        max=count.max if isinstance(count, Bounds) else None,
        settings=spec.service_settings(),
        blueprint=block.blueprint(),
        context=spec.cluster.context if spec.cluster else None,
        retire=spec.retire,
        create_as=block.create_as,
        extra={name: spelling(value) for name in others if (value := getattr(spec, name, None)) is not None},
        image_updates=spec.image_updates.to_updates() if spec.image_updates else None,
        labels=spec.labels,
    )


def merged_rollout(own: RolloutDefaults | None, defaults: Defaults) -> Rollout:
    """Key by key. Raises ValueError if the result could never replace a node."""
    layers = filter(None, (defaults.rollout, own))
    keys = {key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
    keys["gates"] = tuple(dict.fromkeys(gate.to_gate() for gate in keys.get("gates", ())))
    rules = DrainRules(keys.pop("delete_empty_dir_data", False), keys.pop("evict_unmanaged_pods", False))
    rollout = Rollout(**keys, drain_rules=rules)
    if rollout.max_surge and not rollout.max_surge.number and not rollout.max_unavailable.number:
        raise ValueError(_NO_PROGRESS)
    return rollout
