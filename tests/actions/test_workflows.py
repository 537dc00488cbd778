"""The action and the workflows: as data, under the linters, and run by act against the sandbox."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from bot.actions.inputs import FLAGS
from bot.actions.workflows import UNFILLED_ACTION, starter_workflows
from bot.core.errors import PoolwardenError
from bot.sandbox.sandbox import GITHUB_TOKEN, REPOSITORY
from tests.support.azure import PASSWORD, VARIABLE, windows_template
from tests.support.git import git
from tests.support.kinds import ASG, IN_AZURE, UNIFORM
from tests.support.rig import dump

PROJECT = Path(__file__).parents[2]
PINNED = f"example/poolwarden@{'0' * 40}"
ROOTS = ("", "clusters/prod", "clusters-prod", "Ünï [x]: <stem>")


def load(text):
    return YAML(typ="safe", pure=True).load(text)


ACTION = load(PROJECT / "action.yml")


def write_starters(folder, roots, **options):
    for root in roots:
        for path, text in starter_workflows(root, "main", **options).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
    return folder


def test_every_root_gets_its_own_files_which_name_it_exactly():
    assert len({path for root in ROOTS for path in starter_workflows(root, "main")}) == 2 * len(ROOTS)
    plan, reconcile = map(load, starter_workflows(ROOTS[-1], "release/1+2").values())
    assert reconcile["on"]["push"] == {"branches": [r"release/1\+2"], "paths": [r"Ünï \[x\]: <stem>/**"]}
    assert plan["jobs"]["plan"]["steps"][1]["with"]["root"] == ROOTS[-1]


def test_each_roots_checks_always_start_and_have_names_of_their_own():
    plans = [load(next(iter(starter_workflows(root, "main").values()))) for root in ROOTS]
    for plan in plans:
        assert plan["on"] == {event: {"branches": ["main"]} for event in ("pull_request", "merge_group")}
    assert len({job["name"] for plan in plans for job in plan["jobs"].values()}) == 2 * len(ROOTS)


def test_the_reusable_workflows_pass_on_all_that_they_are_given():
    for name in ("plan", "reconcile"):
        workflow = load(PROJECT / f".github/workflows/{name}.yml")
        call, jobs = workflow["on"]["workflow_call"], json.dumps(workflow["jobs"])
        given = [f"{kind}.{key}" for kind in ("inputs", "secrets") for key in call[kind]]
        assert [each for each in given if each not in jobs] == []


def test_the_long_tests_run_on_a_schedule():
    workflow = load(PROJECT / ".github/workflows/long.yml")
    assert workflow["on"]["schedule"]
    assert any(
        step.get("run", "").startswith("make test-long ") for step in workflow["jobs"]["long"]["steps"]
    )


@pytest.mark.parametrize(
    "arguments", [{"root": "${{ secrets.X }}"}, {"base_branch": "a\nb"}, {"action": "x"}]
)
def test_what_a_workflow_would_misread_is_refused(arguments):
    with pytest.raises(PoolwardenError):
        starter_workflows(**{"root": "", "base_branch": "main", **arguments})


def test_workflows_pass_only_inputs_that_exist_and_splice_nothing_into_a_shell():
    shipped = [path.read_text() for path in (PROJECT / ".github/workflows").iterdir()]
    workflows = map(load, [*shipped, *starter_workflows("prod", "main").values()])
    steps = [step for workflow in workflows for job in workflow["jobs"].values() for step in job["steps"]]
    calls = [step["with"] for step in steps if step.get("uses") in (UNFILLED_ACTION, "./poolwarden")]
    flags = {name for names in FLAGS.values() for name in names}
    assert len(calls) == 6
    for inputs in calls:
        assert set(inputs) <= set(ACTION["inputs"]) and set(inputs) & flags <= set(FLAGS[inputs["command"]])
    assert not [step for step in [*steps, *ACTION["runs"]["steps"]] if "${{" in step.get("run", "")]


def test_a_comment_is_read_only_to_decide_whether_a_job_starts():
    starter = list(starter_workflows("", "it's").values())[-1]
    for text in (starter, (PROJECT / ".github/workflows/reconcile.yml").read_text()):
        workflow = load(text)
        condition = workflow["jobs"]["reconcile"].pop("if")
        assert "github.event.comment.body" in condition and "github.event." not in json.dumps(workflow)
    assert "default_branch == 'it''s')" in starter


def test_every_input_and_output_is_wired_and_documented():
    wired = {value for step in ACTION["runs"]["steps"] for value in step["env"].values()}
    manual = (PROJECT / "docs/github-actions.md").read_text()
    assert [name for name in ACTION["inputs"] if f"${{{{ inputs.{name} }}}}" not in wired] == []
    assert [name for name in [*ACTION["inputs"], *ACTION["outputs"]] if f"`{name}`" not in manual] == []


def zizmor(folder, *paths):
    program = Path(sysconfig.get_path("scripts")) / "zizmor"
    command = [program, "--offline", "--strict-collection", "--format=json", "--no-exit-codes", *paths]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


@pytest.mark.services
def test_the_linters_find_nothing(service_program, tmp_path):
    git(write_starters(tmp_path, ROOTS, action=PINNED), "init", "--quiet")
    command = [service_program("actionlint"), "-shellcheck", service_program("shellcheck")]
    for folder in (PROJECT, tmp_path):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "")
    assert zizmor(PROJECT, "action.yml", ".github/workflows") == zizmor(tmp_path, ".") == []
    for step in ACTION["runs"]["steps"]:
        subprocess.run([command[-1], "--shell=bash", "-"], input=step["run"], text=True, check=True)


@pytest.mark.services
def test_zizmor_objects_to_an_address_that_is_still_to_be_filled_in(tmp_path):
    findings = zizmor(write_starters(tmp_path, [""]), ".")
    assert [finding["ident"] for finding in findings] == ["unpinned-uses"] * 3


class Act:
    """Runs the starter workflows on this machine, with no network: pip installs poolwarden alone."""

    def __init__(self, program, rig):
        self._program, self._rig, self._folder = program, rig, rig.folder / "act"
        self._source = self._folder / "source"
        wheel = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"][
            "wheel"
        ]
        for name in (*wheel["packages"], *wheel["force-include"]):
            shutil.copytree(PROJECT / name, self._source / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("action.yml", "pyproject.toml", "README.md"):
            shutil.copy(PROJECT / name, self._source)
        (self._source / "requirements-dev.lock").touch()
        # The action's `python3 -I -m venv DIR`, giving an environment that borrows this one's libraries.
        python = self._folder / "bin" / "python3"
        python.parent.mkdir()
        libraries = sysconfig.get_path("purelib")
        python.write_text(
            "#!/bin/sh\nenv | grep -q POOLWARDEN_SECRET_ && exit 9\n"
            f'"{sys.executable}" "$@" --without-pip || exit\n'
            f'for site in "$4"/lib/*/site-packages; do echo "{libraries}" > "$site/dev.pth"; done\n'
        )
        python.chmod(0o755)

    def run(self, event, payload, **secrets):
        rig, server = self._rig, self._rig.sandbox.urls["github"]
        (self._folder / "event.json").write_text(json.dumps(payload))
        variables = rig.sandbox.environment() | {
            "GITHUB_SERVER_URL": server,
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"url.{rig.remote}.insteadOf",
            "GIT_CONFIG_VALUE_0": f"{server}/{REPOSITORY}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_IGNORE_INSTALLED": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
        }
        del variables["GITHUB_TOKEN"]
        command = [
            *(self._program, event, "--eventpath", self._folder / "event.json"),
            *("--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-"),
            *("--action-offline-mode", "--local-repository", f"{PINNED}={self._source}", "--no-cache-server"),
            *("--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
            *("--secret", f"GITHUB_TOKEN={GITHUB_TOKEN}"),
            *(f"--secret={name}={value}" for name, value in secrets.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        environment = {name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"} | {
            "PATH": f"{self._folder / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self._folder),
            "XDG_CONFIG_HOME": str(self._folder),
            "ACT_DISABLE_VERSION_CHECK": "1",
        }
        done = subprocess.run(
            command, cwd=rig.person.folder, env=environment, capture_output=True, text=True, timeout=600
        )
        return done.returncode, done.stdout + done.stderr


@pytest.mark.services
def test_act_takes_a_change_from_pull_request_to_cloud(service_program, rig):
    def pull_request(number, source):
        details = {"number": number, "head": {"repo": {"full_name": source}}, "user": {"login": "reviewer"}}
        return act.run("pull_request", {"pull_request": details})

    act = Act(service_program("act"), rig)
    rig.fleet.boot_delay = 0
    group = rig.adopt(ASG)
    # The action must not import this.
    rig.person.commit(
        starter_workflows("", "main", action=PINNED) | {"bot/__init__.py": "raise SystemExit(9)"}
    )

    rig.person.commit({"pools/web.yaml": dump(rig.spec() | {"cuont": 4})}, "broken")
    broken = rig.github.open_pull("broken", "From a fork", author="reviewer")
    code, log = pull_request(broken.number, "stranger/infrastructure")
    assert code and re.search(r"::error title=poolwarden,file=pools/web.yaml,line=\d+::.*cuont", log), log
    assert broken.comments == []

    rig.person.switch("main")
    rig.person.commit({"pools/web.yaml": dump(rig.spec() | {"count": 4})}, "grow")
    pull = rig.github.open_pull("grow", "Grow", author="reviewer")
    code, log = pull_request(pull.number, REPOSITORY)
    assert code == 0 and "adds 1 node" in pull.comments[0].body, log
    assert group.desired == 3

    rig.github.merge(pull.number)
    code, log = act.run("push", {})
    assert (code, group.desired) == (0, 4), log
    assert "## poolwarden reconcile" in log and "synced=1" in log and "failed=false" in log, log
    assert "**Applied**" in pull.comments[1].body


@pytest.mark.services
def test_act_runs_the_merge_queue_fails_on_a_blocked_pool_and_passes_a_password(service_program, rig):
    def queued(*commits):
        rig.person.switch("main")
        base = rig.person.git("rev-parse", "HEAD").strip()
        branch = f"gh-readonly-queue/main/pr-{len(commits)}-{base}"
        for files in commits:
            rig.person.commit(files, branch)
        return act.run("merge_group", {"merge_group": {"base_sha": base, "base_ref": "refs/heads/main"}})

    act = Act(service_program("act"), rig)
    rig.adopt(ASG, policy=rig.policy(limits={"maxCount": 5}))
    rig.person.commit(starter_workflows("", "main", action=PINNED))

    rig.sandbox.calls.clear()
    code, log = queued({"README.md": "Hello"})
    assert code == 0 and "No pool is changed" in log and list(rig.sandbox.calls) == [], log

    code, log = queued({"pools/web.yaml": dump(rig.spec() | {"count": 9})}, {"README.md": "Rebased"})
    assert code and "blocked=1" in log and "A changed pool is blocked" in log, log

    rig.person.switch("main")
    rig.merge(count=9)
    rig.person.commit({"templates/windows.json": json.dumps(windows_template())})
    rig.write_spec(UNIFORM, "win", count=0, azure=IN_AZURE | {"template": "templates/windows.json"})
    code, log = act.run("schedule", {}, **{VARIABLE: PASSWORD})
    assert code and "blocked=1" in log and "failed=false" in log, log
    assert [group.admin_password for group in rig.groups("win")] == [PASSWORD]


@pytest.mark.services
def test_act_starts_a_pass_for_a_members_command_alone_and_never_reads_its_text(service_program, rig):
    trap = rig.folder / "trap"
    hostile = (
        f"/poolwarden hold 6h '\"; touch {trap}; $(touch {trap}) `touch {trap}`\n::error::${{{{ 6 }}}} xyzzy"
    )

    def comment(body=hostile, association="MEMBER", kind="User", default_branch="main"):
        details = {"body": body, "author_association": association, "user": {"type": kind}}
        repository = {"default_branch": default_branch}
        return act.run("issue_comment", {"action": "created", "comment": details, "repository": repository})

    act = Act(service_program("act"), rig)
    rig.fleet.boot_delay = 0
    group = rig.adopt(ASG)
    rig.person.commit(starter_workflows("", "main", action=PINNED))
    rig.merge(count=4)
    for ignored in (
        {"body": "See /poolwarden"},
        {"association": "NONE"},
        {"kind": "Bot"},
        {"default_branch": "develop"},
    ):
        code, log = comment(**ignored)
        assert (code, group.desired) == (0, 3) and "Run poolwarden" not in log, log
    code, log = comment()
    assert (code, group.desired) == (0, 4), log
    assert "xyzzy" not in log and not trap.exists()
