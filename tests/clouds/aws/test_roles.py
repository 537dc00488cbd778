"""The shipped IAM policies grant what the adapters call, and nothing else."""

import json
import re
from pathlib import Path

import pytest

from bot.clouds.aws.failures import is_read

ROOT = Path(__file__).parents[3]
CHECKED_BY_AWS = {
    "read": set(),
    "write": {
        "ec2:CreateTags",
        "ec2:RunInstances",
        "iam:GetRole",
        "iam:ListAttachedRolePolicies",
        "iam:PassRole",
    },
}


@pytest.mark.parametrize("role", ["read", "write"])
def test_a_policy_holds_in_every_partition(role):
    assert set(re.findall(r'"arn:([^:]*):', (ROOT / f"deploy/roles/aws-{role}.json").read_text())) == {"*"}


@pytest.mark.parametrize("role", ["read", "write"])
def test_a_policy_grants_exactly_the_actions_that_the_adapters_name(role):
    source = "".join(path.read_text() for path in (ROOT / "bot/clouds/aws").glob("*.py"))
    # STS is left out: identifying oneself needs no grant, and assuming a role is granted to the caller.
    called = set(
        re.findall(
            r'"((?:autoscaling|cloudtrail|cloudwatch|ec2|eks|elastic\w+|ssm|vpc-lattice):[A-Z]\w+)"',
            source,
        )
    )
    policy = json.loads((ROOT / f"deploy/roles/aws-{role}.json").read_text())
    granted = {action for statement in policy["Statement"] for action in statement["Action"]}
    assert (
        granted == {action for action in called if is_read(action) == (role == "read")} | CHECKED_BY_AWS[role]
    )
