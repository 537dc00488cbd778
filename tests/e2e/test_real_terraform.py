"""Sharing groups with a real OpenTofu, and handing them over, on moto."""

import json
import re
import shlex
import textwrap

import pytest

from tests.support.cli import WAIT, pools, poolwarden
from tests.support.moto import REGION, moto_server
from tests.support.tofu import REQUIREMENTS, running_tofu

pytestmark = pytest.mark.services

SECRET = "planted-secret"
ODD_KEY = 'it\'s "$(odd)"'
TEMPLATE = """
resource "aws_launch_template" "base" {
  name          = "base"
  image_id      = "%s"
  instance_type = "m5.large"
  user_data     = base64encode("%s")
}
"""
GROUP = """
resource "aws_autoscaling_group" "%(block)s" {
  name                      = %(name)s
  desired_capacity          = 1
  min_size                  = 1
  max_size                  = 1
  vpc_zone_identifier       = ["%(subnet)s"]
  health_check_grace_period = 0
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = %(template)s
    version = "$Latest"
  }
  tag {
    key                 = "token"
    value               = "%(secret)s"
    propagate_at_launch = false
  }
  %(more)s
}
"""


@pytest.fixture
def moto():
    with moto_server() as server:
        yield server


@pytest.fixture
def tofu(moto, service_program, tmp_path):
    with running_tofu(service_program("tofu"), tmp_path / "terraform", REGION, moto.url) as running:
        yield running


def snippet(advice, heading):
    """The indented lines under the one that starts so."""
    return textwrap.dedent(re.search(rf"^{re.escape(heading)}.*\n((?:    .*\n)+)", advice, re.MULTILINE)[1])


def test_the_printed_advice_ends_the_fight_with_terraform(rig, moto, tofu):
    """One run covers all three ways, as each command of OpenTofu takes seconds."""
    rig.patch.setenv("AWS_ENDPOINT_URL", moto.url)
    (subnet,) = moto.make_subnets("a")

    def group(block, name, more="", template="aws_launch_template.base.id"):
        values = {"block": block, "name": name, "more": more, "template": template}
        return GROUP % (values | {"subnet": subnet, "secret": SECRET})

    def members(**names):
        return group("member", "each.value", f"for_each = {json.dumps(names)}")

    call = 'module "app" {\nsource = "./app"\ncount = 1\ntemplate = aws_launch_template.base.id\n}\n'
    tofu.write("main.tf", TEMPLATE % (moto.image(), SECRET) + call)
    tofu.write("shared.tf", group("shared", '"shared"'))
    tofu.write("members.tf", members(**{ODD_KEY: "member", "other": "staying"}))
    tofu.write("app/variables.tf", 'variable "template" {}\n' + REQUIREMENTS)
    tofu.write("app/group.tf", group("handed", '"handed"', template="var.template"))
    tofu.run("get")
    tofu.run("apply", "-auto-approve")

    taken, tree = ["handed", "member", "shared"], rig.person.folder
    rig.person.switch("main")
    state = tofu.folder / "terraform.tfstate"
    filters = [f"--name={name}" for name in taken]
    imported = poolwarden("import", "terraform", state, "--take-over", "--path", tree, *filters)
    rig.person.commit({f"pools/{name}.yaml": (tree / f"pools/{name}.yaml").read_text() for name in taken})
    assert {pool["status"] for pool in pools("reconcile", rig.remote).values()} == {"synced"}
    for name in taken:
        rig.merge(name, sku="c5.large", count=2)
    assert {pool["status"] for pool in pools("reconcile", rig.remote, *WAIT).values()} == {"synced"}

    undoing = tofu.plan("undoing.json")
    advice = poolwarden("check", "terraform", undoing, "--path", tree, code=2).stdout
    found = json.loads(
        poolwarden("check", "terraform", undoing, "--path", tree, "--format=json", code=2).stdout
    )
    assert {(each["pool"], each["attribute"]) for each in found["conflicts"]} == {
        (name, attribute)
        for name in taken
        for attribute in ("launch_template", "desired_capacity", "max_size", "tag")
    }
    assert advice[advice.index("To share") :] in imported.stdout
    assert SECRET in state.read_text() and SECRET in undoing.read_text()
    assert SECRET not in imported.stdout + advice + "".join(file.read_text() for file in tree.glob("pools/*"))

    tofu.write(
        "shared.tf", group("shared", '"shared"', snippet(advice, "Add to aws_autoscaling_group.shared:"))
    )
    tofu.configure_provider(snippet(advice, "Add to the aws provider:"))
    tofu.write("app/group.tf", "")
    tofu.write(
        "removed.tf", snippet(advice, "Delete the resource block of module.app.aws_autoscaling_group.handed")
    )
    tofu.write("members.tf", members(other="staying"))
    tofu.run(*shlex.split(snippet(advice, "Run this, and change"))[1:])

    assert "0 added, 0 changed, 0 destroyed" in tofu.run("apply", "-auto-approve")
    following = tofu.plan("following.json")
    changes = json.loads(following.read_text())["resource_changes"]
    assert {each["address"]: each["change"]["actions"] for each in changes} == {
        "aws_launch_template.base": ["no-op"],
        "aws_autoscaling_group.shared": ["no-op"],
        'aws_autoscaling_group.member["other"]': ["no-op"],
    }
    assert "No conflict with the 1 pool" in poolwarden("check", "terraform", following, "--path", tree).stdout
    after = pools("reconcile", rig.remote).values()
    assert [(pool["status"], pool["live"]["sku"], pool["live"]["count"]) for pool in after] == [
        ("synced", ["c5.large"], 2)
    ] * 3

    # The shared group still follows the template, now through the bot's mixed instances policy.
    printed = poolwarden("import", "terraform", state, "--image", "--dry-run", "--path", tree).stdout
    assert f"\nimage: {moto.image()}\n" in printed
    with (tree / "pools/shared.yaml").open("a") as spec:
        spec.write(f"image: {moto.image()}\n")
    tofu.write("main.tf", TEMPLATE % ("ami-0123abcd", SECRET) + call)
    said = poolwarden("check", "terraform", tofu.plan("patching.json"), "--path", tree, code=2).stdout
    assert "aws_launch_template.base: image_id: for pool shared, the plan would set image to ami-0123" in said
    assert "1 conflict with" in said
