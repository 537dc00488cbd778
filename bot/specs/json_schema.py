"""One JSON Schema for editors, which covers pools, Defaults, policies and the settings file."""

from itertools import combinations
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from bot.core.model.pool import Provider
from bot.specs.defaults_schema import OWN_KEYS, DefaultsSpec
from bot.specs.policy_schema import PolicySpec
from bot.specs.pool_schema import PoolSpec
from bot.specs.settings_schema import SettingsSpec

_MAY_BE_PARTIAL = ("AwsBlock", "AzureBlock", "EksBlock", "AksBlock", "Bounds")


class _ForEditors(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Leaves defaults out: they are parsed values, such as seconds, not what a user would type."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    _, schema = models_json_schema(
        [(spec, "validation") for spec in (PoolSpec, DefaultsSpec, PolicySpec, SettingsSpec)],
        ref_template="#/definitions/{model}",
        schema_generator=_ForEditors,
    )
    definitions = schema["$defs"]
    # An editor sees one file, and can't know what a pool inherits.
    for name in _MAY_BE_PARTIAL:
        del definitions[name]["required"]
    pairs = combinations((provider.value for provider in Provider), 2)
    definitions["PoolSpec"]["not"] = {"anyOf": [{"required": list(pair)} for pair in pairs]}
    for section, key in (path for path in OWN_KEYS if len(path) == 2):
        rule = {"properties": {section: {"properties": {key: False}}}}
        definitions["DefaultsSpec"].setdefault("allOf", []).append(rule)
    # Choosing by kind, rather than anyOf, lets an editor point at the one key that is wrong.
    definitions["Document"] = _if_kind(
        "Pool", _if_kind("Defaults", _if_kind("Policy", _reference("SettingsSpec")))
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "poolwarden",
        "description": "A Pool, Defaults, a Policy or the settings file.",
        "if": {"type": "array"},
        "then": {"items": _reference("Document")},
        "else": _reference("Document"),
        "definitions": definitions,
    }


def _reference(name: str) -> dict[str, Any]:
    return {"$ref": f"#/definitions/{name}"}


def _if_kind(kind: str, otherwise: dict[str, Any]) -> dict[str, Any]:
    test = {"properties": {"kind": {"const": kind}}, "required": ["kind"]}
    return {"if": test, "then": _reference(f"{kind}Spec"), "else": otherwise}
