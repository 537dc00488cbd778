from contextlib import ExitStack, closing

import pytest

from bot.app.adapters import open_repository
from bot.sandbox.clock import VirtualClock
from tests.support.git import Person, make_bare, make_key


@pytest.fixture
def bare(tmp_path):
    return make_bare(tmp_path / "fleet.git")


@pytest.fixture
def author(bare, tmp_path):
    """Has pushed one spec, and settings that say who the bot commits as."""
    person = Person(bare, tmp_path / "author")
    settings = "commits: {name: Zoë Bot, email: bot@example.com}\n"
    person.commit({"pools/web.yaml": "count: 3\n", "poolwarden.yaml": settings})
    return person


@pytest.fixture
def key(tmp_path, monkeypatch):
    make_key(tmp_path / "key")
    monkeypatch.setenv("POOLWARDEN_SIGNING_KEY_FILE", str(tmp_path / "key"))
    return tmp_path / "key"


@pytest.fixture
def wired(bare):
    """Opens the repository as the commands do."""
    clock = VirtualClock()
    with ExitStack() as stack:
        yield lambda remote=bare, root="": stack.enter_context(
            closing(open_repository(str(remote), root, clock))
        )
