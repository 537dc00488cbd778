import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from bot.core.errors import (
    Conflict,
    EditError,
    LeaseHeld,
    LeaseLost,
    PoolwardenError,
    StateUnreadable,
    TemporaryError,
)
from bot.core.model.pool import Location, Provider
from bot.core.model.state import Record, State
from bot.core.ports.repo import BranchView
from bot.repo import cache_git
from bot.repo.endpoint import Endpoint
from bot.repo.layout import Layout
from bot.repo.process import run_git
from bot.repo.remote import locate_clone, resolve_remote
from bot.repo.repository import GitRepository
from bot.sandbox.clock import VirtualClock
from tests.support.git import Person, git, install_hook

SPEC = "pools/wéb 1.yaml"
LEASE = "refs/poolwarden/lease"


def state(name):
    return State({"id": Record("web", name, Location(Provider.AWS, "eu-west-1"))})


@pytest.fixture
def person(bare, tmp_path):
    person = Person(bare, tmp_path / "person")
    person.commit({SPEC: "count: 3\n", "prod/pools/a.yaml": "a"})
    return person


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def connect(bare, tmp_path, clock):
    with ExitStack() as stack:
        yield lambda root="": stack.enter_context(
            closing(GitRepository(str(bare), root=root, clock=clock, cache_dir=tmp_path / "cache"))
        )


@pytest.fixture
def commands(monkeypatch):
    seen = []
    monkeypatch.setattr(
        cache_git, "run_git", lambda *args, **more: seen.append(args[0]) or run_git(*args, **more)
    )
    return seen


def test_state_is_kept_apart_for_each_root_with_no_empty_commits(connect, bare):
    assert connect().read_state() == State()
    for root in ("", "prod/eu"):
        writer = connect(root).acquire()
        for name in ("a", "a", f"b{root}"):
            writer.save_state(state(name), "Record")
    assert (connect().read_state(), connect("prod/eu").read_state()) == (state("b"), state("bprod/eu"))
    assert git(bare, "rev-list", "--count", "poolwarden/state") == "2"
    assert len({Layout(root).lease_ref for root in ("", "a/b", "a-b", "A-b", "a--b", "é")}) == 6


def test_routine_work_takes_few_processes_and_leaks_nothing(connect, person, commands):
    repository = connect()
    repository.fetch()
    writer = repository.acquire()
    descriptors = len(list(Path("/dev/fd").iterdir()))
    commands.clear()
    for index in range(10):
        writer.check()
        writer.save_state(state(str(index)), "Record")
        repository.fetch()
    assert commands == ["fast-import", "push", "fetch"] * 10
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


def test_a_large_commit_keeps_modes_and_bears_the_bots_name(connect, person, bare, monkeypatch):
    (person.folder / SPEC).chmod(0o755)
    person.commit({})
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Other")
    repository = connect()
    files = {SPEC: b"\xef\xbb\xbfa\r\n"} | {f"pools/{n}.yaml": b"%d" % n for n in range(1000)}
    writer = repository.acquire()
    writer.commit_to_base(repository.fetch(), files, "Name")
    assert repository.fetch().tree.read(list(files)) == files
    assert git(bare, "ls-tree", "main", SPEC).startswith("100755")
    assert git(bare, "log", "-1", "--format=%an %cn") == "poolwarden poolwarden"
    with pytest.raises(EditError):
        writer.commit_to_base(repository.fetch(), {"../out": b""}, "Leave")


def test_a_stalled_holder_can_write_nothing(connect, clock, bare):
    stalled = connect().acquire()
    clock.advance(200)
    stalled.check()
    clock.advance(200)
    with pytest.raises(LeaseHeld, match="until 2026"):
        connect().acquire()
    clock.advance(101)
    connect().acquire()
    with pytest.raises(LeaseLost):
        stalled.save_state(state("a"), "Record")
    with pytest.raises(LeaseLost):
        stalled.check()
    stalled.release()
    assert git(bare, "for-each-ref", "--format=%(refname)") == LEASE


@pytest.mark.parametrize(
    "claim", ["junk", '{"holder": "x", "expires": 1e18}', '{"holder": "x", "expires": NaN}']
)
def test_a_senseless_lease_locks_nobody_out(connect, person, bare, claim):
    git(bare, "update-ref", LEASE, git(bare, "commit-tree", "main^{tree}", "-m", claim))
    connect().acquire().release()
    assert LEASE not in person.refs()


def test_racing_processes_that_share_a_cache_lose_no_update(connect, person, bare, tmp_path):
    script = """
import pathlib, sys
from bot.core.errors import LeaseHeld
from bot.repo.repository import GitRepository
from bot.sandbox.clock import RealClock
repository = GitRepository(sys.argv[1], clock=RealClock(), cache_dir=pathlib.Path(sys.argv[2]))
left = 3
while left:
    try:
        writer = repository.acquire()
    except LeaseHeld:
        continue
    now = repository.fetch()
    writer.commit_to_base(now, {"tally": now.tree.read(["tally"])["tally"] + b"x"}, "Count")
    writer.release()
    left -= 1
"""
    person.commit({"tally": ""})
    command = [sys.executable, "-c", script, bare, tmp_path / "cache"]
    racers = [subprocess.Popen(command, cwd=Path(__file__).parents[2]) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert person.read("tally") == "x" * 9


def test_a_push_whose_reply_is_lost_is_known_to_have_landed(connect, monkeypatch):
    lost = []

    def lose_reply(*arguments, **options):
        result = run_git(*arguments, **options)
        if arguments[0] == "push":
            lost.append(result.ok)
            raise TemporaryError("timed out")
        return result

    monkeypatch.setattr(cache_git, "run_git", lose_reply)
    writer = connect().acquire()
    writer.save_state(state("a"), "Record")
    writer.save_state(state("b"), "Record")
    assert (connect().read_state(), lost) == (state("b"), [True] * 3)


def test_a_deleted_state_branch_is_first_contact_and_a_damaged_one_an_error(connect, person, bare):
    repository = connect()
    writer = repository.acquire()
    writer.save_state(state("a"), "Record")
    git(bare, "update-ref", "-d", "refs/heads/poolwarden/state")
    with pytest.raises(Conflict):
        writer.save_state(state("b"), "Record")
    assert repository.fetch().state == State()
    writer.save_state(state("b"), "Record")
    person.commit({"state.json": "{"}, "poolwarden/state")
    with pytest.raises(StateUnreadable):
        repository.fetch()


@pytest.mark.parametrize("part", ["objects/*/*", "config", "HEAD", "refs/seen/*", None])
def test_a_damaged_cache_is_rebuilt(connect, person, tmp_path, part):
    repository = connect("prod")
    repository.fetch()
    [clone] = tmp_path.glob("cache/*/0.*git")
    for path in list(clone.glob(part)) if part else ():
        path.unlink()
        path.write_text("[junk")
    if part is None:
        shutil.rmtree(clone)
    person.commit({"README": "moved"})
    assert repository.fetch().tree.read(["pools/a.yaml"]) == {"pools/a.yaml": b"a"}


def test_only_a_persons_own_work_makes_a_branch_human(connect, person):
    repository, topics = connect(), ["plain", "amended", "added", "updated"]
    first = person.head("main")
    person.commit({"README": "one"})
    writer, snapshot = repository.acquire(), repository.fetch()
    for topic in topics:
        writer.push_branch(snapshot, topic, {SPEC: b"count: 4\n"}, "Propose", "f p")
    snapshot = repository.fetch()
    person.commit({"README": "two"})
    person.commit({SPEC: "count: 5\n"}, "poolwarden/amended", amend=True)
    person.commit({"notes": "mine"}, "poolwarden/added")
    person.switch("poolwarden/updated")
    person.git("merge", "--no-edit", "origin/main")
    person.push("poolwarden/updated")
    views = repository.view_branches(repository.fetch(), topics)
    assert views == {topic: BranchView(topic in ("amended", "added"), "f p", True) for topic in topics}
    with pytest.raises(Conflict):
        writer.delete_branch(snapshot, "added")
    person.git("push", "--force", "origin", f"{first}:refs/heads/main")
    assert repository.view_branches(repository.fetch(), ["plain"]) == {
        "plain": BranchView(False, "f p", False)
    }


def test_a_command_that_hangs_is_ended(person, bare):
    install_hook(bare, "pre-receive", "sleep 600")
    with pytest.raises(TemporaryError, match="timed out"):
        run_git("-C", str(person.folder), "push", "origin", "HEAD:refs/heads/other", timeout=0.2)


@pytest.mark.parametrize("login", ["me:s3cret", "me:s3cret@x", "me:s3cret/x", "s3cret" * 6])
def test_credentials_in_a_url_travel_only_in_a_header(login):
    endpoint = Endpoint(f"https://{login}@git.invalid/acme/fleet.git", None)
    assert endpoint.url == "https://git.invalid/acme/fleet.git"
    header = dict(endpoint.config())[f"http.{endpoint.url}.extraHeader"]
    assert "Basic ***" in str(endpoint.failure("read", header))


def test_a_clone_leads_to_its_origin(person, bare, tmp_path):
    person.git("remote", "set-url", "origin", "../fleet.git")
    assert resolve_remote(str(bare)) == (str(bare), "")
    assert resolve_remote(str(person.folder / "prod")) == (str(bare), "prod")
    assert locate_clone(tmp_path) == (None, "")
    person.git("remote", "remove", "origin")
    with pytest.raises(PoolwardenError, match="no remote named origin"):
        resolve_remote(str(person.folder))


def test_a_cluttered_cache_is_packed_without_losing_the_bots_own_commits(connect, person, tmp_path, commands):
    repository = connect()
    writer = repository.acquire()
    writer.save_state(state("a"), "Record")
    [clone] = tmp_path.glob("cache/*/0.*git")
    for number in range(28):
        (clone / "objects/17").mkdir(exist_ok=True)
        (clone / f"objects/17/tmp_obj_{number}").touch()
    repository.fetch()
    assert "gc" in commands
    commands.clear()
    writer.save_state(state("b"), "Record")
    assert commands == ["fast-import", "push"]


def test_links_are_listed_and_never_followed(connect, person):
    (person.folder / "prod/policies").symlink_to("../pools")
    person.commit({})
    tree = connect("prod").fetch().tree
    assert [(entry.path, entry.regular) for entry in tree.under("policies")] == [("policies", False)]
    assert tree.entry("policies/wéb 1.yaml") is tree.entry(f"../{SPEC}") is None
    with pytest.raises(PoolwardenError, match="no folder absent"):
        connect("absent").fetch()
