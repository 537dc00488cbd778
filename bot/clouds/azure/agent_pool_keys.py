"""The properties of an agent pool that the installed SDK knows, and with it the API version that it calls."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from azure.mgmt.containerservice import models

from bot.clouds.azure.agent_pool_model import NOT_SETTINGS, REPORTED
from bot.clouds.azure.bodies import dig
from bot.core.model.setting_keys import AKS_KEYS, Keys, unknown_keys
from bot.core.values import Value


def key_objections(settings: Mapping[str, Value], live: Mapping[str, Value]) -> Iterator[str]:
    """No successor would have such a key either, so the pool would be replaced for nothing."""
    if not any(unknown_keys(settings, AKS_KEYS)):
        return
    for path, key, known in unknown_keys(settings, sdk_keys()):
        names = [part for part in (*path, key) if isinstance(part, str)]
        if dig(live, *names) is None:
            near = get_close_matches(key[:80], known.keys() - (() if path else NOT_SETTINGS), 1)
            remedy = f"Use {near[0]}" if near else "Remove it"
            yield (
                f"AKS agent pools have no setting {'.'.join(names)}. "
                f"{remedy}, or upgrade azure-mgmt-containerservice if it is a new one."
            )


@cache
def sdk_keys() -> Keys:
    return _keys_of(models.AgentPoolManagedClusterAgentPoolProfileProperties)


def _keys_of(model: Any) -> Keys:
    keys: dict[str, Keys | None] = {}
    for attribute, hint in get_type_hints(model, localns={"_models": models}).items():
        if not attribute.startswith("_"):
            types = list(_types_in(hint))
            inner = next((each for each in types if hasattr(each, "as_dict")), None)
            # A model is a mapping by the API's own names.
            (key,) = model(**{attribute: [] if list in types else {} if inner or dict in types else 0})
            has_fixed_keys = inner and dict not in types and key not in REPORTED
            keys[key] = _keys_of(inner) if has_fixed_keys else None
    return keys


def _types_in(hint: Any) -> Iterator[Any]:
    yield get_origin(hint) or hint
    for argument in get_args(hint):
        yield from _types_in(argument)
