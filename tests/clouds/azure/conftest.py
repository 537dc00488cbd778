import pytest

from tests.support.azure import Bench


@pytest.fixture
def bench():
    with Bench() as bench:
        yield bench


@pytest.fixture
def imaged(bench):
    """The bench, for pools that manage their image."""
    bench.fields = ("image",)
    return bench
