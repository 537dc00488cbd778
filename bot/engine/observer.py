"""Reading the clouds and clusters for many pools at once, and answering the core's questions."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bot.core.binding import candidate_names, is_ours, moves_under_way, query_for
from bot.core.errors import Conflict, PoolwardenError
from bot.core.group import Group
from bot.core.member import Member, Workload
from bot.core.pool import Pool, Provider
from bot.core.ports.cloud import Query, Sighting
from bot.core.situation import NameWanted, Preflight, Question, Situation
from bot.core.state import State
from bot.engine.containment import contained
from bot.engine.wiring import Ports


class Observer:
    """Lives for one round, so that each cluster is listed once."""

    def __init__(self, ports: Ports) -> None:
        self._ports = ports
        self._clusters: dict[str, Mapping[str, Member] | PoolwardenError] = {}

    def sight(self, pools: Sequence[Pool], state: State | None = None) -> list[Sighting | PoolwardenError]:
        moves = moves_under_way(state) if state else {}
        queries = [query_for(pool, moves.get((pool.location, pool.cloud_name or ""), ())) for pool in pools]
        by_provider: dict[Provider, list[Query]] = defaultdict(list)
        for query in queries:
            by_provider[query.location.provider].append(query)
        answers: dict[Query, Sighting | PoolwardenError] = {}
        with ThreadPoolExecutor(len(Provider)) as threads:
            for answer in threads.map(self._observe, by_provider.values()):
                answers.update(answer)
        return [answers[query] for query in queries]

    def _observe(self, queries: Sequence[Query]) -> Mapping[Query, Sighting | PoolwardenError]:
        try:
            with contained():
                return self._ports.cloud(queries[0].location.provider).observe(queries)
        except PoolwardenError as error:
            return dict.fromkeys(queries, error)

    def complete(self, situation: Situation) -> Situation:
        """Add what the cluster knows, and why the cloud isn't launching if it isn't."""
        pool, groups = situation.pool, situation.binding.groups
        if pool.context is not None and groups:
            situation = self._with_cluster(situation, pool.context)
        intent = situation.record.intent if situation.record else None
        for group in groups:
            short = (group.count or 0) > len(group.present)
            if short and (intent or is_ours(group, pool.name, situation.owner)):
                since = intent.started_at if intent else 0.0
                failure = self._ports.cloud(pool.location.provider).launch_failure(group, since)
                situation = replace(situation, launch_failure=failure or situation.launch_failure)
        return situation

    def _with_cluster(self, situation: Situation, context: str) -> Situation:
        if context not in self._clusters:
            try:
                self._clusters[context] = self._ports.clusters().members(context)
            except PoolwardenError as error:
                self._clusters[context] = error
        cluster = self._clusters[context]
        if isinstance(cluster, PoolwardenError):
            return replace(situation, cluster_error=str(cluster))
        nodes = (node for group in situation.binding.groups for node in group.present)
        members = {node.id: cluster[node.id] for node in nodes if node.id in cluster}
        draining = [member.name for member in members.values() if member.draining_since is not None]
        try:
            return replace(situation, members=members, workloads=self.workloads(situation.pool, draining))
        except PoolwardenError as error:
            return replace(situation, members=members, cluster_error=str(error))

    def workloads(self, pool: Pool, members: Sequence[str]) -> Mapping[str, Workload]:
        if not members or pool.context is None:
            return {}
        return self._ports.clusters().workloads(pool.context, members, pool.rollout.drain_rules)

    def answer(self, situation: Situation, question: Question, reserved: Container[str]) -> Situation:
        cloud = self._ports.cloud(situation.pool.location.provider)
        if isinstance(question, NameWanted):
            return replace(situation, fresh_name=self._free_name(situation, question.predecessor, reserved))
        if isinstance(question, Preflight):
            objections = cloud.preflight(question.group, question.model, question.extra_nodes)
        else:
            objections = cloud.preflight_create(question)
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
        sighting = cloud.observe([query])[query]
        if isinstance(sighting, PoolwardenError):
            raise sighting
        known = {group.id for group in situation.binding.groups}
        for name in names:
            holder = sighting.named.get(name)
            if holder is None:
                return name
            if is_ours(holder, pool.name, situation.owner) and holder.id not in known:
                raise Conflict(
                    f"{name} was made for this pool and isn't listed yet. The next pass takes it up."
                )
        raise PoolwardenError(f"Every name for a new group is taken ({', '.join(names)}). Rename the pool.")
