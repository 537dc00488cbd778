"""Resource addresses, spelled so that Terraform reads them back and no terminal or runner obeys them."""

import re
from typing import Final

from bot.core.terraform.model import Address

NAME: Final = r"[^\W\d][\w-]*"
_KEY: Final = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
MODULE: Final = rf"module\.{NAME}(?:{_KEY})?(?:\.module\.{NAME}(?:{_KEY})?)*"

_ESCAPES: Final = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "${": "$${", "%{": "%%{"}


def address_of(module: str, resource: str, key: int | str | None) -> Address:
    """`module` fits MODULE or is empty, and `resource` is TYPE.NAME."""
    if isinstance(key, str):
        index = '["' + re.sub(r'["\\\n\r\t]|[$%]\{', lambda match: _ESCAPES[match[0]], key) + '"]'
    else:
        index = "" if key is None else f"[{key}]"
    prefix = f"{module}." if module else ""
    text = "".join(map(_visible, prefix + resource + index)).replace("##[", "#\\u0023[")
    return Address(text, re.sub(_KEY, "", prefix) + resource)


def _visible(letter: str) -> str:
    if letter.isprintable():
        return letter
    return f"\\u{ord(letter):04x}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08x}"
