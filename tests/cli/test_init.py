import json
import re
from contextlib import closing

import pytest

from bot.app.adapters import SystemClock, open_repository
from bot.app.workflow_files import workflow_problems
from bot.specs.loader import YamlSpecs
from bot.specs.policies import built_in_policies
from bot.specs.worktree import WorkTree
from tests.support.commands import files_under
from tests.support.git import Person, git, make_bare

ACTION = f"example/poolwarden@{'a1' * 20}"
PLAN = ".github/workflows/poolwarden-plan.yml"


@pytest.fixture
def clone(tmp_path):
    return Person(make_bare(tmp_path / "acme-infra.git"), tmp_path / "work").folder


def catalog_of(folder):
    catalog = YamlSpecs().load(WorkTree(folder))
    assert catalog.problems == ()
    return catalog


def test_a_new_repository_is_valid_and_stays_so_in_a_fresh_clone(run, clone, tmp_path, monkeypatch):
    monkeypatch.chdir(clone)

    made = run("init")

    assert made.code == 0
    assert sorted(re.findall(r"wrote +(.*)", made.out)) == sorted(files_under(clone))
    assert "poolwarden import aws" in made.out
    git(clone, "add", "--all")
    git(clone, "commit", "--message", "Start")
    git(tmp_path, "clone", str(clone), "fresh")
    assert run("validate", tmp_path / "fresh").code == 0
    assert catalog_of(clone).policies["review"] == built_in_policies()["review"]


@pytest.mark.parametrize(("path", "root"), [("", ""), ("", "clusters/prod"), ("clusters", "prod")])
def test_the_owner_is_the_one_that_reconcile_would_use(run, clone, tmp_path, path, root):
    whole = "/".join(filter(None, (path, root)))

    assert run("init", clone / path, "--root", root).code == 0

    with closing(open_repository(str(tmp_path / "acme-infra.git"), whole, SystemClock())) as repository:
        assert catalog_of(clone / whole).settings.owner == repository.default_owner
    workflows = list((clone / ".github/workflows").iterdir())
    assert len(workflows) == 2
    assert all(whole in file.read_text() for file in workflows)


@pytest.mark.parametrize(
    ("folder", "owner"), [("plain", "plain"), ("über#infra", "-ber-infra"), ("no", "no")]
)
def test_outside_git_the_folder_names_the_owner(run, tmp_path, folder, owner):
    made = run("init", tmp_path / folder)

    assert catalog_of(tmp_path / folder).settings.owner == owner
    assert "a Git repository" in made.out


def test_workflows_follow_the_base_branch_and_not_the_one_checked_out(run, clone):
    git(clone, "commit", "--allow-empty", "--message", "Start")
    git(clone, "push", "origin", "HEAD:trunk")
    git(clone, "remote", "set-head", "origin", "trunk")

    run("init", clone)

    assert '["trunk"]' in (clone / ".github/workflows/poolwarden-reconcile.yml").read_text()


def test_editors_are_pointed_at_the_schema(run, clone):
    run("init", clone, "--root", "prod")

    pointers = list(json.loads((clone / ".vscode/settings.json").read_text())["yaml.schemas"])
    targets = [clone / pointer for pointer in pointers]
    for file in (clone / "prod/poolwarden.yaml", clone / "prod/policies/review.yaml"):
        targets.append(file.parent / re.match(r"# yaml-language-server: \$schema=(.*)", file.read_text())[1])
    assert [target.read_text() for target in targets] == [run("schema").out] * 3


def test_the_commented_examples_are_valid(run, clone):
    run("init", clone)
    for file in (clone / "poolwarden.yaml", clone / "policies/review.yaml"):
        file.write_text(re.sub(r"(?m)^# (?=[a-z]\w+:|  )", "", file.read_text()))
    (clone / "pools/web.yaml").write_text((clone / "pools/README.md").read_text().split("```")[1][4:])

    catalog = catalog_of(clone)

    assert catalog.settings.pull_requests.labels == ("drift",)
    assert catalog.policies["review"].limits.max_count == 200
    assert [pool.name for pool in catalog.pools] == ["web"]


def test_a_second_run_overwrites_nothing_and_says_so(run, clone):
    run("init", clone)
    for path in files_under(clone):
        (clone / path).write_text("# mine\n")
    before = files_under(clone)

    again = run("init", clone)

    assert files_under(clone) == before
    assert (again.code, again.out.count("skipped"), again.out.count("wrote")) == (0, len(before), 0)


def test_settings_and_policies_under_other_names_get_no_rival(run, clone):
    (clone / "poolwarden.yml").write_text("owner: mine\n")
    (clone / "policies").mkdir()
    (clone / "policies/all.yaml").write_text("apiVersion: poolwarden/v1\nkind: Policy\nname: review\n")

    made = run("init", clone)

    assert made.out.count("takes its place") == 2
    assert catalog_of(clone).settings.owner == "mine"


@pytest.mark.parametrize(("link", "root"), [("prod", "prod/eu"), (".github", ""), ("unused", "../outside")])
def test_nothing_is_written_outside_the_repository(run, clone, tmp_path, link, root):
    (tmp_path / "outside").mkdir()
    (clone / link).symlink_to(tmp_path / "outside")

    refused = run("init", clone, "--root", root)

    assert (refused.code, list((tmp_path / "outside").iterdir())) == (1, [])
    assert "leaves" in refused.err


def test_with_an_action_nothing_is_left_to_fill_in(run, clone):
    made = run("init", clone, "--action", f"example/poolwarden.git@{'A1' * 20}")

    assert (clone / PLAN).read_text().count(f"- uses: {ACTION}\n") == 2
    assert "--action" not in made.out and "FILL" not in str(files_under(clone))


@pytest.mark.parametrize(
    "address",
    [
        *("", "example/poolwarden", "example/poolwarden@v1", ACTION[:-1], f"https://github.com/{ACTION}"),
        *(f"{ACTION}\n", ACTION.replace("/", "/../"), ACTION.replace("example", "FILL-IN-OWNER")),
    ],
)
def test_an_address_that_pins_no_commit_is_refused_before_anything_is_made(run, tmp_path, address):
    refused = run("init", tmp_path / "new", "--action", address)

    assert (refused.code, list(tmp_path.iterdir())) == (1, [])
    assert "OWNER/REPO@SHA" in refused.err


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_second_run_fills_in_the_address_and_keeps_the_rest(run, clone, tmp_path, newline):
    def edited(folder):
        return ((folder / PLAN).read_bytes() + b"# caf\xe9\n").replace(b"\n", newline)

    run("init", tmp_path / "fresh", "--action", ACTION)
    assert "init --action" in run("init", clone).out
    (clone / PLAN).write_bytes(edited(clone))

    assert run("init", clone, "--action", ACTION).out.count("filled in") == 2
    other = run("init", clone, "--action", ACTION.replace("a1", "b2"))

    assert other.out.count("keeps the address that it has") == 2
    assert (clone / PLAN).read_bytes() == edited(tmp_path / "fresh")


def test_doctor_fails_while_a_blank_is_left_in_a_working_tree_or_on_the_remote(run, clone, tmp_path):
    def push():
        git(clone, "add", "--all")
        git(clone, "commit", "--message", "Workflows")
        git(clone, "push", "origin", "HEAD:main")

    remote = str(tmp_path / "acme-infra.git")
    run("init", clone, "--root", "prod")
    push()
    done = run("doctor", clone / "prod")
    places = re.findall(r"FAILED +workflows: (\S+):(\d+): FILL-IN", done.out)
    assert (done.code, len(places)) == (1, 2)
    assert len(list(workflow_problems(remote))) == 2

    for path, line in places:  # By hand, which leaves the reminder.
        text = (clone / path).read_text()
        assert "uses: FILL-IN" in text.splitlines()[int(line) - 1]
        (clone / path).write_text(re.sub(r"uses: FILL-IN\S+", f"uses: {ACTION}", text))
    push()
    assert run("doctor", remote, "--root", "prod").code == 0
