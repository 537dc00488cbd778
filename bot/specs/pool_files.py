"""A pool's document, read without regard to any other pool, so that the result can be cached."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.model.fields import FIELDS
from bot.core.model.pool import DrainRules, Pool, Rollout, Source
from bot.core.model.providers import CREATE_AS, PROVIDERS
from bot.specs.document import Document, Fault, Unreadable
from bot.specs.encoding import decode_leniently
from bot.specs.inheritance import Inheritance, LayeredDocument, inherited_error
from bot.specs.limits import MAX_POOLS
from bot.specs.location_schema import template_path
from bot.specs.membership import labels_of_broken
from bot.specs.merging import holds
from bot.specs.pool_rules import check_pool
from bot.specs.pool_schema import Bounds, PoolSpec, RolloutDefaults
from bot.specs.reading import read_documents
from bot.specs.settings_schema import Defaults

_NAME_LINE = re.compile(r"""^name: +["']?(\w[\w.-]{0,62})["']?[ \t]*(?:#.*|\r)?$""", re.MULTILINE | re.ASCII)
_CITED_KEYS = (("name",), ("cloudName",), ("policy",), ("rollout", "maxSurge"), ("azure", "template"))
_NO_PROGRESS = "rollout: maxSurge and maxUnavailable are both 0, so no node could be replaced; raise one"


@dataclass(frozen=True, slots=True)
class Draft:
    """A document under pools/, before the settings, its policy and the other pools are taken into account."""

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
    labels: Mapping[str, str] | None = None
    """None if they can't be made out."""
    inherited: Mapping[tuple[str, ...], Source] | None = None
    """Where the cited keys that it inherits are. Not None if it has all its defaults, the settings' too."""

    def line(self, *path: str) -> int:
        return self.lines[_CITED_KEYS.index(path)] if self.lines else self.source.line

    def fault(self, path: tuple[str, ...], message: str) -> Fault:
        source = self.inherited.get(path) if self.inherited else None
        return Fault(self.line(*path), inherited_error(source, message) if source else message)


def read_pool_file(path: str, content: bytes) -> list[Draft]:
    """As if there were no Defaults."""
    try:
        return [draft_of(path, document, Inheritance()) for document in pool_documents(content)]
    except Unreadable as error:
        if drafts := pools_in_error(path, content, error):
            return drafts
        raise


def pool_documents(content: bytes) -> list[Document]:
    documents = read_documents(content)
    if len(documents) > MAX_POOLS:
        raise Unreadable(
            f"this file has more than {MAX_POOLS:,} documents; split the pools over several roots"
        )
    return documents


def pools_in_error(path: str, content: bytes, error: Unreadable) -> list[Draft]:
    """Puts in error each pool whose name can still be made out, so that none looks removed."""
    names = list(dict.fromkeys(_NAME_LINE.findall(decode_leniently(content))))
    if not 0 < len(names) <= MAX_POOLS:
        return []
    line = error.line or 1
    others = [f"pool {name!r} is in a file that can't be read; fix this line" for name in names[1:]]
    return [
        Draft(Source(path, line), name, (Fault(line, message),), kind="pool")
        for name, message in zip(names, [str(error), *others], strict=True)
    ]


def draft_of(path: str, own: Document, inheritance: Inheritance) -> Draft:
    source = Source(path, own.line())
    kind = (own.peek("kind") or "").lower()
    name = own.peek("name")
    if kind == "policy":
        fault = Fault(own.line("kind"), "a Policy has no effect under pools/; move it to policies/")
        return Draft(source, name, (fault,), kind=kind)
    name = name if name and name.isprintable() and len(name) <= 253 else None
    if inheritance.broken and name and kind == "pool":
        fault = Fault(source.line, f"pool {name!r} waits on the Defaults in {inheritance.broken}; fix that")
        template = own.peek("azure", "template")
        return Draft(source, name, (fault,), kind=kind, template=template and template_path(template))
    layered = inheritance.apply(own) if inheritance.applies_to(own) else None
    document = layered or own
    spec, faults = check_pool(document)
    template = document.peek("azure", "template")
    pool = _pool(spec, source) if spec else None
    is_new = pool and pool.create_as and not pool.cloud_name
    return Draft(
        source,
        name,
        tuple(faults),
        pool=pool,
        rollout=spec.rollout if spec else None,
        policy=spec.policy if spec else None,
        kind=kind,
        template=template and template_path(template),
        lines=tuple(document.line(*key) for key in _CITED_KEYS),
        create_as_line=document.line(pool.location.provider, CREATE_AS) if pool and is_new else None,
        labels=pool.labels if pool else labels_of_broken(document, own),
        inherited=_inherited_places(layered) if layered else None,
    )


def _inherited_places(document: LayeredDocument) -> dict[tuple[str, ...], Source]:
    given = (key for key in _CITED_KEYS if holds(document.inherited, key))
    return {key: source for key in given if (source := document.inherited_from(*key))}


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
    if "gates" in keys:
        keys["gates"] = tuple(dict.fromkeys(gate.to_gate() for gate in keys["gates"]))
    rules = DrainRules(keys.pop("delete_empty_dir_data", False), keys.pop("evict_unmanaged_pods", False))
    rollout = Rollout(**keys, drain_rules=rules)
    if rollout.max_surge and not rollout.max_surge.number and not rollout.max_unavailable.number:
        raise ValueError(_NO_PROGRESS)
    return rollout
