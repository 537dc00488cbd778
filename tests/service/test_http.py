"""The routes, behind the real server."""

import http.client
import json
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import requests

from bot.core.model.catalog import Settings
from bot.core.model.committer import Committer
from bot.core.model.outcome import Outcome
from bot.repo.commits import IDENTITY, Draft, File, import_stream
from bot.repo.layout import Layout
from bot.sandbox.clock import VirtualClock
from bot.service.pass_worker import PassWorker
from bot.service.routes import Routes
from bot.service.server import LARGEST_BODY, listen, serving, url_of
from bot.service.timing import ScheduleFlags
from bot.service.webhook import STRANGERS_WAKE_EVERY, UNSIGNED_PER_MINUTE, Webhook
from tests.support.service import SECRET, Timeline, push_event, samples, signed


@pytest.fixture
def site(request):
    time = Timeline(VirtualClock())
    outcome = Outcome(base_branch="prod", settings=Settings())
    worker = PassWorker(lambda *_: outcome, ScheduleFlags(15), time, time.wakeup, time.metrics)
    webhook = Webhook(SECRET.encode(), time, lambda: worker.base_branch, time.wakeup.push)
    routes = Routes(worker, time.metrics, webhook if getattr(request, "param", True) else None)
    with listen("0") as listener, serving(routes, listener):
        url = url_of(listener)

        def deliver(body, headers=None):
            headers = signed(body) if headers is None else headers
            status = requests.post(f"{url}/webhook", body, headers=headers, timeout=30).status_code
            return status, time.wakeup.take_push()

        def get(path):
            return requests.get(url + path, timeout=30)

        yield SimpleNamespace(time=time, worker=worker, url=url, deliver=deliver, get=get)


def test_a_port_alone_is_on_loopback(site):
    assert site.url.startswith("http://127.0.0.1:")


def test_the_probes_follow_the_worker(site):
    def probes():
        return site.get("/healthz").status_code, site.get("/readyz").status_code

    seen = [probes()]
    site.time.at(1, lambda: seen.append(probes()))
    site.time.run(site.worker, until=2)
    assert [*seen, probes()] == [(200, 503), (200, 200), (503, 503)]


def test_other_paths_and_methods_are_refused(site):
    assert (site.get("/").status_code, site.get("/webhook").status_code) == (404, 405)


@pytest.mark.parametrize("body", [push_event(), urlencode({"payload": push_event()}).encode()])
def test_a_signed_push_to_the_base_branch_wakes_the_worker(site, body):
    assert site.deliver(body) == (202, True)
    assert samples(site.get("/metrics").text)["poolwarden_webhooks_total accepted"] == 1


def test_a_base_branch_that_the_settings_name_counts_once_they_are_read(site):
    site.time.run(site.worker, until=1)
    assert site.deliver(push_event("refs/heads/prod")) == (202, True)


def test_other_refs_and_events_wake_nothing(site):
    own = ["refs/poolwarden/lease", "refs/heads/poolwarden/state", "refs/heads/poolwarden/drift/web"]
    for ref in [*own, "refs/heads/feature", "refs/tags/main"]:
        assert site.deliver(push_event(ref)) == (200, False)
    for event in ("ping", "issues"):
        assert site.deliver(push_event(), signed(push_event(), event)) == (200, False)
    assert site.deliver(b'{"ref": "refs/heads/poolwarden/state"}') == (200, False)


def wakes(site, event, **payload):
    body = json.dumps(payload).encode()
    status, woken = site.deliver(body, signed(body, event))
    assert status == (202 if woken else 200)
    return woken


@pytest.mark.parametrize("root", ["", "clusters/prod"])
def test_holds_and_a_persons_commit_to_a_proposal_wake_the_worker(site, root):
    layout, bot = Layout(root), IDENTITY.partition("<")[2].rstrip(">")

    def push(ref, email):
        return wakes(site, "push", ref=ref, head_commit=email and {"committer": {"email": email}})

    assert push(layout.holds_ref, bot) and push(layout.holds_ref, None)
    for ref in (layout.ref("drift/web"), layout.ref("drift/holds"), layout.ref("names")):
        assert [push(ref, email) for email in ("ada@example.com", bot, None)] == [True, False, False]
    assert not push(layout.state_ref, "ada@example.com")


def test_the_bots_own_push_under_another_address_is_told_from_an_amend(site):
    stream = import_stream([Draft("Propose", None, {"a": File(b"")})], 60, Committer(email="ada@example.com"))
    message = stream.decode()[stream.index(b"Propose") : stream.index(b"\nM 100644")]

    def push(email, at):
        commit = {"committer": {"email": email}, "message": message, "timestamp": f"1970-01-01T{at}+01:00"}
        return wakes(site, "push", ref=Layout("").ref("names"), head_commit=commit)

    assert not push("ada@example.com", "01:01:00")
    assert push("ada@example.com", "01:02:00") and push("bob@example.com", "01:01:00")


def test_only_a_new_command_and_a_closed_proposal_wake_the_worker(site, caplog):
    caplog.set_level("INFO")

    def comment(body, action="created"):
        return wakes(site, "issue_comment", action=action, comment={"body": body})

    def pull(branch, action="closed"):
        return wakes(site, "pull_request", action=action, pull_request={"head": {"ref": branch}})

    assert comment("/poolwarden hold 6h hunter2") and pull("poolwarden/drift/web")
    assert not (comment("> /poolwarden revert") or comment("/poolwarden revert", "edited"))
    assert not (pull("feature") or pull("poolwarden/drift/web", "opened"))
    assert "hunter2" not in caplog.text


def test_strangers_wake_the_worker_rarely_and_use_up_nothing_of_the_members(site):
    def comment(association):
        details = {"body": "/poolwarden revert", "author_association": association}
        return wakes(site, "issue_comment", action="created", comment=details)

    assert [comment(who) for who in ("NONE", "CONTRIBUTOR", "MEMBER", "MEMBER")] == [True, False, True, True]
    site.time.spend(STRANGERS_WAKE_EVERY)
    assert comment("NONE")


def test_a_signed_body_that_is_not_its_event_is_a_bad_request(site):
    for body in (b"", b"[]", b"{}", b"\xff", b"payload=", b"[" * 100_000):
        for event in ("push", "issue_comment", "pull_request"):
            assert site.deliver(body, signed(body, event)) == (400, False)


def test_a_missing_or_wrong_signature_is_refused(site):
    body = push_event()
    odd = signed(body) | {"X-Hub-Signature-256": "sha256=\xe9"}
    for headers in ({}, signed(body, secret="other"), signed(body + b" "), odd):
        assert site.deliver(body, headers) == (401, False)


def test_unsigned_deliveries_are_limited_and_use_up_nothing_of_the_signed(site, caplog):
    statuses = [site.deliver(b"{}", {})[0] for _ in range(UNSIGNED_PER_MINUTE + 2)]
    assert statuses == [401] * UNSIGNED_PER_MINUTE + [429, 429]
    assert caplog.text.count("was refused") == 1
    assert site.deliver(push_event()) == (202, True)
    site.time.spend(60)
    assert site.deliver(b"{}", {}) == (401, False)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(site):
    assert site.deliver(push_event().ljust(LARGEST_BODY)) == (202, True)
    connection = http.client.HTTPConnection(site.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/webhook", headers={"Content-Length": str(LARGEST_BODY + 1)})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize("site", [False], indirect=True)
def test_without_a_secret_the_webhook_is_off(site):
    assert site.deliver(push_event(), signed(push_event(), secret="")) == (404, False)
