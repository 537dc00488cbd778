"""Which pools were changed together, who waits for whom, and what an approval overrides."""

from copy import copy
from dataclasses import replace

import pytest

from bot.core.commands import parse_command
from bot.core.decide import decide
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog, Problem, Settings
from bot.core.model.gates import Gate, GateKind
from bot.core.model.holds import Hold
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.merged_changes import FieldChange, MergedChange, Part, PartStatus
from bot.core.model.pool import Rollout
from bot.core.model.stages import Stage
from bot.core.model.state import Trouble
from bot.core.observed.situation import GatesRequest, GateState, Staging
from bot.core.stages.approving import approve, as_shown
from bot.core.stages.inputs import stage_holds
from bot.core.stages.observing import with_begun
from bot.core.stages.order import CatalogIndex, Order
from bot.core.stages.progress import open_orders
from bot.core.stages.tracking import REMEMBERED_FOR, edits_between, unaccounted, with_change, with_commit
from tests.support.situations import a_group, a_pool, a_situation, nodes, remembered, steps_of

STAGES = (Stage("dev", {"env": "dev"}, soak=3600), Stage("prod", {"env": "prod"}))


class Fleet:
    """Pools dev and prod, each in the stage of its name, and both on the SKU "a"."""

    def __init__(self, stages=STAGES):
        self.skus, self.stages = {"dev": "a", "prod": "a"}, stages
        self.changes, self.holds, self.now = [], ManualHolds(), 0.0

    @property
    def catalog(self):
        pools = (
            a_pool(name=name, cloud_name=name, stage=name, sku=(sku,)) for name, sku in self.skus.items()
        )
        return Catalog(tuple(pools), settings=Settings(stages=self.stages))

    def merge(self, **skus):
        before = self.catalog
        self.skus |= skus
        edits = edits_between(before, self.catalog, lambda file: False)
        self.changes = with_change(self.changes, MergedChange(f"c{len(self.changes)}", self.now, edits))

    def note(self, pool, index=-1, **facts):
        change = self.changes[index]
        self.changes[index] = replace(
            change, pools=change.pools | {pool: replace(change.pools[pool], **facts)}
        )

    def prove(self, pool):
        self.note(pool, proved=True, finished=True, touched=True, status=PartStatus.DONE)

    def wait_of(self, pool, running="a", unread=()):
        specs = CatalogIndex(self.catalog)
        self.changes = [with_begun(Order(each, specs, self.holds.approvals), unread) for each in self.changes]
        orders = [Order(each, specs, self.holds.approvals) for each in self.changes if pool in each.pools]
        group = a_group(sku=(running,), nodes=nodes(3, sku=running))
        return " ".join(hold.reason for hold in stage_holds(orders, pool, [group]))

    def approve(self, stage="prod", **options):
        self.holds, outcome = approve(
            self.holds, self.changes, self.catalog, stage, by="dana", now=0, **options
        )
        return outcome


@pytest.fixture
def fleet():
    fleet = Fleet()
    fleet.merge(dev="b", prod="b")
    return fleet


def test_a_later_stage_waits_until_the_earlier_has_proved_the_change(fleet):
    assert (fleet.wait_of("dev"), "dev has yet to finish" in fleet.wait_of("prod")) == ("", True)
    fleet.note("dev", serving_since=0.0, status=PartStatus.SOAKING)
    assert "soaks until 1970-01-01 01:00" in fleet.wait_of("prod")
    fleet.prove("dev")
    assert "being read" in fleet.wait_of("prod", unread=["dev"])
    assert fleet.wait_of("prod") == ""


def test_taking_it_back_in_dev_stops_a_stage_that_had_begun_and_moving_on_does_not(fleet):
    fleet.prove("dev")
    assert fleet.wait_of("prod") == ""
    fleet.merge(dev="c")
    assert fleet.wait_of("prod") == ""
    fleet.merge(dev="a")
    assert "dev was taken back" in fleet.wait_of("prod")


def test_a_fix_for_dev_alone_proves_nothing_of_the_first_change(fleet):
    fleet.merge(dev="c")
    fleet.prove("dev")
    assert "dev was given another value" in fleet.wait_of("prod")


def test_a_rollback_hurries_only_a_pool_that_got_the_change(fleet):
    fleet.merge(dev="a", prod="a")
    assert (bool(fleet.wait_of("prod", running="c")), fleet.wait_of("prod", running="b")) == (True, "")


def test_a_rollback_goes_to_the_last_proved_value_past_any_fixes(fleet):
    fleet.merge(dev="c", prod="c")
    assert fleet.changes[-1].pools["prod"].fields["sku"].before == ["a"]
    fleet.merge(dev="b", prod="b")
    assert fleet.wait_of("prod", running="c") != ""
    fleet.merge(dev="a", prod="a")
    assert fleet.wait_of("prod", running="c") == ""


def test_undoing_a_rollback_or_going_back_much_later_is_a_new_change(fleet):
    fleet.merge(dev="a", prod="a")
    fleet.merge(dev="b", prod="b")
    assert fleet.wait_of("prod", running="a") != ""
    for pool in ("dev", "prod"):
        fleet.prove(pool)
    fleet.now += REMEMBERED_FOR + 1
    fleet.merge(dev="a", prod="a")
    assert fleet.wait_of("prod", running="b") != ""


def test_going_back_past_a_fix_is_a_rollback_also_where_the_first_change_was_proved(fleet):
    fleet.prove("dev")
    fleet.note("prod", status=PartStatus.WAITING)
    fleet.merge(dev="c", prod="c")
    assert fleet.changes[-1].pools["dev"].fields["sku"].before == ["a"]
    for back in ("a", "b"):
        undoing = copy(fleet)
        undoing.skus = dict(fleet.skus)
        undoing.merge(dev=back)
        assert ["c"] in undoing.changes[-1].pools["dev"].fields["sku"].undone


def test_a_pool_that_only_observes_does_not_keep_the_others_on_an_old_way_back(fleet):
    fleet.prove("dev")
    fleet.note("prod", status=PartStatus.NOT_APPLIED)
    fleet.merge(dev="c", prod="c")
    assert [part.fields["sku"].before for part in fleet.changes[-1].pools.values()] == [["b"], ["a"]]


def test_a_waiting_pool_keeps_its_stage_through_a_typo(fleet):
    pools = tuple(replace(pool, stage=None) for pool in fleet.catalog.pools)
    order = Order(fleet.changes[0], CatalogIndex(replace(fleet.catalog, pools=pools)), {})
    assert (order.stage("prod"), order.earlier(STAGES[1])) == (STAGES[1], ["dev"])


def test_a_stage_without_nodes_proves_nothing(fleet):
    fleet.note("dev", status=PartStatus.EMPTY, finished=True)
    assert "dev is without nodes" in fleet.wait_of("prod")


def test_a_failure_ends_with_the_last_pool_that_has_or_awaits_the_change(fleet):
    fleet.prove("dev")
    fleet.note("prod", touched=True, failure="an alarm")
    assert len(open_orders(fleet.changes, fleet.catalog, {})) == 1
    fleet.merge(prod="a")
    assert [order.change.commit for order in open_orders(fleet.changes, fleet.catalog, {})] == ["c1"]


def test_a_merge_and_the_commit_that_mends_it_are_one_change():
    fleet = Fleet()
    broken = MergedChange(
        "c0", 0.0, {"dev": Part(unread={"sku": ["a"], "subnets": ["a"]}), "prod": Part()}, 7
    )
    fleet.skus["dev"] = "b"
    (change,) = with_commit([broken], MergedChange("c1", 0.0, pull=0), fleet.catalog)
    assert (change.commit, change.pull, change.pools.keys()) == ("c1", 7, {"dev", "prod"})
    assert change.pools["dev"].fields == {"sku": FieldChange(["a"], ["b"])}


def test_a_pool_that_is_renamed_or_broken_by_the_merge_is_part_of_it():
    before = Fleet().catalog
    dev, prod = before.pools
    after = replace(
        before, pools=(replace(prod, name="shop", sku=("b",)),), problems=(Problem("", "f", 1, "dev"),)
    )
    edits = edits_between(before, after, lambda file: False)
    assert (edits["shop"].fields["sku"].after, edits["dev"].unread) == (
        ["b"],
        {"sku": ["a"], "subnets": ["a"]},
    )
    assert edits["dev"].stage == dev.stage


def test_what_no_known_commit_did_is_found_by_the_records(fleet):
    records = [replace(remembered(), pool=name, name=name) for name in fleet.skus]
    assert unaccounted(fleet.changes, fleet.catalog, records) == {}
    assert unaccounted([], fleet.catalog, records).keys() == {"dev", "prod"}


def test_approving_early_skips_nothing_where_the_stage_asks_for_approval(fleet):
    fleet.stages = (STAGES[0], replace(STAGES[1], approval=True))
    assert [fleet.approve().waived for _ in range(2)] == [(), ()]
    assert fleet.wait_of("prod") != ""
    fleet.prove("dev")
    assert fleet.wait_of("prod") == ""
    fleet.merge(prod="c")
    assert "needs approval" in fleet.wait_of("prod")


@pytest.mark.parametrize("facts", [{}, {"status": PartStatus.BLOCKED}, {"failure": "an alarm"}])
def test_approving_overrides_what_is_unproved_and_says_so(fleet, facts):
    fleet.note("dev", **facts)
    assert "unproved on dev" in fleet.approve().message
    assert fleet.wait_of("prod") == ""


def test_skipping_a_soak_does_not_override_a_later_failure(fleet):
    fleet.approve()
    assert fleet.wait_of("prod") == ""
    fleet.note("dev", failure="an alarm")
    assert "has failed on dev" in fleet.wait_of("prod")


def test_a_comment_overrides_only_trouble_that_was_shown_and_lasts(fleet):
    (well,) = fleet.changes
    fleet.note("dev", status=PartStatus.ERROR)
    (ailing,) = fleet.changes
    assert (as_shown(well, ailing), as_shown(ailing, well), as_shown(ailing, ailing)) == (well, well, ailing)


def test_an_approval_needs_exactly_one_waiting_change(fleet):
    with pytest.raises(PoolwardenError, match="No change waits at stage dev"):
        fleet.approve("dev")
    with pytest.raises(PoolwardenError, match="The stages are dev, prod"):
        fleet.approve("prd")
    fleet.changes.append(replace(fleet.changes[0], commit="d1"))
    with pytest.raises(PoolwardenError, match="commit c0, commit d1"):
        fleet.approve()
    assert fleet.approve("PROD", commit="D").commit == "d1"


def test_approve_in_a_comment():
    command = parse_command("/poolwarden approve --stage `prod` --commit=6d15eb19dc")
    assert (command.stage, command.commit) == ("prod", "6d15eb19dc")
    for line in ("/poolwarden approve", "/poolwarden approve prod if dev is fine"):
        with pytest.raises(ValueError, match="takes the name of a stage"):
            parse_command(line)


def test_a_field_that_waits_for_its_stage_lets_a_count_go_on():
    hold = Hold("Waiting.", frozenset(), fields=frozenset({"sku"}))
    waiting = decide(a_situation(a_pool(sku=("large",)), record=remembered(), holds=(hold,)))
    assert (waiting.status, waiting.message, waiting.steps) == ("pending", "Waiting.", ())
    growing = decide(a_situation(a_pool(sku=("large",), count=4), record=remembered(), holds=(hold,)))
    assert [name for name, _ in steps_of(growing)] == ["Tag", "Resize"]


GATED = Rollout(gates=(Gate(GateKind.ALARM, "5xx"),))
SHUT = GateState(("alarm 5xx is in ALARM",))


def test_a_shut_gate_holds_a_rollout_and_then_blocks_it_but_not_a_rollback():
    situation = a_situation(a_pool(sku=("large",), rollout=GATED), record=remembered())
    assert decide(situation).question == GatesRequest()
    assert decide(replace(situation, gates=GateState())).steps
    held = decide(replace(situation, gates=SHUT))
    assert (held.status, held.steps, held.failure) == ("pending", (), "")
    late = decide(replace(situation, gates=SHUT, record=held.record, now=901.0))
    assert (late.status, late.steps, "5xx" in late.failure) == ("blocked", (), True)
    assert decide(replace(situation, gates=SHUT, staging=Staging(undone=frozenset({"sku"})))).steps
    reopened = replace(situation, gates=replace(SHUT, last_open=890.0), record=held.record, now=901.0)
    assert decide(reopened).status == "pending"


def test_a_new_change_does_not_ride_on_a_rollback_through_a_shut_gate():
    pool = a_pool(sku=("large",), subnets=("b",), rollout=GATED)
    situation = a_situation(pool, record=remembered(), gates=SHUT, staging=Staging(undone=frozenset({"sku"})))
    assert decide(situation).steps[-1].step.values() == {"sku": ["large"]}


def test_a_count_and_a_pool_at_rest_ask_for_no_gate():
    for count in (3, 4):
        assert decide(a_situation(a_pool(count=count, rollout=GATED), record=remembered())).question is None


def test_nodes_that_stay_unready_restart_the_soak_and_an_autoscalers_new_ones_do_not():
    staging, pool = Staging(watched=(frozenset({"sku"}),), nodes=3), a_pool(count=None)
    ailing = a_group(nodes=nodes(2) + nodes(1, "x", health="unhealthy"))
    record = replace(remembered(pool), trouble=Trouble(0.0))
    looks = [
        decide(a_situation(pool, ailing, record, staging=staging, now=now)).serving for now in (60.0, 120.0)
    ]
    assert [(each.well, each.restarts_soak) for each in looks] == [(False, False), (False, True)]
    grown = a_group(count=4, nodes=nodes(3) + nodes(1, "x", health="starting"))
    assert decide(a_situation(pool, grown, record, staging=staging)).serving.well
