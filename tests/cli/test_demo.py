import importlib
import os
import subprocess

import pytest

from bot.app.demo import demo_sections
from bot.app.story import Story
from bot.report.text import Line
from bot.sandbox.listener import Listener, Reply
from tests.support.commands import PROGRAM, files_under
from tests.support.git import git


@pytest.fixture(scope="module")
def sections():
    before = dict(os.environ)
    told = demo_sections()
    assert dict(os.environ) == before
    return told


@pytest.fixture
def first_chapter_only(monkeypatch):
    chapters = Story.chapters
    monkeypatch.setattr(Story, "chapters", lambda story: chapters(story)[:1])


@pytest.mark.parametrize(
    ("chapter", "shown"),
    [
        ("names", ["+cloudName: web-20260114", "+cloudName: api", "+cloudName: batch-", "3 synced"]),
        ("count", ["+count: 4", "azure", "set count 2 -> 4"]),
        ("reject", ["you: /poolwarden revert", "Reverting `batch`: count from 9 to 5", "#3 is closed"]),
        ("drift", ["Pull request #1", "changed in the cloud", "+count: 5  # one for each queue"]),
        ("merge", ["(#1)", "3 synced"]),
        ("plan", ["+sku: m6i.large", "forecast: replaces 3 nodes"]),
        ("rollout", ["cordoned", "draining", "removed", "3 synced"]),
        ("stopped", ["web: blocked", "storefront had 2 of 3", "2 evictions", "3 ready replicas"]),
        ("revert", ["set sku to m6i.large", "3 synced"]),
        (
            "image",
            [
                "Update to image golden-2 for 2 pools",
                "+image: ami-",
                "then `prod` (needs approval)",
                "2. prod: waiting",
                "**Applied**",
            ],
        ),
        ("stages", ["dev: stopped", "shop-5xx", "Take back the image change", "0 writes to shop-prod"]),
        ("quiet", [" 0 writes and 0 refs pushed"]),
    ],
)
def test_each_chapter_shows_its_part_of_the_story(sections, chapter, shown):
    assert [text for text in shown if text not in sections[chapter]] == []


@pytest.mark.sweep
def test_a_users_own_environment_changes_nothing_and_is_never_reached(sections, tmp_path):
    reached = []
    trap = Listener(lambda message: reached.append(message.url) or Reply(then="reset"))
    home = tmp_path / "home"
    (home / ".aws").mkdir(parents=True)
    (home / ".aws/config").write_text(f"[default]\nendpoint_url = {trap.url}\n")
    (home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    addresses = ("AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_AUTO_SCALING", "POOLWARDEN_AZURE_ENDPOINT")
    environment = dict.fromkeys(
        (*addresses, "GITHUB_API_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"), trap.url
    )
    environment |= {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_PROFILE": "production",
        "GITHUB_APP_ID": "1",
        "KUBECONFIG": str(home / "absent"),
        "GIT_DIR": str(home / "other.git"),
        "GIT_CONFIG_GLOBAL": str(home / ".gitconfig"),
        "POOLWARDEN_LEASE_TTL": "never",
    }
    before = sorted(home.rglob("*"))
    try:
        done = subprocess.run(
            [PROGRAM, "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
    finally:
        trap.close()

    assert (done.returncode, done.stderr, reached) == (0, "", [])
    assert sorted(home.rglob("*")) == before
    assert all(sections[chapter] in done.stdout for chapter in ("drift", "plan", "rollout", "quiet"))
    left = tmp_path / "poolwarden-demo"
    assert str(left) in done.stdout
    assert "sku: m6i.large" in (left / "pools/web.yaml").read_text()
    assert git(left, "branch", "--format=%(refname:short)").split() == ["main", "poolwarden/state"]
    assert git(left, "remote") == ""


def test_a_second_run_goes_beside_the_first(run, tmp_path, first_chapter_only):
    first = tmp_path / "my demo"
    assert run("demo", "--dir", first).code == 0
    (first / "notes.txt").write_text("mine")
    before = files_under(first)

    again = run("demo", "--dir", first)

    assert again.code == 0
    assert f"{first}-2" in again.out
    assert files_under(first) == before
    assert (tmp_path / "my demo-2/pools/web.yaml").exists()


@pytest.mark.parametrize("target", ["", "notes.txt", "notes.txt/below"])
def test_a_place_that_holds_something_else_is_refused(run, tmp_path, target):
    (tmp_path / "notes.txt").write_text("mine")

    refused = run("demo", "--dir", tmp_path / target)

    assert (refused.code, refused.out) == (1, "")
    assert "Give --dir a new or empty folder" in refused.err
    assert files_under(tmp_path) == {"notes.txt": b"mine"}


def test_the_demo_plays_what_a_replacement_for_the_released_acts_returns(monkeypatch):
    released = importlib.import_module("bot.cli.story")
    only = released.Act("only", "", lambda: iter([Line("played")]))
    monkeypatch.setattr(released.Story, "acts", lambda story: [only])

    assert demo_sections() == {"only": "played"}
