"""What a plan shows of a resource that has no id yet: what it refers to, and where it will be."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.terraform.aws import place_of
from bot.terraform.azure import id_part
from bot.terraform.formats import Configuration, ConfiguredModule, ConfiguredResource, Json
from bot.terraform.resources import Resource


class Configured:
    def __init__(self, configuration: Configuration, existing: Sequence[Resource]) -> None:
        self._providers = configuration.provider_config
        self._blocks = dict(_blocks(configuration.root_module, ""))
        self._usual: Json = {}
        made = [each for each in existing if not each.is_data]
        kinds = [each.name for each in self._providers.values()]
        # With one provider block, a new resource goes where all the others are.
        if kinds.count("aws") <= 1:
            places = [place_of(each) for each in made if each.type.startswith("aws_")]
            self._note("region", {region for region, _ in places})
            callers = (each.text("account_id") for each in existing if each.type == "aws_caller_identity")
            self._note("account", {*(account for _, account in places), *callers})
        if kinds.count("azurerm") <= 1:
            ids = (each.text("id") for each in made if each.type.startswith("azurerm_"))
            self._note("subscription", {id_part(each, "subscriptions") for each in ids})

    def _note(self, key: str, seen: set[str | None]) -> None:
        if len(known := seen - {None}) == 1:
            self._usual[key] = known.pop()

    def complete(self, resource: Resource) -> Resource:
        block = None if resource.is_data else self._blocks.get(resource.address.block)
        if block is None:
            return replace(resource, provider=self._usual)
        key = block.provider_config_key
        # Before Terraform 1.2, a provider that a module inherits is listed as MODULE:NAME.
        provider = self._providers.get(key) or self._providers.get(key.rpartition(":")[2])
        expressions = (provider and provider.expressions) or {}
        stated = {
            name: given["constant_value"]
            for name, argument in (("region", "region"), ("subscription", "subscription_id"))
            if isinstance(given := expressions.get(argument), dict)
            and isinstance(given.get("constant_value"), str)
        }
        if account := _account_in(expressions):
            stated["account"] = account
        return replace(resource, expressions=block.expressions or {}, provider=self._usual | stated)


def _account_in(provider: Json) -> str | None:
    """The one account that an aws provider block allows, or whose role it assumes last."""
    roles, allowed = provider.get("assume_role"), _constant(provider.get("allowed_account_ids"))
    if isinstance(allowed, list) and len(allowed) == 1:
        return str(allowed[0])
    role = roles[-1] if isinstance(roles, list) and roles and isinstance(roles[-1], dict) else {}
    found = re.match(r"arn:aws[a-z-]*:iam::(\d{12}):", str(_constant(role.get("role_arn"))))
    return found[1] if found else None


def _constant(expression: object) -> object:
    return expression.get("constant_value") if isinstance(expression, dict) else None


def _blocks(module: ConfiguredModule, prefix: str) -> Iterator[tuple[str, ConfiguredResource]]:
    for each in module.resources:
        if each.mode == "managed":
            yield f"{prefix}{each.type}.{each.name}", each
    for name, call in module.module_calls.items():
        if call.module:
            yield from _blocks(call.module, f"{prefix}module.{name}.")
