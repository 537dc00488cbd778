"""One line a record, and no secret."""

import json
import logging

import pytest

from bot.core.model.manual_holds import ManualHold
from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.report.phrases import printable
from bot.sandbox.clock import VirtualClock
from bot.service.logs import logging_to_stderr
from tests.support.service import Timeline


def log_of(capsys, run_pass, *, as_json, until=1):
    with logging_to_stderr(as_json=as_json, printable=printable):
        Timeline(VirtualClock()).serve(run_pass, until)
    return capsys.readouterr().err


@pytest.mark.parametrize("as_json", [False, True])
def test_a_clouds_text_stays_on_one_line_and_is_said_once(capsys, as_json):
    outcome = Outcome((PoolOutcome("web", Status.BLOCKED, "100%s full\nforged\x1b[2J"),))
    lines = log_of(capsys, lambda *_: outcome, as_json=as_json, until=700).splitlines()
    (line,) = [line for line in lines if "forged" in line]
    message = r"web is blocked: 100%s full forged\x1b[2J"
    if as_json:
        wanted = {"level": "warning", "message": message, "pool": "web", "status": "blocked"}
        assert wanted.items() <= json.loads(line).items()
    else:
        assert line.endswith(f"Z warning {message}")


def test_neither_an_sdk_nor_an_unexpected_exception_can_log_a_secret(capsys, caplog):
    caplog.set_level(logging.DEBUG)

    def run_pass(*_):
        logging.getLogger("botocore.endpoint").debug("body: hunter2")
        logging.getLogger().error("the credential helper said hunter2")
        raise ValueError("token hunter2")

    log = log_of(capsys, run_pass, as_json=False)
    assert "hunter2" not in log
    assert "ValueError at service/test_logs.py:" in log


def test_what_the_forge_refused_is_one_warning_for_each_proposal(capsys):
    def link(topic):
        return ProposalLink(f"poolwarden/{topic}", ProposalStatus.OPEN, 1, note="No reviewer ada.")

    pool = PoolOutcome("web", Status.DRIFTED, proposal=link("drift/web"))
    outcome = Outcome((pool,), names_proposal=link("names"))
    lines = log_of(capsys, lambda *_: outcome, as_json=False, until=700).splitlines()
    assert [line.split(" ", 1)[1] for line in lines if "ada" in line] == [
        "warning poolwarden/drift/web: No reviewer ada.",
        "warning poolwarden/names: No reviewer ada.",
    ]


def test_a_hold_is_logged_as_it_begins_and_ends_and_counted_meanwhile(capsys):
    time, scrapes = Timeline(VirtualClock()), []
    hold = ManualHold(time.now(), time.now() + 3600, "ada", "incident")
    holds = iter([None, hold, hold, None])
    for moment in (10, 310, 910):
        time.at(moment, lambda: scrapes.append(time.scrape()))
    with logging_to_stderr(as_json=False, printable=printable):
        time.serve(lambda *_: Outcome((PoolOutcome("web", Status.SYNCED, hold=next(holds)),)), 1000)
    began, ended = [line for line in capsys.readouterr().err.splitlines() if "held" in line]
    assert "web is held by ada until " in began and began.endswith(" UTC: incident")
    assert ended.endswith("web is no longer held.")
    assert [scrape["poolwarden_held_pools"] for scrape in scrapes] == [0, 1, 0]
    assert scrapes[1]["poolwarden_held_until_timestamp_seconds web"] == hold.until
