from dataclasses import replace

import pytest

from bot.core.forecast import forecast
from bot.core.model.group import Health, Node, Operation
from bot.core.model.pool import Amount, Rollout
from bot.core.model.self_upgrade import SelfUpgrade
from tests.support.situations import a_group, a_pool, a_situation, remembered


def ahead(pool, group):
    return forecast(a_situation(pool, group, remembered(a_pool(count=group.count), group)), {})


@pytest.mark.parametrize(
    ("count", "surge", "unavailable", "waves", "peak", "lowest"),
    [(3, 1, 0, 3, 4, 3), (10, 3, 0, 4, 13, 10), (4, 0, 2, 3, 4, 2), (1, 0, 1, 1, 1, 0)],
)
def test_cost_of_a_new_sku(count, surge, unavailable, waves, peak, lowest):
    pool = a_pool(sku=("large",), count=count, rollout=Rollout(Amount(surge), Amount(unavailable)))
    cost = ahead(pool, a_group(count=count))
    assert (cost.replaced, cost.waves, cost.peak_total, cost.lowest_ready) == (count, waves, peak, lowest)
    assert cost.blocked_by is None


def test_a_pool_whose_nodes_are_all_broken_is_repaired():
    broken = tuple(Node(f"i-{n}", Health.UNHEALTHY, "small", "a") for n in range(4))
    cost = ahead(a_pool(sku=("large",), count=4), a_group(count=4, nodes=broken))
    assert (cost.replaced, cost.peak_total, cost.blocked_by) == (4, 5, None)


def test_a_protected_node_is_foreseen():
    nodes = (*a_group().nodes[:2], Node("i-kept", sku="small", subnet="a", protected=True))
    assert "i-kept is protected" in ahead(a_pool(sku=("large",)), a_group(nodes=nodes)).blocked_by


def test_nothing_is_forecast_for_a_pool_in_sync():
    assert ahead(a_pool(), a_group()) is None


def test_nor_for_one_that_its_service_is_upgrading():
    upgrading = replace(a_group(mutable=frozenset()), busy=True, count=None)
    assert forecast(a_situation(a_pool(sku=("large",)), upgrading, remembered()), {}) is None


@pytest.mark.parametrize(("settings", "blocker"), [({}, None), ({"mode": "User"}, "The last one.")])
def test_the_last_group_of_its_kind_goes_only_for_a_successor_of_that_kind(settings, blocker):
    kind = {"mode": "System"}
    group = a_group(
        mutable=frozenset(), settings=kind, last_with=kind, refusals={Operation.DELETE: "The last one."}
    )
    cost = ahead(a_pool(sku=("large",), settings=settings), group)
    assert (cost.blocked_by, cost.added, cost.removed) == (blocker, *[0 if blocker else 3] * 2)


@pytest.mark.parametrize(
    ("limits", "default", "expected"),
    [
        ({}, Amount(10, percent=True), (6, 14, 12)),
        ({"maxSurge": "5"}, Amount(1), (3, 17, 12)),
        ({"maxSurge": "0", "maxUnavailable": "30%"}, Amount(1), (3, 12, 8)),
        ({}, None, (1, 12, 0)),
    ],
)
def test_cost_of_an_upgrade_that_the_service_runs(limits, default, expected):
    group = a_group(count=12, self_upgrade=SelfUpgrade("version", "1.32.4", "limits", default))
    cost = ahead(a_pool(count=12, settings={"version": "1.33", "limits": limits}), group)
    assert (cost.reimaged, cost.replaced) == (12, 0)
    assert (cost.waves, cost.peak_total, cost.lowest_ready) == expected
    assert ahead(a_pool(count=12, settings={"version": "1.32"}), group) is None
