"""Reads agent pools in bulk: the clusters, then each one's scale sets, then the machines of those wanted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bot.clouds.azure.aks_cluster import AksCluster, read_neighbours
from bot.clouds.azure.bodies import Json, Scope, folded_tags
from bot.clouds.azure.bulk import read_each, try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.image_field import as_asked
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.pool import Location, Provider
from bot.core.ports.cloud import Matches, Query
from bot.core.values import folded


def observe_agent_pools(clients: Clients, queries: Sequence[Query]) -> dict[Query, Matches | PoolwardenError]:
    asked: dict[str, list[Query]] = defaultdict(list)
    for query in queries:
        place = query.location
        asked[f"{place.subscription}/{place.resource_group}/{place.cluster}".lower()].append(query)
    listed = read_neighbours(clients, (query.location for query in queries))
    answers = read_each(lambda cluster: _observe_cluster(clients, asked[cluster], listed), asked)
    return {
        query: answer if isinstance(answer, PoolwardenError) else answer[query]
        for cluster, answer in answers.items()
        for query in asked[cluster]
    }


def _observe_cluster(
    clients: Clients, queries: Sequence[Query], listed: Mapping[tuple[Scope, str], Json]
) -> dict[Query, Matches | PoolwardenError]:
    location = queries[0].location
    cluster = AksCluster(clients, location)
    body = listed.get((Scope.at(location), (location.cluster or "").lower())) or cluster.read()
    pools = cluster.pools_in(body, lambda pools: all(_matching(query, pools) for query in queries))
    tags = {name: _pool_tag(pool) for name, pool in pools.items()}
    imaged = {name for query in queries if IMAGE in query.fields for name in _matching(query, pools)}
    groups = cluster.groups(
        body, pools, (name for query in queries for name in _matching(query, pools)), imaged
    )

    def find_matches(query: Query) -> Matches:
        def group(name: str) -> Group:
            return as_asked(unwrap(groups[name]), query)

        return Matches(
            named={name: group(name.lower()) for name in query.names if name.lower() in pools},
            tagged=tuple(group(name) for name in pools if tags[name] == query.pool),
        )

    return {query: try_read(find_matches, query) for query in queries}


def read_all_pools(clients: Clients, clusters: Sequence[Json]) -> list[Group]:
    by_id = {cluster["id"]: cluster for cluster in clusters}

    def read(cluster_id: str) -> list[Group]:
        parts = cluster_id.split("/")
        location = Location(Provider.AKS, subscription=parts[2], resource_group=parts[4], cluster=parts[-1])
        cluster = AksCluster(clients, location)
        pools = cluster.pools_in(by_id[cluster_id], bool)
        return [unwrap(group) for group in cluster.groups(by_id[cluster_id], pools, pools).values()]

    return [group for groups in read_each(read, by_id).values() for group in unwrap(groups)]


def _pool_tag(pool: Json) -> str | None:
    return folded_tags(pool["properties"]).get(POOL_TAG)


def _matching(query: Query, pools: Mapping[str, Json]) -> list[str]:
    names = folded(query.names)
    return [name for name, pool in pools.items() if name in names or _pool_tag(pool) == query.pool]
