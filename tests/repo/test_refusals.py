"""Each refusal names its own cause. Git, curl and the simulated GitHub give the words where they can."""

import pytest

from bot.core.errors import AccessDenied, BranchProtected, PoolwardenError, TemporaryError
from bot.repo.endpoint import Endpoint
from bot.repo.remote import resolve_remote
from bot.sandbox.github_rules import Rules
from tests.support.git import git, install_hook, make_key

EDIT = {"pools/web.yaml": b"count: 4\n"}


def pattern(kind, text, operator="starts_with"):
    return {"type": f"{kind}_pattern", "parameters": {"operator": operator, "pattern": text}}


def work(repository):
    """Make a proposal, update it and withdraw it."""
    repository.fetch()
    writer = repository.acquire()
    for fingerprint in "ab":
        writer.push_branch(repository.fetch(), "drift/web", EDIT, "Propose", fingerprint)
    writer.delete_branch(repository.fetch(), "drift/web")


def refusal(action):
    with pytest.raises(PoolwardenError) as raised:
        action()
    assert "the server and the way" not in str(raised.value)
    assert not isinstance(raised.value, TemporaryError), raised.value
    return str(raised.value)


GITHUB = {
    "Set POOLWARDEN_SIGNING_KEY_FILE": ("add_ruleset", "All", "required_signatures"),
    "forbids making": ("add_ruleset", "All", "creation"),
    "forbids force pushes": ("protect", "poolwarden/drift/web"),
    "forbids deletion": ("add_ruleset", "All", "deletion"),
    "through a pull request.*Allow pushes": ("add_ruleset", "All", "pull_request"),
    "form for commit messages": ("add_ruleset", "All", pattern("commit_message", "^feat:", "regex")),
    "Set commits.email": ("add_ruleset", "All", pattern("committer_email", "ops@")),
    "names of branches": ("add_ruleset", "All", pattern("branch_name", "feature/")),
    "GH007.*noreply": ("keep_private", "bot@example.com"),
    "took a value for a secret": ("scan_for", "count: 4"),
    "Unarchive": ("close", "archived"),
    "Authorize the token": ("close", "sso"),
    "quota raised": ("close", "quota"),
}


@pytest.mark.sweep
@pytest.mark.parametrize("remedy", GITHUB)
def test_githubs_refusals(wired, author, bare, remedy):
    verb, *arguments = GITHUB[remedy]
    getattr(Rules(bare), verb)(*arguments)
    with pytest.raises(PoolwardenError, match=remedy) as raised:
        work(wired())
    assert not isinstance(raised.value, TemporaryError)


@pytest.mark.sweep
def test_a_key_that_the_forge_does_not_know_is_told_from_no_key(wired, author, bare, key, tmp_path):
    rules = Rules(bare)
    rules.add_ruleset("All", "required_signatures")
    rules.add_signing_key("bot@example.com", make_key(tmp_path / "other"))
    assert "signing key to the account that has the address bot@example.com" in refusal(lambda: work(wired()))


@pytest.mark.sweep
def test_a_workflow_is_carried_only_from_a_base_that_has_moved_on(wired, author, bare):
    repository, workflow = wired(), ".github/workflows/ci.yml"
    author.commit({workflow: "one"})
    stale, writer = repository.fetch(), repository.acquire()
    author.commit({workflow: "two"})
    Rules(bare).enforce()
    said = refusal(lambda: writer.push_branch(stale, "names", EDIT, "Propose", "f"))
    assert "without `workflows` permission" in said and "next pass" in said
    writer.push_branch(repository.fetch(), "names", EDIT, "Propose", "f")


@pytest.mark.parametrize(
    ("rules", "noted"), [(["pull_request"], False), (["pull_request", "required_signatures"], True)]
)
def test_a_base_branch_that_wants_more_than_a_pull_request_is_noted(wired, author, bare, rules, noted):
    repository = wired()
    snapshot, writer = repository.fetch(), repository.acquire()
    Rules(bare).protect("main", *rules)
    with pytest.raises(BranchProtected):
        writer.commit_to_base(snapshot, EDIT, "Name")
    assert ["SIGNING_KEY_FILE" in note for note in repository.take_notes()] == [True] * noted
    assert repository.take_notes() == []


def test_the_remotes_own_setup(wired, author, bare):
    git(bare, "branch", "poolwarden", "main")
    repository = wired()
    assert repository.view().branches_in_the_way() == ["poolwarden"]
    snapshot, writer = repository.fetch(), repository.acquire()
    assert "Rename or delete" in refusal(lambda: writer.push_branch(snapshot, "names", EDIT, "Propose", "f"))
    writer.release()
    hook = install_hook(bare, "pre-receive", "echo Not on Fridays >&2; exit 1")
    assert "Not on Fridays" in refusal(repository.acquire)
    hook.unlink()
    git(bare, "config", "receive.hideRefs", "refs/poolwarden")
    assert "takes no such ref" in refusal(repository.acquire)
    git(bare, "config", "receive.advertiseAtomic", "false")
    assert "one atomic push" in refusal(repository.acquire)


def test_this_machines_setup(wired, author, bare, monkeypatch):
    for url in ("htps://127.0.0.1/a/b.git", "http://127.0.0.1:port/a/b.git"):
        assert "no address that Git can use" in refusal(wired(url).fetch)
    monkeypatch.setenv("GIT_SSH_COMMAND", "echo Host key verification failed. >&2; false")
    assert "known_hosts" in refusal(wired("git@127.0.0.1:a/b.git").fetch)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "belongs to another user" in refusal(lambda: resolve_remote(str(author.folder)))


def test_a_repository_of_sha256_objects(wired, tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "new")
    git(tmp_path / "new", "commit", "--allow-empty", "-m", "Start")
    assert "SHA-256" in refusal(wired(tmp_path / "new/.git").fetch)


@pytest.mark.parametrize(
    ("said", "kind", "remedy"),
    [
        (
            "remote: This repository was archived so it is read-only.\nreturned error: 403",
            PoolwardenError,
            "Unarchive",
        ),
        (
            "remote: The 'a' organization has enabled or enforced SAML SSO.\nreturned error: 403",
            AccessDenied,
            "Authorize",
        ),
        (
            "unable to access: SSL certificate problem: self-signed certificate",
            PoolwardenError,
            "GIT_SSL_CAINFO",
        ),
        ("unable to access: Could not resolve host: git.invalid", TemporaryError, "DNS"),
        ("unable to access: CONNECT tunnel failed, response 403", TemporaryError, "HTTPS_PROXY"),
        ("unable to access: The requested URL returned error: 301", PoolwardenError, "has moved"),
        ("RPC failed; HTTP 413 curl 22", PoolwardenError, "Raise that limit"),
        (
            "Unable to determine if workflow can be created or updated due to timeout",
            TemporaryError,
            "next pass",
        ),
    ],
)
def test_words_from_the_way_to_the_server(said, kind, remedy):
    failure = Endpoint("https://git.invalid/a/b.git", None).failure("push to", said)
    assert (type(failure), remedy in str(failure)) == (kind, True)
