"""The specs in a working tree, read as `reconcile` will read them, and where the two must differ."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from bot.app.checkout import Checkout
from bot.core.errors import PoolwardenError
from bot.core.ports.specs import Specs, Tree
from bot.core.text import listed
from bot.repo.clone import tree_in_clone
from bot.repo.pending_tree import PendingTree
from bot.specs.files import yaml_files
from bot.specs.loader import SETTINGS_FILES
from bot.specs.worktree import WorkTree

if TYPE_CHECKING:
    from bot.repo.view import RemoteView

_FOLDERS = ("pools", "policies")


class WorkingSpecs:
    """The notes are about the files that have been loaded, so they are asked for afterwards."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, disk = checkout, WorkTree(checkout.folder)
        self._pending = PendingTree(checkout.folder, disk) if checkout.in_git else None
        # A root that Git ignores altogether is a scratch folder, and is read as one outside Git is.
        self.tree: Tree = disk if self._pending is None or self._pending.empty else self._pending

    def notes(self) -> Iterator[str]:
        if self._pending is None:
            return
        if self._pending.empty:
            yield "Git would commit nothing in this folder, so `reconcile` won't find it. Check .gitignore."
            return
        if ignored := [each.path for each in yaml_files(self._pending.ignored(*_FOLDERS, *SETTINGS_FILES))]:
            yield f"Left out, since Git ignores them and `reconcile` won't see them: {listed(ignored)}."
        if filtered := self._pending.filtered():
            yield (
                f"Git stores these through a filter, and `reconcile` reads what is stored: "
                f"{listed(filtered)}. Take them out of the filter in .gitattributes."
            )

    def notes_on_base(self, remote: "RemoteView", specs: Specs) -> Iterator[str]:
        """How the specs differ from the base branch. Only what the clone has already fetched is compared."""
        if self._pending is None or self._pending.empty:
            return
        branch, base = self._base(remote, specs)
        if base is None:
            yield (
                f"This plan is for the working tree. `reconcile` reads origin's {branch}, "
                "whose latest commit isn't in this clone. Fetch it, or push that branch."
            )
            return
        trees = (base, self._pending)
        found = {each.path for tree in trees for name in _FOLDERS for each in yaml_files(tree.under(name))}
        paths = sorted(found.union(SETTINGS_FILES, self._pending.paths_read))
        if changed := [path for path in paths if self._pending.differs(path, base.entry(path))]:
            yield (
                f"This plan is for the working tree. `reconcile` reads origin's {branch}, "
                f"which differs in {listed(changed)}."
            )

    def _base(self, remote: "RemoteView", specs: Specs) -> tuple[str, Tree | None]:
        def tree_of(branch: str) -> Tree | None:
            head = remote.head(branch)
            return tree_in_clone(self._checkout.folder, head, self._checkout.root) if head else None

        with suppress(PoolwardenError):
            default = tree_of(branch := remote.default_branch)
            settings = specs.settings(default or self.tree)
            if settings and settings.base_branch not in (None, branch):
                return str(settings.base_branch), tree_of(str(settings.base_branch))
            return branch, default
        return "base branch", None
