"""The words that the engine needs and leaves to others: pull request texts, and progress."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from bot.core.outcome import Forecast, PoolOutcome


class Text(NamedTuple):
    title: str
    body: str


class Wording(Protocol):
    def drift(self, pool: PoolOutcome, if_merged: Forecast | None) -> Text: ...

    def names(self, names: Mapping[str, str]) -> Text: ...


class Progress(Protocol):
    def phase(self, text: str) -> None:
        """What the pass is busy with now."""

    def did(self, pool: str, text: str) -> None: ...

    def waiting(self, pools: Sequence[PoolOutcome]) -> None: ...
