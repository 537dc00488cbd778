"""The words for what people steer and follow: edited branches, the dashboard, and answers to commands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from bot.core.model.manual_holds import ManualHolds
from bot.core.model.outcome import Change, Forecast, PoolOutcome
from bot.core.model.state import Report
from bot.core.ports.wording import Text


class MergeEffect(NamedTuple):
    """What merging a branch would do to one pool."""

    name: str
    changes: tuple[Change, ...] = ()
    """Those that there would then be, with the branch's value as Git's."""
    forecast: Forecast | None = None
    remark: str = ""
    """What the two can't show."""


class OperatorWording(Protocol):
    def branch(self, head: str, pool: PoolOutcome | None, effects: Sequence[MergeEffect] | None) -> Text:
        """For a branch that the bot leaves as it is. `pool` is the one whose drift it was made for.

        `effects` is None if Git can't merge it.
        """

    def overview(
        self, reports: Mapping[str, Report], holds: ManualHolds, broken_files: Sequence[str]
    ) -> Text:
        """The dashboard. Every hold given applies."""

    def answer(self, text: str) -> str:
        """A plain answer to a command, as a comment."""
