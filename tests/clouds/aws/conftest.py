import pytest

from tests.support.aws import Bench


@pytest.fixture
def bench(monkeypatch):
    with Bench(monkeypatch) as bench:
        yield bench


@pytest.fixture
def imaged(bench):
    """The bench, for pools whose specs name an image."""
    bench.fields = ("image",)
    return bench
