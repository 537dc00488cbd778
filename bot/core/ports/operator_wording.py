"""The words for what people steer and follow: images, edited branches, the dashboard, and commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bot.core.model.images import KnownImage
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.outcome import Change, Forecast, PoolOutcome
from bot.core.model.stage_progress import ChangeProgress
from bot.core.model.stages import Stage
from bot.core.model.state import Report
from bot.core.ports.wording import MergeResult, Text
from bot.core.values import Value


class MergeEffect(NamedTuple):
    """What merging a branch would do to one pool."""

    name: str
    changes: tuple[Change, ...] = ()
    """Those that there would then be, with the branch's value as Git's."""
    forecast: Forecast | None = None
    remark: str = ""
    """What the two can't show."""


@dataclass(frozen=True, slots=True)
class ImageUpdate:
    """What merging a newer image would do to one pool."""

    pool: str
    old: KnownImage
    new: KnownImage
    forecast: Forecast | None = None
    remark: str = ""
    """Why there is no forecast."""
    checked: bool = True
    """The forecast has asked the cloud and the cluster."""


@dataclass(frozen=True, slots=True)
class Undoing:
    """What taking a change back would do to one pool."""

    pool: str
    values: Mapping[str, tuple[Value, Value]]
    """By field, Git's value and the one to go back to."""
    reached: bool = False
    """The change has got as far as its group."""
    forecast: Forecast | None = None
    remark: str = ""


class OperatorWording(Protocol):
    def rollback(
        self, change: ChangeProgress, undoings: Sequence[Undoing], left_out: Sequence[str]
    ) -> Text: ...

    def board(self, changes: Sequence[ChangeProgress], results: Sequence[MergeResult]) -> str:
        """The comment on a merged pull request while its change goes stage by stage."""

    def images(self, sources: Sequence[str], updates: Sequence[ImageUpdate], stages: Sequence[Stage]) -> Text:
        """`stages` are those of the pools, in order."""

    def branch(self, head: str, pool: PoolOutcome | None, effects: Sequence[MergeEffect] | None) -> Text:
        """For a branch that the bot leaves as it is. `pool` is the one whose drift it was made for.

        `effects` is None if Git can't merge it.
        """

    def overview(
        self,
        reports: Mapping[str, Report],
        holds: ManualHolds,
        broken_files: Sequence[str],
        changes: Sequence[ChangeProgress] = (),
    ) -> Text:
        """The dashboard. Every hold given applies."""

    def answer(self, text: str) -> str:
        """A plain answer to a command, as a comment."""
