"""The holds branch, on a real bare repository."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from bot.core.errors import AccessDenied, Conflict, StateUnreadable, TemporaryError
from bot.core.model.hold_edits import with_hold, without_hold
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.repo import holds_branch
from bot.repo.mirror import Mirror
from bot.repo.repository import GitRepository
from bot.sandbox.clock import START, VirtualClock
from tests.support.git import git, install_hook, make_bare
from tests.support.stored import write_branch

HOLD = ManualHold(START, START + 3600, "dana")
BRANCH = "poolwarden/holds"


@pytest.fixture
def bare(tmp_path):
    return make_bare(tmp_path / "remote.git")


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def store(bare, clock, tmp_path):
    """Each call is another process."""
    with ExitStack() as stack:
        yield (
            lambda root="": (
                stack.enter_context(
                    closing(GitRepository(str(bare), root=root, clock=clock, cache_dir=tmp_path / "cache"))
                ).holds
            )
        )


def holding(pool):
    return lambda holds: (with_hold(holds, [pool], HOLD), f"Hold {pool}")


def releasing(pool):
    return lambda holds: (without_hold(holds, [pool], START), f"Release {pool}")


def subjects(bare):
    return git(bare, "log", "--reverse", "--format=%s", BRANCH).splitlines()


def put(bare, content):
    write_branch(bare, [(START, content)], branch=BRANCH, path="holds.json")


def test_each_root_has_its_own_and_no_change_is_no_commit(store, bare):
    store().update(holding("web"))
    store().update(holding("web"))
    store("prod").update(holding("api"))

    assert [list(store(root).read().pools) for root in ("", "prod", "test")] == [["web"], ["api"], []]
    assert subjects(bare) == ["Hold web"]


def test_a_read_may_be_as_old_as_the_caller_allows(store, clock):
    reader = store()
    reader.read()
    store().update(holding("web"))
    clock.advance(4)

    assert (reader.read(max_age=5).pools, reader.read(max_age=4).pools) == ({}, {"web": HOLD})


@pytest.mark.sweep
def test_racing_processes_lose_no_hold(store, bare):
    stores = {f"pool-{n}": store() for n in range(5)}
    with ThreadPoolExecutor(len(stores)) as threads:
        list(threads.map(lambda pool: stores[pool].update(holding(pool)), stores))

    assert (set(store().read().pools), len(subjects(bare))) == (set(stores), 5)


def test_it_gives_up_on_a_branch_that_never_rests(store, monkeypatch):
    monkeypatch.setattr(holds_branch, "_ATTEMPTS", 2)
    other, names = store(), iter("ab")

    def overtaken(holds):
        other.update(holding(next(names)))
        return holding("web")(holds)

    with pytest.raises(Conflict, match="Others keep changing"):
        store().update(overtaken)
    assert set(other.read().pools) == {"a", "b"}


@pytest.mark.parametrize("meanwhile", [False, True])
def test_a_push_whose_reply_is_lost_is_not_made_again(store, bare, monkeypatch, meanwhile):
    def lose_reply(mirror, swaps):
        monkeypatch.undo()
        mirror.push(swaps)
        if meanwhile:
            store().update(releasing("web"))
        raise TemporaryError("reset")

    monkeypatch.setattr(Mirror, "push", lose_reply)

    assert list(store().update(holding("web")).pools) == ([] if meanwhile else ["web"])
    assert subjects(bare) == ["Hold web", "Release web"][: 1 + meanwhile]


def test_a_protected_branch(store, bare):
    install_hook(bare, "pre-receive", "echo protected branch >&2; exit 1")
    holds = store()

    with pytest.raises(AccessDenied, match=f"takes no push to {BRANCH}.*Allow pushes"):
        holds.update(holding("web"))
    assert holds.read(max_age=60) == ManualHolds()


@pytest.mark.parametrize(
    "content",
    [b"<<<<<<<", b'{"version": 2}', b'{"version": 1, "pools": {"web": {"since": 0, "until": NaN}}}', None],
)
def test_a_damaged_file_holds_every_pool_until_an_edit_deals_with_them_all(store, bare, content):
    put(bare, content)
    holds = store()

    assert "can't be read" in holds.read().on("any", START).reason
    for edit in (holding("web"), releasing("web")):
        with pytest.raises(StateUnreadable, match="release --all"):
            holds.update(edit)
    assert (holds.update(releasing(EVERY_POOL)), holds.damaged) == (ManualHolds(), False)
    assert len(subjects(bare)) == 2


def test_a_newer_versions_keys_are_kept(store, bare):
    put(bare, b'{"version": 1, "freezes": {"prod": 1}}')
    store().update(holding("web"))

    assert json.loads(git(bare, "show", f"{BRANCH}:holds.json"))["freezes"] == {"prod": 1}
