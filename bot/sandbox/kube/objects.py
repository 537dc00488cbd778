"""The things in a simulated cluster."""

from dataclasses import dataclass, field

from bot.sandbox.fleet import Machine, SimGroup, State

SHIELD = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@dataclass(eq=False)
class SimNode:
    group: SimGroup
    machine: Machine
    joined_at: float
    labels: dict[str, str]
    annotations: dict[str, str] = field(default_factory=dict)
    unschedulable: bool = False
    kubelet_down: bool = False
    """NotReady, though the cloud thinks that the machine is well."""
    version: int = 1

    @property
    def name(self) -> str:
        return self.machine.hostname

    @property
    def ready(self) -> bool:
        """Still true while the machine shuts down: Kubernetes is slow to notice."""
        return not self.kubelet_down and self.machine.unhealthy_since is None

    @property
    def serving(self) -> bool:
        return self.ready and not self.unschedulable and self.machine.state is State.RUNNING


@dataclass(eq=False)
class SimPod:
    name: str
    namespace: str = "default"
    controller: str | None = None
    """The kind of its owner."""
    owner: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    empty_dir: bool = False
    mirror: bool = False
    finished: bool = False
    crashing: bool = False
    """It runs but is never ready."""
    grace: float = 30.0
    uid: str = ""
    node: SimNode | None = None
    ready_at: float = 0.0
    gone_at: float | None = None
    """Set once it is terminating."""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def must_leave(self) -> bool:
        """Removing its node without a drain would disrupt it."""
        return not (self.mirror or self.finished or self.controller == "DaemonSet")

    def ready(self, now: float) -> bool:
        started = self.node is not None and self.node.ready and now >= self.ready_at
        return started and not (self.finished or self.crashing)

    def fits(self, node: SimNode) -> bool:
        return self.node_selector.items() <= node.labels.items()


@dataclass(eq=False)
class Deployment:
    template: SimPod
    replicas: int


@dataclass(eq=False)
class Budget:
    name: str
    namespace: str
    selector: dict[str, str]
    min_available: int | None = None
    max_unavailable: int | None = None

    def covers(self, pod: SimPod) -> bool:
        return pod.namespace == self.namespace and self.selector.items() <= pod.labels.items()
