"""What `doctor` makes of a forge's rules, and the API's denials that no permission would mend."""

import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.app.branch_checks import bot_branches, judge_rules
from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.ports.repo import Snapshot
from bot.forge.access import forge_access
from bot.forge.api import Api
from bot.repo.layout import Layout
from bot.repo.repository import GitRepository
from bot.sandbox.clock import VirtualClock
from bot.sandbox.github import SimulatedGitHub
from bot.sandbox.http import Network
from tests.support.git import Person, make_bare

PROPOSALS = "poolwarden/drift/web, poolwarden/names"
OWN = f"poolwarden/state, poolwarden/holds, {PROPOSALS}"
ALL = f"main, {OWN}"


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    person = Person(make_bare(folder / "fleet.git"), folder / "person")
    person.commit({"a": ""})
    person.push("poolwarden/state")
    return folder / "fleet.git"


@pytest.fixture
def hub(bare):
    hub = SimulatedGitHub(bare, "acme/fleet", "dummy-token")
    with Network() as network:
        hub.access = forge_access(str(bare), hub.environment(network.serve(hub)))
        yield hub


def judged(hub, email="bot@example.com", signs=False):
    """The verdict for each list of branches."""
    branches = bot_branches(Layout(""), Snapshot("main", "", None, None, {}), "web")
    with closing(hub.access.branch_rules()) as rules:
        found = judge_rules(branches, rules.of, email, signs)
        return [(text[3:].split(", the ")[0].split(", its ")[0], fails) for fails, text in found]


def pattern(kind, operator, text, negate=False):
    return {
        "type": f"{kind}_pattern",
        "parameters": {"operator": operator, "pattern": text, "negate": negate},
    }


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [
        ("required_signatures", [(ALL, True)]),
        ("creation", [(OWN, True)]),
        ("required_status_checks", [("main", False), (OWN, True)]),
        ("non_fast_forward", [(PROPOSALS, True)]),
        ("deletion", [(PROPOSALS, True)]),
        ("required_linear_history", []),
        (pattern("committer_email", "ends_with", "@example.com"), []),
        (pattern("commit_author_email", "contains", "bot", negate=True), [(ALL, True)]),
        (pattern("branch_name", "regex", "^(feature|fix)/"), [(OWN, True)]),
        (pattern("commit_message", "regex", r"^(\w+\s?)*:$"), [("main", False), (OWN, True)]),
        (pattern("commit_message", "regex", "."), [(ALL, None)]),
        (pattern("branch_name", "regex", "(?<!a"), [(OWN, None)]),
    ],
)
def test_a_rule_fails_only_on_the_branches_that_it_would_stop(hub, rule, verdicts):
    hub.rules.add_ruleset("All", rule)
    assert judged(hub) == verdicts


def test_exclusions_bypasses_and_a_key_count(hub):
    hub.rules.add_ruleset("Others", "creation", exclude=["refs/heads/poolwarden/**/*"])
    hub.rules.add_ruleset("Only the bot", "update", bypass=True)
    hub.rules.add_ruleset("Signed", "required_signatures")
    assert judged(hub, signs=True) == [(ALL, None)]
    assert judged(hub, "poolwarden@noreply.invalid", signs=True) == [(ALL, True)]


def test_classic_protection_is_shown_only_to_an_administrator(hub):
    hub.rules.protect("main", "required_signatures")
    hub.rules.protect("poolwarden/state", "pull_request")
    assert judged(hub) == [("main, poolwarden/state", None)]
    hub.rules.admin = True
    assert judged(hub) == [("main", True), ("poolwarden/state", True)]


def test_an_archived_repository_and_single_sign_on_are_named(hub):
    with closing(hub.access.forge()) as forge:
        hub.rules.close("archived")
        assert forge.check_access() == ["The repository is archived. Unarchive it."]
        with pytest.raises(AccessDenied, match="Unarchive"):
            forge.ensure_dashboard("", "Title", "Body")
        hub.rules.close("sso")
        assert forge.check_access()[0].endswith("Authorize the token for it.")


def test_a_certificate_that_is_not_trusted_is_named_for_git_and_the_api(tmp_path):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"
        with closing(Api(url, lambda: "dummy")) as api, pytest.raises(PoolwardenError, match="CA_BUNDLE"):
            api.call("GET", "/user")
        repository = GitRepository(f"{url}/a.git", clock=VirtualClock(), cache_dir=tmp_path)
        with closing(repository), pytest.raises(PoolwardenError, match="GIT_SSL_CAINFO"):
            repository.fetch()
        server.shutdown()
