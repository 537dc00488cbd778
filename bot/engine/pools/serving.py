"""Answering the core's questions about what runs on a pool's nodes."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.errors import PoolwardenError, TemporaryError
from bot.core.model.kube_node import ClusterNodes
from bot.core.model.new_nodes import NewNodes
from bot.core.model.pods import Controller, Pod
from bot.core.observed.placement import without_known_taints
from bot.core.observed.situation import (
    ControllersRequest,
    Placement,
    PlacementRequest,
    Signals,
    SignalsRequest,
    Situation,
)
from bot.core.ports.serving import ServingCloud, ServingClusters
from bot.engine.wiring import Ports


def read_signals(ports: Ports, situation: Situation, request: SignalsRequest) -> Situation:
    cloud, binding = ports.cloud(situation.pool.location.provider), situation.binding
    if not isinstance(cloud, ServingCloud):
        return replace(situation, signals=Signals())
    groups = [group for group in binding.groups if group.present and not group.deleting]
    schedulers = map(cloud.other_scheduler, groups if situation.pool.rollout.drain else ())
    signals = Signals(other_scheduler=next(filter(None, schedulers), None))
    try:
        verdicts = [cloud.failing_checks(group) for group in groups if group.health_checks]
        failing = {node: why for each in verdicts for node, why in (each or {}).items()}
        idle = bool(verdicts) and all(each is None for each in verdicts)
        signals = replace(signals, failing=failing, checks_are_idle=idle)
        if request.predecessor and not any(group.deleting for group in binding.groups):
            missing = cloud.missing_attachments(request.predecessor, binding.successor)
            signals = replace(signals, missing_attachments=missing)
    except PoolwardenError as error:
        situation = _unreadable(situation, error)
    return replace(situation, signals=signals)


def read_placement(
    ports: Ports, situation: Situation, request: PlacementRequest, seen: ClusterNodes | None = None
) -> Situation:
    """`seen` is a read of the cluster that is no older than the situation's Kubernetes nodes."""
    pool, clusters = situation.pool, ports.clusters()
    cloud, context = ports.cloud(pool.location.provider), pool.context
    if context is None or not isinstance(clusters, ServingClusters):
        return replace(situation, placement=Placement())
    try:
        if request.whole_cluster and situation.placement:
            whole = replace(situation.placement, nodes=clusters.nodes(context), partial=False)
            return replace(situation, placement=whole)
        workloads = clusters.workloads(context, request.nodes, pool.rollout.drain_rules)
        pods = [pod for workload in workloads.values() for pod in workload.details]
        daemons = [pod for workload in workloads.values() for pod in workload.daemons]
        if not (pods or daemons):
            return replace(situation, placement=Placement(workloads))
        new_nodes, controllers = NewNodes(), dict[str, Controller]()
        if request.group and isinstance(cloud, ServingCloud):
            new_nodes = without_known_taints(cloud.new_nodes(request.group, request.model), situation)
        if request.group and not pool.rollout.strand_pods:
            controllers |= clusters.daemon_sets(context, _owners(daemons), request.launched)
            if situation.controllers is None:
                # They are read before the first write, so that a missing permission shows then.
                lasting = [pod for pod in pods if not pod.runs_to_completion]
                controllers |= clusters.controllers(context, _owners(lasting))
        volumes = clusters.volume_selectors(context, {claim for pod in pods for claim in pod.claims})
        everyone = seen.everyone if seen else clusters.nodes(context)
        nodes = tuple(situation.kube_nodes.values()) if everyone is None else everyone
        placement = Placement(workloads, nodes, volumes, new_nodes, controllers, partial=everyone is None)
        return replace(situation, placement=placement)
    except PoolwardenError as error:
        return replace(_unreadable(situation, error), placement=Placement())


def _owners(pods: Sequence[Pod]) -> set[str]:
    return {pod.owner for pod in pods if pod.owner}


def read_controllers(ports: Ports, situation: Situation, request: ControllersRequest) -> Situation:
    context, clusters = situation.pool.context, ports.clusters()
    if context is None or not isinstance(clusters, ServingClusters):
        return replace(situation, controllers={})
    try:
        return replace(situation, controllers=clusters.controllers(context, request.names))
    except PoolwardenError as error:
        return replace(_unreadable(situation, error), controllers={})


def _unreadable(situation: Situation, error: PoolwardenError) -> Situation:
    """A passing failure is raised instead, so that the pool is tried again."""
    if isinstance(error, TemporaryError):
        raise error
    return replace(situation, unreadable=str(error))
