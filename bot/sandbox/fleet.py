"""The one simulated fleet behind every cloud's API, and the behaviour that the clouds share.

Time is applied lazily: a group catches up with the clock when it is read or changed, so groups that
nobody looks at cost nothing.
"""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple, TypeVar

from bot.core.model.pods import Resources, Taint
from bot.core.ports.clock import Clock
from bot.sandbox.actors import PERSON, Actor, Tool
from bot.sandbox.machine import Cause, Machine, State

__all__ = ["Cause", "Fleet", "Identity", "LaunchFailure", "Machine", "SimGroup", "State"]

G = TypeVar("G", bound="SimGroup")


class Identity(NamedTuple):
    id: str
    provider_id: str
    hostname: str


class LaunchFailure(NamedTuple):
    at: float
    sku: str
    reason: str
    """Either "stock" or "quota". Each cloud has its own words for them."""


class Fleet:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.lock = threading.RLock()
        self.boot_delay = 60.0
        self.shutdown_delay = 30.0
        self.health_grace = 120.0
        """How long a cloud that replaces unhealthy machines puts up with one."""
        self.audit_delay = 300.0
        """How long an event that is recorded now takes to show in its cloud's audit log."""
        self.zones: dict[str, str] = {}
        """The zone of each subnet that has one."""
        self.out_of_stock: set[str] = set()
        self.never_join: set[str] = set()
        """SKUs and images whose machines, if launched now, boot but never join their cluster."""
        self.app_delay = 0.0
        """How long the application takes to start on a machine that is launched now."""
        self.broken_apps: set[str] = set()
        """SKUs and images on whose machines, if launched now, the application never serves."""
        self.quota: int | None = None
        """The most machines that the whole fleet may run."""
        self.groups: list[SimGroup] = []
        """Every group ever added: see SimGroup.exists."""
        self.on_add: list[Callable[[SimGroup], None]] = []
        self.on_launch: list[Callable[[SimGroup, Machine], None]] = []
        self.on_removal: list[Callable[[SimGroup, Machine], None]] = []
        self.recorders: list[Callable[[SimGroup, Actor], AbstractContextManager[None]]] = []
        """Entered around each change that isn't the bot's."""
        self.serials = itertools.count(1)
        self._by_name: dict[str, list[SimGroup]] = defaultdict(list)

    def add(self, group: G, *, booted: bool = True) -> G:
        """Launch the group's machines: long ago if `booted`, else now."""
        with self.lock:
            self.groups.append(group)
            self._by_name[group.name.lower()].append(group)
            # A group that takes the name of an earlier one can't be older than that one's end.
            if booted and len(self._by_name[group.name.lower()]) == 1:
                group.created_at -= 86_400
            group.fill(self.clock.now() - (86_400 if booted else 0))
            for listener in self.on_add:
                listener(group)
        return group

    def named(self, name: str) -> list["SimGroup"]:
        """Deleted groups included."""
        return self._by_name.get(name.lower(), [])

    def group(self, name: str) -> "SimGroup":
        found = [group for group in self.named(name) if group.exists]
        if len(found) != 1:
            raise LookupError(f"the sandbox has {len(found)} groups named {name!r}")
        return found[0]

    def obstacle(self, sku: str) -> str | None:
        """Why a machine can't be launched, as a LaunchFailure's reason."""
        if _among(sku, self.out_of_stock):
            return "stock"
        if self.quota is not None and sum(group.size for group in self.groups) >= self.quota:
            return "quota"
        return None


class SimGroup:
    """Register it with Fleet.add. An API handler changes its attributes and then calls settle()."""

    replaces_dead = True
    """The cloud replaces unhealthy machines."""
    keeps_failed = False
    """A failed launch leaves a failed machine behind, and isn't tried again."""
    drains_on_delete = False

    def __init__(
        self,
        fleet: Fleet,
        name: str,
        *,
        sku: str | Sequence[str],
        subnets: Sequence[str] = (),
        desired: int = 0,
        min: int | None = None,
        max: int | None = None,
        tags: Mapping[str, str] | None = None,
        cluster: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self.fleet = fleet
        self.name = name
        self.sku = _as_tuple(sku)
        self.subnets = tuple(subnets)
        self.desired = desired
        self.min = min
        self.max = max
        self.tags = dict(tags or {})
        self.cluster = cluster
        """The kubeconfig context of the cluster that its machines join, with these node labels."""
        self.labels = dict(labels or {})
        self.added_at = fleet.clock.now()
        self.created_at = fleet.clock.now()
        self.deleting = False
        self.launch_failures: list[LaunchFailure] = []
        self.console_actions = 0
        self._machines: list[Machine] = []
        self._settling = False
        self._in_console = False

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @property
    def machines(self) -> list[Machine]:
        """Those that aren't gone, oldest first. Reading this settles the group."""
        with self.fleet.lock:
            self.settle()
            return list(self._machines)

    @property
    def active(self) -> list[Machine]:
        """Those that aren't terminating either."""
        return [machine for machine in self.machines if machine.active]

    @property
    def size(self) -> int:
        """The number of active machines, without settling."""
        return sum(machine.active for machine in self._machines)

    @property
    def exists(self) -> bool:
        return not self.deleting or bool(self.machines)

    # Methods for each cloud's subclass to override.

    def identify(self, zone: str | None) -> Identity:
        """Names for the next machine."""
        name = f"i-{next(self.fleet.serials):017x}"
        return Identity(name, f"aws:///{zone or ''}/{name}", name)

    def launch_skus(self) -> Sequence[str]:
        """What new machines may be, in order of preference."""
        return self.sku

    def launch_image(self, sku: str) -> str | None:
        """What a machine launched now would boot from, with any alias resolved."""
        return None

    def placements(self) -> Sequence[tuple[str | None, str | None]]:
        """Each subnet and zone where a new machine may go."""
        return [(subnet, self.fleet.zones.get(subnet)) for subnet in self.subnets] or [(None, None)]

    def may_launch(self) -> bool:
        return True

    def launched(self, machine: Machine) -> None:
        """A chance to fill in a new machine's details."""

    def node_labels(self, machine: Machine) -> dict[str, str]:
        """The labels with which the machine joins its cluster."""
        zone = {"topology.kubernetes.io/zone": machine.zone} if machine.zone else {}
        return {"node.kubernetes.io/instance-type": machine.sku, **zone, **self.labels}

    def node_taints(self) -> Sequence[Taint]:
        """The taints that its settings put on its nodes."""
        return ()

    def machine_size(self, machine: Machine) -> Resources:
        """The whole machine, of which Kubernetes reserves a part."""
        return {"cpu": 2000, "memory": 8 * 2**30}

    def act(self) -> None:
        """What else the cloud does by itself, such as rebalancing. Runs last in every settle()."""

    def leftovers(self) -> list[str]:
        """Guards that the bot put on this group and hasn't removed, other than tags."""
        return []

    # The cloud's own behaviour.

    def settle(self) -> None:
        """Catch up with the clock and with the desired number."""
        with self.fleet.lock:
            if self._settling:
                return
            self._settling = True
            try:
                if self.replaces_dead:
                    self._replace_dead()
                self.scale_in()
                self.fill(self.fleet.clock.now())
                self.act()
                self._machines = [m for m in self._machines if m.active or m.state is not State.GONE]
            finally:
                self._settling = False

    def fill(self, at: float) -> None:
        for _ in range(self.desired - self.size):
            if self.deleting or not self.may_launch() or self.launch(at) is None:
                return

    def launch(self, at: float) -> Machine | None:
        """One machine, in the emptiest zone. The desired number stays as it is."""
        skus = self.launch_skus()
        sku = next((sku for sku in skus if not _among(sku, self.fleet.out_of_stock)), skus[0])
        obstacle = self.fleet.obstacle(sku)
        if obstacle:
            failure = LaunchFailure(at, sku, obstacle)
            if failure not in self.launch_failures[-1:]:
                self.launch_failures.append(failure)
            if not self.keeps_failed:
                return None
        zones = Counter(machine.zone for machine in self._machines if machine.active)
        subnets = Counter(machine.subnet for machine in self._machines if machine.active)
        subnet, zone = min(self.placements(), key=lambda place: (zones[place[1]], subnets[place[0]]))
        machine = Machine(
            self.fleet.clock, *self.identify(zone), sku, subnet, zone, at, at + self.fleet.boot_delay
        )
        machine.image = self.launch_image(sku)
        traits = (sku, machine.image or "")
        machine.joins = not any(_among(each, self.fleet.never_join) for each in traits)
        machine.app_delay = self.fleet.app_delay
        machine.app_broken = any(_among(each, self.fleet.broken_apps) for each in traits)
        machine.failure = obstacle
        self._machines.append(machine)
        self.launched(machine)
        for listener in self.fleet.on_launch:
            listener(self, machine)
        return machine

    def remove(self, machine: Machine, by: Cause, *, decrement: bool, at: float | None = None) -> None:
        """Begin to shut a machine down, unless that has begun already. Doesn't settle."""
        if not machine.active:
            return
        machine.removed_by = by
        for listener in self.fleet.on_removal:
            listener(self, machine)
        machine.removed_at = self.fleet.clock.now() if at is None else at
        machine.gone_at = machine.removed_at + self.fleet.shutdown_delay
        if decrement:
            self.desired = max(0, self.desired - 1)

    def scale_in(self) -> None:
        """Shrink to the desired number in the most harmful order: running machines first, newest first."""
        excess = self.size - self.desired
        if excess > 0:
            victims = [m for m in reversed(self._machines) if m.active and not m.protected]
            victims.sort(key=lambda machine: machine.state is not State.RUNNING)
            for machine in victims[:excess]:
                self.remove(machine, Cause.SCALE_IN, decrement=False)

    def destroy(self, by: Cause) -> None:
        """Delete the group, which exists until its last machine is gone."""
        self.deleting = True
        self.desired = 0
        for machine in list(self._machines):
            self.remove(machine, by, decrement=False)

    def _replace_dead(self) -> None:
        for machine in [m for m in self._machines if m.unhealthy_since is not None and m.active]:
            due = (machine.unhealthy_since or 0) + self.fleet.health_grace
            if due <= self.fleet.clock.now():
                self.remove(machine, Cause.HEALTH, decrement=False, at=due)
                self.fill(due)

    # What people and autoscalers do behind the bot's back.

    @contextmanager
    def console(self, who: str = PERSON, tool: str = Tool.CONSOLE) -> Iterator[None]:
        """Wraps a change that isn't the bot's, so that it takes effect now and the bot isn't blamed.

        The audit log names the `who` and `tool` of the outermost block, so one can wrap the methods below.
        """
        with self.fleet.lock:
            self.settle()
            self.console_actions += 1
            with ExitStack() as stack:
                if not self._in_console:
                    for recorder in self.fleet.recorders:
                        stack.enter_context(recorder(self, Actor(who, Tool(tool))))
                    stack.callback(setattr, self, "_in_console", False)
                self._in_console = True
                yield
            self.settle()

    def set_count(self, count: int) -> None:
        """Sets the desired number, and widens the bounds if it lies outside them."""
        with self.console():
            self.desired = count
            self.min = None if self.min is None else min(self.min, count)
            self.max = None if self.max is None else max(self.max, count)

    def set_bounds(self, low: int, high: int) -> None:
        """Moves the desired number into the new bounds."""
        with self.console():
            self.min, self.max = low, high
            self.desired = max(low, min(high, self.desired))

    def set_sku(self, sku: str | Sequence[str]) -> None:
        with self.console():
            self.sku = _as_tuple(sku)

    def set_image(self, image: str) -> None:
        """As its cloud's console does it. Call it inside `console`."""
        raise NotImplementedError

    def set_subnets(self, subnets: Sequence[str]) -> None:
        with self.console():
            self.subnets = tuple(subnets)

    def autoscale_up(self, by: int = 1) -> int:
        """Returns how many the upper bound allowed."""
        with self.console(tool=Tool.AUTOSCALER):
            added = by if self.max is None else max(0, min(by, self.max - self.desired))
            self.desired += added
        return added

    def autoscale_down(self, machine: Machine | None = None) -> bool:
        """Remove this machine, or else the newest, unless the group is at its lower bound."""
        with self.console(tool=Tool.AUTOSCALER):
            if self.desired <= (self.min or 0) or not self.active:
                return False
            self.remove(machine or self.active[-1], Cause.AUTOSCALER, decrement=True)
        return True

    def kill(self, machine: Machine | None = None) -> Machine:
        """This machine, or else the oldest, dies. A cloud that doesn't replace it keeps it, stopped."""
        with self.console():
            machine = self.make_unhealthy(machine)
            if self.replaces_dead:
                self.remove(machine, Cause.HEALTH, decrement=False)
        return machine

    def make_unhealthy(self, machine: Machine | None = None) -> Machine:
        """This machine, or else the oldest that is still well."""
        with self.console():
            machine = machine or next(m for m in self.active if m.unhealthy_since is None)
            machine.unhealthy_since = self.fleet.clock.now()
        return machine

    def delete(self) -> None:
        with self.console():
            self.destroy(Cause.CONSOLE)


def _as_tuple(sku: str | Sequence[str]) -> tuple[str, ...]:
    return (sku,) if isinstance(sku, str) else tuple(sku)


def _among(sku: str, skus: Iterable[str]) -> bool:
    return any(sku.lower() == other.lower() for other in skus)
