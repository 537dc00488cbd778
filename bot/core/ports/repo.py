"""The Git port. Anyone may read; only the holder of the lease is given the means to write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bot.core.ports.specs import Tree
from bot.core.state import State


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The remote as one fetch saw it."""

    base_branch: str
    commit: str
    tree: Tree
    state: State
    branches: Mapping[str, str]
    """The head of each of this root's proposal branches, by topic."""


@dataclass(frozen=True, slots=True)
class BranchView:
    human: bool
    """It holds a commit that is neither the bot's own nor on the base branch."""
    fingerprint: str | None
    """As given to push_branch."""
    current: bool
    """The files that it changes are, on the base branch, still as they were when it was made."""


class Writer(Protocol):
    """The lease. Each method raises LeaseLost once it has passed to someone else. Thread-safe."""

    def check(self) -> None:
        """Make sure that the lease is still held, and renew it when due."""

    def save_state(self, state: State, message: str) -> None:
        """Push the state atomically with the lease, on top of the state last fetched or saved."""

    def commit_to_base(self, snapshot: Snapshot, files: Mapping[str, bytes], message: str) -> None:
        """Raises Conflict if the branch has moved since the snapshot, or BranchProtected."""

    def push_branch(
        self, snapshot: Snapshot, topic: str, files: Mapping[str, bytes], message: str, fingerprint: str
    ) -> None:
        """Make the branch one commit on the base. Raises Conflict if it has moved since the snapshot."""

    def delete_branch(self, snapshot: Snapshot, topic: str) -> None:
        """Raises Conflict if it has moved since the snapshot."""

    def release(self) -> None:
        """Never raises: a lease that can't be freed expires."""


class Repository(Protocol):
    @property
    def default_owner(self) -> str:
        """The repository's name, plus the root unless that is the top."""

    def branch_name(self, topic: str) -> str: ...

    def fetch(self, base_branch: str | None = None) -> Snapshot:
        """None means the remote's default branch. Raises StateUnreadable for state it can't trust."""

    def view_branches(self, snapshot: Snapshot, topics: Sequence[str]) -> Mapping[str, BranchView]: ...

    def acquire(self) -> Writer:
        """Raises LeaseHeld."""
