"""The first Ctrl-C or SIGTERM asks a command to stop, and a second one kills it."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def interrupt_once() -> None:
    """For commands with nothing to finish. Even they wait for the calls that their threads have sent."""

    def interrupt(number: int, _: object) -> None:
        _acknowledge(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


@contextmanager
def stop_signals() -> Iterator[threading.Event]:
    """Lets the step in hand finish, and the lease be freed."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        _acknowledge(number)
        stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _acknowledge(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    if number == signal.SIGINT and os.isatty(2):
        with suppress(OSError):  # Not through sys.stderr, which may be in the middle of a write.
            os.write(2, b"\nStopping. Press Ctrl-C again to stop at once, which is safe too.\n")
