"""`hold`, `release`, `status` and `history` on a bare repository, with no cloud."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from bot import api
from bot.cli.main import main
from bot.core.model.author import Author
from bot.core.model.manual_holds import ManualHold
from bot.core.model.state import Difference, Drift, Notices, Report, ReportedPull, State
from bot.repo import state_log
from bot.repo.state_format import encode
from bot.sandbox.clock import START, VirtualClock
from tests.support.git import git, make_bare
from tests.support.stored import HOUR, by_id, record, spec, write_branch

DANA = "Dana <dana@example.com>"
DOCS = Path(__file__).parents[2] / "docs"
DRIFT = State(
    by_id(
        record(3, 7, "cloud", drift={"count": Drift(START, author=Author("lee", "Terraform", START - 60))})
    ),
    reports={
        "web": Report(
            "drifted",
            START,
            changes={"count": Difference(3, 7, "cloud", "propose")},
            pull=ReportedPull("poolwarden/drift/web", "open", 4, "https://example.com/4"),
        )
    },
)


class Desk:
    def __init__(self, bare, capsys):
        self.bare, self.clock, self._capsys = bare, VirtualClock(), capsys

    def run(self, command, *arguments, code=0):
        assert main([command, str(self.bare), *arguments]) == code, self._capsys.readouterr()
        printed = self._capsys.readouterr()
        return (printed.err if code else printed.out).strip()

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json"))

    def held(self, *arguments):
        return [pool["name"] for pool in self.json("status", *arguments)["pools"] if pool["hold"]]

    def file(self, path, text, branch="main", **options):
        write_branch(self.bare, [(self.clock.now(), text.encode())], branch=branch, path=path, **options)

    def store(self, *contents):
        """A minute apart, ending now."""
        first = self.clock.now() - 60 * (len(contents) - 1)
        write_branch(self.bare, [(first + 60 * n, each) for n, each in enumerate(contents)])

    def told(self, *arguments):
        return [(each["pool"], each["message"]) for each in self.json("history", *arguments)["events"]]


@pytest.fixture
def desk(tmp_path, capsys, monkeypatch):
    desk = Desk(make_bare(tmp_path / "infra.git"), capsys)
    with (desk.bare / "config").open("a") as config:
        config.write("[user]\nname = Dana\nemail = dana@example.com\n")
    desk.file("pools/all.yaml", "---\n".join(map(spec, ("web", "web-eu", "api"))))
    monkeypatch.setattr("bot.app.adapters.SystemClock", lambda: desk.clock)
    return desk


def test_hold_and_release_say_what_they_did(desk):
    assert desk.run("hold", "--pool", "web*", "--for", "6h", "--reason", "incident").splitlines() == [
        "web, web-eu: Held until 2026-01-14 16:00 UTC.",
        "A held pool gets no revert, proposal or step. A running rollout stops before its next step.",
    ]
    assert f"This shortens the hold by {DANA} until 2026-01-14 16:00 UTC (incident)." in desk.run(
        "hold", "--pool", "web", "--for", "1h"
    )
    desk.clock.advance(2 * HOUR)
    assert desk.run("release", "--pool", "web") == "web: It wasn't held."
    assert desk.run("release", "--all").startswith(f"web-eu: Released from the hold by {DANA}")
    assert desk.run("release", "--all") == "Nothing was held."
    assert desk.told("--since", "90m") == [
        ("web", f"the hold by {DANA} ran out"),
        ("web-eu", f"released by {DANA}"),
    ]
    assert git(desk.bare, "rev-list", "--count", "poolwarden/holds") == "3"


@pytest.mark.sweep
def test_the_hold_on_all_covers_later_pools_and_lets_one_out(desk):
    desk.run("hold", "--all", "--for", "6h")
    desk.file("pools/db.yaml", spec("db"))
    assert "After that it is still under the hold on every pool" in desk.run(
        "hold", "--pool", "db", "--for", "1h"
    )
    desk.run("release", "--pool", "web*")

    assert desk.held() == ["api", "db"]
    assert desk.run("status").startswith(
        "Every pool but web, web-eu: Held until 2026-01-14 16:00 UTC by Dana"
    )


@pytest.mark.sweep
def test_holding_works_with_the_specs_and_the_state_broken(desk):
    desk.file("pools/db.yaml", spec("db", count="many"))
    desk.store(b"{")
    assert desk.run("hold", "--pool", "d?", "--for", "1h").startswith("db: Held")
    git(desk.bare, "update-ref", "-d", "refs/heads/main")

    assert "The state can't be read" in desk.run("hold", "--all", "--for", "1h")
    assert "state.json is not JSON" in desk.run("status", code=1)
    assert [pool for pool, _ in desk.told()] == ["db", "*"]


@pytest.mark.sweep
def test_only_release_all_mends_a_damaged_holds_file(desk):
    desk.file("holds.json", "oops", "poolwarden/holds")
    assert "holds.json on the branch poolwarden/holds can't be read" in desk.run("status")
    assert "every pool is held" in desk.run("release", "--pool", "web", code=1)
    desk.clock.advance(31 * 24 * HOUR)

    assert "has been replaced" in desk.run("release", "--all")
    assert json.loads(git(desk.bare, "show", "poolwarden/holds:holds.json"))["pools"] == {}


@pytest.mark.sweep
def test_a_release_by_hand_is_credited_to_the_commits_author(desk):
    desk.run("hold", "--pool", "web", "--for", "1h")
    desk.file("holds.json", '{"version": 1}', "poolwarden/holds", who="Lee <lee@example.com>")

    assert desk.told()[-1] == ("web", "released by Lee <lee@example.com>")


@pytest.mark.sweep
def test_roots_and_another_base_branch(desk):
    desk.store(State())
    desk.file("prod/poolwarden.yaml", "baseBranch: live\n")
    desk.file("prod/pools/db.yaml", spec("db"), "live")

    assert "has other roots" in desk.run("hold", "--all", "--for", "1h", "--root", "prod")
    assert (desk.held("--root", "prod"), desk.held()) == (["db"], [])
    assert "no folder prd/pools" in desk.run("hold", "--all", "--for", "1h", "--root", "prd", code=1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("hold --for 1h", "either --pool NAME or --all"),
        ("release --all --pool web", "not both"),
        ("hold --all --for 31d", "at most 30d"),
        ("hold --all --for soon", "--for: 'soon' is not a duration"),
        ("hold --pool web --pool wbe-eu --for 1h", "No pool is named 'wbe-eu'. Did you mean 'web-eu'?"),
        ("status --pool x[*", "No pool matches 'x[*'"),
        ("history --pool apy", "Did you mean 'api'?"),
        ("history --since 0", "--since must be more than 0"),
    ],
)
def test_bad_input_writes_nothing(desk, arguments, complaint):
    assert complaint in desk.run(*arguments.split(), code=1)
    assert git(desk.bare, "branch", "--list", "poolwarden/*") == ""


def test_status(desk):
    desk.store(DRIFT)
    desk.file("pools/all.yaml", "---\n".join([spec("web", 4), spec("api"), spec("db", "many")]))
    lines = desk.run("status").splitlines()

    assert (lines[0], lines[1][:19]) == ("db: error", "  pools/all.yaml:17")
    assert lines[3:] == [
        "web: drifted since 2026-01-14 10:00 UTC",
        "  count is 7, and Git has 3: changed in the cloud by lee with Terraform, 2026-01-14 09:59 UTC; "
        "propose the live value",
        "  proposal: pull request #4 is open (https://example.com/4)",
        "  note: Its spec has changed since: count 3 -> 4.",
        "",
        "No pass has recorded anything of api.",
        "3 pools: 1 drifted, 1 error, 1 unseen.",
        "As recorded at 2026-01-14 10:00 UTC, by the last pass that had news. "
        "`poolwarden plan` reads the cloud now.",
    ]


def test_of_a_reports_holds_only_a_tag_that_still_runs_is_believed(desk):
    hold = ManualHold(START, START + HOUR)
    reports = {"web": hold, "api": replace(hold, tag_on="api-1"), "web-eu": ManualHold(0, 1, tag_on="web-eu")}
    desk.store(State(reports={pool: Report("synced", START, hold=each) for pool, each in reports.items()}))

    assert desk.held() == ["api"]
    for choice in (["--all"], ["--pool", "api"]):
        assert "api: It is still held until 2026-01-14 11:00 UTC by the tag" in desk.run("release", *choice)


def test_status_without_reports_goes_by_the_records_and_the_policy(desk):
    desk.file(
        "policies/lax.yaml",
        "apiVersion: poolwarden/v1\nkind: Policy\nname: lax\nonGitChange: apply\nonDrift: ignore\n",
    )
    desk.file("pools/db.yaml", spec("db") + "policy: lax\n")
    records = (
        record(3, 4, "git", own=[5, 3]),
        record(3, 7, "cloud", pool="api"),
        record(3, 7, "cloud", pool="db"),
    )
    desk.store(State(by_id(*records)))
    shown = desk.json("status", "--pool", "???", "--pool", "db")

    assert [(pool["status"], [each["live"] for each in pool["changes"]]) for pool in shown["pools"]] == [
        ("drifted", [7]),
        ("synced", []),
        ("rolling", [5]),
    ]
    assert "kept no reasons" in shown["notes"][0]


@pytest.mark.sweep
def test_others_text_stays_text(desk):
    hostile = "\x1b[2J\n::error::x ##[group]"
    desk.store(State(reports={"web": Report("error", START, hostile)}))
    desk.run("hold", "--pool", "web", "--for", "1h", "--reason", f"{hostile}\nBy: someone else")

    for command in (["status"], ["history"], ["hold", "--pool", "web", "--for", "1h", "--reason", hostile]):
        for form in ("text", "json"):
            assert not re.search(r"\x1b|^\s*::|##\[", desk.run(*command, "--format", form), re.MULTILINE)
    assert not re.search(r"\x1b|^\s*By: some", git(desk.bare, "log", "poolwarden/holds"), re.MULTILINE)


def counts(*lives):
    others = by_id(record(pool="api"), record(pool="zoo"))
    return [State(others | by_id(record(3, live, "cloud" if live != 3 else None))) for live in lives]


def test_the_bots_own_commits_are_read_from_their_changed_lines(desk, monkeypatch):
    calm, notices = counts(3)[0], Notices(commit="abc")
    error = {"notices": Report("error", 0, 'A "}},".')}
    desk.store(
        calm,
        replace(calm, reports=error),
        replace(calm, notices=notices),
        replace(DRIFT, notices=notices),
        State(),
    )
    monkeypatch.setattr(state_log, "_BATCH", 3)
    by_line = desk.told("--since", "200s")
    monkeypatch.setattr(state_log, "_read_whole", None)
    assert desk.told("--since", "200s") == by_line
    monkeypatch.undo()
    monkeypatch.setattr("bot.app.adapters.SystemClock", lambda: desk.clock)
    monkeypatch.setattr(state_log, "_parse_diff", lambda lines: None)

    assert (desk.told("--since", "200s"), len(by_line)) == (by_line, 8)


@pytest.mark.parametrize(
    ("edit", "damaged"),
    [
        (lambda text: json.dumps(json.loads(text), indent=2).encode(), False),
        (lambda text: json.dumps(json.loads(text)).encode(), False),
        (lambda text: b"\n".join(text.split(b"\n")[:2]), True),
        (lambda text: text.replace(b'"pool": "web"', b'"pool": 7'), True),
        (lambda text: b"\0\xff" + text, True),
        (lambda text: None, True),
    ],
)
@pytest.mark.sweep
def test_a_commit_made_by_hand_loses_and_invents_nothing(desk, edit, damaged):
    calm, four, five, six = counts(3, 4, 5, 6)
    desk.store(calm, four, edit(encode(four)), five, six)
    shown = desk.json("history", "--since", "200s")

    assert [(each["old"], each["new"]) for each in shown["events"]] == [(3, 4), (4, 5), (5, 6)]
    assert ["1 commit that can't be read" in note for note in shown["notes"]] == [True] * damaged


@pytest.mark.parametrize("limit", ["bot.repo.logs.MOST_COMMITS", "bot.app.history.MOST_EVENTS"])
@pytest.mark.sweep
def test_a_limit_keeps_the_latest_and_says_so(desk, monkeypatch, limit):
    desk.store(*counts(3, 4, 5, 6))
    monkeypatch.setattr(limit, 2)
    shown = desk.json("history", "--pool", "w*")

    assert ([each["new"] for each in shown["events"]], shown["complete"]) == ([5, 6], False)
    assert "left out" in shown["notes"][0]


@pytest.mark.sweep
def test_a_commit_from_a_slow_clock_hides_no_other(desk):
    write_branch(desk.bare, zip((0, START, 1, START), counts(3, 4, 5, 6), strict=True))

    assert [each["new"] for each in desk.json("history")["events"]] == [4, 6]


def test_every_json_key_and_kind_of_event_is_documented(desk):
    desk.store(DRIFT)
    keys = set(api.EventKind)
    for command in (["hold", "--all", "--for", "1h"], ["status"], ["history"]):
        json.loads(desk.run(*command, "--format", "json"), object_hook=keys.update)
    manual = (DOCS / "history.md").read_text() + (DOCS / "commands.md").read_text()

    assert sorted(key for key in keys if f"`{key}`" not in manual) == []


@pytest.mark.sweep
def test_from_python(desk):
    (change,) = api.hold(desk.bare, pools="a*", duration=timedelta(hours=1), reason="test").pools
    assert change.hold == api.ManualHold(START, START + HOUR, DANA, "test")
    assert api.status(desk.bare, pools=["api"]).pools[0].hold == change.hold
    assert api.release(desk.bare, all_pools=True).pools[0].before == change.hold
    assert [event.kind for event in api.history(desk.bare, since="1h").events] == ["held", "released"]
    for choice in ({}, {"pools": []}, {"pools": [], "all_pools": True}, {"all_pools": "no"}):
        with pytest.raises(api.PoolwardenError, match="all_pools"):
            api.release(desk.bare, **choice)


@pytest.mark.sweep
def test_no_sdk_is_loaded(desk):
    lines = [["hold", "--pool", "w*", "--for", "1h"], ["release", "--all"], ["status"], ["history"]]
    code = (
        f"import sys; from bot.cli.main import main\n"
        f"for line in {lines}: assert main([*line, sys.argv[1]]) == 0\n"
        "print(*sys.modules)"
    )
    loaded = (
        subprocess.check_output([sys.executable, "-c", code, desk.bare], text=True).splitlines()[-1].split()
    )

    assert not {"botocore", "azure", "kubernetes", "github", "requests"} & set(loaded)


def test_select_chooses_by_label_and_releases_no_pool_in_doubt(desk):
    prod = [spec(name) + "labels: {env: prod}\n" for name in ("web", "api")]
    desk.file("pools/all.yaml", "---\n".join([*prod, spec("dev"), spec("odd") + "lables: {}\n"]))

    assert "are held too: odd." in desk.run("hold", "--select", "env=prod", "--for", "1h")
    assert desk.held() == ["api", "odd", "web"]
    assert [pool for pool, _ in desk.told("--select", "env=prod", "--pool", "w*")] == ["web"]
    assert [each.name for each in api.status(desk.bare, select={"env": "prod"}, pools="a*").pools] == ["api"]
    assert "No pool has env=prd" in desk.run("release", "--select", "env=prd", code=1)
    assert "not both" in desk.run("release", "--select", "env=prod", "--all", code=1)
    assert "are left as they are: odd." in desk.run("release", "--select", "env=prod")
    assert desk.held() == ["odd"]
