"""What each renderer says."""

import json
from dataclasses import replace

import pytest

from bot.core.model.catalog import Problem
from bot.core.model.manual_holds import ManualHold
from bot.core.model.outcome import Change, Forecast, Outcome, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.pool import Location, Provider
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.state import Origin
from bot.report.json_report import render_json
from bot.report.markdown import render_markdown
from bot.report.phrases import show_values
from bot.report.pull_requests import PullRequestWording
from bot.report.text import text_lines

SKU = Change("sku", ["m6i.large"], ["m5.large"], Origin.CLOUD, Action.PROPOSE)
ROLLOUT = Forecast(added=3, removed=3, replaced=3, waves=3, peak_total=4, lowest_ready=3)
WEB = PoolOutcome(
    "web",
    Status.DRIFTED,
    cloud_name="web-1",
    location=Location(Provider.AWS, "eu-west-1"),
    live={"sku": ["m5.large"], "count": 3},
    changes=(SKU,),
    nodes=3,
)


def text(*pools, **rest):
    return [line.text for line in text_lines(Outcome(pools, **rest))]


def test_text_shows_what_would_go_and_come_and_leaves_out_synced_pools():
    assert text(PoolOutcome("api", Status.SYNCED), WEB) == [
        "web: drifted  (web-1, aws eu-west-1)",
        "  sku: changed in the cloud; propose the live value",
        "    - git   m6i.large",
        "    + live  m5.large",
        "",
        "2 pools: 1 synced, 1 drifted.",
    ]
    applied = replace(WEB, changes=(replace(SKU, origin=Origin.GIT, action=Action.APPLY),))
    assert text(applied)[2:4] == ["    - live  m5.large", "    + git   m6i.large"]


def test_a_broken_pools_error_is_said_once_and_a_retirement_loudly():
    problem = Problem("unknown key", "pools/a.yaml", 3, "a")
    retiring = replace(WEB, changes=(Change("retire", True, False, Origin.GIT, Action.APPLY),))
    outcome = Outcome((PoolOutcome("a", Status.ERROR, str(problem)), retiring), (problem,))
    for shown in ("\n".join(line.text for line in text_lines(outcome)), render_markdown(outcome)):
        assert shown.count("pools/a.yaml:3:") == shown.count("unknown key") == 1
        assert "DELETES web-1 and its 3 nodes" in shown


def test_markdown_gives_the_table_the_forecast_and_a_live_link_to_the_proposal():
    pool = replace(WEB, forecast=ROLLOUT, proposal=ProposalLink("b", ProposalStatus.OPEN, 7))
    assert render_markdown(Outcome((pool,))).split("\n")[6:] == [
        "| Field | Git | Live | Who | Action |",
        "|---|---|---|---|---|",
        "| `sku` | `m6i.large` | `m5.large` | changed in the cloud | propose the live value |",
        "",
        "- **Forecast:** replaces 3 nodes in 3 waves; at most 4 nodes in all, at least 3 ready",
        "- Proposal: pull request #7 is open",
        "",
    ]


def test_json_keeps_the_keys_that_scripts_rely_on():
    document = json.loads(render_json(Outcome((WEB,), (Problem("bad", "pools/a.yaml", 3),))))
    assert document["version"] == 1
    assert document["errors"] == [{"file": "pools/a.yaml", "line": 3, "pool": None, "message": "bad"}]
    change = {"field": "sku", "git": ["m6i.large"], "live": ["m5.large"]}
    promised = {
        "name": "web",
        "cloudName": "web-1",
        "status": "drifted",
        "message": "",
        "live": {"sku": ["m5.large"], "count": 3},
        "changes": [change | {"origin": "cloud", "action": "propose"}],
        "staleNodes": 0,
    }
    assert {key: document["pools"][0][key] for key in promised} == promised


@pytest.mark.parametrize(
    ("pool", "label"),
    [
        (replace(WEB, forecast=ROLLOUT), "forecast"),
        (replace(WEB, forecast=replace(ROLLOUT, if_released=True)), "if released"),
        (replace(WEB, forecast=ROLLOUT, hold=ManualHold(0, 60)), "if released"),
    ],
)
def test_every_format_says_when_a_forecast_waits_for_a_release(pool, label):
    outcome = Outcome((pool,))
    assert f"  {label}: replaces 3 nodes" in "\n".join(text(pool))
    assert f"**{label.capitalize()}:** replaces 3 nodes" in render_markdown(outcome)
    assert json.loads(render_json(outcome))["pools"][0]["forecast"]["ifReleased"] is (label == "if released")


def test_a_long_list_of_steps_keeps_what_they_were_for():
    done = ("reverting count 18 -> 3", *(f"removed i-{number}" for number in range(15)))
    assert text(replace(WEB, changes=(), done=done))[1:4] == [
        "  done: reverting count 18 -> 3",
        "  done: 3 earlier steps",
        "  done: removed i-3",
    ]


def test_resource_ids_are_cut_only_where_the_rest_is_the_same():
    def shown(git, live):
        return show_values(replace(SKU, field="subnets", git=[git], live=[live]))

    assert shown("/net/one/subnets/a", "/NET/one/subnets/b") == ("a", "b")
    assert shown("/net/one/subnets/a", "/net/two/subnets/a") == ("/net/one/subnets/a", "/net/two/subnets/a")


@pytest.mark.parametrize(
    ("forecast", "words"),
    [
        (None, "Nothing changes in the cloud."),
        (ROLLOUT, "That **replaces 3 nodes in 3 waves**; at most 4 nodes in all, at least 3 ready."),
        (Forecast(0, 0, 0, 0, 3, 3), "No node is replaced."),
        (
            Forecast(0, 0, 0, 0, 3, 3, blocked_by="No."),
            "Bringing the nodes in line **would be blocked:** No.",
        ),
    ],
)
def test_a_drift_proposal_says_what_merging_does(forecast, words):
    title, body = PullRequestWording("my root").drift(WEB, forecast)
    assert title == "Accept live sku m5.large for web"
    assert f"- **Merge** it unedited to accept what is live. {words}\n" in body
    assert "`poolwarden reconcile --root 'my root' --revert web`" in body


@pytest.mark.parametrize("value", ["fixes #1", "fixes GH-1", "@all", "www.example.com", "x" * 80])
def test_a_title_leaves_out_a_value_that_would_act_in_a_commit_subject(value):
    pool = replace(WEB, changes=(replace(SKU, live=[value]),))
    assert PullRequestWording().drift(pool, None).title == "Accept the live sku of web"
