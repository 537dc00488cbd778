"""What a real Gitea delivers, and which of it wakes the worker."""

import pytest

from bot.repo.commits import IDENTITY
from bot.sandbox.clock import VirtualClock
from bot.service.metrics import Metrics
from bot.service.routes import Routes
from bot.service.server import listen, serving, url_of
from bot.service.webhook import Webhook
from tests.support.git import Person
from tests.support.gitea import eventually, running_gitea
from tests.support.service import SECRET, samples

EVENTS = ("push", "issue_comment", "pull_request_comment", "pull_request_only")
BRANCH = "poolwarden/drift/web"


@pytest.mark.services
def test_commands_edits_and_closings_wake_it_and_its_own_commits_dont(service_program, tmp_path, monkeypatch):
    clock = VirtualClock()
    metrics, woken = Metrics(clock), []
    routes = Routes(None, metrics, Webhook(SECRET.encode(), clock, lambda: "main", lambda: woken.append(1)))

    def deliveries():
        counts = samples(metrics.exposition().decode())
        return sum(counts.get(f"poolwarden_webhooks_total {each}", 0) for each in ("accepted", "ignored"))

    def wakes(action, *arguments, events=1):
        before, expected = len(woken), deliveries() + events
        action(*arguments)
        eventually(lambda: deliveries() >= expected, "the delivery")
        return len(woken) > before

    def comment(number, body):
        return wakes(repo.call, "POST", f"/issues/{number}/comments", {"body": body})

    with running_gitea(service_program("gitea")) as gitea, listen("0") as port, serving(routes, port):
        repo = gitea.make_repo()
        person = Person(repo.push_url, tmp_path / "clone")
        repo.add_webhook(f"{url_of(port)}/webhook", SECRET, EVENTS)
        assert wakes(person.commit, {"a": "1"})
        repo.await_first_push()
        with monkeypatch.context() as patch:
            patch.setenv("GIT_COMMITTER_EMAIL", IDENTITY.partition("<")[2].rstrip(">"))
            assert not wakes(person.commit, {"a": "2"}, BRANCH)
        assert wakes(person.commit, {"a": "3"}, BRANCH)
        assert not wakes(repo.call, "POST", "/pulls", {"title": "Drift", "head": BRANCH, "base": "main"})
        issue = repo.call("POST", "/issues", {"title": "Dashboard"})["number"]
        assert comment(1, "/poolwarden revert") and comment(issue, "/poolwarden hold web 6h")
        assert not comment(1, "Why?")
        assert wakes(repo.close, 1)
