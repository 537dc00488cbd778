"""Whatever a spec or a cloud says stays text: in Markdown, on a terminal and in a workflow's log."""

import json
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.core.model.catalog import Problem
from bot.core.model.outcome import Change, Forecast, Outcome, PoolOutcome, Status
from bot.core.model.policy import Action
from bot.core.model.pool import Location, Provider
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.state import Origin
from bot.core.ports.wording import MergeResult, MergeStatus
from bot.forge.markers import BODY_LIMIT, fields_of, mark
from bot.report.json_report import render_json
from bot.report.markdown import render_markdown, titled
from bot.report.progress import LoggedProgress
from bot.report.pull_requests import PullRequestWording
from bot.report.text import text_lines

HOSTILE = [
    *("@all", "@acme/platform", "fixes #1", "acme/infra#1", "GH-12", "a@example.com", ":tada:", ":+1:"),
    *("https://example.com", "www.example.com", "[a](b)", "![a](b)", "[a]: b", "[^1]", "&#64;all"),
    *("<img src=x>", "<!-- poolwarden comment=x -->", "<!--", "$x$", "~~x~~", "**x**", "_x_", "a | b"),
    *("`", "`` @all ``", "\\", "\\` @all", "```", "`poolwarden plan`@all", "`poolwarden a``poolwarden b`"),
    *("`@all`", "`a` @all `b`", "`a`.@all", "GH-` `12", "`a | b`", "`<!-- x -->`", "[a](`b`)", "`a\\` @all"),
    *(
        "# x",
        "> x",
        "-> x",
        "-->",
        "- x",
        "+ x",
        "1. x",
        "2) x",
        "---",
        "===",
        "    x",
        "x\n\n# y",
        "x\r@all",
    ),
    *("\x1b[2J", "\x1b]0;x\x07", "\x9b2J", "\u202ex", "\u200fx", "\ud800", "\x00"),
    *("::error::x", "  ::stop-commands::x", "\xa0::error::x", "x\n::error::y", "x\u2028::y", "##[error]x"),
]
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub acts on after parsing, anywhere but in code.
ACTED_ON = re.compile(r"@\w|#\d|GH-\d|://|www\.|:[\w+-]+:|\$|\[\^", re.IGNORECASE)


def outcome_of(text):
    pool = PoolOutcome(
        text,
        Status.BLOCKED,
        text,
        cloud_name=text,
        location=Location(Provider.AWS, text),
        live={"sku": [text], text: text},
        changes=(
            Change("sku", [text], [text], Origin.CLOUD, Action.PROPOSE),
            Change(f"settings.{text}", {text: text}, text, Origin.CLOUD, Action.PROPOSE),
            Change("retire", True, False, Origin.GIT, Action.APPLY),
        ),
        notes=(text,),
        forecast=Forecast(1, 1, 1, 1, 2, 1, blocked_by=text, warnings=(text,)),
        proposal=ProposalLink(text, ProposalStatus.FAILED, note=text),
        done=(text,),
    )
    return Outcome((pool,), (Problem(text, text, 1), Problem(text)), (text,))


def documents(text):
    outcome, wording = outcome_of(text), PullRequestWording(text)
    (pool,) = outcome.pools
    return [
        titled("plan", text, render_markdown(outcome)),
        wording.drift(pool, pool.forecast).body,
        wording.names({text: text}).body,
        wording.merged([MergeResult(text, fate, pool, ("sku", text)) for fate in MergeStatus]),
        wording.dashboard({text: Status.BLOCKED}, [text]).body,
    ]


def structure(markdown):
    """Everything but text and code spans."""
    tokens = [each for token in PARSER.parse(markdown) for each in (token, *(token.children or ()))]
    for token in tokens:
        assert token.type != "text" or not ACTED_ON.search(token.content), markdown
    return [token.type for token in tokens if token.type not in ("text", "code_inline")]


PLAIN = [structure(document) for document in documents("plain")]


def assert_inert(output):
    for line in output.split("\n"):
        assert not line.lstrip().startswith("::") and "##[" not in line
        assert not {unicodedata.category(letter) for letter in line} & {"Cc", "Cs", "Zl", "Zp"}
        assert not set(line) & set("\u202e\u200f")


def assert_stays_text(text):
    for document, plain in zip(documents(text), PLAIN, strict=True):
        assert structure(document) == plain, document
        assert "<!--" not in document
        assert_inert(document)
    outcome = outcome_of(text)
    assert_inert("\n".join(line.text for line in text_lines(outcome)))
    assert_inert(render_json(outcome))
    assert json.loads(render_json(outcome))["pools"][0]["message"] == text


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_hostile_text_stays_text(text, capsys):
    assert_stays_text(text)
    LoggedProgress().did(text, text)
    assert_inert(capsys.readouterr().err)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*HOSTILE, " ", " ", "a", *"#:*_1.!-"]), min_size=2, max_size=4).map("".join))
def test_so_does_any_mixture_of_it(text):
    if text.strip():
        assert_stays_text(text)


def test_the_checks_would_notice_text_that_was_not_escaped():
    assert structure("**x** <b> [a](b)") != structure("x")
    for check, text in ((structure, "hello @all"), (assert_inert, " ::error::x")):
        with pytest.raises(AssertionError):
            check(text)


def test_a_long_body_is_cut_between_lines_and_keeps_its_marker():
    pools = tuple(PoolOutcome(f"pool-{n}", Status.BLOCKED, "Ask @all " + "é" * 200) for n in range(500))
    body = mark(render_markdown(Outcome(pools)), comment="plan/")
    assert BODY_LIMIT - 1000 < len(body.encode()) <= BODY_LIMIT
    assert fields_of(body) == {"comment": "plan/"} and body.endswith("*Cut to fit GitHub's limit.*")
    assert structure(body).count("html_block") == 1
