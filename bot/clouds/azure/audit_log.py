"""The audit log port on Azure: one listing for each resource group, or for a subscription with many."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Final

from bot.clouds.authors import SKEW, find_author, start_of
from bot.clouds.azure.activity_effects import Activities, agent_pool_writes, scale_set_writes
from bot.clouds.azure.activity_log import Listing, read_activities
from bot.clouds.azure.bodies import Scope, dig_lower
from bot.clouds.azure.bounds import read_settings_for
from bot.clouds.azure.bulk import find_by_name, read_each, try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.fields import COUNT
from bot.core.model.pool import Provider
from bot.core.ports.audit_log import AuthorQuery

DELIVERY: Final = 20 * 60.0
"""An event is taken to have arrived after this long."""
LONGEST_OPERATION: Final = 3600.0
"""A listing starts this much early, so that an operation that merely ended in the window is seen to."""
MOST_RESOURCE_GROUPS: Final = 8
"""Beyond this many in a subscription, its whole log is listed instead."""

_CLUSTERS: Final = "Microsoft.ContainerService/managedClusters"

Answer = Author | PoolwardenError | None


def read_authors(clients: Clients, queries: Sequence[AuthorQuery]) -> list[Answer]:
    asked_at, ties = clients.clock.now(), _Ties(clients, queries)
    needed = [try_read(ties.scopes, position) for position in range(len(queries))]
    listed_in = _listing_scopes({scope for each in needed if isinstance(each, set) for scope in each})
    since: dict[Scope, float] = {}
    for query, scopes in zip(queries, needed, strict=True):
        for scope in map(listed_in.__getitem__, scopes if isinstance(scopes, set) else ()):
            since[scope] = min(start_of(query), since.get(scope, asked_at))

    listings = read_each(
        lambda scope: read_activities(clients, scope, since[scope] - LONGEST_OPERATION, asked_at + SKEW),
        since,
    )
    log = Activities(each for one in listings.values() if isinstance(one, Listing) for each in one.activities)

    def answer(position: int) -> Answer:
        query, scopes = queries[position], sorted(unwrap(needed[position]))
        cut_offs = [cut for scope in scopes if (cut := unwrap(listings[listed_in[scope]]).cut_off)]
        if _is_aks(query):
            writes = agent_pool_writes(query, log, ties.node_scope(query))
        else:
            writes = scale_set_writes(query, log, ties.setting(query))
        return find_author(query, writes, cut_offs, all_arrived=asked_at >= query.before + DELIVERY)

    return [try_read(answer, position) for position in range(len(queries))]


class _Ties:
    """The other resources whose events bear on a size: autoscale settings, and agent pools' scale sets."""

    def __init__(self, clients: Clients, queries: Sequence[AuthorQuery]) -> None:
        self._queries = queries
        self._settings = read_settings_for(
            clients, {Scope.of(query.group.id) for query in queries if _may_have_setting(query)}
        )
        clusters: dict[Scope, set[str]] = defaultdict(set)
        for query in filter(_is_pool_count, queries):
            clusters[Scope.of(query.group.id)].add(_cluster_name(query))
        self._clusters = read_each(
            lambda scope: find_by_name(clients, scope, _CLUSTERS, clusters[scope]), clusters
        )

    def scopes(self, position: int) -> set[Scope]:
        query = self._queries[position]
        setting = self.setting(query)
        return set(
            filter(
                None,
                (Scope.of(query.group.id), self.node_scope(query), Scope.of(setting) if setting else None),
            )
        )

    def setting(self, query: AuthorQuery) -> str | None:
        if not _may_have_setting(query):
            return None
        return dig_lower(unwrap(self._settings[Scope.of(query.group.id)]).get(query.group.id), "id") or None

    def node_scope(self, query: AuthorQuery) -> Scope | None:
        if not _is_pool_count(query):
            return None
        scope = Scope.of(query.group.id)
        cluster = unwrap(unwrap(self._clusters[scope]).get(_cluster_name(query), {}))
        name = dig_lower(cluster, "properties", "nodeResourceGroup")
        return Scope(scope.subscription, name) if name else None


def _listing_scopes(scopes: set[Scope]) -> dict[Scope, Scope]:
    """For each resource group, the listing that holds its events."""
    sizes = Counter(scope.subscription for scope in scopes)
    return {
        scope: Scope(scope.subscription) if sizes[scope.subscription] > MOST_RESOURCE_GROUPS else scope
        for scope in scopes
    }


def _is_aks(query: AuthorQuery) -> bool:
    return query.group.location.provider is Provider.AKS


def _is_pool_count(query: AuthorQuery) -> bool:
    return _is_aks(query) and query.field == COUNT


def _may_have_setting(query: AuthorQuery) -> bool:
    return not _is_aks(query) and query.group.autoscaled


def _cluster_name(query: AuthorQuery) -> str:
    return query.group.id.split("/")[-3]
