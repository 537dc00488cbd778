"""Trial merges in the cache clone. They write no ref and no work tree."""

from bot.core.ports.repo import Snapshot
from bot.core.ports.specs import Tree
from bot.repo.history import is_ancestor
from bot.repo.mirror import Mirror
from bot.repo.tree import CommitTree


class GitMerges:
    def __init__(self, mirror: Mirror, folder: str) -> None:
        self._mirror, self._folder = mirror, folder

    def merged_tree(self, snapshot: Snapshot, head: str) -> Tree | None:
        """A Git older than 2.38 fails here as a conflict does."""
        return self._tree(self._mirror.try_query("merge-tree", "--write-tree", snapshot.commit, head))

    def has_landed(self, snapshot: Snapshot, commit: str) -> bool:
        return is_ancestor(self._mirror, commit, snapshot.commit)

    def tree_before(self, commit: str) -> Tree | None:
        return self._tree(self._mirror.try_query("rev-parse", "--verify", f"{commit}^"))

    def _tree(self, output: str | None) -> Tree | None:
        return CommitTree(self._mirror, output.split()[0], self._folder) if output else None
