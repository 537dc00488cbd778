import subprocess
import sys
import threading

import pytest

from bot.clouds.aws.bulk import read_ahead
from bot.core.errors import Throttled


@pytest.mark.parametrize("count", [0, 2, 9])
def test_reading_ahead_gives_the_same_pages(count):
    with read_ahead(iter("abcd"), count) as pages:
        assert "".join(pages) == "abcd"


def test_a_page_fails_only_when_it_is_taken():
    def throttled():
        yield "a"
        raise Throttled("no")

    with read_ahead(throttled(), 2) as pages:
        assert next(pages) == "a"
        with pytest.raises(Throttled):
            next(pages)


def test_a_page_that_is_not_taken_is_not_waited_for():
    answered, came = threading.Event(), []

    def slow():
        yield "a"
        came.append(answered.wait(10))
        yield "b"

    with read_ahead(slow(), 2) as pages:
        assert next(pages) == "a"
    assert came == []
    answered.set()


def test_the_program_exits_although_a_page_never_comes():
    script = """
import threading
from bot.cli.main import run
from bot.clouds.aws.bulk import read_ahead

asked = threading.Event()

def stalled():
    asked.set()
    yield threading.Event().wait()

def command():
    with read_ahead(stalled(), 1):
        asked.wait()
    return 3

run(command)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=30).returncode == 3
