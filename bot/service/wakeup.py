"""How other threads get the worker's attention: a push or other news from the forge, or a stop."""

import threading
from collections.abc import Callable


class Wakeup:
    def __init__(self) -> None:
        self.interrupt = threading.Event()
        """Set while the running pass should end before its next step."""
        self.pushed = False
        """A push is waiting for its pass."""
        self.stopped = False
        self.on_signal: Callable[[], None] = lambda: None
        """Called after each push and stop, on the thread that sent it."""
        self._pushes_interrupt = False
        self._lock = threading.RLock()

    def push(self) -> None:
        with self._lock:
            self.pushed = True
            self._update()
        self.on_signal()

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            self._update()
        self.on_signal()

    def allow_interrupts(self) -> None:
        """For a pass that is only waiting for the cloud: a push may end it."""
        with self._lock:
            self._pushes_interrupt = True
            self._update()

    def defer_pushes(self) -> None:
        """For a pass that is working: if pushes could end it, a stream of them would starve every pool."""
        with self._lock:
            self._pushes_interrupt = False
            self._update()

    def take_push(self) -> bool:
        """Clears and returns `pushed`. Call it before reading Git, so that a later push isn't lost."""
        with self._lock:
            pushed, self.pushed = self.pushed, False
            self.defer_pushes()
            return pushed

    def _update(self) -> None:
        if self.stopped or (self.pushed and self._pushes_interrupt):
            self.interrupt.set()
        else:
            self.interrupt.clear()
