"""The passwords that the environment holds for new scale sets, and keeping them out of Azure's messages."""

import html
import json
from base64 import b64encode
from collections.abc import Mapping
from typing import Final
from urllib.parse import quote

from bot.core.errors import Refused
from bot.core.model.secrets import SECRET_PREFIX

SHORTEST: Final = 8
LONGEST: Final = 123

_spellings: set[str] = set()
"""For the whole process, as a failure can be quoted in any later read of the set or its machines."""


class Passwords:
    def __init__(self, environ: Mapping[str, str]) -> None:
        # A value that came from a file often keeps its newline.
        self._values = {
            name: environ[name].rstrip("\r\n") for name in environ if name.startswith(SECRET_PREFIX)
        }
        for value in filter(_may_be_sent, self._values.values()):
            escaped = (
                json.dumps(value)[1:-1],
                json.dumps(value, ensure_ascii=False)[1:-1],
                html.escape(value),
            )
            _spellings.update((value, *escaped, quote(value, safe=""), b64encode(value.encode()).decode()))

    def get(self, variable: str) -> str:
        """Raises Refused."""
        if not (value := self._values.get(variable)):
            raise Refused(
                f"The template takes adminPassword from {variable}, which isn't set. Set it where reconcile "
                "runs; in a workflow, from a secret in the step's env."
            )
        if not _may_be_sent(value):
            raise Refused(f"{variable} must hold {SHORTEST} to {LONGEST} printable characters. Set it again.")
        return value


def without_passwords(text: str) -> str:
    for spelling in sorted(_spellings, key=len, reverse=True):
        text = text.replace(spelling, "***")
    return text


def _may_be_sent(value: str) -> bool:
    return SHORTEST <= len(value) <= LONGEST and value.isprintable()
