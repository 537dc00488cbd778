"""What a change will cost, found by running the real step function against a model of the cloud."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import count as numbers

from bot.core.decide import decide
from bot.core.forecast_warnings import find_warnings
from bot.core.model.fields import as_names, field_named, node_fields, with_values
from bot.core.model.group import Group, Health, Node, Operation
from bot.core.model.kube_node import KubeNode, Workload
from bot.core.model.outcome import Forecast, Status
from bot.core.model.pods import Taint
from bot.core.model.steps import (
    AvoidNode,
    CancelDrain,
    ClusterStep,
    Cordon,
    Create,
    Delete,
    DisableScaleDown,
    Evict,
    GroupStep,
    RecordDrain,
    Remove,
    Resize,
    RestoreNode,
    SetProtection,
    SetRebalancing,
    Tag,
    TagEdits,
    UpdateModel,
)
from bot.core.observed.binding import Binding
from bot.core.observed.readiness import Readiness
from bot.core.observed.situation import GateState, Placement, PlannedStep, Signals, Situation, Staging
from bot.core.values import merge_patch

_ROUNDS_PER_NODE = 40


def forecast(situation: Situation, workloads: Mapping[str, Workload]) -> Forecast | None:
    """None if no node would come or go. Holds are ignored, since they only delay."""
    if any(group.busy and group.count is None for group in situation.binding.groups):
        return None  # Its service is upgrading it, and there is no count to start from.
    simulation = _Simulation(situation, workloads)
    pool = situation.pool
    size = sum(len(group.nodes) for group in simulation.groups) + (pool.count or pool.min or 0)
    blocker = None
    for _ in range(_ROUNDS_PER_NODE * (size + 2)):
        decision = decide(simulation.situation())
        simulation.record, simulation.name = decision.record, decision.name or simulation.name
        if decision.status is Status.BLOCKED and not decision.steps:
            blocker = decision.message
            break
        if not decision.in_flight and not decision.steps:
            break
        for planned in decision.steps:
            simulation.perform(planned)
        if all(isinstance(planned.step, Evict) for planned in decision.steps):
            simulation.let_time_pass()
    return simulation.result(blocker)


class _Simulation:
    """A cloud and a cluster in which every launch succeeds."""

    def __init__(self, start: Situation, workloads: Mapping[str, Workload]) -> None:
        self.start, self.workloads = start, workloads
        self.pool = replace(start.pool, rollout=replace(start.pool.rollout, min_ready=0.0))
        self.groups = [
            replace(group, busy=False, warm_up=0.0, min_raises_count=False) for group in start.binding.groups
        ]
        self.groups = [_with_known_nodes(self._relieved(group)) for group in self.groups]
        signals = start.signals or Signals()
        self.failing = dict(signals.failing)
        self.signals = Signals(self.failing, signals.other_scheduler)
        self.placement = start.placement or Placement()
        self.gone: list[str] = []
        self.kube_nodes = dict(start.kube_nodes)
        self.record, self.name, self.now = start.record, start.binding.name, start.now
        self.serial = numbers()
        self.added = self.removed = self.reimaged = self.waves = self.groups_made = 0
        self.in_wave = False
        self.peak, self.lowest = self._total(), self._ready()

    def situation(self) -> Situation:
        draining = (
            kube_node.name for kube_node in self.kube_nodes.values() if kube_node.draining_since is not None
        )
        groups = iter(self.groups)
        return Situation(
            pool=replace(self.pool, cloud_name=self.name),
            policy=self.start.policy,
            owner=self.start.owner,
            now=self.now,
            binding=Binding(next(groups, None), next(groups, None), self.name),
            record=self.record,
            kube_nodes=self.kube_nodes,
            workloads={name: self._workload(name) for name in draining},
            cluster_error=self.start.cluster_error,
            recorded_name=self.name,
            revert=self.start.revert,
            revert_request=self.start.revert_request,
            objections=self.start.objections or (),
            fresh_name=f"successor{self.groups_made}",
            signals=self.signals,
            placement=self.placement,
            controllers={},
            scheduled=self.start.scheduled or {},
            unreadable=self.start.unreadable,
            staging=Staging(earlier=self.start.staging.earlier),
            gates=GateState(),
        )

    def _workload(self, kube_node: str) -> Workload:
        real = self.workloads.get(kube_node, Workload())
        return real if real.forbids else Workload()

    def perform(self, planned: PlannedStep) -> None:
        step = planned.step
        self.placement = Placement()  # It describes the nodes as they were.
        if isinstance(step, Create):
            self._create(step)
        elif isinstance(step, ClusterStep):
            self._mark(step)
        elif planned.group:
            index = next(index for index, group in enumerate(self.groups) if group.id == planned.group.id)
            self.groups[index] = self._changed(self.groups[index], step)
        self.peak, self.lowest = max(self.peak, self._total()), min(self.lowest, self._ready())

    def _changed(self, group: Group, step: GroupStep) -> Group:
        match step:
            case Tag():
                return _tagged(group, step.edits)
            case Resize():
                sizes = {name: getattr(step, name) for name in ("count", "min", "max")}
                moved = replace(group, **{name: size for name, size in sizes.items() if size is not None})
                return self._launch(_tagged(moved, step.tags)) if step.count is not None else moved
            case UpdateModel():
                return self._upgraded(_with_model(group, step), step)
            case Remove():
                return self._without(group, step.nodes)
            case Delete():
                return replace(self._without(group, tuple(node.id for node in group.present)), deleting=True)
            case SetRebalancing():
                return replace(group, rebalancing=step.allowed)
            case SetProtection():
                nodes = (
                    replace(n, protected=step.protected) if n.id in step.nodes else n for n in group.nodes
                )
                return replace(group, nodes=tuple(nodes))
        return group

    def _upgraded(self, group: Group, step: UpdateModel) -> Group:
        upgrade, nodes = group.self_upgrade, len(group.present)
        reimaged = upgrade.fields & step.values().keys() if upgrade else ()
        for field in map(field_named, reimaged):
            group = replace(group, nodes=tuple(field.write_node(n, field.read(step)) for n in group.nodes))
        if upgrade and (reimaged or upgrade.is_begun_by(step.settings)):
            surge, unavailable = upgrade.limits(group.settings, nodes)
            self.reimaged += nodes
            self.waves += math.ceil(nodes / max(1, surge + unavailable))
            self.peak = max(self.peak, self._total() + surge)
            self.lowest = min(self.lowest, max(0, self._ready() - unavailable))
        return group

    def _create(self, step: Create) -> None:
        self.groups_made += 1
        blank = step.like or Group("", "", step.location)
        group = replace(
            blank, id=f"new/{self.groups_made}", name=step.name, nodes=(), tags=step.tags, refusals={}
        )
        group = replace(group, count=max(step.count, group.fewest), min=step.min, max=step.max)
        group = replace(group, failure=None, delete_failure=None, last_with={})
        self.groups.append(self._launch(_with_model(group, step.model)))
        self.record = self.record if step.like else None

    def _launch(self, group: Group) -> Group:
        nodes, pool = list(group.nodes), self.start.pool
        template = Node("", Health.STARTING)
        for field in node_fields():
            names = as_names(field.read(group) or field.read(pool))
            template = field.write_node(template, names[0] if names else None)
        held = Counter(node.zone for node in group.present)
        launches = max(0, (group.count or 0) - len(group.present))
        others = sum(len(each.nodes) for each in self.groups if each.id != group.id)
        self.peak = max(self.peak, others + len(nodes) + math.ceil(launches * (1 + group.overprovision)))
        for _ in range(launches):
            zone = min(group.zones, key=held.__getitem__, default=None)
            held[zone] += 1
            nodes.append(replace(template, id=f"new-{next(self.serial):06}", zone=zone))
            self.added += 1
        return replace(group, nodes=tuple(nodes))

    def _without(self, group: Group, ids: tuple[str, ...]) -> Group:
        if ids:
            self.removed += len(ids)
            self.waves += not self.in_wave
            self.in_wave = True
        nodes = (replace(node, health=Health.LEAVING) if node.id in ids else node for node in group.nodes)
        self.gone += [self.kube_nodes.pop(key).name for key in ids if key in self.kube_nodes]
        return replace(group, nodes=tuple(nodes), count=(group.count or 0) - len(ids))

    def _mark(self, step: ClusterStep) -> None:
        key, kube_node = next(item for item in self.kube_nodes.items() if item[1].name == step.node)
        if isinstance(step, Cordon):
            kube_node = replace(
                kube_node, unschedulable=True, draining_since=step.at, shielded=True, marked=True
            )
        elif isinstance(step, DisableScaleDown):
            kube_node = replace(kube_node, shielded=True, marked=True)
        elif isinstance(step, RestoreNode):
            kube_node = KubeNode(kube_node.name, kube_node.ready, taints=_lasting_taints(kube_node))
        elif isinstance(step, AvoidNode):
            kube_node = replace(kube_node, avoided=step.avoided, marked=True)
        elif isinstance(step, RecordDrain | CancelDrain):
            kube_node = replace(kube_node, drain=step.record, marked=True)
        self.kube_nodes[key] = kube_node

    def let_time_pass(self) -> None:
        """Drains end first, then launches and shutdowns; if none was under way, timeouts run out."""
        draining = (kube_node.draining_since for kube_node in self.kube_nodes.values())
        if any(
            since is not None and abs(self.now - since) < self.start.pool.rollout.connection_drain
            for since in draining
        ):
            self.now += self.start.pool.rollout.connection_drain
            return
        before = (self.groups, len(self.kube_nodes))
        self.groups = [self._settled(group) for group in self.groups if not group.deleting]
        self.groups = [self._relieved(group) for group in self.groups]
        self.in_wave = False
        idle = before == (self.groups, len(self.kube_nodes))
        self.now += self.start.pool.rollout.ready_timeout + 1 if idle else 0

    def _settled(self, group: Group) -> Group:
        intent = self.record.intent if self.record else None
        originals = set(intent.original_nodes) if intent else set()
        nodes = []
        for node in self._launch(group).present if len(group.present) < (group.count or 0) else group.present:
            starting = node.health is Health.STARTING
            if starting or node.id not in originals:
                kube_node = self.kube_nodes.get(node.id, KubeNode(node.id, ready=True))
                self.kube_nodes[node.id] = replace(kube_node, ready=True, taints=())
                self.failing.pop(node.id, None)
            nodes.append(replace(node, health=Health.HEALTHY) if starting else node)
        return replace(group, nodes=tuple(nodes))

    def _relieved(self, group: Group) -> Group:
        """The last group of its kind may be deleted once its successor is of that kind too."""
        others = (
            other for other in self.groups if other.id != group.id and other.present and not other.deleting
        )
        if not (group.last_with and any(group.is_relieved_by(other.settings) for other in others)):
            return group
        refusals = dict(group.refusals)
        del refusals[Operation.DELETE]
        return replace(group, refusals=refusals, last_with={})

    def _total(self) -> int:
        return sum(len(group.nodes) for group in self.groups)

    def _ready(self) -> int:
        readiness = Readiness(replace(self.start, kube_nodes=self.kube_nodes, signals=self.signals), ())
        return sum(readiness.count_ready(group.nodes) for group in self.groups)

    def result(self, blocker: str | None) -> Forecast | None:
        if not (self.added or self.removed or self.reimaged or blocker or self.start.side_effects):
            return None
        pool = self.start.pool
        borrowed = self.added and not pool.retire
        result = Forecast(
            added=self.added,
            removed=self.removed,
            replaced=min(self.added, self.removed) if borrowed else 0,
            waves=self.waves,
            peak_total=self.peak,
            lowest_ready=self.lowest,
            new_group=self.groups_made > 0,
            blocked_by=blocker,
            reimaged=self.reimaged,
        )
        draining = [node.name for node in self.kube_nodes.values() if node.draining_since is not None]
        warnings = find_warnings(self.start, result, self.workloads, [*self.gone, *draining])
        return replace(result, warnings=tuple(warnings))


def _with_known_nodes(group: Group) -> Group:
    """A node that the cloud doesn't describe yet has just been built, and so from the present model."""
    nodes = group.nodes
    for field in node_fields():
        if names := as_names(field.read(group)):
            nodes = tuple(field.write_node(n, names[0]) if field.read_node(n) is None else n for n in nodes)
    return replace(group, nodes=nodes)


def _lasting_taints(node: KubeNode) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.taints if not taint.is_condition)


def _tagged(group: Group, edits: TagEdits) -> Group:
    return replace(group, tags=merge_patch(dict(group.tags), dict(edits)))


def _with_model(group: Group, step: UpdateModel) -> Group:
    settings = merge_patch(dict(group.settings), dict(step.settings))
    zones = group.zones
    if zones and step.subnets:
        # A subnet that holds no node yet is taken to be in a zone of its own.
        known = {node.subnet: node.zone for node in group.nodes}
        zones = tuple(dict.fromkeys(known.get(subnet) or subnet for subnet in step.subnets))
    return replace(with_values(group, step.values()), zones=zones, settings=settings)
