import signal
import subprocess
import sys
import threading

import pytest

from bot.cli.signals import stop_signals


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_that_lands_on_another_thread_wakes_the_waiting_one(number):
    before = signal.getsignal(number)
    # Late enough for this thread to be waiting. If it isn't yet, the test still passes.
    receiver = threading.Timer(0.05, lambda: signal.pthread_kill(threading.get_ident(), number))
    with stop_signals() as stop:
        receiver.start()
        assert stop.wait(10)
    assert signal.getsignal(number) == before


def test_a_second_one_kills_although_the_main_thread_never_woke():
    script = """
import signal, threading
from bot.cli import signals

signals.ONE_SIGTERM_WITHIN = 0

def twice():
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    stop.wait()
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

with signals.stop_signals() as stop:
    threading.Timer(0.05, twice).start()
    threading.Event().wait(10)
"""
    code = subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
    assert code == 128 + signal.SIGTERM


def test_sigterm_sent_twice_at_once_is_one_request_to_stop():
    script = """
import signal
from bot.cli import signals

signals.ONE_SIGTERM_WITHIN *= 600
with signals.stop_signals() as stop:
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
print(stop.is_set())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True\n")


def test_without_a_signal_nothing_is_stopped_or_left_running():
    threads = set(threading.enumerate())
    with stop_signals() as stop:
        pass
    assert (stop.is_set(), set(threading.enumerate()) - threads) == (False, set())
