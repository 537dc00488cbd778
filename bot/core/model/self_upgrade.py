"""An upgrade that a service runs by itself, reimaging every node, when a group is given another version."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.model.pool import Amount
from bot.core.values import Value


@dataclass(frozen=True, slots=True)
class SelfUpgrade:
    version_key: str
    running: str
    limits_key: str
    """The setting that holds its maxSurge and maxUnavailable."""
    default_surge: Amount | None
    """None if the group gets no surge, and all its nodes may go down at once."""
    fields: frozenset[str] = frozenset()
    """Setting one of these begins an upgrade too, so the bot replaces no node for it."""
    failure: str | None = None
    """Why the last upgrade failed, in the service's words."""

    def is_begun_by(self, patch: Mapping[str, Value]) -> bool:
        """Giving 1.33 to a group that runs 1.33.2 upgrades nothing."""
        wanted = patch.get(self.version_key)
        return wanted is not None and not f"{self.running}.".startswith(f"{wanted}.")

    def limits(self, settings: Mapping[str, Value], nodes: int) -> tuple[int, int]:
        """(surge, unavailable). Percentages round up."""
        if self.default_surge is None:
            return 0, nodes
        written = settings.get(self.limits_key)
        given = written if isinstance(written, dict) else {}
        surge = _amount(given.get("maxSurge")) or self.default_surge
        unavailable = _amount(given.get("maxUnavailable")) or Amount(0)
        return min(nodes, surge.rounded_up(nodes)), min(nodes, unavailable.rounded_up(nodes))


def _amount(written: Value) -> Amount | None:
    match = re.fullmatch(r"([0-9]{1,9})(%?)", str(written))
    return Amount(int(match[1]), bool(match[2])) if match else None
