"""Trial merges in the cache clone. They write no ref and no work tree."""

import re

from bot.core.errors import PoolwardenError
from bot.core.ports.repo import Commit, Snapshot
from bot.core.ports.specs import Tree
from bot.repo.branches import view_heads
from bot.repo.history import commits_in, is_ancestor
from bot.repo.mirror import Mirror
from bot.repo.tree import CommitTree


class GitMerges:
    def __init__(self, mirror: Mirror, folder: str) -> None:
        self._mirror, self._folder = mirror, folder

    def merged_tree(self, snapshot: Snapshot, head: str) -> Tree | None:
        """A Git older than 2.38 fails here as a conflict does."""
        return self._tree(self._mirror.try_query("merge-tree", "--write-tree", snapshot.commit, head))

    def latest_commits(self, snapshot: Snapshot, limit: int) -> list[Commit]:
        return commits_in(self._mirror, self._folder, snapshot.commit, limit)

    def has_landed(self, snapshot: Snapshot, commit: str) -> bool:
        return is_ancestor(self._mirror, commit, snapshot.commit)

    def was_edited(self, head: str, merge_commit: str) -> bool:
        before = self.tree_before(merge_commit)
        if before is None or not re.fullmatch(r"[0-9a-f]{40}", head):
            return False
        try:
            self._mirror.download({"merged": head})  # Its branch may be gone, but the forge keeps the commit.
            return view_heads(self._mirror, before, {head})[head].human
        except PoolwardenError:
            return False

    def tree_before(self, commit: str) -> CommitTree | None:
        return self._tree(self._mirror.try_query("rev-parse", "--verify", f"{commit}^"))

    def _tree(self, output: str | None) -> CommitTree | None:
        return CommitTree(self._mirror, output.split()[0], self._folder) if output else None
