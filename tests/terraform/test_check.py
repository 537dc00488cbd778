"""`check terraform`: what counts as undoing the bot's work, and the advice."""

import json
import shlex

import pytest

from bot.actions.inputs import command_line
from bot.cli.main import main
from bot.core.errors import PoolwardenError
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import NameRule
from tests.support import terraform as tf
from tests.support.spec_files import AKS, AWS, AZURE, EKS, SUBNET, policy, pool
from tests.support.terraform import ASG, TEMPLATE, asg, change, following, plan, same, template

OURS = {"poolwarden-pool": "web", "poolwarden-owner": "fleet"}
BOUNDS = "count: {min: 1, max: 5}"
SIZE = "sku: standard_d2s_v5"
AUTOSCALED = {"auto_scaling_enabled": True, "min_count": 1, "max_count": 5}
RESIZED = plan(change(ASG, asg(), asg(desired_capacity=2)))
KINDS = {
    ASG: (AWS, asg),
    tf.NODE_GROUP: (EKS, tf.node_group),
    tf.NODE_POOL: (AKS, tf.node_pool),
    tf.CLUSTER: (AKS, tf.cluster),
    **dict.fromkeys((tf.LINUX, tf.WINDOWS, tf.FLEXIBLE), (AZURE, tf.scale_set)),
}


def sizes(desired, lowest, highest):
    return {"scaling_config": [{"desired_size": desired, "min_size": lowest, "max_size": highest}]}


def mix(*names):
    return {"sku_name": "Mix", "sku_profile": [{"virtual_machine_size": [{"name": each} for each in names]}]}


@pytest.mark.parametrize(
    ("resource", "line", "before", "after", "attribute"),
    [
        (ASG, "count: 3", {}, {"desired_capacity": 2}, "desired_capacity"),
        (ASG, "count: 3", {}, {"max_size": 2}, "max_size"),
        (ASG, "count: 3", {}, {"min_size": 4}, "min_size"),
        (ASG, "count: 3", {}, {"max_size": 9}, None),
        (ASG, "count: 4", {}, {"desired_capacity": 4}, None),
        (ASG, "count: 4", {}, {"health_check_type": "ELB"}, None),
        (ASG, BOUNDS, {}, {"desired_capacity": 2}, None),
        (ASG, BOUNDS, {}, {"max_size": 9}, "max_size"),
        (ASG, "subnets: [subnet-a]", {}, {"vpc_zone_identifier": ["subnet-b"]}, "vpc_zone_identifier"),
        (ASG, "count: 3", {}, {"vpc_zone_identifier": ["subnet-b"]}, None),
        (tf.NODE_GROUP, BOUNDS, {}, sizes(3, 2, 5), "scaling_config[0].min_size"),
        (tf.NODE_GROUP, "count: 3", {}, sizes(2, 1, 5), "scaling_config[0].desired_size"),
        (tf.NODE_POOL, SIZE, {}, {"vm_size": "Standard_D4s_v5"}, "vm_size"),
        (tf.LINUX, SIZE, {"sku": "Standard_D4s_v5"}, {}, None),
        (tf.NODE_POOL, f"subnets: {SUBNET}", {}, {"vnet_subnet_id": f"{SUBNET}2"}, "vnet_subnet_id"),
        (tf.NODE_POOL, "count: 3", {}, AUTOSCALED, "auto_scaling_enabled"),
        (tf.NODE_POOL, BOUNDS, AUTOSCALED, AUTOSCALED | {"max_count": 4}, "max_count"),
        (tf.CLUSTER, "count: 3", {}, {"node_count": 1}, "default_node_pool[0].node_count"),
        (tf.LINUX, SIZE, {}, {"sku": "Standard_D4s_v5"}, "sku"),
        (tf.LINUX, BOUNDS, {"tags": {"min": "1", "max": "5"}}, {"tags": {"min": "1", "max": "2"}}, "tags"),
        (tf.WINDOWS, "count: 3", {}, {"instances": 1}, "instances"),
        (
            tf.WINDOWS,
            f"subnets: {SUBNET}",
            {},
            {"subnet": f"{SUBNET}2"},
            "network_interface[1].ip_configuration[0].subnet_id",
        ),
        (tf.FLEXIBLE, SIZE, {"sku_name": "Standard_D2s_v5"}, {"sku_name": "Standard_D4s_v5"}, "sku_name"),
        (tf.FLEXIBLE, "sku: [A, B]", mix("A", "B"), mix("A"), "sku_profile"),
        (tf.FLEXIBLE, "sku: [A, B]", mix("A"), mix("B", "A"), None),
    ],
)
def test_a_managed_field_may_only_go_to_gits_value(tree, resource, line, before, after, attribute):
    at, values = KINDS[resource]
    tree.spec(line, at=at)
    found = tree.check(plan(change(resource, values(**before), values(**after))))
    assert (found, tree.result["pools"]) == ([f"{resource} {attribute} change"] if attribute else [], ["web"])
    assert not attribute or attribute in tree.result["advice"]["ignoreChanges"][resource]


def test_a_setting_is_compared_as_far_as_the_spec_names_it(tree):
    settings = (
        "{labels: {team: shop}, taints: [{key: gpu, effect: NO_SCHEDULE}], updateConfig: {maxUnavailable: 1}}"
    )
    tree.spec(at=EKS.replace("}", f", settings: {settings}}}"))

    def found(**after):
        return tree.check(plan(change(tf.NODE_GROUP, tf.node_group(), tf.node_group(**after))))

    assert found(labels={"team": "shop", "other": "1"}, version="1.34") == []
    assert found(labels={}, taint=[], update_config=[{"max_unavailable": 2}]) == [
        f"{tf.NODE_GROUP} {each} change" for each in ("labels", "update_config", "taint")
    ]


@pytest.mark.parametrize("group", [[same(tf.LINUX, tf.scale_set())], []], ids=["held", "handed over"])
def test_a_scale_sets_bounds_are_in_its_autoscale_setting(tree, group):
    tree.spec(BOUNDS, at=AZURE)
    setting = tf.autoscale_setting(1, 5)
    assert tree.check(plan(*group, change(tf.SETTING, setting, tf.autoscale_setting(1, 2)))) == [
        f"{tf.SETTING} profile[1].capacity[0].maximum change"
    ]
    assert tree.result["advice"]["removed"] == [tf.LINUX] * len(group) + [tf.SETTING]
    assert len(tree.check(plan(*group, change(tf.SETTING, setting, None)))) == 2
    assert tree.check(plan(*group, change(tf.SETTING, setting, None, actions=["forget"]))) == []


NEW_VERSION = {"after_unknown": {"latest_version": True}}
RETYPED = change(TEMPLATE, template(), template(instance_type="m4.large"), **NEW_VERSION)
BOTS_POLICY = {"mixed_instances_policy": tf.overrides("m5.large")}


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ([same(ASG, asg()), RETYPED], f"{TEMPLATE} instance_type"),
        ([same(ASG, asg()), change(TEMPLATE, template(), template(image_id="ami-2"), **NEW_VERSION)], None),
        ([same(ASG, asg(launch_template=following("2"))), RETYPED], None),
        ([same(ASG, asg(launch_template=following("$Default"))), RETYPED], None),
        ([same(ASG, asg(launch_template=[], **BOTS_POLICY)), RETYPED], None),
        ([same(ASG, asg())], None),
        (
            [change(ASG, asg(), asg(launch_template=following("1"))), same(TEMPLATE, template())],
            f"{ASG} launch_template",
        ),
        (
            [change(ASG, asg(), asg(launch_template=following("$Latest", "lt-elsewhere")))],
            f"{ASG} launch_template",
        ),
        (
            [change(ASG, asg(), asg(), after_unknown={"launch_template": [{"version": True}]}), RETYPED],
            f"{TEMPLATE} instance_type",
        ),
        # The provider goes on listing the policy that the template will replace.
        (
            [
                change(ASG, asg(launch_template=[], **BOTS_POLICY), asg(**BOTS_POLICY)),
                same(TEMPLATE, template(instance_type="m4.large")),
            ],
            f"{ASG} launch_template",
        ),
        (
            [change(ASG, asg(), asg(mixed_instances_policy=tf.overrides("m4.large")))],
            f"{ASG} mixed_instances_policy",
        ),
    ],
)
def test_a_type_is_followed_to_the_template_and_its_version(tree, changes, place):
    tree.spec("sku: m5.large")
    assert tree.check(plan(*changes)) == ([f"{place} change"] if place else [])


def test_a_new_launch_configuration_is_found_by_reference(tree):
    tree.spec("sku: m5.large")
    group, kind = asg(launch_template=[], launch_configuration="old"), "aws_launch_configuration.web"
    block = {"type": "aws_autoscaling_group", "name": "web"}
    block["expressions"] = {"launch_configuration": {"references": [kind, "each.key"]}}
    configuration = {"root_module": {"module_calls": {"app": {"module": {"resources": [block]}}}}}
    place = {"module": 'module.app["a.b"]', "key": "x"}

    def found(sku):
        return tree.check(
            plan(
                change(ASG, group, group, after_unknown={"launch_configuration": True}, **place),
                change(kind, {"name": "old", "instance_type": "m5.large"}, {"instance_type": sku}, **place),
                change(kind, None, {"instance_type": "t3.nano"}, **place | {"key": "y"}),
                configuration=configuration,
            )
        )

    assert found("m5.large") == []
    assert found("m4.large") == [f'module.app["a.b"].{kind}["x"] instance_type change']


@pytest.mark.parametrize("unknown", [{"vpc_zone_identifier": True}, {"vpc_zone_identifier": [False, True]}])
def test_a_value_that_is_known_only_after_the_apply_is_not_trusted(tree, unknown):
    tree.spec("subnets: [subnet-a]")
    said = tree.run("check", plan(change(ASG, asg(), asg(), after_unknown=unknown)))
    assert (tree.code, "a value that the plan doesn't show; Git has subnet-a" in said) == (2, True)


@pytest.mark.parametrize("resource", KINDS)
def test_the_bots_tags_must_stay(tree, resource):
    at, values = KINDS[resource]
    tree.spec(at=at)

    def tagged(tags):
        return values(tag=tf.tag_blocks(tags)) if resource == ASG else values(tags=tags)

    assert tree.check(plan(change(resource, tagged(OURS | {"team": "a"}), tagged(OURS)))) == []
    (found,) = tree.check(plan(change(resource, tagged(OURS), tagged({}))))
    advice = tree.result["advice"]
    assert found.endswith("strip-tags")
    assert advice["ignoreTagPrefixes"] == ["poolwarden-"] * (at in (AWS, EKS))
    assert at in (AWS, EKS) or advice["ignoreChanges"][resource] == [found.split()[1]]


def test_in_a_rollout_not_even_gits_count_may_be_restored(tree):
    tree.spec("count: 3")
    tags = tf.tag_blocks(OURS | {"poolwarden-surge": "1"})
    surged = asg(desired_capacity=4, suspended_processes=["AZRebalance"], tag=tags)
    assert tree.check(plan(change(ASG, surged, asg(tag=tags)))) == [
        f"{ASG} desired_capacity change",
        f"{ASG} suspended_processes change",
    ]


@pytest.mark.parametrize("resource", KINDS)
def test_a_group_may_be_forgotten_but_not_deleted_or_made_again(tree, resource):
    at, values = KINDS[resource]
    tree.spec(at=at)
    assert tree.check(plan(change(resource, values(), None, actions=["forget"]))) == []
    assert tree.check(plan(change(resource, None, values()))) == [f"{resource} None create"]
    assert tree.check(plan(change(resource, values(), None))) == [f"{resource} None delete"]
    assert tree.result["advice"]["ignoreChanges"] == {}
    assert tree.result["advice"]["removed"] == [resource] * (resource != tf.CLUSTER)


@pytest.mark.parametrize(("cause", "can_share"), [("instance_types", True), ("ami_type", False)])
def test_a_replacement_names_its_cause(tree, cause, can_share):
    tree.spec("sku: m5.large", at=EKS)
    group = tf.node_group()
    replaced = change(tf.NODE_GROUP, group, group, actions=["create", "delete"], replace_paths=[[cause]])
    assert tree.check(plan(replaced)) == [f"{tf.NODE_GROUP} {cause} replace"]
    advice = tree.result["advice"]
    assert (bool(advice["ignoreChanges"]), advice["needTemporaryName"]) == (can_share, ["web"] * can_share)


def test_a_cluster_takes_its_other_pools_with_it(tree):
    tree.spec(at=AKS)
    tree.spec(name="far", at=AKS.replace("prod", "dev"))
    assert tree.check(plan(change(tf.CLUSTER, tf.cluster("system"), None))) == [f"{tf.CLUSTER} None delete"]
    assert tree.result["pools"] == ["web"]


def test_a_predecessor_is_known_by_its_successors_name(tree):
    successor = next(candidate_names("shop", "fleet", "web-2026", NameRule(63, hyphens=True)))
    tree.spec(f"cloudName: {successor}", name="shop", at=EKS)
    nameless = change(tf.NODE_GROUP, None, {"cluster_name": "prod"}, after_unknown={"node_group_name": True})
    assert tree.check(plan(nameless)) == []
    lost = change(tf.NODE_GROUP, tf.node_group("web-2026"), None)
    assert tree.check(plan(nameless, resource_drift=[lost])) == [f"{tf.NODE_GROUP} None create"]
    assert f"though the pool now has {successor}" in tree.out


def test_a_predecessor_is_known_by_the_address_in_its_spec(tree):
    first = pool("cloudName: other", name="other", at=AKS)
    second = f"# terraform: {tf.NODE_POOL}\n" + pool("cloudName: webabc123", at=AKS)
    (tree.folder / "pools/all.yaml").write_text(f"{first}---\n{second}", newline="\r\n")
    assert tree.check(plan(change(tf.NODE_POOL, None, tf.node_pool()))) == [f"{tf.NODE_POOL} None create"]
    assert tree.result["pools"] == ["web"]
    elsewhere = tf.node_pool(kubernetes_cluster_id=f"{tf.CLUSTER_ID}2")
    assert tree.check(plan(change(tf.NODE_POOL, None, elsewhere))) == []


def test_a_namesake_in_another_place_is_not_the_pools(tree):
    tree.spec("count: 3", at="aws: {region: eu-west-1, roleArn: 'arn:aws:iam::222222222222:role/bot'}")
    tree.spec("count: 3", "cloudName: web", name="us", at="aws: {region: us-east-1}")
    assert tree.run("check", RESIZED) == "The plan holds no pool's group.\n"
    beside = same("aws_vpc.main", {"arn": f"arn:aws:ec2:eu-west-1:{tf.ACCOUNT}:vpc/vpc-1"})
    assert tree.check(plan(change(ASG, None, {"name": "web"}), beside)) == []
    assert len(tree.check(plan(change(ASG, None, {"name": "web"})))) == 2
    assert len(tree.check(plan(change(ASG, None, {"name": "web"})), "--pool=u*")) == 1


def test_select_checks_only_the_pools_with_that_label(tree):
    tree.spec("count: 3", "labels: {env: prod}")
    tree.spec("count: 3", "labels: {env: dev}", name="db")
    assert (len(tree.check(RESIZED, "--select=env=prod")), tree.check(RESIZED, "--select=env=dev")) == (1, [])
    assert "No pool has env=prd" in tree.run("check", RESIZED, "--select=env=prd")
    assert tree.code == 1


def test_a_pool_with_no_cloud_name_is_found_by_its_tag(tree):
    tree.spec("count: 3")
    for owner, conflicts in (("fleet", 1), ("someone-else", 0)):
        group = asg("web-1", tag=tf.tag_blocks(OURS | {"poolwarden-owner": owner}))
        assert len(tree.check(plan(change(ASG, group, group | {"desired_capacity": 2})))) == conflicts


@pytest.mark.parametrize(("on_drift", "code"), [("report", 0), ("propose", 0), ("revert", 2)])
def test_what_the_bot_never_writes_is_only_observed(tree, on_drift, code):
    (tree.folder / "policies").mkdir()
    (tree.folder / "policies/strict.yaml").write_text(policy("onGitChange: report", f"onDrift: {on_drift}"))
    tree.spec("count: 3", "policy: strict")
    said = tree.run("check", RESIZED)
    assert (tree.code, "To share" in said) == (code, bool(code))
    assert said.startswith(
        f"{'conflict' if code else 'observed'}: {ASG}: desired_capacity: "
        "for pool web, the plan would set count to 2; Git has 3.\n"
    )


def test_a_broken_spec_fails_the_check_and_hides_no_conflict(tree):
    tree.spec("count: 3")
    tree.spec("count: many", name="db")
    said = tree.run("check", RESIZED)
    assert (tree.code, "conflict: " in said, "error: pools/db.yaml:5" in said) == (1, True, True)


def test_an_address_stays_text_in_a_command_and_a_log(tree):
    tree.spec("count: 3")
    key = 'it\'s "$(x)" ${y}\n\x1b[2J##[error]'
    resized = change(ASG, asg(), asg(desired_capacity=2), module="module.app[0]", key=key)
    said = tree.run("check", plan(resized, same(ASG, asg("other"), module="module.app[1]", key="a")))
    (command,) = (line for line in said.splitlines() if "state rm" in line)
    address = "module.app[0]." + ASG + r"""["it's \"$(x)\" $${y}\n\u001b[2J#\u0023[error]"]"""
    assert shlex.split(command) == ["terraform", "state", "rm", address]
    assert "removed {" not in said and f"Add to module.app.{ASG}:" in said


def test_the_action_annotates_the_spec_and_fails(tree, monkeypatch, capsys):
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"):
        monkeypatch.setenv(name, str(tree.folder / name))
    monkeypatch.setenv("RUNNER_TEMP", str(tree.folder))
    monkeypatch.chdir(tree.folder)
    tree.spec("count: 3")
    (tree.folder / "-plan.json").write_text(json.dumps(RESIZED))
    assert main(command_line({"command": "check terraform", "plan-file": "-plan.json"}, {})) == 2
    assert capsys.readouterr().err.startswith(f"::error title=poolwarden,file=pools/web.yaml,line=1::{ASG}: ")
    assert f"| `web` | `{ASG}` | `desired_capacity` |" in (tree.folder / "GITHUB_STEP_SUMMARY").read_text()
    outputs = dict(line.split("=") for line in (tree.folder / "GITHUB_OUTPUT").read_text().splitlines())
    report = json.loads((tree.folder / outputs["report"]).read_text())
    assert (outputs["failed"], report["conflicts"][0]["field"]) == ("true", "count")
    with pytest.raises(PoolwardenError, match="needs the input plan-file"):
        command_line({"command": "check terraform"}, {})
    with pytest.raises(PoolwardenError, match="plan doesn't take the input plan-file"):
        command_line({"command": "plan", "plan-file": "x"}, {})


@pytest.mark.parametrize(("resource", "within"), [(tf.NODE_POOL, ""), (tf.CLUSTER, "default_node_pool[0].")])
def test_an_aks_update_that_rotates_the_pool_is_a_replacement(tree, resource, within):
    tree.spec(SIZE, at=AKS)
    values = KINDS[resource][1]
    for before, after in (({"max_pods": 30}, {"max_pods": 50}), ({"vm_size": "Standard_D4s_v5"}, {})):
        found = tree.check(plan(change(resource, values(**before), values(**after))))
        assert found == [f"{resource} {within}{next(iter(before))} replace"]
    assert tree.check(plan(change(resource, values(zones=[]), values(zones=None)))) == []


def test_a_setting_is_read_under_its_older_name(tree):
    tree.spec(at=AKS.replace("}", ", settings: {enableEncryptionAtHost: true}}"))
    before, after = (tf.node_pool(enable_host_encryption=on) for on in (True, False))
    assert tree.check(plan(change(tf.NODE_POOL, before, after))) == [
        f"{tf.NODE_POOL} enable_host_encryption change"
    ]


def test_a_rollout_shows_although_ignore_tags_hides_its_tags(tree):
    tree.spec("count: 3")
    surged = asg(desired_capacity=4, suspended_processes=["AZRebalance"])
    assert len(tree.check(plan(change(ASG, surged, asg())))) == 2
    assert tree.check(plan(change(ASG, surged, surged | {"desired_capacity": 3}))) == []


def test_a_new_scaler_takes_a_fixed_count_away(tree):
    schedule = change("aws_autoscaling_schedule.night", None, {"autoscaling_group_name": "web"})
    tree.spec("count: 3")
    assert tree.check(plan(same(ASG, asg()), schedule)) == [f"{ASG} None change"]
    assert tree.result["advice"]["ignoreChanges"] == {}
    tree.spec("count: 3", at=AZURE)
    assert len(tree.check(plan(change(tf.SETTING, None, tf.autoscale_setting(1, 10))))) == 1


def test_a_new_clusters_pool_is_not_its_namesake_in_an_old_one(tree):
    tree.spec(at=AKS)
    unknown = {"after_unknown": {"kubernetes_cluster_id": True}, "module": "module.staging"}
    new = change(tf.NODE_POOL, None, tf.agent_pool(), **unknown)
    assert tree.check(plan(same(tf.NODE_POOL, tf.node_pool()), new)) == []


@pytest.mark.parametrize(
    "provider",
    [
        {"allowed_account_ids": {"constant_value": ["222222222222"]}},
        {"assume_role": [{"role_arn": {"constant_value": "arn:aws:iam::222222222222:role/terraform"}}]},
    ],
)
def test_a_first_apply_is_placed_by_its_providers_account(tree, provider):
    tree.spec(at=f"aws: {{region: eu-west-1, account: '{tf.ACCOUNT}'}}")
    block = {"type": "aws_autoscaling_group", "name": "web", "provider_config_key": "aws"}
    configuration = {
        "provider_config": {"aws": {"name": "aws", "expressions": provider}},
        "root_module": {"resources": [block]},
    }
    assert tree.check(plan(change(ASG, None, {"name": "web"}), configuration=configuration)) == []


@pytest.mark.parametrize(
    ("ours", "other", "warning"),
    [
        ({"module": "module.web"}, {"module": "module.api"}, "leave its resource blocks alone"),
        ({"key": 0}, {"key": 1}, "terraform state mv"),
    ],
)
def test_the_advice_never_deletes_a_block_that_makes_other_groups(tree, ours, other, warning):
    tree.spec("count: 3")
    prior = tf.shown(tf.state(tf.stored(ASG, asg(), **ours), tf.stored(ASG, asg("api"), **other)))
    said = tree.run("check", plan(change(ASG, asg(), asg(desired_capacity=2), **ours), prior_state=prior))
    assert "removed {" not in said and "state rm" in said and warning in said
