"""The bot's commits, written as a fast-import stream: one process for any number of files, and no index."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

IDENTITY: Final = "poolwarden <poolwarden@noreply.invalid>"
FINGERPRINT_TRAILER: Final = "Poolwarden-Fingerprint: "
REGULAR: Final = "100644"


@dataclass(frozen=True, slots=True)
class File:
    content: bytes
    mode: str = REGULAR


@dataclass(frozen=True, slots=True)
class Draft:
    """A commit that is yet to be written."""

    message: str
    parent: str | None = None
    files: Mapping[str, File] = field(default_factory=dict)
    """By path from the repository's top."""


def import_stream(drafts: Sequence[Draft], now: float) -> bytes:
    """Input for `git fast-import`, which then prints each commit's id."""
    parts = []
    for mark, draft in enumerate(drafts, 1):
        parts.append(f"commit refs/drafts/{mark}\nmark :{mark}\n".encode())
        parts.append(f"committer {IDENTITY} {int(now)} +0000\n".encode())
        parts.append(_data(draft.message.replace("\0", "").rstrip().encode(errors="replace") + b"\n"))
        if draft.parent:
            parts.append(f"from {draft.parent}\n".encode())
        for path, file in draft.files.items():
            parts += [f"M {file.mode} inline {_quoted(path)}\n".encode(), _data(file.content)]
        parts.append(f"\nget-mark :{mark}\n".encode())
    return b"".join([*parts, b"done\n"])


def batch_contents(output: bytes) -> list[bytes]:
    """The objects that `cat-file --batch` printed, up to the first that is missing."""
    stream, contents = io.BytesIO(output), []
    while (size := stream.readline().split()[-1:]) and size[0].isdigit():
        contents.append(stream.read(int(size[0]) + 1)[:-1])
    return contents


def committed_at(commit: bytes) -> float | None:
    found = re.search(rb"^committer .* (\d+) [+-]\d+$", commit, re.MULTILINE)
    return float(found[1]) if found else None


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in path.encode(errors="surrogateescape")) + '"'
