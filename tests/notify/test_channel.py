"""The real Apprise, delivering to a loopback server."""

import json
import logging
import socket
import subprocess
import sys

import pytest

from bot.app.alerts import alert_channel
from bot.core.ports.alerts import Alert, AlertKind
from bot.core.ports.wording import Text
from bot.notify import channel as adapter
from bot.notify.channel import MOST_URLS, URLS_VARIABLE, AppriseChannel, split_urls
from bot.sandbox.http import Network
from tests.support.inbox import Inbox

SECRET = "hunter2"
ALERTS = [Alert(AlertKind.BLOCKED, ("web",), reason="No quota. @channel <!here>")]


@pytest.fixture
def inbox():
    with Network() as network:
        inbox = Inbox()
        inbox.host = network.serve(inbox).removeprefix("http://")
        yield inbox


def channel_to(*urls):
    return alert_channel(
        {URLS_VARIABLE: "\n".join(urls)}, f"https://ada:{SECRET}@example.com/o/fleet.git", ""
    )


def test_urls_are_split_at_spaces_and_at_commas_that_are_no_part_of_one():
    assert split_urls(" a://1,b://2?to=x,y, c://3\n\ntypo,") == ["a://1", "b://2?to=x,y", "c://3", "typo"]
    assert channel_to(" ") is None


def test_a_message_that_one_url_takes_is_sent_and_no_url_is_shown(inbox, capfd, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **more: started.append(given) or popen(*given, **more)
    )
    channel = channel_to(f"json://{inbox.host}/refuse/{SECRET}", SECRET, f"json://{inbox.host}/{SECRET}")

    checked, delivery = channel.check(), channel.send(ALERTS)

    (message,) = inbox.received
    assert (message["title"], message["type"]) == ("poolwarden fleet: 1 pool blocked", "failure")
    assert message["message"].startswith("Blocked: web. No quota.")
    assert checked.ok and [note.split(" isn't")[0] for note in checked.notes] == [
        f"URL 2 of {URLS_VARIABLE} (no scheme)"
    ]
    assert delivery.ok and [note.split(" refused")[0] for note in delivery.notes] == [
        f"URL 1 of {URLS_VARIABLE} (json://)"
    ]
    assert channel.check() == checked and len(started) == 2
    assert SECRET not in str((checked, delivery, started, capfd.readouterr(), caplog.text, message))


@pytest.mark.sweep
def test_a_silent_server_is_given_up_and_holds_up_no_other(inbox):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        silent = f"json://127.0.0.1:{mute.getsockname()[1]}/?rto=600"
        both, alone = (
            AppriseChannel(urls, lambda _: Text("title", "body"), seconds=1).send(ALERTS)
            for urls in ([silent, f"json://{inbox.host}"], [silent])
        )
    assert (both.ok, len(inbox.received), alone.ok) == (True, 1, False)
    assert alone.notes[0].endswith("didn't answer the notification within 1s. The next pass tries again.")


@pytest.mark.sweep
def test_a_chat_service_gets_no_mention(inbox):
    assert channel_to(f"mmost://{inbox.host}/{SECRET}").send(ALERTS) == (True, ())
    text = json.dumps(inbox.received, ensure_ascii=False)
    assert "No quota" in text and "@channel" not in text and "<!here" not in text


def test_without_apprise_the_remedy_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    ok, (note,) = channel_to("json://127.0.0.1").check()
    assert not ok and "`notify` extra" in note


def test_a_sender_that_cant_start_gives_a_note(monkeypatch):
    monkeypatch.setattr(adapter, "START_SECONDS", -adapter.SEND_SECONDS)
    ok, (note,) = channel_to(f"json://127.0.0.1/{SECRET}").check()
    assert not ok and "TimeoutExpired" in note and SECRET not in note


@pytest.mark.sweep
def test_doctor_names_what_is_wrong_and_sends_nothing(inbox, rig, monkeypatch):
    from bot.app.checks import run_checks

    def checks(*urls):
        monkeypatch.setenv(URLS_VARIABLE, " ".join(urls))
        found = run_checks(str(rig.person.folder), "")
        return [f"{status} {text}" for status, subject, text in found if subject == "notifications"]

    good = f"json://{inbox.host}"
    assert checks() == []
    assert [line.split()[0] for line in checks(good)] == ["ok", "unchecked"]
    unknown, too_many = checks(f"slakc://{SECRET}", *[good] * MOST_URLS)
    assert unknown.startswith(f"FAILED URL 1 of {URLS_VARIABLE} (slakc://)") and SECRET not in unknown
    assert f"Only the first {MOST_URLS}" in too_many
    assert inbox.received == []
