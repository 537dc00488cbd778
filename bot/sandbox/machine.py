"""One simulated machine. Its state follows from a few recorded times, so nothing has to tick."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from bot.core.ports.clock import Clock


class State(StrEnum):
    BOOTING = "booting"
    RUNNING = "running"
    UNHEALTHY = "unhealthy"
    FAILED = "failed"
    TERMINATING = "terminating"
    GONE = "gone"


class Cause(StrEnum):
    """Who removed a machine."""

    API = "api"
    """A call that named it, or deleted its group."""
    SCALE_IN = "scale-in"
    """The cloud chose it because the desired number fell."""
    REBALANCE = "rebalance"
    """The cloud replaced it of its own accord: to even out zones, or to roll out a new model."""
    HEALTH = "health"
    """It died, or the cloud replaced it for being unhealthy."""
    CONSOLE = "console"
    AUTOSCALER = "autoscaler"


@dataclass(eq=False, slots=True)
class Machine:
    clock: Clock = field(repr=False)
    id: str
    """In the canonical form of core's Node.id."""
    provider_id: str
    """As Kubernetes spells it."""
    hostname: str
    """The name of its Kubernetes node."""
    sku: str
    subnet: str | None
    zone: str | None
    launched_at: float
    running_at: float
    joins: bool = True
    """False if it boots but never joins its cluster."""
    protected: bool = False
    failure: str | None = None
    """Why the cloud couldn't build it."""
    unhealthy_since: float | None = None
    removed_by: Cause | None = None
    gone_at: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """Whatever else its cloud knows about it."""
    app_delay: float = 0.0
    """From its running to its application serving."""
    app_broken: bool = False
    """Its application doesn't serve, though the machine is well."""
    removed_at: float | None = None
    """When it began to shut down."""
    image: str | None = None
    """The exact image that it booted from, as a spec's `image` spells it."""

    @property
    def serving(self) -> bool:
        """What a load balancer or a health extension would find."""
        started = self.clock.now() >= self.running_at + self.app_delay
        return self.state is State.RUNNING and started and not self.app_broken

    @property
    def state(self) -> State:
        now = self.clock.now()
        if self.gone_at is not None:
            return State.GONE if now >= self.gone_at else State.TERMINATING
        if self.failure is not None:
            return State.FAILED
        if self.unhealthy_since is not None:
            return State.UNHEALTHY
        return State.RUNNING if now >= self.running_at else State.BOOTING

    @property
    def active(self) -> bool:
        """It counts towards its group's desired number."""
        return self.removed_by is None
