"""Calls that run in threads, so that a pass can go on without one that hangs."""

import threading
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import Executor, Future, wait
from typing import Any, Final, Generic, TypeVar

from bot.core.ports.clock import Clock
from bot.core.threads import READ_THREAD

PATIENCE: Final = 3.0
"""How long `reconcile` waits for calls while none of them ends."""
TICK: Final = 0.05
"""Real seconds between looks at the pass's clock, which may be virtual."""

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")
Call = Future[Any]


class Background(Generic[Key, Result]):
    """At most one call for each key. A key that was late isn't waited for until it has been prompt again."""

    def __init__(self, clock: Clock, patience: float) -> None:
        self._clock, self._patience = clock, patience
        self._started: dict[Key, float] = {}
        self._late: set[Key] = set()
        self.calls: dict[Key, Future[Result]] = {}
        """Those that haven't been taken, ended or not."""

    def start(self, key: Key, work: Callable[[], Result], threads: Executor | None = None) -> None:
        def timed() -> Result:
            try:
                return work()
            finally:
                if not self.is_overdue(key):
                    self._late.discard(key)

        self._started[key] = self._clock.now()
        self.calls[key] = threads.submit(timed) if threads else in_a_thread(timed)

    def wait(self, keys: Collection[Key]) -> None:
        """Until their calls have ended, or none has for too long."""
        left = {self.calls[key] for key in keys if key not in self._late}
        since = self._clock.now()
        while left and not self._has_run_out(since):
            ended, left = wait(left, TICK)
            if ended:
                since = self._clock.now()
        self._late.update(key for key in keys if self.calls[key] in left)

    def take_ended(self) -> dict[Key, Future[Result]]:
        return {key: self.calls.pop(key) for key, call in list(self.calls.items()) if call.done()}

    def was_late(self, key: Key) -> bool:
        return key in self._late

    def is_overdue(self, key: Key) -> bool:
        return self._has_run_out(self._started[key])

    def _has_run_out(self, since: float) -> bool:
        return abs(self._clock.now() - since) >= self._patience  # the clock may be set back


def in_a_thread(work: Callable[[], Result]) -> Future[Result]:
    """A daemon, as nothing depends on the end of a read that the pass has given up."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=READ_THREAD, daemon=True).start()
    return future
