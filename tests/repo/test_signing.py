"""Signed commits, and knowing the bot's own under any name."""

import pytest

from bot.core.errors import LeaseHeld, PoolwardenError
from bot.core.model.pool import Location, Provider
from bot.core.model.state import Record, State
from bot.repo.signing import SigningKey
from tests.support.commands import run
from tests.support.git import git, make_key, verify_commits
from tests.support.spec_files import load

__all__ = ["run"]

BOT = "Zoë Bot <bot@example.com>"
EDIT = {"pools/web.yaml": b"count: 4\n"}
STATE = State({"id": Record("web", "web-1", Location(Provider.AWS, "eu-west-1"))})


def people(bare, *refs):
    return set(git(bare, "show", "-s", "--format=%an <%ae>%n%cn <%ce>", *refs).splitlines())


def propose(repository, *topics):
    snapshot, writer = repository.fetch(), repository.acquire()
    for topic in topics:
        writer.push_branch(snapshot, topic, EDIT, "Propose", "f")
    writer.release()


def views(repository, *topics):
    return repository.view_branches(repository.fetch(), topics)


def test_every_commit_is_signed_whatever_the_users_git_says(wired, author, bare, key, run, monkeypatch):
    config = key.with_name("gitconfig")
    config.write_text(
        "[user]\nsigningKey = other\n[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[gpg 'ssh']\n".replace(
            "'", '"'
        )
        + "program = false\n[i18n]\ncommitEncoding = latin1\n[push]\ngpgSign = true\npushOption = ci.skip\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    repository = wired()
    snapshot, writer = repository.fetch(), repository.acquire()
    writer.save_state(STATE, "Record")
    writer.push_branch(snapshot, "drift/web", EDIT, "Propose", "f")
    writer.commit_to_base(snapshot, EDIT, "Name")
    assert run("hold", bare, "--all", "--for", "1h").code == run("release", bare, "--all").code == 0
    with pytest.raises(LeaseHeld):
        wired().acquire()
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")

    commits = git(bare, "rev-list", "--all", "--not", snapshot.commit).split()
    assert len(commits) == 6
    verify_commits(bare, key, *commits)
    assert people(bare, *commits) == {BOT}
    assert git(bare, "fsck", "--strict", "--no-dangling") == ""


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_mounted_or_pasted_key_works(bare, tmp_path, kind):
    make_key(key := tmp_path / "key", kind)
    key.write_bytes(key.read_bytes().replace(b"\n", b"\r\n").strip())
    key.chmod(0o444)
    (link := tmp_path / "link").symlink_to(key)
    commit = git(bare, "commit-tree", git(bare, "mktree", stdin=""), "-m", "One")
    signed = SigningKey(str(link)).sign(f"{git(bare, 'cat-file', 'commit', commit)}\n".encode())
    verify_commits(bare, key, git(bare, "hash-object", "-tcommit", "-w", "--stdin", stdin=signed.decode()))
    assert SigningKey(str(link)).check().startswith("SHA256:")


def test_a_bad_key_is_named_and_nothing_is_pushed(wired, author, key, tmp_path, monkeypatch):
    text, refs = key.read_text(), author.refs()
    make_key(tmp_path / "locked", passphrase="open sesame")
    (tmp_path / "cut").write_text(text[:200])
    (tmp_path / "huge").write_text(text * 200)
    (asker := tmp_path / "ask").write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\necho open sesame\n")
    asker.chmod(0o755)
    for name, value in {"SSH_ASKPASS": str(asker), "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": ":0"}.items():
        monkeypatch.setenv(name, value)
    for path, cause in {
        tmp_path / "absent": "names no file",
        tmp_path: "names no file",
        text: "SIGNING_KEY_FILE",
        tmp_path / "key.pub": "a public key",
        tmp_path / "locked": "has a passphrase",
        tmp_path / "cut": "is damaged",
        tmp_path / "huge": "over 64 KiB",
    }.items():
        monkeypatch.setenv("POOLWARDEN_SIGNING_KEY_FILE", str(path))
        with pytest.raises(PoolwardenError, match=cause) as raised:
            wired().acquire()
        assert text.splitlines()[1] not in str(raised.value)
    assert author.refs() == refs
    assert not (tmp_path / "asked").exists()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PoolwardenError, match="Install OpenSSH"):
        SigningKey(str(key)).check()


@pytest.mark.sweep
def test_the_bot_knows_its_commits_under_every_name_it_has_had(wired, author):
    repository, start = wired(), author.head("main")
    names = {"first": "{email: a@example.com}", "default": "{}", "last": "{email: b@example.com}"}
    edits = []
    for topic, commits in names.items():
        edits.append(author.commit({"poolwarden.yaml": f"commits: {commits}\n"}))
        propose(repository, topic)
        writer = repository.acquire()
        writer.commit_to_base(repository.fetch(), {f"pools/{topic}.yaml": b"a"}, "Name")
        writer.release()

    assert {(view.human, view.current) for view in views(wired(), *names).values()} == {(False, True)}
    assert [commit.id for commit in repository.history(repository.fetch(), start, 10)] == edits


def test_a_person_with_the_bots_address_is_still_a_person(wired, author, bare, monkeypatch):
    repository, topics = wired(), ["amended", "backdated", "reworded", "stacked"]
    propose(repository, *topics)
    start = author.head("main")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Zoë Bot")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "bot@example.com")
    author.commit({"pools/web.yaml": "count: 5\n"}, "poolwarden/amended", amend=True)
    author.commit({"pools/web.yaml": "count: 5\n"}, "poolwarden/stacked")
    theirs = author.commit({"pools/other.yaml": "a"})
    monkeypatch.setenv("GIT_COMMITTER_DATE", git(bare, "log", "-1", "--format=%cI", "poolwarden/backdated"))
    author.commit({"pools/web.yaml": "count: 5\n"}, "poolwarden/backdated", amend=True)
    author.switch("poolwarden/reworded")
    author.git("commit", "--amend", "-m", f"Mine. {author.git('log', '-1', '--format=%B')}")
    author.push("poolwarden/reworded")

    assert [view.human for view in views(repository, *topics).values()] == [True] * 4
    assert [commit.id for commit in repository.history(repository.fetch(), start, 10)] == [theirs]


@pytest.mark.sweep
def test_a_proposal_is_due_again_until_its_signature_could_be_verified(wired, author, request, monkeypatch):
    propose(wired(), "names")
    request.getfixturevalue("key")
    for next_address in ("a@example.com", "b@example.com"):
        view = views(wired(), "names")["names"]
        assert (view.human, view.current) == (False, False)
        propose(wired(), "names")
        assert views(wired(), "names")["names"].current
        author.commit({"poolwarden.yaml": f"commits: {{email: {next_address}}}\n"})
    monkeypatch.delenv("POOLWARDEN_SIGNING_KEY_FILE")
    assert views(wired(), "names")["names"].current


def test_broken_settings_leave_the_last_sound_identity(wired, author, bare, run):
    author.commit({"poolwarden.yaml": "commits: {email: nobody}\n"})
    author.commit({"poolwarden.yaml": "[\n"})
    repository = wired()
    repository.fetch()
    repository.acquire()
    assert run("hold", bare, "--all", "--for", "1h").code == 0
    assert people(bare, "poolwarden/holds", "refs/poolwarden/lease") == {BOT}


@pytest.mark.parametrize(
    "line", ["name: a <b>", 'name: "a\\nb"', "name: ...", f"name: {'a' * 101}", "email: bot", "email: a b@c"]
)
def test_an_identity_that_git_would_misread_is_refused(line):
    problem, *_ = load({"poolwarden.yaml": f"commits:\n  {line}\n"}).problems
    assert (problem.file, problem.line) == ("poolwarden.yaml", 2)


def test_an_apps_own_identity_is_taken():
    email = "41+warden[bot]@users.noreply.example.com"
    catalog = load({"poolwarden.yaml": f"commits:\n  name: warden[bot]\n  email: {email}\n"})
    assert str(catalog.settings.committer) == f"warden[bot] <{email}>"
