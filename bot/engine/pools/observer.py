"""Reading the clouds and clusters for many pools at once, and answering the core's questions."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace

from bot.core.decide import decide
from bot.core.errors import Conflict, PoolwardenError
from bot.core.model.group import Group
from bot.core.model.kube_node import ClusterNodes, Workload
from bot.core.model.pool import Pool, Provider
from bot.core.model.state import State
from bot.core.model.steps import Delete, Remove
from bot.core.observed.binding import candidate_names, is_ours, query_for, replacements_under_way
from bot.core.observed.situation import (
    ControllersRequest,
    Decision,
    GatesRequest,
    NameRequest,
    PlacementRequest,
    PreflightRequest,
    Question,
    SchedulesRequest,
    SideEffectsRequest,
    SignalsRequest,
    Situation,
)
from bot.core.ports.cloud import Matches, Query
from bot.core.ports.secrets import TakesSecrets
from bot.core.ports.serving import NodeFinder, ServingClusters
from bot.engine.defects import defects_as_errors
from bot.engine.pools.details import read_details
from bot.engine.pools.gates import read_gates
from bot.engine.pools.serving import read_controllers, read_placement, read_signals
from bot.engine.wiring import Ports


class Observer:
    """Reads each cluster once, so one that decides steps lives for one round.

    `clusters` are those already read. `finders` outlive it, and spare it a list of the whole cluster.
    """

    def __init__(
        self,
        ports: Ports,
        clusters: Mapping[str, ClusterNodes | PoolwardenError] | None = None,
        finders: dict[str, NodeFinder] | None = None,
    ) -> None:
        self._ports = ports
        self._clusters = dict(clusters or {})
        self._finders = finders

    def for_one_decision(self, pool: Pool) -> "Observer":
        if pool.context is None or not isinstance(clusters := self._ports.clusters(), ServingClusters):
            return self
        scoped, observer = clusters.for_one_decision(), copy(self)
        observer._ports = replace(self._ports, clusters=lambda: scoped)
        return observer

    def find_groups(
        self, pools: Sequence[Pool], state: State | None = None
    ) -> list[Matches | PoolwardenError]:
        replacing = replacements_under_way(state) if state else {}
        queries = [
            query_for(pool, replacing.get((pool.location, pool.cloud_name or ""), ())) for pool in pools
        ]
        by_provider: dict[Provider, list[Query]] = defaultdict(list)
        for query in queries:
            by_provider[query.location.provider].append(query)
        answers: dict[Query, Matches | PoolwardenError] = {}
        with ThreadPoolExecutor(len(Provider)) as threads:
            for answer in (threads.map if len(by_provider) > 1 else map)(self._observe, by_provider.values()):
                answers.update(answer)
        return [answers[query] for query in queries]

    def _observe(self, queries: Sequence[Query]) -> Mapping[Query, Matches | PoolwardenError]:
        try:
            with defects_as_errors():
                return self._ports.cloud(queries[0].location.provider).observe(queries)
        except PoolwardenError as error:
            return dict.fromkeys(queries, error)

    def read_cluster(
        self, context: str, groups: Sequence[Group], *, thorough: bool = False
    ) -> ClusterNodes | PoolwardenError:
        """The nodes of these groups, at least."""
        if thorough or context not in self._clusters:
            try:
                with defects_as_errors():
                    self._clusters[context] = self._find_nodes(context, groups, thorough)
            except PoolwardenError as error:
                self._clusters[context] = error
        return self._clusters[context]

    def note_read(self, context: str, nodes: ClusterNodes | PoolwardenError) -> None:
        """Another observer's newer read replaces this one's, and is kept only if it holds every node."""
        if isinstance(nodes, ClusterNodes) and nodes.everyone is not None:
            self._clusters[context] = nodes
        else:
            self._clusters.pop(context, None)

    def _find_nodes(self, context: str, groups: Sequence[Group], thorough: bool) -> ClusterNodes:
        clusters = self._ports.clusters()
        if not isinstance(clusters, ServingClusters):
            return ClusterNodes(clusters.members(context))
        finder = clusters.node_finder(context, self._ports.clock)
        if self._finders is not None:
            finder = self._finders.setdefault(context, finder)
        return finder.find(groups, thorough=thorough)

    def rests_on_doubt(self, situation: Situation, decision: Decision) -> bool:
        """A machine that may have joined unseen is good enough to wait for, but not to remove or report."""
        seen = self._seen(situation)
        nodes = (node.id for group in situation.binding.groups for node in group.present)
        if seen is None or not (in_doubt := seen.in_doubt.intersection(nodes)):
            return False
        return not decision.in_flight or any(
            isinstance(step, Delete) or (isinstance(step, Remove) and not in_doubt.isdisjoint(step.nodes))
            for step, _ in decision.steps
        )

    def _seen(self, situation: Situation) -> ClusterNodes | None:
        seen = self._clusters.get(situation.pool.context or "")
        return seen if isinstance(seen, ClusterNodes) else None

    def complete(self, situation: Situation) -> Situation:
        """Add what the cluster knows, and why the cloud isn't launching if it isn't."""
        situation = self._with_kube_nodes(situation)
        pool, intent = situation.pool, situation.record.intent if situation.record else None
        try:
            situation = replace(situation, workloads=self.workloads(pool, _draining(situation)))
        except PoolwardenError as error:
            situation = replace(situation, cluster_error=str(error))
        for group in _short_of_nodes(situation):
            since = intent.started_at if intent else 0.0
            failure = self._ports.cloud(pool.location.provider).launch_failure(group, since)
            situation = replace(situation, launch_failure=failure or situation.launch_failure)
        return situation

    def complete_without_reads(self, situation: Situation) -> Situation | None:
        """None if `complete` would have to read more than the cluster's nodes."""
        situation = self._with_kube_nodes(situation)
        return None if _draining(situation) or _short_of_nodes(situation) else situation

    def _with_kube_nodes(self, situation: Situation) -> Situation:
        context, groups = situation.pool.context, situation.binding.groups
        if context is None or not groups:
            return situation
        cluster = self.read_cluster(context, groups)
        if isinstance(cluster, PoolwardenError):
            return replace(situation, cluster_error=str(cluster))
        nodes, members = (node for group in groups for node in group.present), cluster.members
        return replace(
            situation, kube_nodes={node.id: members[node.id] for node in nodes if node.id in members}
        )

    def workloads(self, pool: Pool, kube_nodes: Sequence[str]) -> Mapping[str, Workload]:
        if not kube_nodes or pool.context is None:
            return {}
        return self._ports.clusters().workloads(pool.context, kube_nodes, pool.rollout.drain_rules)

    def decide(self, situation: Situation, reserved: Container[str] = ()) -> tuple[Situation, Decision]:
        """Answer questions until there is a decision. No new group gets a `reserved` name."""
        while question := (decision := decide(situation)).question:
            situation = self.answer(situation, question, reserved)
        return situation, decision

    def answer(self, situation: Situation, question: Question, reserved: Container[str]) -> Situation:
        match question:
            case SignalsRequest():
                return read_signals(self._ports, situation, question)
            case PlacementRequest():
                if situation.pool.context:  # A forecast's observer has yet to read it.
                    self.read_cluster(situation.pool.context, situation.binding.groups)
                return read_placement(self._ports, situation, question, self._seen(situation))
            case SchedulesRequest() | SideEffectsRequest():
                return read_details(self._ports, situation, question)
            case GatesRequest():
                return read_gates(self._ports, situation, question)
            case ControllersRequest():
                return read_controllers(self._ports, situation, question)
        cloud = self._ports.cloud(situation.pool.location.provider)
        if isinstance(question, NameRequest):
            return replace(situation, fresh_name=self._free_name(situation, question.predecessor, reserved))
        if isinstance(question, PreflightRequest):
            objections = cloud.preflight(question.group, question.model, question.extra_nodes)
        else:
            objections = cloud.preflight_create(question)
            if self._ports.needs_secrets and isinstance(cloud, TakesSecrets):
                objections = [*objections, *cloud.missing_secrets(question)]
        return replace(situation, objections=objections)

    def _free_name(self, situation: Situation, predecessor: Group | None, reserved: Container[str]) -> str:
        pool = situation.pool
        cloud = self._ports.cloud(pool.location.provider)
        rule = cloud.name_rule(pool, predecessor)
        generated = candidate_names(
            pool.name, situation.owner, predecessor.name if predecessor else None, rule
        )
        names = tuple(name for name in generated if name not in reserved)
        query = Query(pool.location, pool.name, names)
        matches = cloud.observe([query])[query]
        if isinstance(matches, PoolwardenError):
            raise matches
        known = {group.id for group in situation.binding.groups}
        for name in names:
            holder = matches.named.get(name)
            if holder is None:
                return name
            if is_ours(holder, pool.name, situation.owner) and holder.id not in known:
                raise Conflict(
                    f"{name} was made for this pool and isn't listed yet. The next pass takes it up."
                )
        raise PoolwardenError(f"Every name for a new group is taken ({', '.join(names)}). Rename the pool.")


def _draining(situation: Situation) -> list[str]:
    return [node.name for node in situation.kube_nodes.values() if node.draining_since is not None]


def _short_of_nodes(situation: Situation) -> list[Group]:
    """The groups that lack nodes, of those that the bot is changing or has changed."""
    changing = situation.record is not None and situation.record.intent is not None
    return [
        group
        for group in situation.binding.groups
        if (group.count or 0) > len(group.present)
        and (changing or is_ours(group, situation.pool.name, situation.owner))
    ]
