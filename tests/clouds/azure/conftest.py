import pytest

from tests.support.azure import Bench


@pytest.fixture
def bench():
    with Bench() as bench:
        yield bench
