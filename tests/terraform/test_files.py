"""Plans that were made elsewhere, bad files, and the secrets in both."""

import json

import pytest

from bot.core.terraform.model import UNKNOWN
from bot.terraform import files
from bot.terraform.groups import groups_in
from tests.support import terraform as tf
from tests.support.terraform import ASG, TEMPLATE, asg, change, plan, state, stored, template

SECRET = "hunter2"
NAMES = ("name", "node_group_name")
RECORDED = ("asg-modules", "asg-0.12", "asg-launch-configuration", "eks-node-group")


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_plan(tree, recordings, name):
    file = recordings / f"terraform/{name}.plan.json"
    index = json.loads((file.parent / "index.json").read_text())
    (expected,) = (each["expected"] for each in index["files"] if each["file"] == file.name)
    with file.open("rb") as stream:
        groups = groups_in(files.read_document(stream, name))
    assert [group.address.text for group in groups] == [each["name"] for each in expected]
    for number, (group, wanted) in enumerate(zip(groups, expected, strict=True)):
        read = {key: group.readings[key].value for key in ("sku", "subnets", "count", "min", "max")}
        assert read == {key: UNKNOWN if wanted[key] is None else wanted[key] for key in read}
        assert (group.name, group.location.cluster) == (wanted.get("cloudName"), wanted.get("cluster"))
        cluster = f", cluster: {wanted['cluster']}" if "cluster" in wanted else ""
        at = f"{group.location.provider}: {{region: {group.location.region}{cluster}}}"
        tree.spec(f"# terraform: {wanted['name']}", name=f"pool{number}", at=at)
    assert tree.check(file.read_bytes()) == [f"{each['name']} None create" for each in expected]
    assert "mock_secret_key" not in tree.run("import", file.read_bytes()) and tree.code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b" \n", "is empty"),
        (b"PK\x03\x04" + SECRET.encode(), "is a saved plan"),
        (b'{\n"password": ' + SECRET.encode(), "given.json:2: this isn't JSON from column 13"),
        (b'{"@message": "hunter2"}\n{}', "`terraform plan -json` prints a log"),
        (b'{"a": "hunter2\xff"}', "isn't UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        ([SECRET], "neither a Terraform state nor a plan"),
        ({"encrypted_data": SECRET}, "is encrypted"),
        ({"version": 3, "backend": {"token": SECRET}}, "terraform state pull"),
        ({"version": SECRET, "lineage": ""}, "isn't a state of version 4"),
        ({"format_version": SECRET}, "format_version other than"),
        (state() | {"resources": SECRET}, "resources isn't as Terraform writes it"),
        (state(stored(ASG, asg(), module=f"{SECRET}; rm")), "resources[0].module isn't"),
        (state(stored(ASG, asg()) | {"mode": SECRET}), "resources[0].mode isn't"),
        (plan(change(ASG, SECRET, None)), "resource_changes[0].change.before isn't"),
        (plan(change(ASG, {}, {}, actions=[SECRET])), "resource_changes[0].change.actions[0] isn't"),
        (plan(configuration={"provider_config": {SECRET: 1}}), "configuration isn't"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_explained_and_never_quoted(tree, content, words):
    for arguments in (("import", content), ("check", content, "--format=json", "--github")):
        said = tree.run(*arguments)
        assert (tree.code, words in said, SECRET in said) == (1, True, False)
    assert json.loads(tree.out)["conflicts"] == []


def test_check_takes_only_a_whole_plan_of_a_bounded_size(tree, monkeypatch):
    assert "is a state, not a plan" in tree.run("check", state())
    assert "a plan that failed" in tree.run("check", plan(errored=True))
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 20)
    assert "is over 1 MiB" in tree.run("check", plan(padding="x" * (1 << 20)))


def test_no_secret_of_a_state_is_kept_or_printed(tree):
    def marked(*path):
        steps = [{"type": "get_attr", "value": path[0]}]
        return {
            "sensitive_attributes": [steps + [{"type": "index", "value": {"value": key}} for key in path[1:]]]
        }

    tags = {"token": SECRET, "aws:cloudformation:stack-name": SECRET}
    document = state(
        stored(
            ASG,
            asg(tag=tf.tag_blocks(tags), vpc_zone_identifier=[f"subnet-{SECRET}"]),
            **marked("vpc_zone_identifier", 0),
        ),
        stored(TEMPLATE, template(user_data=SECRET)),
        stored(ASG, asg(SECRET), key=1, **marked("name")),
        stored(tf.WINDOWS, tf.scale_set(admin_password=SECRET, custom_data=SECRET)),
        stored(
            tf.CLUSTER,
            tf.cluster("system", node_labels={}, node_taints=[], zones=[]) | {"kube_config_raw": SECRET},
        ),
        stored(tf.NODE_GROUP, tf.node_group("eks", labels={"key": SECRET}), **marked("labels", "key")),
        stored("random_password.db", {"result": SECRET}),
    ) | {"outputs": {"password": {"value": SECRET}}}
    said = "".join(
        tree.run("import", document, "--take-over", "--settings", *more) for more in (["--dry-run"], [])
    )
    assert len(tree.specs()) == 3 and SECRET not in said + str(tree.specs())
    assert "doesn't show its labels; import it without --settings" in said


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_a_sensitive_value_is_compared_but_not_shown(tree, form):
    tree.spec("subnets: [subnet-a]")
    moved = asg(vpc_zone_identifier=[SECRET], tag=tf.tag_blocks({"token": SECRET}))
    document = plan(change(ASG, asg(), moved, after_sensitive={"vpc_zone_identifier": [True]}))
    said = tree.run(
        "check", document | {"variables": {"a": {"value": SECRET}}}, f"--format={form}", "--github"
    )
    assert (tree.code, "to a sensitive value" in said, SECRET in said) == (2, True, False)


@pytest.mark.parametrize("junk", [None, SECRET, -1, [[1]], {"a": {}}, [{"a": 1}]], ids=repr)
def test_an_attribute_of_another_type_is_no_crash(tree, junk):
    tree.spec("sku: m5.large", "count: 3")
    groups = {ASG: asg(), tf.NODE_GROUP: tf.node_group(), tf.CLUSTER: tf.cluster(), tf.LINUX: tf.scale_set()}
    named = {"id", "arn", "name", "node_group_name", "cluster_name", "resource_group_name"}
    changes = [
        change(resource, values, values | {key: junk}, key=key)
        for resource, values in groups.items()
        for key in sorted(values.keys() - named)
    ]
    tree.run("check", plan(*changes))
    assert tree.code in (0, 2)
    imports = (
        stored(f"{each['type']}.web", each["change"]["after"] | dict.fromkeys(NAMES, f"n{key}"), key=key)
        for key, each in enumerate(changes)
    )
    tree.run("import", state(*imports), "--settings", "--dry-run")
    assert tree.code == 0
