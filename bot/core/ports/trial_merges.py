"""The port for asking what a merge has brought, or would bring, to the base branch."""

from collections.abc import Sequence
from typing import Protocol

from bot.core.ports.repo import Commit, Snapshot
from bot.core.ports.specs import Tree


class TrialMerges(Protocol):
    def merged_tree(self, snapshot: Snapshot, head: str) -> Tree | None:
        """The root's files if a proposal's branch were merged now. None if Git can't merge it."""

    def latest_commits(self, snapshot: Snapshot, limit: int) -> Sequence[Commit]:
        """As `Repository.history`, from the branch's beginning."""

    def has_landed(self, snapshot: Snapshot, commit: str) -> bool:
        """Whether the base branch, as fetched, holds a commit that the forge has named."""

    def was_edited(self, head: str, merge_commit: str) -> bool:
        """Whether a person had changed the proposal that a landed commit merged. False if unknown."""

    def tree_before(self, commit: str) -> Tree | None:
        """The root's files in the first parent of a commit that has landed, if it has one."""
