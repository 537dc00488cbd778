"""The commands that messages suggest. A message is worded, and stored, without its root."""

import re
import shlex
from typing import Final

_COMMANDS: Final = "approve|doctor|history|plan|reconcile|release|status|validate"
# Only at the start of a code span, and not `/poolwarden`, which is a comment.
_SUGGESTED: Final = re.compile(rf"(?<![^\s(])`poolwarden (?:{_COMMANDS})(?=[ `])(?! --root )")
# What could end a Markdown code span or table cell, hide text, or command a workflow runner.
_UNSAFE: Final = re.compile(r"[`|]|<!--|##\[")


def in_root(text: str, root: str) -> str:
    """Adds `--root` to each, as without it they would act on another root."""
    if not root:
        return text
    folder = shlex.quote(root) if root.isprintable() and not _UNSAFE.search(root) else "DIR"
    return _SUGGESTED.sub(lambda found: f"{found[0]} --root {folder}", text)
