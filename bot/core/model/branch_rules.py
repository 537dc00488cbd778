"""What a forge demands of a push to one branch, as far as it shows."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Restricts(Enum):
    CREATION = auto()
    UPDATE = auto()
    FORCE_PUSH = auto()
    DELETION = auto()
    SIGNATURE = auto()
    EMAIL = auto()
    MESSAGE = auto()
    BRANCH_NAME = auto()
    PATH = auto()
    UNKNOWN = auto()
    """The forge shows that there is a rule, and not what it is."""


@dataclass(frozen=True, slots=True)
class BranchRule:
    restricts: Restricts
    source: str
    """Such as: the ruleset "Releases"."""
    demand: str
    """Such as: requires a pull request."""
    allows: Callable[[str], bool] | None = None
    """For a rule about a text. None if its pattern can't be tried here."""
    certain: bool = True
    """False if the rule has exceptions, which may cover these credentials."""
