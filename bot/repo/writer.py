"""What the holder of the lease may write. Each push names the commit that it expects to replace."""

from collections.abc import Callable, Mapping
from urllib.parse import quote

from bot.core.errors import BranchProtected, EditError
from bot.core.model.state import State
from bot.core.ports.repo import Snapshot
from bot.repo.commits import FINGERPRINT_TRAILER, Draft
from bot.repo.layout import HEADS, Layout
from bot.repo.lease import BranchUpdate, Lease
from bot.repo.mirror import PushDeclined
from bot.repo.state_branch import StateBranch
from bot.repo.tree import CommitTree


class GitWriter:
    def __init__(
        self,
        lease: Lease,
        layout: Layout,
        state: StateBranch,
        tree_of: Callable[[str], CommitTree],
        on_note: Callable[[str], None] = lambda note: None,
    ) -> None:
        self._lease = lease
        self._layout = layout
        self._state = state
        self._tree_of = tree_of
        self._on_note = on_note

    def check(self) -> None:
        self._lease.check()

    def save_state(self, state: State, message: str) -> None:
        self._state.save(self._lease, state, message)

    def commit_to_base(self, snapshot: Snapshot, files: Mapping[str, bytes], message: str) -> None:
        if changes := self._tree_of(snapshot.commit).changes(files):
            draft = Draft(message, snapshot.commit, changes)
            try:
                self._lease.push(BranchUpdate(HEADS + snapshot.base_branch, snapshot.commit, draft))
            except BranchProtected as refusal:
                # A pull request follows, which a rule about signatures or addresses will stop too.
                if isinstance(refusal.__cause__, PushDeclined) and not refusal.__cause__.protected:
                    self._on_note(f"{refusal} Until then, names are proposed instead.")
                raise
        else:
            self._lease.check()

    def push_branch(
        self, snapshot: Snapshot, topic: str, files: Mapping[str, bytes], message: str, fingerprint: str
    ) -> None:
        changes = self._tree_of(snapshot.commit).changes(files)
        if not changes:
            raise EditError(f"There is nothing to propose: {snapshot.base_branch} already has these values.")
        message = f"{message.rstrip()}\n\n{FINGERPRINT_TRAILER}{quote(fingerprint)}"
        draft = Draft(message, snapshot.commit, changes)
        self._lease.push(BranchUpdate(self._layout.ref(topic), snapshot.branches.get(topic), draft))

    def delete_branch(self, snapshot: Snapshot, topic: str) -> None:
        if head := snapshot.branches.get(topic):
            self._lease.push(BranchUpdate(self._layout.ref(topic), head, None))
        else:
            self._lease.check()

    def release(self) -> None:
        self._lease.release()
