"""The bot's commits, written as a fast-import stream: one process for any number of files, and no index."""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from bot.core.model.committer import DEFAULT_COMMITTER, SEAL_TRAILER, Committer, is_sealed, seal_start

IDENTITY: Final = str(DEFAULT_COMMITTER)
FINGERPRINT_TRAILER: Final = "Poolwarden-Fingerprint: "
REGULAR: Final = "100644"
_COMMITTER = re.compile(r"^committer (.*?) ?<(.*)> (\d{1,18}) [+-]\d+$", re.MULTILINE)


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


@dataclass(frozen=True, slots=True)
class StoredCommit:
    parents: list[str]
    committer: Committer
    at: int
    signed: bool
    message: str

    @property
    def own(self) -> bool:
        """Whether the bot made it, under any name that it has had."""
        return self.committer == DEFAULT_COMMITTER or is_sealed(self.message, self.committer.email, self.at)

    def is_intact(self, blobs: Mapping[str, str | None]) -> bool:
        """Whether the bot's commit still makes these changes alone. An amend can keep the commit's time."""
        message, _, seal = self.message.rpartition(SEAL_TRAILER)
        return self.committer == DEFAULT_COMMITTER or seal.split()[-1:] == [_digest(message, blobs)]


def parse_commit(raw: bytes) -> StoredCommit:
    head, _, message = raw.decode(errors="replace").partition("\n\n")
    name, email, at = found.groups() if (found := _COMMITTER.search(head)) else ("", "", "0")
    parents = re.findall(r"^parent (\w+)$", head, re.MULTILINE)
    return StoredCommit(parents, Committer(name, email), int(at), "\ngpgsig " in head, message)


def import_stream(drafts: Sequence[Draft], now: float, committer: Committer = DEFAULT_COMMITTER) -> bytes:
    """Input for `git fast-import`, which then prints each commit's id."""
    parts = []
    for mark, draft in enumerate(drafts, 1):
        message = _message(draft, committer, now)
        parts.append(f"commit refs/drafts/{mark}\nmark :{mark}\n".encode())
        parts.append(f"committer {committer} {int(now)} +0000\n".encode())
        parts.append(_data(f"{message}\n".encode()))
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


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _message(draft: Draft, committer: Committer, now: float) -> str:
    message = draft.message.replace("\0", "").rstrip().encode(errors="replace").decode()
    # The lease has no files, and no seal: every release reads its last line as the claim.
    if committer == DEFAULT_COMMITTER or not draft.files:
        return message
    digest = _digest(message, {path: blob_id(file.content) for path, file in draft.files.items()})
    gap = "\n" if message.rpartition("\n")[2].startswith(FINGERPRINT_TRAILER) else "\n\n"
    return f"{message}{gap}{seal_start(committer.email, now)}{digest}"


def _digest(message: str, blobs: Mapping[str, str | None]) -> str:
    parts = [message.rstrip(), *(f"{blob} {path}" for path, blob in sorted(blobs.items()))]
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:16]


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in path.encode(errors="surrogateescape")) + '"'
