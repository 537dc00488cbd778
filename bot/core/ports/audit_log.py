"""The port for a cloud's audit log, which says who changed a group. A cloud adapter may implement it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.group import Group
from bot.core.values import Value


@dataclass(frozen=True, slots=True)
class AuthorQuery:
    """Who gave this field of the group this value?"""

    group: Group
    field: str
    value: Value
    after: float
    """The field still had another value at this time."""
    before: float
    """It had this one by this time."""


@runtime_checkable
class AuditLog(Protocol):
    def authors(self, queries: Sequence[AuthorQuery]) -> Sequence[Author | PoolwardenError | None]:
        """An answer for each query, read in bulk. None where no event fits, or none has arrived yet.

        AccessDenied names the permission and the account, and is worded the same every time.
        """
