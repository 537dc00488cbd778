"""The sandbox's time: virtual for tests and the demo, real for a person to play with."""

import threading
import time

START = 1_768_384_800.0  # Wednesday 14 January 2026, 10:00 UTC


class VirtualClock:
    """Stands still until someone sleeps or advances it."""

    def __init__(self, start: float = START) -> None:
        self._now = start
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("time doesn't run backwards")
        with self._lock:
            self._now += seconds

    def sleep(self, seconds: float) -> None:
        self.advance(seconds)


class RealClock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
