"""What a pass is given: the adapters behind the ports, and the user's options."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core.model.catalog import Catalog
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.outcome import PoolOutcome
from bot.core.model.pool import Provider
from bot.core.model.selection import selected_pools
from bot.core.ports.alerts import AlertChannel
from bot.core.ports.clock import Clock
from bot.core.ports.cloud import Cloud
from bot.core.ports.cluster import Clusters
from bot.core.ports.comments import Comments
from bot.core.ports.gates import Gates
from bot.core.ports.hold_store import HoldStore
from bot.core.ports.operator_wording import OperatorWording
from bot.core.ports.specs import Specs
from bot.core.ports.trial_merges import TrialMerges
from bot.core.ports.wording import Progress


class NoProgress:
    """A Progress that shows nothing."""

    def phase(self, text: str) -> None:
        pass

    def did(self, pool: str, text: str) -> None:
        pass

    def waiting(self, pools: Sequence[PoolOutcome]) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Ports:
    specs: Specs
    cloud: Callable[[Provider], Cloud]
    clusters: Callable[[], Clusters]
    """Both are called when first needed, so that a pass imports only the SDKs that its pools use."""
    clock: Clock
    progress: Progress = field(default_factory=NoProgress)
    needs_secrets: bool = False
    """A new group's secret and a gate's address must be at hand. A plan judges what it can without."""
    gates: Callable[[], Gates] | None = None


@dataclass(frozen=True, slots=True)
class Options:
    pools: frozenset[str] = frozenset()
    """Empty means all."""
    revert: frozenset[str] = frozenset()
    wait: float = 0.0
    poll: float = 15.0
    dry_run: bool = False
    stopping: Callable[[], bool] = lambda: False
    """Asked between steps. The next pass takes up whatever is left."""
    holds: ManualHolds = field(default_factory=ManualHolds)
    """For `plan`, which doesn't read Git itself."""
    select: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Labels that the pools must have. A pass reads only `pools`, where `with_globs_expanded` puts them."""


def with_globs_expanded(options: Options, load: Callable[[], Catalog]) -> Options:
    """A pattern that matches nothing is kept, and so reported as a pool that doesn't exist.

    Raises PoolwardenError if `select` leaves no pool.
    """
    if not options.select and not any(set(name) & set("*?[") for name in options.pools):
        return options
    catalog = load()
    names = [*(pool.name for pool in catalog.pools), *(each.pool for each in catalog.problems if each.pool)]
    matches = (fnmatch.filter(names, pattern) or [pattern] for pattern in options.pools)
    pools = frozenset[str]().union(*matches)
    if options.select:
        pools = selected_pools(catalog, options.select, pools) | pools.difference(names)
    return replace(options, pools=pools | options.revert if options.select else pools, select={})


@dataclass(frozen=True, slots=True)
class OperatorPorts:
    """What lets people steer a pass and follow it. A pass works without."""

    holds: HoldStore
    merges: TrialMerges
    wording: OperatorWording
    comments: Comments | None = None
    alerts: AlertChannel | None = None
