"""Scale-set bodies that Azure pools are created from. They sit in Git, so they may hold no secret's value."""

import json

from bot.core.model.secrets import FROM_ENV, PASSWORD_PATH, SECRET_PREFIX, variable_in
from bot.core.values import Value
from bot.specs.cloud_settings import json_value
from bot.specs.document import Unreadable
from bot.specs.encoding import decode
from bot.specs.limits import MAX_DEPTH
from bot.specs.reading import read_documents
from bot.specs.scalars import shown

_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep; flatten them"
_REFERENCE = f'{{"{FROM_ENV}": "{SECRET_PREFIX}ADMIN_PASSWORD"}}'
_PASSWORD_PLACE = ".".join(PASSWORD_PATH)


def read_template(path: str, content: bytes) -> dict[str, Value]:
    """Raises Unreadable."""
    body = _from_json(content) if path.lower().endswith(".json") else _from_yaml(content)
    if not isinstance(body, dict) or not body or str(body.get("apiVersion")).startswith("poolwarden/"):
        raise Unreadable("this is not a scale set's body; write one mapping, with location and properties")
    _refuse_secrets(body, ())
    return body


def _from_json(content: bytes) -> Value:
    try:
        return json.loads(decode(content)[0], object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is not valid JSON ({error.msg}); correct it", error.lineno) from None
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except ValueError:
        raise Unreadable("a number here has too many digits; correct it") from None


def _without_repeats(pairs: list[tuple[str, Value]]) -> dict[str, Value]:
    mapping: dict[str, Value] = {}
    for key, value in pairs:
        if key in mapping:
            raise Unreadable(f"the key {shown(key)} appears twice in one object; keep only one")
        mapping[key] = value
    return mapping


def _from_yaml(content: bytes) -> Value:
    documents = read_documents(content)
    if len(documents) != 1:
        return None
    if faults := documents[0].faults:
        raise Unreadable(faults[0].message, faults[0].line)
    return json_value(documents[0].data)


def _refuse_secrets(value: Value, path: tuple[str, ...]) -> None:
    if len(path) > MAX_DEPTH:
        raise Unreadable(_TOO_DEEP)
    if variable_in(value):
        if path != PASSWORD_PATH:
            raise Unreadable(
                f"only {_PASSWORD_PLACE} may come from the environment; remove the other {FROM_ENV}"
            )
    elif path and _is_secret(path[-1]) and value not in (None, "", {}, True, False):
        raise Unreadable(_secret_message(path[-1], value))
    elif isinstance(value, list):
        for item in value:
            _refuse_secrets(item, (*path, ""))
    elif isinstance(value, dict):
        for key, item in value.items():
            _refuse_secrets(item, (*path, key))


def _is_secret(key: str) -> bool:
    return key.lower().replace("_", "").endswith(("password", "protectedsettings"))


def _secret_message(key: str, value: Value) -> str:
    """It never shows the value, which may be the secret whatever its shape."""
    if key.lower() != PASSWORD_PATH[-1].lower():
        remedy = "use SSH keys or protectedSettingsFromKeyVault"
    elif isinstance(value, dict):
        return (
            f"{shown(key)} must name one variable: {SECRET_PREFIX}, then up to 64 of A-Z, 0-9 and _; "
            f"write {_REFERENCE}"
        )
    else:
        remedy = f"write {_REFERENCE} in its place, to take it from that environment variable"
    return (
        f"{shown(key)} is a secret, which doesn't belong in Git; remove it, change the secret, and {remedy}"
    )
