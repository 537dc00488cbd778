"""New values as one line of YAML that any parser reads back the same."""

import json
import re

from bot.specs.document import Data, Plain

_SAFE_UNQUOTED = re.compile(r"[A-Za-z/][\w./=()-]*(?:, ?[\w./=()-]+)*", re.ASCII)
_KEYWORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})
_ALREADY_UNQUOTED = re.compile(r"-?\w[\w.+%-]*", re.ASCII)


def render(data: Data, quote: str | None = None, *, flow: bool = True) -> str:
    """`quote` is the quotation mark to prefer; `flow` says that the text goes inside brackets."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{render(key)}: {render(value, quote)}" for key, value in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(render(item, quote) for item in data) + "]"
    if data is None:
        return "null"
    if isinstance(data, Plain) and _ALREADY_UNQUOTED.fullmatch(data):
        return str(data)
    return _string(data, quote, flow)


def _string(text: str, quote: str | None, flow: bool) -> str:
    if quote == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    is_safe = _SAFE_UNQUOTED.fullmatch(text) and text.lower() not in _KEYWORDS and not (flow and "," in text)
    if is_safe and quote != '"':
        return str(text)
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in quoted)
