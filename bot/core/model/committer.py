"""Who the bot commits as, and the trailer by which it knows its commits when that may be anyone.

The trailer repeats the commit's own time and address. An amend keeps the trailer and changes the time.
"""

from dataclasses import dataclass
from typing import Final

SEAL_TRAILER: Final = "Poolwarden-Seal: "


@dataclass(frozen=True, slots=True)
class Committer:
    name: str = "poolwarden"
    email: str = "poolwarden@noreply.invalid"

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


DEFAULT_COMMITTER: Final = Committer()


def seal_start(email: str, at: float) -> str:
    """A digest of the commit's content follows."""
    return f"{SEAL_TRAILER}{email} {int(at)} "


def is_sealed(message: str, email: str, at: float) -> bool:
    return message.rstrip().rpartition("\n")[2].startswith(seal_start(email, at))
