"""A pool's nodes by the cloud, its health checks and Kubernetes: which are ready, and which may go."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from bot.core.durations import format_duration
from bot.core.model.group import Health, Node
from bot.core.model.kube_node import KubeNode
from bot.core.model.pods import Taint
from bot.core.model.state import Intent
from bot.core.observed.marks import Marks, node_digest
from bot.core.observed.situation import Situation


@dataclass(frozen=True, slots=True)
class Readiness:
    situation: Situation
    originals: Collection[str]
    protected_by_bot: Collection[str] = ()
    joined: Collection[str] = ()
    taints: Collection[str] | None = None
    """Those that a ready node may have. None allows any."""
    min_ready: float = 0.0
    """How long a new node must have passed its checks."""
    ready_since: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, situation: Situation, intent: Intent, marks: Marks) -> "Readiness":
        groups, pool = situation.binding.groups, situation.pool
        warm_ups = [] if checks_application(situation) else [group.warm_up for group in groups]
        return cls(
            situation,
            frozenset(intent.original_nodes),
            marks.protected,
            frozenset(intent.joined_nodes),
            None if intent.taints is None else frozenset(intent.taints),
            max([pool.rollout.min_ready, *warm_ups]),
            intent.ready_since,
        )

    @property
    def drains(self) -> bool:
        pool = self.situation.pool
        return pool.context is not None and pool.rollout.drain

    def kube_node(self, node: Node) -> KubeNode | None:
        return self.situation.kube_nodes.get(node.id)

    def is_ready(self, node: Node) -> bool:
        return self.passes_checks(node) and not (self.min_ready and self._is_too_new(node))

    def passes_checks(self, node: Node) -> bool:
        """Its lookups are written out, as a forecast asks this of every node hundreds of times."""
        situation, signals = self.situation, self.situation.signals
        if node.health is not Health.HEALTHY or (signals and signals.failing.get(node.id)):
            return False
        if situation.pool.context is None:
            return True
        kube_node = situation.kube_nodes.get(node.id)
        if kube_node is None or not kube_node.ready or kube_node.unschedulable:
            return False
        return not kube_node.taints or self._unexpected_taint(kube_node) is None

    def _unexpected_taint(self, kube_node: KubeNode) -> Taint | None:
        for taint in kube_node.taints:
            if self.taints is not None and taint.repels and taint_name(taint) not in self.taints:
                return taint
        return None

    def _is_too_new(self, node: Node) -> bool:
        if node.id in self.originals:
            return False
        now = self.situation.now
        return now - self.ready_since.get(node.id, now) < self.min_ready

    def is_coming_up(self, node: Node) -> bool:
        """Launched during this change, and not ready yet."""
        return node.id not in self.originals and not self.is_ready(node) and not self.is_draining(node)

    def count_ready(self, nodes: Iterable[Node]) -> int:
        return sum(map(self.is_ready if self.min_ready else self.passes_checks, nodes))

    def is_draining(self, node: Node) -> bool:
        kube_node = self.situation.kube_nodes.get(node.id)
        return kube_node is not None and kube_node.draining_since is not None

    def may_have_joined(self, node: Node) -> bool:
        """False only for a node that was launched during this change and never seen in the cluster."""
        return node.id in self.originals or node.id in self.joined

    def is_unmatched(self, node: Node) -> bool:
        """It may be running pods under a name that the bot failed to match."""
        unknown = self.drains and self.kube_node(node) is None
        return unknown and node.health is Health.HEALTHY and self.may_have_joined(node)

    def must_stay(self, node: Node) -> str | None:
        if node.attached:
            return f"{node.label} was attached by hand. Detach or delete it yourself."
        if node.protected and node_digest(node.id) not in self.protected_by_bot:
            return f"{node.label} is protected from scale-in. Lift the protection to let it go."
        if self.drains and (kube_node := self.kube_node(node)) and kube_node.do_not_disrupt:
            return f"{kube_node.name} asks to stay ({kube_node.do_not_disrupt}). Remove that annotation."
        if self.is_unmatched(node):
            return (
                f"{node.label} matches no node of cluster {self.situation.pool.context}, so it can't be "
                "drained. Make it join, or remove it yourself."
            )
        return None

    def why_unready(self, node: Node) -> str:
        if node.health is not Health.HEALTHY:
            return f"{node.label} is {node.health}" + (f" ({node.problem})" if node.problem else "")
        if (signals := self.situation.signals) and (failing := signals.failing.get(node.id)):
            return f"{node.label} {failing}"
        if self.passes_checks(node):
            return f"{node.label} has yet to stay healthy for {format_duration(self.min_ready)}"
        kube_node = self.kube_node(node)
        if kube_node is None:
            return f"{node.label} has not joined cluster {self.situation.pool.context}"
        if kube_node.ready and not kube_node.unschedulable:
            taint = self._unexpected_taint(kube_node)
            return f"{kube_node.name} has the taint {taint}, which the old nodes don't share"
        return f"{kube_node.name} is {'cordoned' if kube_node.ready else 'not Ready'}"


def checks_application(situation: Situation) -> bool:
    if situation.pool.context is not None:
        return True
    idle = situation.signals is not None and situation.signals.checks_are_idle
    return not idle and any(group.health_checks for group in situation.binding.groups)


def taint_name(taint: Taint) -> str:
    """Without the value, which may differ from node to node."""
    return f"{taint.key}:{taint.effect}"
