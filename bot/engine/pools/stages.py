"""The merged changes during a pass: what they ask of each decision, and what each decision adds to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from bot.core.model.catalog import Catalog
from bot.core.model.holds import Hold
from bot.core.model.manual_holds import Approval
from bot.core.model.merged_changes import MergedChanges, PartStatus
from bot.core.observed.binding import Binding
from bot.core.observed.situation import Staging
from bot.core.stages.inputs import stage_holds, staging
from bot.core.stages.observing import Observation, observed, with_begun
from bot.core.stages.order import CatalogIndex, Order


class Stages:
    def __init__(
        self,
        merged: MergedChanges,
        catalog: Catalog,
        approvals: Mapping[str, Approval],
        proposed: Collection[str] = (),
    ) -> None:
        """`proposed` names the pools that have a drift branch."""
        self._commit, self._approvals, self._proposed = merged.commit, approvals, proposed
        self._specs = CatalogIndex(catalog if merged.changes else Catalog())
        self._orders = [Order(change, self._specs, approvals) for change in merged.changes]
        self._by_pool: dict[str, list[int]] = defaultdict(list)
        for index, change in enumerate(merged.changes):
            for name in change.pools:
                self._by_pool[name].append(index)

    @property
    def merged(self) -> MergedChanges:
        return MergedChanges(self._commit, [order.change for order in self._orders])

    @property
    def open(self) -> list[Order]:
        return [order for order in self._orders if order.is_open]

    def holds(self, name: str, binding: Binding) -> tuple[Hold, ...]:
        return tuple(stage_holds(self._of(name), name, binding.groups)) if name in self._by_pool else ()

    def staging(self, name: str, binding: Binding) -> Staging:
        if name not in self._by_pool:
            return Staging()
        return staging(self._of(name), name, binding.groups, proposed=name in self._proposed)

    def observe(self, observations: Mapping[str, Observation], unread: Collection[str]) -> None:
        for index, order in enumerate(self._orders):
            if (change := observed(order, observations)) != order.change:
                order = Order(change, self._specs, self._approvals)
            if (change := with_begun(order, unread)) is not order.change:
                order = Order(change, self._specs, self._approvals)
            self._orders[index] = order

    def soaked_by(self, moment: float) -> set[str]:
        """The pools whose soak, if all stays well, ends by then."""
        return {
            name
            for order in self._orders
            for name, status in order.statuses.items()
            if status is PartStatus.SOAKING and order.is_watched(name)
            if (ends := order.soak_ends(name)) is not None and ends <= moment
        }

    def _of(self, name: str) -> list[Order]:
        return [self._orders[index] for index in self._by_pool[name]]
