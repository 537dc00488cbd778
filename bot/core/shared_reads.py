"""Lets callers that ask the same thing at nearly the same time share one request."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Final, Generic, TypeVar

T = TypeVar("T")

SHARED_FOR: Final = 1.0


class SharedReads(Generic[T]):
    """An answer is shared for a second from when it was asked for, and a failure from when it happened.

    So a service that is down costs many callers one timeout, and not one each.
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._reads: dict[Hashable, tuple[float, Future[T]]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, read: Callable[[], T]) -> T:
        own: Future[T] = Future()
        with self._lock:
            now = self._now()
            self._reads = {old: each for old, each in self._reads.items() if 0 <= now - each[0] < SHARED_FOR}
            _, shared = self._reads.setdefault(key, (now, own))
        if shared is own:
            try:
                own.set_result(read())
            except BaseException as error:  # Whatever it is, those who wait must hear of it.
                own.set_exception(error)
                with self._lock:
                    self._reads[key] = (self._now(), own)
        return shared.result()
