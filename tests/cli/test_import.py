import pytest

from bot.core.model.group import OWNER_TAG, POOL_TAG
from bot.core.observed.marks import PREDECESSOR_TAG, SURGE_TAG
from bot.sandbox.aws.service import ACCOUNT
from bot.sandbox.azure.arm import subnet_id
from tests.support import kinds
from tests.support.commands import files_under
from tests.support.importing import AWS, AZURE, write_spec
from tests.support.moto import moto_server

OURS = {OWNER_TAG: "acme"}


def test_every_kind_of_group_is_in_sync_as_imported_with_no_write(rig, imported):
    every = (*kinds.IN_PLACE, *kinds.MANAGED)
    for kind in every:
        kind.add(rig.sandbox, kind.name, count=2)

    with rig.invariants.no_writes():
        pools = imported(*AWS) | imported(*AZURE)

    assert sorted(pools) == sorted(["system", *(kind.name for kind in every)])
    for kind in every:
        pool, sku = pools[kind.name], kind.skus[0]
        assert pool.location.provider in kind.location
        assert set(pool.sku) == set([sku] if isinstance(sku, str) else sku)
        assert {subnet.lower() for subnet in pool.subnets} == {subnet.lower() for subnet in kind.subnets[0]}
        assert pool.policy == "review"
    assert {pools[kind.name].count for kind in every if kind is not kinds.EKS} == {2}


def test_from_an_empty_repository_to_a_pull_request_with_no_cloud_write(rig, run, monkeypatch):
    group = rig.sandbox.aws.add_asg("web")
    monkeypatch.chdir(rig.person.folder)
    init = ["init", "--action", f"example/poolwarden@{'a' * 40}"]
    assert [run(*command).code for command in (init, AWS, ["plan", "--detailed-exitcode"])] == [0] * 3
    rig.person.git("add", "--all")
    rig.person.git("commit", "--message", "Describe the node pools")
    rig.person.git("push", "origin", "main")
    assert (run("doctor").code, run("reconcile").code) == (0, 0)

    group.set_count(5)
    run("reconcile")

    (pull,) = rig.github.pulls()
    assert "+count: 5" in rig.github.diff(pull.number)
    assert rig.cloud_writes() == []


def test_autoscaled_groups_get_bounds_and_no_number(rig, imported):
    aws, azure, sizes = rig.sandbox.aws, rig.sandbox.azure, {"min": 1, "max": 7}
    aws.add_asg("tagged", tags={"k8s.io/cluster-autoscaler/enabled": "true"}, **sizes)
    aws.add_asg("tracking", **sizes).scaling_policy = True
    aws.add_node_group("eks", **sizes)
    azure.add_scale_set("setting", **sizes)
    azure.add_scale_set("labelled", autoscale=False, **sizes)
    azure.add_agent_pool("aks", **sizes)

    pools = imported(*AWS) | imported(*AZURE)

    assert [(pool.count, pool.min, pool.max) for pool in pools.values()] == [(None, 1, 7)] * 6


def test_what_is_unknown_empty_or_contradicted_is_left_out(rig, imported, tree):
    rig.sandbox.aws.add_asg("resized").set_sku("m6i.large")
    rig.sandbox.aws.add_asg("old", launch_configuration=True, count=0)
    rig.sandbox.azure.add_scale_set("moved").set_subnets([subnet_id("b")])
    rig.sandbox.azure.add_agent_pool("kubenet", subnet=None)

    pools = imported(*AWS) | imported(*AZURE)

    assert (pools["resized"].sku, pools["moved"].subnets, pools["kubenet"].subnets) == (None, None, None)
    assert (pools["old"].sku, pools["old"].count) == (("m5.large",), 0)
    assert "3 nodes still on m5.large" in (tree / "pools/resized.yaml").read_text()
    assert "# subnets is left out" in (tree / "pools/kubenet.yaml").read_text()


def test_another_tools_group_is_observed_and_its_text_stays_a_comment(rig, imported, tree):
    stack = "web\nretire: true\u2028retire: true\x85retire: true"
    rig.sandbox.aws.add_asg("stacked", tags={"aws:cloudformation:stack-name": stack})
    rig.sandbox.azure.add_scale_set("bricks", tags={"Vendor": "Databricks"})
    rig.sandbox.azure.add_scale_set(
        "bare", flexible=True, count=0, properties={"virtualMachineProfile": None}
    )

    pools = imported(*AWS) | imported(*AZURE)

    assert [(pool.policy, pool.retire) for pool in pools.values()] == [("observe", False)] * 3
    assert "CloudFormation stack web retire" in (tree / "pools/stacked.yaml").read_text()


def test_kubernetes_groups_get_a_hint_that_works_once_uncommented(rig, imported, tree):
    rig.sandbox.aws.add_node_group("nodes", cluster="prod")
    rig.sandbox.aws.add_asg("plain")
    imported(*AWS)
    file = tree / "pools/nodes.yaml"

    file.write_text(file.read_text().replace("# cluster:", "cluster:"))

    assert imported(*AWS)["nodes"].context == "prod"
    assert "cluster" not in (tree / "pools/plain.yaml").read_text()


def test_any_name_becomes_a_safe_and_unique_one(rig, imported, tree):
    names = ["web", "Web", "WEB!", "../../up", "a #b", "'\"{[", "null", "007", "1e3", "Café", "池", "nul"]
    names += ["x.lock", "-", "l" * 200, "l" * 201, "*star", "a, b"]
    for number, name in enumerate(names):
        rig.sandbox.aws.add_asg(name, count=0, template=rig.sandbox.aws.add_template(f"template-{number}"))

    pools = imported(*AWS)

    assert sorted(pools) == sorted(names)
    assert (pools["Café"].name, pools["../../up"].name) == ("cafe", "up")
    assert pools["web"].name == "web"
    assert pools["nul"].source.file == "pools/pool-nul.yaml"
    assert len({file.name.lower() for file in (tree / "pools").iterdir()}) == len(names)


def test_a_name_that_no_spec_can_hold_is_skipped(rig, run, tree):
    rig.sandbox.aws.add_asg("padded ", template=rig.sandbox.aws.add_template("padded"))

    assert "ends with a space" in run(*AWS).out
    assert files_under(tree / "pools") == {}


def test_a_pool_tag_keeps_its_name_and_clusters_tell_like_names_apart(rig, imported):
    rig.sandbox.aws.add_asg("web")
    rig.sandbox.aws.add_asg("z-123", tags={POOL_TAG: "web", **OURS})
    rig.sandbox.aws.add_asg("odd", tags={POOL_TAG: "not/safe"})
    rig.sandbox.azure.add_agent_pool("system", aks_cluster="one")

    assert {group: pool.name for group, pool in imported(*AWS).items()} == {
        "z-123": "web",
        "web": "web-eu-west-1",
        "odd": "odd",
    }
    imported(*AZURE)
    rig.sandbox.azure.add_agent_pool("system", aks_cluster="two")
    assert imported(*AZURE)["system"].name == "system-two"


def test_other_owners_and_unfinished_changes_are_skipped_with_a_reason(rig, run, tree):
    aws = rig.sandbox.aws
    aws.add_asg("theirs", tags={POOL_TAG: "theirs", OWNER_TAG: "staging"})
    aws.add_asg("surged", tags={POOL_TAG: "surged", SURGE_TAG: "1", **OURS})
    aws.add_node_group("old", tags={POOL_TAG: "work", **OURS})
    aws.add_node_group("new", tags={POOL_TAG: "work", PREDECESSOR_TAG: "old", **OURS})

    said = run(*AWS).out

    assert files_under(tree / "pools") == {}
    for reason in ("owner 'staging'", "half-way", "taking over from old", "moving to another", "4 skipped"):
        assert reason in said


def test_a_second_run_adds_only_what_is_new(rig, imported, tree):
    aws = rig.sandbox.aws
    aws.add_asg("first")
    aws.add_asg("by-name")
    aws.add_asg("tagged-1", tags={POOL_TAG: "by-tag", **OURS})
    for name in ("by-name", "by-tag"):
        write_spec(tree, name, "aws: {region: eu-west-1}")
    imported(*AWS)
    (tree / "pools/Second.yaml").write_text("# mine\n")
    before = files_under(tree)
    aws.add_asg("second")

    imported(*AWS)

    after = files_under(tree)
    assert sorted(before) == [
        *("pools/Second.yaml", "pools/by-name.yaml", "pools/by-tag.yaml", "pools/first.yaml"),
        "poolwarden.yaml",
    ]
    assert after == before | {"pools/second-2.yaml": after["pools/second-2.yaml"]}


def test_a_pool_that_cannot_be_read_still_keeps_its_group_from_being_imported(rig, run, tree):
    rig.sandbox.aws.add_asg("web")
    rig.sandbox.aws.add_asg("other")
    role = f"arn:aws:iam::{ACCOUNT}:role/gone"
    rig.sandbox.aws.denied.add(role)
    write_spec(tree, "shop", f"aws: {{region: eu-west-1, roleArn: '{role}'}}\ncloudName: web")

    assert "pool shop describes it" in run(*AWS).out
    assert sorted(files_under(tree / "pools")) == ["other.yaml", "shop.yaml"]


def test_a_role_is_assumed_and_written_down(rig, imported):
    role = "arn:aws:iam::210987654321:role/reader"
    rig.sandbox.aws.add_asg("web")
    rig.sandbox.aws.add_asg("web", account="210987654321", count=1)
    imported(*AWS)

    pool = imported(*AWS, "--role-arn", role)["web"]

    assert (pool.name, pool.location.role_arn, pool.count) == ("web-210987654321", role, 1)


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ("--name WEB-*", ["web-a", "web-b"]),
        ("--name db --name *-a", ["db", "web-a"]),
        ("--tag team", ["db", "web-a"]),
        ("--tag team=shop", ["web-a"]),
        ("--tag team --tag tier=", ["db"]),
        ("--name web-b --tag team", []),
        ("--resource-group other", ["web-b"]),
    ],
)
def test_filters(rig, imported, filters, wanted):
    rig.sandbox.azure.add_scale_set("web-a", tags={"Team": "shop"})
    rig.sandbox.azure.add_scale_set("web-b", resource_group="other")
    rig.sandbox.azure.add_scale_set("db", tags={"team": "data", "tier": ""})

    assert sorted(imported(*AZURE, *filters.split())) == wanted


def test_a_dry_run_prints_what_a_real_one_writes(rig, run, tmp_path):
    rig.sandbox.aws.add_asg("web")
    root = tmp_path / "repository/prod"
    root.mkdir(parents=True)
    command = (*AWS, "--path", root.parent, "--root", "prod")

    said = run(*command, "--dry-run").out

    assert list(root.iterdir()) == []
    assert run(*command).code == 0
    assert (root / "pools/web.yaml").read_text() in said


def test_broken_specs_stop_it_before_any_call(rig, run, tree):
    rig.sandbox.aws.add_asg("web")
    (tree / "pools/broken.yaml").write_text("cloudName: [web\n")

    refused = run(*AWS)

    assert (refused.code, rig.sandbox.calls, list(files_under(tree / "pools"))) == (1, [], ["broken.yaml"])
    assert "pools/broken.yaml" in refused.err


def test_a_partial_read_writes_nothing(rig, run, tree):
    rig.sandbox.aws.add_asg("web")
    rig.sandbox.aws.add_node_group("nodes")
    rig.sandbox.aws.denied.add("eks:ListNodegroups")

    refused = run(*AWS)

    assert (refused.code, files_under(tree / "pools")) == (1, {})
    assert "eks:ListNodegroups" in refused.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("import", "aws", "--region", "Ireland"), "not an AWS region"),
        ((*AWS, "--role-arn", "reader"), "not a role's ARN"),
        ((*AWS, *["--region=us-east-1"] * 1000), "the limit is 1,000"),
        ((*AWS, "--tag", "=x"), "has no key"),
        ((*AZURE, "--resource-group", ""), "empty"),
        (("import", "azure", "--subscription", "a/b"), "not a subscription id"),
    ],
)
def test_bad_options_are_explained(run, tree, arguments, said):
    refused = run(*arguments)

    assert refused.code == 1
    assert said in refused.err


@pytest.mark.services
def test_groups_on_moto_are_in_sync_as_imported(imported, monkeypatch):
    with moto_server() as moto:
        monkeypatch.setenv("AWS_ENDPOINT_URL", moto.url)
        subnets = moto.make_subnets("ab")
        moto.make_group("Web_Front", subnets)
        moto.make_group("scaled", subnets, min=1, max=4, tags={"k8s.io/cluster-autoscaler/enabled": "true"})

        pools = imported(*AWS)

        web, scaled = pools["Web_Front"], pools["scaled"]
        assert (web.name, web.sku, set(web.subnets), web.count) == (
            "web_front",
            ("m5.large",),
            set(subnets),
            2,
        )
        assert (scaled.count, scaled.min, scaled.max) == (None, 1, 4)
        assert all(action.startswith(("Describe", "GetCallerIdentity")) for action in moto.actions)
