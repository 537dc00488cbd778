"""`import terraform`: the specs, and what is printed with them."""

import io
import json

import pytest

from bot.cli.main import main
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import NameRule
from tests.support import terraform as tf
from tests.support.spec_files import EKS, SUBNET, MemoryTree, YamlSpecs
from tests.support.terraform import ASG, TEMPLATE, asg, change, plan, state, stored, template

AZURE = {"sku": ["Standard_D2s_v5"], "subnets": [SUBNET]}
AWS = {"sku": ["m5.large"], "subnets": ["subnet-a"]}
BOUNDS = {"min": 1, "max": 5}
RANKED = [{"name": "B", "rank": 2}, {"name": "A", "rank": 1}]
OLDER_AUTOSCALER = {"enable_auto_scaling": True, "min_count": 1, "max_count": 5}


def imported(tree, document, *flags):
    tree.run("import", document, *flags)
    assert tree.code == 0, tree.err
    catalog = YamlSpecs().load(
        MemoryTree({f"pools/{name}.yaml": text for name, text in tree.specs().items()})
    )
    return {pool.name: pool for pool in catalog.pools}


@pytest.mark.parametrize("form", [lambda each: each, tf.shown])
@pytest.mark.parametrize(
    ("resources", "place", "values"),
    [
        ({ASG: asg(), TEMPLATE: template()}, f"aws {tf.ACCOUNT}/eu-west-1", AWS | {"count": 3}),
        (
            {ASG: asg(launch_template=tf.following("1")), TEMPLATE: template()},
            "aws",
            {"subnets": ["subnet-a"], "count": 3},
        ),
        (
            {
                ASG: asg(),
                TEMPLATE: template(),
                "aws_autoscaling_policy.cpu": {"autoscaling_group_name": "web"},
            },
            "aws",
            AWS | BOUNDS,
        ),
        (
            {
                ASG: asg(tag=tf.tag_blocks({"k8s.io/cluster-autoscaler/enabled": "true"})),
                TEMPLATE: template(),
            },
            "aws",
            AWS | BOUNDS,
        ),
        ({tf.NODE_GROUP: tf.node_group()}, f"eks {tf.ACCOUNT}/eu-west-1/prod", AWS | BOUNDS),
        (
            {
                tf.NODE_GROUP: tf.node_group(instance_types=[], launch_template=tf.following("2")),
                TEMPLATE: template(),
            },
            "eks",
            AWS | BOUNDS,
        ),
        ({tf.NODE_POOL: tf.node_pool()}, "aks s1/rg/prod", AZURE | {"count": 3}),
        ({tf.CLUSTER: tf.cluster(**OLDER_AUTOSCALER)}, "aks s1/rg/prod", AZURE | BOUNDS),
        ({tf.LINUX: tf.scale_set(), tf.SETTING: tf.autoscale_setting(1, 5)}, "azure s1/rg", AZURE | BOUNDS),
        ({tf.WINDOWS: tf.scale_set(tags={"Min": "1", "max": "5"})}, "azure s1/rg", AZURE | BOUNDS),
        (
            {tf.FLEXIBLE: tf.scale_set(sku_name="Mix", sku_profile=[{"virtual_machine_size": RANKED}])},
            "azure s1/rg",
            AZURE | {"sku": ["A", "B"], "count": 3},
        ),
    ],
)
def test_each_kind_of_group_becomes_a_spec_that_observes(tree, form, resources, place, values):
    module = 'module.app["eu"].module.nodes[0]'
    document = state(*(stored(name, held, module=module, key="a") for name, held in resources.items()))
    (pool,) = imported(tree, form(document)).values()
    assert (pool.values(), pool.cloud_name, pool.policy) == (values, "web", "observe")
    assert str(pool.location).startswith(place)
    assert tree.specs()["web"].startswith(f'# terraform: {module}.{next(iter(resources))}["a"]\n')
    assert "To share" not in tree.out


def test_it_takes_the_options_of_the_other_imports(tree):
    document = state(stored(tf.NODE_GROUP, tf.node_group()), stored(ASG, asg("db")))
    role = f"arn:aws:iam::{tf.ACCOUNT}:role/bot"
    flags = (
        "--take-over",
        "--policy=enforce",
        "--prefix=prod",
        "--into=eu",
        "--context={cluster}",
        "--settings",
    )
    pool = imported(tree, document, *flags, "--name=w*", f"--role-arn={role}")["prod-web"]
    assert (pool.policy, pool.context, pool.location.role_arn) == ("enforce", "prod", role)
    taints = [{"key": "gpu", "effect": "NO_SCHEDULE"}]
    assert pool.settings == {"labels": {"team": "shop"}, "taints": taints, "version": "1.33"}
    assert (tree.folder / "pools/eu/prod-web.yaml").exists() and "1 filtered out" in tree.out
    assert "ignore_changes = [instance_types, labels, scaling_config[0].desired_size, " in tree.out
    assert "Set rollout.temporaryName in the spec of prod-web." in tree.out
    assert "--policy needs --take-over" in tree.run("import", document, "--policy=enforce")
    assert "no group in account 2222" in tree.run("import", document, f"--role-arn={role.replace('1', '2')}")


def test_taking_over_later_leaves_the_specs_and_says_what_to_change(tree):
    document = state(
        stored(ASG, asg("a"), key=0), stored(ASG, asg("b"), key=1), stored(tf.CLUSTER, tf.cluster())
    )
    imported(tree, document)
    before = tree.specs()
    said = tree.run("import", document, "--take-over")
    assert tree.specs() == before and "0 imported, 3 skipped" in said
    assert "Pool a still only observes. Change its policy in pools/a.yaml." in said
    assert said.count("removed {") == 1 and f"from = {ASG}\n" in said and "state rm" not in said
    assert "Not web: a cluster's default pool can only be shared." in said
    assert f"terraform state rm '{ASG}[1]'" in tree.run("import", document, "--take-over", "--name=b")


def test_what_cannot_be_a_new_pool_is_skipped(tree):
    tree.spec(
        f"cloudName: {next(candidate_names('web', 'fleet', 'web', NameRule(63, hyphens=True)))}", at=EKS
    )
    document = state(
        stored(tf.NODE_GROUP, tf.node_group()),
        stored(ASG, asg("theirs", tag=tf.tag_blocks({"poolwarden-owner": "others"})), key=0),
        stored(ASG, asg("doomed"), key=1, deposed="00000001"),
        stored(ASG, asg("ecs", tag=tf.tag_blocks({"AmazonECSManaged": ""})), key=2),
        stored(ASG, asg("ecs"), key=3),
        stored(ASG, asg("read"), key=4) | {"mode": "data"},
    )
    pools = imported(tree, document, "--take-over")
    assert (pools.keys(), pools["ecs"].policy) == ({"web", "ecs"}, "observe")
    assert "1 imported, 3 skipped" in tree.out and f"{ASG}[2] holds it too" in tree.out
    assert f"Add to {ASG}" not in tree.out


def test_of_a_plan_it_takes_what_is_there_now(tree):
    nameless = change(ASG, None, {"region": "eu-west-1"}, key=1, after_unknown={"name": True})
    pools = imported(tree, plan(change(ASG, asg(), asg(desired_capacity=9), key=0), nameless))
    assert [pool.count for pool in pools.values()] == [3]
    assert f"skipped  {ASG}[1], aws {tf.ACCOUNT}/eu-west-1: its name or place is known only after" in tree.out


def test_it_reads_standard_input_as_powershell_writes_it(tree, monkeypatch):
    content = json.dumps(state(stored(ASG, asg()))).encode("utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert (main(["import", "terraform", "-", "--path", str(tree.folder)]), list(tree.specs())) == (
        0,
        ["web"],
    )


def test_a_default_pools_taint_is_a_switch(tree):
    cluster = tf.cluster(only_critical_addons_enabled=True, node_labels=None, zones=["2", "1"])
    assert imported(tree, state(stored(tf.CLUSTER, cluster)), "--settings")["web"].settings == {
        "nodeLabels": None,
        "nodeTaints": ["CriticalAddonsOnly=true:NoSchedule"],
        "availabilityZones": ["1", "2"],
    }


def test_a_sensitive_tag_names_no_pool(tree):
    marked = {"sensitive_attributes": [[{"type": "get_attr", "value": "tags"}]]}
    said = tree.run(
        "import", tf.state(tf.stored(tf.LINUX, tf.scale_set(tags={"poolName": "hunter2"}), **marked))
    )
    assert "hunter2" not in said and "web.yaml" in said
