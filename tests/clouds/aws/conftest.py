import pytest

from tests.support.aws import Bench


@pytest.fixture
def bench(monkeypatch):
    with Bench(monkeypatch) as bench:
        yield bench
