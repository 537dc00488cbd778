"""Builders for the core's inputs, for tests that need no cloud."""

from dataclasses import replace

from bot.core.binding import Binding
from bot.core.decide import decide
from bot.core.group import OWNER_TAG, POOL_TAG, Group, Node
from bot.core.policy import Policy
from bot.core.pool import Location, Pool, Provider, Source
from bot.core.situation import Situation

HERE = Location(Provider.AWS, region="eu-west-1")
OWNER = "fleet"
OURS = {POOL_TAG: "web", OWNER_TAG: OWNER}


def a_pool(**changes):
    return replace(Pool("web", HERE, Source("pools/web.yaml", 1), "web", ("small",), ("a",), 3), **changes)


def a_group(**changes):
    count = changes.get("count", 3)
    nodes = tuple(Node(f"i-{number}", sku="small", subnet="a") for number in range(count))
    return replace(Group("aws/web", "web", HERE, ("small",), ("a",), count, 0, 20, nodes), **changes)


def a_situation(pool=None, group=None, record=None, **changes):
    group = group or a_group()
    situation = Situation(
        pool or a_pool(), Policy("review"), OWNER, 0.0, Binding(group, name=group.name), record
    )
    return replace(situation, **{"objections": (), **changes})


def remembered(pool=None, group=None):
    """The record that a pass leaves after seeing these two."""
    return decide(a_situation(pool, group)).record
