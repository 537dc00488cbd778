"""Takes each pool through the bulk reads: its groups, its binding, then its cluster's nodes.

Sources answer at their own pace, so at any time some pools are ready for a decision and others are not.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.group import POOL_TAG
from bot.core.model.kube_node import ClusterNodes
from bot.core.model.pool import Location, Pool
from bot.core.model.state import State
from bot.core.observed.binding import Binding, bind, query_for
from bot.core.ports.cloud import Matches
from bot.core.ports.serving import NodeFinder
from bot.engine.pools.background import Call
from bot.engine.pools.observer import Observer
from bot.engine.pools.records import clashes
from bot.engine.pools.sources import CloudSource, SourceReads, source_of
from bot.engine.wiring import Ports


class Failure(NamedTuple):
    key: str
    pool: Pool
    error: PoolwardenError


class Reader:
    def __init__(self, ports: Ports, patience: float) -> None:
        self._ports = ports
        self._clouds: SourceReads[CloudSource, Matches] = SourceReads(ports.clock, patience)
        self._clusters: SourceReads[str, ClusterNodes] = SourceReads(ports.clock, patience)
        self._finders: dict[str, NodeFinder] = {}
        self._catalog = Catalog()
        self._bound: dict[str, tuple[Pool, Binding]] = {}
        """Each pool's latest binding, kept so that pools that are read apart are still compared."""
        self._unchecked: dict[str, None] = {}
        """Bound, and not yet known to be the only pool of its groups."""
        self._answered: set[str] = set()
        self.forecast_observer = Observer(ports)
        """Spares forecasts a listing of their own, which can take tens of megabytes."""
        self.named: dict[Location, set[str]] = defaultdict(set)
        """The cloud names that specs give."""
        self.pending: dict[str, Pool] = {}
        """Asked for, and neither decided nor failed."""
        self.ready: dict[str, Observer] = {}
        """The pending pools that are through, each with an observer that knows its cluster."""

    @property
    def calls(self) -> list[Call]:
        return [*self._clouds.calls, *self._clusters.calls]

    @property
    def hopeless(self) -> set[str]:
        return {*self._clouds.hopeless(), *self._clusters.hopeless()}

    def binding(self, key: str) -> Binding:
        return self._bound[key][1]

    def start_over(self, catalog: Catalog) -> None:
        """No read that has begun will be used."""
        for key in list(self.pending):
            self.finish(key)
        self._catalog, self._bound, self._answered = catalog, {}, set()
        self.named = defaultdict(set)
        for pool in catalog.pools:
            self.named[pool.location].update(filter(None, [pool.cloud_name]))

    def ask(self, pools: Mapping[str, Pool]) -> None:
        for key, pool in pools.items():
            if key not in self.pending:
                self.pending[key] = pool
                self._clouds.ask(key, source_of(pool.location))

    def finish(self, key: str) -> None:
        for stage in (self.pending, self.ready, self._unchecked):
            stage.pop(key, None)
        self._clouds.drop(key)
        self._clusters.drop(key)

    def waits_for(self, key: str) -> str:
        pool = self.pending[key]
        cloud = str(source_of(pool.location))
        if key in self._unchecked:
            return "the cloud about another pool that may have the same group"
        if key not in self._answered or pool.context is None:
            return cloud
        return f"{cloud} or cluster {pool.context}" if key in self.ready else f"cluster {pool.context}"

    def advance(self, owner: str, state: State, *, give_up: bool = False) -> list[Failure]:
        """Take every pending pool as far as the answers allow."""
        failures = []
        found = self._clouds.collect(lambda _, keys: self._group_read(keys, state), give_up=give_up)
        self._answered.update(found)
        for key, pool in [each for each in self.pending.items() if each[0] in found]:
            try:
                if isinstance(matches := found[key], PoolwardenError):
                    raise matches
                self._bound[key] = pool, bind(pool, matches, owner, state, self.named[pool.location])
                self._unchecked[key] = None
            except PoolwardenError as error:
                failures.append(Failure(key, pool, error))
        failures += self._clashes()
        for failure in failures:
            self.finish(failure.key)
        self._read_clusters(give_up=give_up)
        return failures

    def _group_read(
        self, keys: list[str], state: State
    ) -> Callable[[], Mapping[str, Matches | PoolwardenError]]:
        pools = [self.pending[key] for key in keys]
        return lambda: dict(zip(keys, Observer(self._ports).find_groups(pools, state), strict=True))

    def _clashes(self) -> Iterator[Failure]:
        """Among the pools just bound and any that were bound to the same groups before."""
        ids = {group.id for key in self._unchecked for group in self.binding(key).groups}
        sharing = {key: each for key, each in self._bound.items() if any(g.id in ids for g in each[1].groups)}
        specs = {key: (pool, binding) for key, (pool, binding) in sharing.items() if key == pool.name}
        # An orphan stands for no spec, and has no claim against one.
        orphans = {key: each for key, each in sharing.items() if key not in specs}
        for bound in filter(None, (specs, orphans)):
            for key, reason in zip(bound, clashes(self._catalog, list(bound.values())), strict=True):
                if reason:
                    yield Failure(key, bound[key][0], PoolwardenError(reason))

    def _read_clusters(self, *, give_up: bool) -> None:
        # A cluster is listed after its groups: a node that joined in between would look as if it never had.
        unseen: dict[CloudSource, list[Pool]] = defaultdict(list)
        for key, pool in self.pending.items():
            if key not in self._answered:
                unseen[source_of(pool.location)].append(pool)
        for key in list(self._unchecked):
            pool, binding = self._bound[key]
            if unseen and _is_contested(pool, binding, unseen):
                continue
            del self._unchecked[key]
            if pool.context is not None and binding.groups:
                self._clusters.ask(key, pool.context)
            else:
                self.ready[key] = Observer(self._ports)
        for key, nodes in self._clusters.collect(self._cluster_read, give_up=give_up).items():
            context = self.pending[key].context or ""
            self.ready[key] = Observer(self._ports, {context: nodes}, self._finders)
            self.forecast_observer.note_read(context, nodes)

    def _cluster_read(
        self, context: str, keys: list[str]
    ) -> Callable[[], Mapping[str, ClusterNodes | PoolwardenError]]:
        observer = Observer(self._ports, finders=self._finders)
        groups = [group for key in keys for group in self.binding(key).groups]
        return lambda: dict.fromkeys(keys, observer.read_cluster(context, groups))


def _is_contested(pool: Pool, binding: Binding, unseen: Mapping[CloudSource, Collection[Pool]]) -> bool:
    """Whether a pool that hasn't been read may turn out to have one of these groups, and as good a claim."""
    source = source_of(pool.location)
    rivals = (rival for other, pools in unseen.items() if source.may_be(other) for rival in pools)
    return any(
        group.tags.get(POOL_TAG) == rival.name
        or group.name.casefold() in map(str.casefold, query_for(rival).names)
        for rival in rivals
        if rival.cloud_name or not pool.cloud_name
        for group in binding.groups
    )
