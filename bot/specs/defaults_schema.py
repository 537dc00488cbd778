"""The keys of a Defaults document: those of a pool, in part, but for the ones that are each pool's own."""

from dataclasses import replace
from typing import Annotated, Any, Final

from pydantic import Field, create_model

from bot.core.model.pool import Provider
from bot.core.model.providers import CREATE_AS, PROVIDERS
from bot.specs.cloud_settings import json_value
from bot.specs.document import Document, Fault, KeyPath
from bot.specs.merging import holds, without
from bot.specs.pool_rules import settings_violations
from bot.specs.pool_schema import PoolSpec
from bot.specs.section import Section, fault_at, one_of, partial_faults

OWN_KEYS: Final[tuple[KeyPath, ...]] = (
    ("name",),
    ("cloudName",),
    ("retire",),
    ("rollout", "temporaryName"),
    *((provider.value, CREATE_AS) for provider in Provider),
)

_FIELDS: Final[dict[str, Any]] = {
    name: (field.annotation, field)
    for name, field in PoolSpec.model_fields.items()
    if (field.alias,) not in OWN_KEYS
} | {"kind": (Annotated[str, one_of("Defaults")], Field(description="What this document is."))}

DefaultsSpec: Final = create_model(
    "DefaultsSpec", __base__=Section, __doc__="Values for the pools in this folder and below.", **_FIELDS
)
DEFAULTS_KEYS: Final = tuple(field.alias or name for name, field in DefaultsSpec.model_fields.items())


def check_defaults(document: Document) -> list[Fault]:
    """All that is wrong with it whichever pool inherits it."""
    data, faults = document.data, []
    for path in OWN_KEYS:
        if holds(data, path):
            faults.append(
                fault_at(document, path, "Defaults can't hold this, as it is one pool's; remove it")
            )
            data = without(data, ".".join(map(str, path)))
    faults += partial_faults(DefaultsSpec, replace(document, data=data))
    for block, provider in PROVIDERS.items():
        if not faults and holds(data, (block.value, "settings")):
            settings = json_value(data[block]["settings"] or {})
            faults += (fault_at(document, *each) for each in settings_violations(block, provider, settings))
    return sorted(faults, key=lambda fault: fault.line)
