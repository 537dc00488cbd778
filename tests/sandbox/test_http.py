from urllib.request import urlopen

import pytest

from bot.sandbox.faults import Fault
from bot.sandbox.http import HangUp, Network, Operation, Response


class Counter:
    name, value = "counter", 0

    def describe(self, request):
        return Operation(request.method, request.method == "POST")

    def handle(self, request):
        self.value += request.method == "POST"
        return Response.json(self.value)


@pytest.fixture
def network():
    with Network() as network:
        yield network


def call(url, data=None):
    with urlopen(url, data) as answer:
        return int(answer.read())


def test_a_stale_read_repeats_the_last_answer(network):
    url = network.serve(Counter())
    network.faults.inject(Fault.STALE)
    assert [call(url), call(url, b""), call(url), call(url)] == [0, 1, 0, 1]


@pytest.mark.parametrize(("fault", "landed"), [(Fault.RESET, 0), (Fault.LOST_REPLY, 1)])
def test_a_dropped_write_may_or_may_not_have_landed(network, fault, landed):
    url = network.serve(Counter())
    network.faults.inject(fault, write=True)
    with pytest.raises(OSError):
        call(url, b"")
    assert call(url) == landed


@pytest.mark.parametrize(("moment", "landed"), [("before", 0), ("after", 1)])
def test_a_hook_can_hang_up_on_either_side_of_a_write(network, moment, landed):
    def hang_up(call):
        if call.write:
            raise HangUp

    url = network.serve(Counter())
    getattr(network, moment).append(hang_up)
    with pytest.raises(OSError):
        call(url, b"")
    assert call(url) == landed
