"""`import` across accounts, regions and subscriptions, and beside Terraform."""

import json
from itertools import product

import pytest

from bot.sandbox.aws.service import ACCOUNT
from bot.sandbox.azure.arm import SUBSCRIPTION
from tests.support.commands import files_under
from tests.support.importing import AWS, AZURE, write_spec


@pytest.mark.sweep
def test_three_accounts_in_three_regions_take_one_command(rig, run, imported):
    accounts, regions = (
        ["011111111111", "222222222222", "333333333333"],
        ["eu-west-1", "us-east-1", "ap-south-1"],
    )
    for account, region in product(accounts, regions):
        rig.sandbox.aws.add_asg("web", account=account, region=region, count=1)
    flags = [f"--region={region}" for region in (*regions, "EU-WEST-1")]
    flags += [f"--role-arn=arn:aws:iam::{account}:role/reader" for account in accounts]

    imported("import", "aws", *flags)

    planned = json.loads(run("plan", "--format", "json").out)["pools"]
    assert {pool["name"] for pool in planned} == {f"web-{a}-{r}" for a, r in product(accounts, regions)}


@pytest.mark.sweep
def test_another_accounts_spec_neither_hides_a_group_nor_is_read_with_these_credentials(rig, run, tree):
    rig.sandbox.aws.add_asg("web")
    write_spec(tree, "web", "aws: {region: eu-west-1, account: 999999999999}\ncloudName: web")

    said = run(*AWS).out

    assert f'account: "{ACCOUNT}"' in (tree / f"pools/web-{ACCOUNT}.yaml").read_text()
    assert "Add roleArn" in said
    planned = json.loads(run("plan", "--format", "json").out)["pools"]
    assert [pool["status"] for pool in planned] == ["error", "synced"]


@pytest.mark.sweep
def test_a_location_that_fails_loses_no_other(rig, run, tree):
    other = SUBSCRIPTION[:-4] + "beef"
    rig.sandbox.azure.add_scale_set("one", resource_group="a")
    rig.sandbox.azure.add_scale_set("two", resource_group="b", subscription=other)

    done = run(*AZURE, "--subscription", other, *(f"--resource-group={name}" for name in ("a", "typo", "b")))

    assert (done.code, sorted(files_under(tree / "pools"))) == (1, ["one.yaml", "two.yaml"])
    assert ["/typo can't be listed" in line for line in done.err.splitlines()] == [True, True]


@pytest.mark.sweep
def test_terraforms_groups_are_observed_whatever_the_policy(rig, run, imported):
    rig.sandbox.aws.add_asg("terraform-20260114093015123400000001")
    rig.sandbox.aws.add_asg("plain")
    rig.sandbox.azure.add_agent_pool("tagged", tags={"ManagedBy": "Terraform"})

    assert "docs/terraform.md" in run(*AWS, "--policy", "enforce").out
    pools = imported(*AZURE, "--policy", "enforce", "--name", "tagged")

    assert [name for name, pool in pools.items() if pool.policy != "observe"] == ["plain"]


@pytest.mark.sweep
def test_imported_settings_are_in_sync_and_then_show_drift_in_each(rig, run, imported):
    aws, azure, spot = rig.sandbox.aws, rig.sandbox.azure, "kubernetes.azure.com/scalesetpriority"
    labels, taint = {"n": "007", "on": "true", "a.io/b": ""}, {"key": "gpu", "effect": "NO_SCHEDULE"}
    eks = [
        aws.add_node_group("bare"),
        aws.add_node_group("full", settings={"labels": labels, "taints": [taint]}),
    ]
    given = {
        "nodeLabels": labels | {spot: "spot"},
        "nodeTaints": [f"{spot}=spot:NoSchedule"],
        "availabilityZones": ["1", "2"],
        "scaleSetPriority": "Spot",
    }
    aks = [azure.add_agent_pool("plain"), azure.add_agent_pool("spot", settings=given)]

    pools = imported(*AWS, "--settings") | imported(*AZURE, "--settings", "--name", "plain", "--name", "spot")

    assert pools["full"].settings["labels"] == pools["spot"].settings["nodeLabels"] == labels
    eks_drift = {"labels": labels | {"n": "7"}, "taints": [taint | {"key": "new"}], "version": "1.32"}
    aks_drift = {
        "nodeLabels": labels | {"n": "7"},
        "nodeTaints": ["new=1:NoSchedule"],
        "availabilityZones": ["3"],
        "orchestratorVersion": "1.32.1",
    }
    expected = {}
    for groups, drift in ((eks, eks_drift), (aks, aks_drift)):
        for group in groups:
            group.settings |= drift
            expected[group.name] = {f"settings.{key}" for key in drift}
    planned = json.loads(run("plan", "--format", "json").out)["pools"]
    assert {pool["name"]: {each["field"] for each in pool["changes"]} for pool in planned} == expected
