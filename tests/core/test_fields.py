"""A field is one description: with that alone, `image` is compared, proposed and rolled."""

from dataclasses import replace

import pytest

from bot.core.decide import decide
from bot.core.errors import Refused
from bot.core.forecast import forecast
from bot.core.model.group import Health
from bot.core.model.policy import Action, Policy
from bot.core.model.steps import Create, UpdateModel, refuse_unknown_fields
from tests.support.situations import HERE, a_group, a_pool, a_situation, nodes, remembered


def situation(git, live, **changes):
    def group(image):
        return a_group(extra={"image": image}, nodes=nodes(3, extra={"image": "v1"}))

    record = remembered(a_pool(extra={"image": "v1"}), group("v1"))
    return a_situation(a_pool(extra={"image": git}), group(live), record, **changes)


def test_in_sync_it_starts_nothing():
    decision = decide(situation("v1", "v1"))
    assert (decision.status, decision.steps, decision.stale_nodes) == ("synced", (), 0)


def test_a_change_in_git_updates_the_model_and_replaces_every_node():
    assert decide(situation("v2", "v1")).steps[-1].step.values() == {"image": "v2"}
    ahead = forecast(situation("v2", "v1"), {})
    assert (ahead.replaced, ahead.blocked_by) == (3, None)


def test_drift_goes_by_its_own_policy_key():
    policy = Policy("mixed", on_drift={"sku": Action.REVERT, "image": Action.REPORT})
    (change,) = decide(situation("v1", "v2", policy=policy)).changes
    assert (change.field, change.live, change.origin, change.action) == ("image", "v2", "cloud", "report")


def unread(git, live):
    """As the pass after one that saw these two, but the lookup of the group's image has failed."""
    before = situation("v1", live)
    group = replace(before.binding.group, extra={"image": None}, unknown={"image": "Grant the read."})
    return a_situation(a_pool(extra={"image": git}), group, decide(before).record)


def test_a_failed_lookup_ends_no_difference_and_lets_no_node_be_replaced():
    pairs = (("v1", "v1"), ("v1", "v2"))
    assert [decide(unread(*each)).status for each in pairs] == ["synced", "drifted"]
    moving = unread("v1", "v1")
    decision = decide(replace(moving, pool=replace(moving.pool, sku=("large",))))
    assert (decision.status, decision.steps, "Grant the read." in decision.message) == ("blocked", (), True)


def test_a_node_too_new_to_be_described_is_waited_for_and_forecast_as_stale():
    group = a_group(extra={"image": "v1"}, nodes=nodes(3, health=Health.STARTING))
    changed = a_situation(
        a_pool(extra={"image": "v2"}), group, remembered(a_pool(extra={"image": "v1"}), group)
    )
    assert forecast(changed, {}).replaced == 3
    updated = a_situation(changed.pool, replace(group, extra={"image": "v2"}), decide(changed).record)
    assert decide(updated).status == "rolling"


def test_an_adapter_refuses_a_field_that_it_does_not_know():
    model = UpdateModel(("large",), extra={"image": "v2"})
    refuse_unknown_fields(model, ["sku", "image"])
    for step in (model, Create(HERE, "web", {}, 1, model)):
        with pytest.raises(Refused, match="image can't be set"):
            refuse_unknown_fields(step, ["sku"])
