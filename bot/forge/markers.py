"""The hidden first line by which the bot knows its own pull requests, comments and issues.

Only the first line counts, so that nothing quoted in a body can pass for it and cutting can't lose it.
"""

import re
from typing import Final
from urllib.parse import parse_qsl, urlencode

BODY_LIMIT: Final = 65_536
TITLE_LIMIT: Final = 256

_MARKER = re.compile(r"<!-- poolwarden (\S*) -->\s*")
CUT: Final = "\n\n*Cut to fit GitHub's limit.*"


def mark(text: str, **fields: str) -> str:
    """The text below a marker, within GitHub's limit."""
    values = urlencode({name: value for name, value in fields.items() if value}).replace("-", "%2D")
    body = f"<!-- poolwarden {values} -->\n\n{text}".strip().encode(errors="replace")
    if len(body) <= BODY_LIMIT:
        return body.decode()
    # Cut between lines: an unclosed code span would turn the @name in it into a mention.
    kept = body[: BODY_LIMIT - 200].decode(errors="ignore").rpartition("\n")[0]
    return kept + _closing_fence(kept) + CUT


def fields_of(body: str | None) -> dict[str, str]:
    match = _MARKER.match(body or "")
    return dict(parse_qsl(match[1])) if match else {}


def text_of(body: str | None) -> str:
    match = _MARKER.match(body or "")
    return (body or "")[match.end() if match else 0 :]


def fit_title(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= TITLE_LIMIT else title[: TITLE_LIMIT - 1] + "…"


def _closing_fence(text: str) -> str:
    opened = ""
    for fence in re.findall(r"^`{3,100}", text, re.MULTILINE):
        if not opened:
            opened = fence
        elif len(fence) >= len(opened):
            opened = ""
    return f"\n{opened}" if opened else ""
