"""A pass says what its steps are for, and a merged change to a blueprint is told from a creation."""

from dataclasses import replace

import pytest

from bot.core.decide import decide
from bot.core.model.catalog import Catalog
from bot.core.model.policy import Policy
from bot.core.model.state import Report, State
from bot.engine.notices.merges import touched_pools
from bot.engine.pools.narration import purposes
from tests.support.rollouts import MidRollout
from tests.support.situations import a_group, a_pool, a_situation, remembered


def told(decision):
    return [purpose.text for purpose in purposes(decision)]


def test_each_field_is_given_from_old_to_new():
    situation = a_situation(a_pool(subnets=("b",)), a_group(count=8), remembered(), revert=True)
    assert told(decide(situation)) == ["applying subnets a -> b", "reverting count 8 -> 3"]


def test_a_later_pass_gives_the_value_that_the_old_nodes_have():
    assert told(MidRollout().step()) == ["applying sku small -> large"]


def test_drift_that_is_only_proposed_is_left_out():
    assert told(decide(a_situation(a_pool(count=4), a_group(sku=("odd",)), remembered()))) == [
        "applying count 3 -> 4"
    ]


BOUND = State({"aws/web": remembered()})


@pytest.mark.parametrize(
    ("cloud_name", "state", "unused"),
    [
        ("web", State(), True),
        (None, BOUND, True),
        (None, State(), False),
        (None, replace(BOUND, reports={"web": Report("missing", 0)}), False),
    ],
)
def test_a_new_blueprint_goes_unused_unless_a_group_is_yet_to_be_created(cloud_name, state, unused):
    before, after = (
        Catalog(
            (a_pool(cloud_name=cloud_name, blueprint={"launchTemplate": name}),), {"review": Policy("review")}
        )
        for name in ("base", "other")
    )
    assert ("launchTemplate" in touched_pools(before, after, state)["web"]) is unused
