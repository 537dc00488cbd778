"""The port for commands in comments: reading them, and learning who wrote them and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from bot.core.ports.forge import PullRequest


@dataclass(frozen=True, slots=True)
class IssueComment:
    id: int
    number: int
    """Of its issue or pull request."""
    author: str
    text: str
    """Its first line that isn't blank."""
    created_at: float
    edited: bool = False
    key: str = ""
    """For the bot's own, as given to `Forge.ensure_comment`."""


class Comments(Protocol):
    def recent(self, since: float) -> Sequence[IssueComment]:
        """Those written since then that address the bot or are its own, oldest first."""

    def place(self, number: int, root: str) -> PullRequest | bool:
        """The pull request of that number. For an issue, whether it is the root's dashboard, open or not."""

    def may_write(self, login: str) -> bool:
        """Raises AccessDenied if the forge won't say."""

    def react(self, comment: IssueComment, *, accepted: bool) -> None:
        """Safe to repeat."""


@runtime_checkable
class HasComments(Protocol):
    """A forge that takes commands."""

    @property
    def comments(self) -> Comments: ...
