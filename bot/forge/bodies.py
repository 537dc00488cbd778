"""The body of a pull request or an issue, which the bot rewrites and people may add to.

The marker lists a digest of each line that the bot wrote. Every other line is a person's, and is kept.
"""

import hashlib
import re
from collections import Counter
from typing import Final

from bot.forge.markers import BODY_LIMIT, CUT, fields_of, mark, text_of

_DIGEST_LENGTH: Final = 6
_ROOM_FOR_FIELDS: Final = 4000
_MARKER_LINE = re.compile(r"^<!-- poolwarden \S* -->", re.MULTILINE)
# Bodies from before markers listed their lines.
_EARLIER_LINE = re.compile(
    r"Pool `.*` differs from its group|\| (Field|Pool|`)|\|---\||\*\*Warning:\*\*|- `[^`]*`$"
    r"|- \*\*(Merge|To keep Git's|For another value|Close)|The base branch is protected, so"
    r"|For each reason and its way out|### (Broken files|Error|Blocked|Missing|Drifted)$"
    r"|`poolwarden validate.*` gives lines|These can't be read|These have no group|A change has stopped, and"
    r"|The cloud differs from Git\. Merge|Nothing needs attention"
)


def marker_first(body: str | None) -> str:
    """A person may have typed above the marker. Their text moves below the bot's."""
    found = _MARKER_LINE.search(body or "")
    if body is None or found is None or not found.start():
        return body or ""
    return f"{body[found.start() :]}\n\n{body[: found.start()]}"


def rewritten(body: str | None, text: str, **fields: str) -> str:
    """`text` in place of what the bot wrote in `body`. If both don't fit, it is `text` that is cut."""
    notes = _notes(marker_first(body))
    room, lines = BODY_LIMIT - _ROOM_FOR_FIELDS - _size(notes), []
    for line in text.strip().splitlines():
        room -= _size(line) + 1 + _DIGEST_LENGTH
        if room < 0:
            lines += CUT.splitlines()[1:]
            break
        lines.append(line)
    digests = "".join(_digest(line) for line in lines if line.strip())
    return mark("\n\n".join(["\n".join(lines), notes]), **fields | {"lines": digests})


def _notes(body: str) -> str:
    listed = fields_of(body).get("lines", "")
    own = Counter(listed[at : at + _DIGEST_LENGTH] for at in range(0, len(listed), _DIGEST_LENGTH))
    kept: list[str] = []
    for line in text_of(body).splitlines():
        if own[_digest(line)] > 0 or (not listed and _EARLIER_LINE.match(line)):
            own[_digest(line)] -= 1
        elif line.strip() or kept[-1:] != [""]:
            kept.append(line)
    return "\n".join(kept).strip("\n")


def _digest(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
