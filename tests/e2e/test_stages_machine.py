"""Random days in a staged fleet. No later pool's model changes before the earlier ones proved that change.

What was proved is worked out here from the sandbox's machines and alarm, and not from the bot's state.
"""

import itertools
import os
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from bot.core.errors import PoolwardenError
from tests.support.crash import Killer
from tests.support.kinds import ASG, EKS
from tests.support.operating import hold, release
from tests.support.rig import HOUR, running_rig
from tests.support.staging import ALARM, approve, rollbacks, skus, staged

SOAK = 1800
POOLS = ("dev", "staging", "prod")
SOAKS = {"dev": SOAK, "staging": 0}
GATED = ("dev", "staging")
FAMILIES = ("m5", "m6i", "c5", "c6i", "r5", "r6i")


@dataclass
class Merge:
    at: float
    values: dict
    before: dict
    commit: str
    approved: set = field(default_factory=set)
    waived: set = field(default_factory=set)


class StagedDay(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.rig = self.stack.enter_context(running_rig(folder))
        self.killer = Killer(self.rig, wait=600)
        self.unused = (f"{family}.{size}" for size in ("xlarge", "2xlarge", "4xlarge") for family in FAMILIES)
        self.merges, self.early, self.lost_at = [], [], 0.0
        self.samples = []
        """Each is a time, whether the gate was open, and by pool the one SKU of all its machines."""
        self.firing = False

    @initialize(approval=st.booleans(), replaced=st.sampled_from([(), ("prod",), ("staging",)]))
    def begin(self, approval, replaced):
        rig, self.approval = self.rig, approval
        kinds, one_node = dict.fromkeys(replaced, EKS), {name: {"nodes": 1} for name in POOLS}
        stages = {"dev": {"soak": f"{SOAK}s"}, "staging": {}, "prod": {"approval": approval}}
        staged(rig, kinds, gated=GATED, options=one_node, **stages)
        self.models = {name: skus(rig, name) for name in POOLS}
        self.ran = {name: {ASG.skus[0]} for name in POOLS}
        rig.sandbox.network.after.append(lambda call: call.write and call.service == "aws" and self.look())
        self.merge_forward(POOLS)

    def look(self):
        rig, now = self.rig, self.rig.clock.now()
        running = {name: {m.sku for group in rig.groups(name) for m in group.active} for name in POOLS}
        self.samples.append((now, not self.firing, running))
        for name in POOLS:
            for sku in skus(rig, name) - self.models[name] - self.ran[name]:
                if reason := self.why_too_early(name, sku):
                    self.early.append(f"{name} got {sku} at {now}: {reason}")
            self.models[name] = skus(rig, name)
            self.ran[name] |= running[name]

    def why_too_early(self, name, sku):
        merge = next(each for each in reversed(self.merges) if each.values.get(name) == sku)
        if self.passes_for_a_rollback(name, merge):
            return None
        if name == "prod" and self.approval and name not in merge.approved:
            return "nobody approved it"
        for earlier in (set(POOLS[: POOLS.index(name)]) & merge.values.keys()) - merge.waived:
            if self.longest_proof(earlier, merge) < SOAKS[earlier]:
                return f"{earlier} had not proved it"
        return None

    def passes_for_a_rollback(self, name, merge):
        """With the state lost, the bot takes a change in Git's history to have gone through."""
        earlier = (each for each in self.merges if each is not merge and each.at <= self.lost_at)
        goes_back = any(each.values.get(name) == merge.values[name] for each in earlier)
        return goes_back and merge.before[name] in self.models[name] | self.ran[name]

    def longest_proof(self, name, merge):
        """The longest stretch with every machine on the merge's SKU and the gate open, or else -1."""
        start, longest = max(merge.at, self.lost_at), -1
        for (_, is_open, running), (until, *_) in itertools.pairwise([*self.samples, self.samples[-1]]):
            if not (is_open and running[name] == {merge.values[name]}):
                start = max(start, until)
            elif until >= start:
                longest = max(longest, until - start)
        return longest

    def merge(self, values):
        rig = self.rig
        before = {name: rig.spec(name)["sku"] for name in values}
        if values := {name: sku for name, sku in values.items() if sku != before[name]}:
            rig.merge_together({name: {"sku": sku} for name, sku in values.items()})
            self.note_merge(values, before)

    def note_merge(self, values, before):
        self.merges.append(Merge(self.rig.clock.now(), values, before, self.rig.person.head("main")))
        self.look()

    @precondition(lambda self: len(self.merges) < 12)
    @rule(pools=st.sampled_from([POOLS, POOLS, ("dev",), ("dev", "prod"), ("staging", "prod"), ("prod",)]))
    def merge_forward(self, pools):
        self.merge(dict.fromkeys(pools, next(self.unused)))

    @rule(pools=st.sampled_from([POOLS, POOLS, ("dev",)]))
    def revert_the_last_merge(self, pools):
        self.merge({name: sku for name, sku in self.merges[-1].before.items() if name in pools})

    @precondition(lambda self: rollbacks(self.rig))
    @rule()
    def merge_the_rollback(self):
        rig = self.rig
        before = {name: rig.spec(name)["sku"] for name in POOLS}
        with suppress(RuntimeError):  # It conflicts with a merge that no pass has seen.
            rig.github.merge(rollbacks(rig)[0].number, squash=True, delete_branch=True)
            after = {name: rig.spec(name)["sku"] for name in POOLS}
            self.note_merge({name: sku for name, sku in after.items() if sku != before[name]}, before)

    @rule(
        minutes=st.sampled_from([0, 5, 10]),
        later=st.sampled_from([1, 12, 35]),
        pools=st.sampled_from([(), (), (), ("prod",), ("dev",)]),
    )
    def passes(self, minutes, later, pools):
        for _ in range(2):
            self.rig.clock.advance(5)
            self.rig.reconcile(wait=minutes * 60, poll=100, pools=pools, revert=pools)
            self.look()
            self.rig.clock.advance(later * 60)

    @rule(write=st.integers(2, 10), before=st.booleans())
    def a_pass_that_is_killed(self, write, before):
        self.rig.clock.advance(5)
        self.killer.run(lambda writes: len(writes) == write, before=before)

    @rule()
    def the_gate_flips(self):
        self.look()
        self.firing = not self.firing
        self.rig.sandbox.aws.set_alarm(ALARM, "ALARM" if self.firing else "OK")
        self.look()
        self.rig.clock.advance(30)

    @rule(before=st.sampled_from([1, 20]), after=st.sampled_from([1, 15]))
    def the_gate_flaps_between_two_passes(self, before, after):
        self.passes(minutes=5, later=0, pools=())
        for minutes in (before, 2):
            self.rig.clock.advance(minutes * 60)
            self.the_gate_flips()
        self.passes(minutes=0, later=after, pools=())

    @rule(pool=st.sampled_from(POOLS))
    def hold_a_pool(self, pool):
        hold(self.rig, pool, seconds=1500)

    @rule()
    def lose_the_state(self):
        self.rig.lose_state()
        self.lost_at = self.rig.clock.now()

    @rule(stage=st.sampled_from(["prod", "prod", "staging"]))
    def approve_a_stage(self, stage):
        with suppress(PoolwardenError):
            given = approve(self.rig, stage)
            (merge,) = (each for each in self.merges if each.commit == given.commit)
            merge.approved.add(stage)
            merge.waived.update(given.waived)

    def teardown(self):
        with self.stack:
            if self.merges:
                assert self.early == []
                self.check_that_a_good_change_gets_through()

    def check_that_a_good_change_gets_through(self):
        rig = self.rig
        if self.firing:
            self.the_gate_flips()
        release(rig, *POOLS)
        rig.clock.advance(HOUR)
        rig.reconcile()
        self.merge(dict.fromkeys(POOLS, sku := next(self.unused)))
        for _ in range(2):
            rig.reconcile(wait=3 * HOUR, poll=300)
            self.approve_a_stage("prod")
        assert self.early == []
        for name in POOLS:
            rig.assert_at_rest(name, count=1, sku=sku)
        assert (rig.reconcile().staged, rig.github.pulls()) == ((), [])


def run(examples, steps):
    limits = settings(
        max_examples=examples, stateful_step_count=steps, phases=[Phase.generate], derandomize=False
    )
    run_state_machine_as_test(seed(int(os.environ.get("SEED", 0)))(StagedDay), settings=limits)


@pytest.mark.sweep
def test_a_few_staged_days():
    run(examples=2, steps=14)


@pytest.mark.long
def test_many_staged_days():
    run(examples=int(os.environ.get("DAYS", 40)), steps=30)
