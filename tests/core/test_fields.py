"""A field is one description: with that alone, `image` is compared, proposed and rolled."""

import pytest

from bot.core.decide import decide
from bot.core.errors import Refused
from bot.core.forecast import forecast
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


def test_an_adapter_refuses_a_field_that_it_does_not_know():
    model = UpdateModel(("large",), extra={"image": "v2"})
    refuse_unknown_fields(model, ["sku", "image"])
    for step in (model, Create(HERE, "web", {}, 1, model)):
        with pytest.raises(Refused, match="image can't be set"):
            refuse_unknown_fields(step, ["sku"])
