"""The port through which a rollout reads its gates."""

from typing import NamedTuple, Protocol, runtime_checkable

from bot.core.errors import PoolwardenError
from bot.core.model.gates import Gate
from bot.core.model.pool import Location


class GateMisconfigured(PoolwardenError):
    """The gate can never open as it is written: its alarm doesn't exist, or its query isn't valid."""


class GateUnreachable(GateMisconfigured):
    """The environment doesn't say where to read it, which a `plan` has no need to."""


class GateReading(NamedTuple):
    shut: str | None = None
    """Why, as in "alarm shop-5xx is in ALARM (…)". It reads the same for as long as the cause lasts."""
    last_shut: float | None = None
    """For one that is open: the last time after `since` at which it was shut, as far as its service knows."""
    last_open: float | None = None
    """The reverse, for one that is shut."""


@runtime_checkable
class Gates(Protocol):
    def read_gate(self, gate: Gate, location: Location, since: float | None) -> GateReading:
        """`location` is the pool's. Any error but GateMisconfigured counts as shut. Thread-safe."""
