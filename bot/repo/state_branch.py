"""The state branch as it was last fetched or saved, which is what the next save builds on."""

import threading
from dataclasses import replace

from bot.core.errors import StateUnreadable
from bot.core.model.state import State
from bot.repo.commits import Draft, File, committed_at
from bot.repo.layout import HEADS
from bot.repo.lease import BranchUpdate, Lease
from bot.repo.mirror import Mirror
from bot.repo.state_format import STATE_FILE, decode, encode
from bot.repo.tree import CommitTree


class StateBranch:
    def __init__(self, mirror: Mirror, ref: str) -> None:
        self._mirror = mirror
        self._ref = ref
        self._head: str | None = None
        self._content = encode(State())
        self._saved_at: float | None = None
        self._lock = threading.Lock()

    def load(self, head: str | None) -> State:
        with self._lock:
            content, saved_at = (self._content, self._saved_at) if head == self._head else self._read(head)
            state = decode(content)
            self._head, self._content, self._saved_at = head, content, saved_at
            return replace(state, saved_at=saved_at)

    def save(self, lease: Lease, state: State, message: str) -> None:
        with self._lock:
            content = encode(state, replacing=self._content)
            if content == self._content:
                lease.check()
                return
            draft = Draft(message, self._head, {STATE_FILE: File(content)})
            self._head = lease.push(BranchUpdate(self._ref, self._head, draft))
            self._content, self._saved_at = content, None

    def _read(self, head: str | None) -> tuple[bytes, float | None]:
        """The file, and when it was committed."""
        if head is None:
            return encode(State()), None
        tree = CommitTree(self._mirror, head, "")
        entry = tree.entry(STATE_FILE)
        if entry is None or not entry.regular or entry.digest is None:
            raise StateUnreadable(
                f"The branch {self._ref.removeprefix(HEADS)} has no {STATE_FILE}. "
                "Revert it to its last good commit, or delete it to start from first contact."
            )
        content, commit = self._mirror.read([entry.digest, head])
        return content, committed_at(commit)
