"""The first Ctrl-C or SIGTERM asks a command to stop, and a second one kills it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ONE_SIGTERM_WITHIN = 1.0
"""Seconds. GNU timeout sends it twice: to its child, and then to the child's process group."""
_STOPPING = (signal.SIGINT, signal.SIGTERM)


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
    stop, asked = threading.Event(), set[int]()

    def ask_to_stop(number: int, _: object) -> None:
        if number == signal.SIGINT:
            _acknowledge(number)
        if not asked:  # Handlers can nest, and the event's lock can't be taken twice.
            asked.add(number)
            stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in _STOPPING}
    try:
        with _set_by_signal(stop):
            yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _set_by_signal(stop: threading.Event) -> Iterator[None]:
    """Acts on each signal, even one that the system hands to a worker thread.

    Python runs handlers only in the main thread, and doesn't wake it for such a signal.
    """
    reader, writer = os.pipe()

    def watch() -> None:
        kills_from: dict[int, float] = {}
        while byte := os.read(reader, 1):
            number, now = byte[0], time.monotonic()
            if number in kills_from and now >= kills_from[number]:
                os._exit(128 + number)
            if number in _STOPPING:
                kills_from.setdefault(number, now + (ONE_SIGTERM_WITHIN if number == signal.SIGTERM else 0))
                stop.set()

    os.set_blocking(writer, False)
    before = signal.set_wakeup_fd(writer)
    thread = threading.Thread(target=watch, name="signals", daemon=True)
    thread.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.close(writer)
        thread.join()
        os.close(reader)


def _acknowledge(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    if os.isatty(2):
        with suppress(OSError):  # Not through sys.stderr, which may be in the middle of a write.
            os.write(2, b"\nStopping. Press Ctrl-C again to stop at once, which is safe too.\n")
