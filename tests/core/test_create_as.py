"""Which group a pool with createAs has, and when it may make one."""

from dataclasses import replace

import pytest

from bot.core.decide import decide
from bot.core.model.group import OWNER_TAG, POOL_TAG
from bot.core.model.state import Record, State
from bot.core.observed.binding import bind, query_for
from bot.core.ports.cloud import Matches
from tests.support.situations import HERE, OURS, OWNER, a_group, a_pool, a_situation, steps_of

POOL = a_pool(cloud_name=None, create_as="gpu", blueprint={})


def named(name, **tags):
    return a_group(id=name, name=name, tags=tags, unique_id="first")


def outcome(*groups, pool=POOL, tagged=(), aliased=(), **records):
    asked = query_for(pool).names
    matches = Matches({group.name: group for group in groups if group.name in asked}, tagged, aliased)
    binding = bind(pool, matches, OWNER, State(records))
    if binding.group:
        return f"bound {binding.name}"
    decision = decide(a_situation(pool, binding=binding))
    return steps_of(decision) or f"{decision.status}: {decision.message}"


def test_a_group_that_only_shares_the_pools_name_is_left_alone():
    assert outcome(named("web"), aliased=(named("1234k8s01"),)) == [("Create", "gpu")]


@pytest.mark.parametrize("name", ["gpu", "web"])
@pytest.mark.parametrize("tags", [{}, OURS | {POOL_TAG: "other"}, OURS | {OWNER_TAG: "other"}])
def test_a_taken_name_is_never_adopted(name, tags):
    said = outcome(named(name, **tags), pool=replace(POOL, create_as=name))
    assert said.startswith(f"blocked: {name} exists") and "another createAs" in said
    assert (f"cloudName: {name}" in said) == (tags.get(OWNER_TAG) != "other")
    assert ("tagged for pool other" in said) == (tags.get(POOL_TAG) == "other")


def test_the_pools_own_group_is_bound_whatever_its_name_and_before_it_is_listed_by_tag():
    assert outcome(named("gpu", **OURS)) == "bound gpu"
    assert outcome(named("gpu"), tagged=(named("web-1a2b3c", **OURS),)) == "bound web-1a2b3c"


def test_so_is_one_that_lost_its_tags_but_not_one_made_again():
    record = Record("web", "gpu", HERE, unique_id="first")
    assert outcome(named("gpu"), gpu=record) == "bound gpu"
    assert outcome(named("gpu"), gpu=replace(record, unique_id="earlier")).startswith("blocked")


def test_another_pools_retired_or_replaced_name_is_not_used_again():
    retired, replaced = (
        Record("old", "gpu", HERE, retired=True),
        Record("old", "x", HERE, former_names=["gpu"]),
    )
    for record in (retired, replaced):
        assert outcome(old=record).startswith("blocked: gpu was a group of pool old")
    for record in (replace(retired, location=replace(HERE, region="far")), replace(replaced, pool="web")):
        assert outcome(old=record) == [("Create", "gpu")]


def test_a_cloud_name_that_is_not_found_is_still_no_reason_to_create():
    assert outcome(pool=replace(POOL, cloud_name="gpu")).startswith("missing")
