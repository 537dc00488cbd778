"""The port for the holds branch. It needs no lease, so a hold works while a rollout has that."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from bot.core.model.manual_holds import ManualHolds

HoldsEdit: TypeAlias = Callable[[ManualHolds], tuple[ManualHolds, str]]
"""From the stored holds to the new ones, and the commit's message. It is called again after a lost race."""


class HoldStore(Protocol):
    """Thread-safe."""

    def read(self, max_age: float = 0.0) -> ManualHolds:
        """As the remote had them at most `max_age` seconds ago."""

    def update(self, edit: HoldsEdit) -> ManualHolds:
        """Store the edit by compare-and-swap, unless it changes nothing. Returns what is then stored."""
