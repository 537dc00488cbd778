"""Random bad days on each kind of group."""

import os

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import (
    run_state_machine_as_test,
)

from tests.support.bad_days import BadDay
from tests.support.kinds import AKS, ASG, EKS, IN_PLACE, MANAGED, UNIFORM


def run(kind, examples, steps, doomed=False):
    day = type("BadDay", (BadDay,), {"kind": kind, "doomed": doomed})
    machine = seed(int(os.environ.get("SEED", 0)) + len(kind.name))(day)
    limits = settings(
        max_examples=examples, stateful_step_count=steps, phases=[Phase.generate], derandomize=False
    )
    run_state_machine_as_test(machine, settings=limits)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", [ASG, UNIFORM, EKS], ids=repr)
def test_a_few_bad_days(kind):
    run(kind, examples=2, steps=12)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", [ASG, AKS], ids=repr)
def test_a_few_days_that_begin_with_a_bad_change(kind):
    run(kind, examples=3, steps=12, doomed=True)


@pytest.mark.long
@pytest.mark.parametrize("kind", [*IN_PLACE, *MANAGED], ids=repr)
def test_many_bad_days(kind):
    run(kind, examples=25, steps=30)
