"""How other threads get the worker's attention: a push that waits for a pass, or a request to stop."""

import threading


class Bell:
    def __init__(self) -> None:
        self.ringing = threading.Event()
        """Ends the worker's sleep, and the pass in hand between two steps."""
        self.pushed = False
        self.stopped = False
        self._resting = False
        self._lock = threading.RLock()

    def push(self) -> None:
        with self._lock:
            self.pushed = True
            self._update()

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            self._update()

    def rest(self) -> None:
        """From now on a push interrupts."""
        with self._lock:
            self._resting = True
            self._update()

    def work(self) -> None:
        """From now on a push waits. If it could cut work short, a stream of them would starve every pool."""
        with self._lock:
            self._resting = False
            self._update()

    def take_push(self) -> bool:
        """Called before a pass reads Git, so a push that it may have missed stays noted."""
        with self._lock:
            pushed, self.pushed = self.pushed, False
            self.work()
            return pushed

    def _update(self) -> None:
        if self.stopped or (self.pushed and self._resting):
            self.ringing.set()
        else:
            self.ringing.clear()
