"""Performing the board's acts, pools side by side, and remembering what was tried."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Final

from bot.core.errors import Conflict, LeaseLost, PoolwardenError, Refused, TemporaryError, Throttled
from bot.core.outcome import Status
from bot.core.situation import Act
from bot.core.steps import Cordon, Create, Evict, Release, Shield
from bot.engine.board import Board, Entry
from bot.engine.containment import contained
from bot.engine.narration import narrate
from bot.engine.wiring import Ports

WORKERS: Final = 8


class Performer:
    def __init__(self, ports: Ports, board: Board) -> None:
        self._ports, self._board = ports, board
        self._tried: dict[str, set[str]] = defaultdict(set)
        self._not_before: dict[str, float] = {}
        self._setbacks: dict[str, tuple[str, TemporaryError]] = {}
        self.done: dict[str, list[str]] = defaultdict(list)

    def due(self) -> list[str]:
        """Acts aren't repeated without a pause: the read that asks for them again may be stale."""
        now = self._ports.clock.now()
        return [
            key
            for key, entry in self._board.entries.items()
            if entry.decision.acts
            and _signature(entry) not in self._tried[key]
            and self._not_before.get(key, now) <= now
        ]

    def paused(self) -> None:
        self._tried.clear()

    def setback(self, key: str) -> TemporaryError | None:
        """Why the entry's acts failed, while they are still the ones due."""
        signature, error = self._setbacks.get(key, ("", None))
        return error if error and signature == _signature(self._board.entries[key]) else None

    def perform(self, keys: list[str], before_write: Callable[[], None]) -> None:
        with ThreadPoolExecutor(WORKERS) as threads:
            list(threads.map(lambda key: self._perform_entry(key, before_write), keys))

    def _perform_entry(self, key: str, before_write: Callable[[], None]) -> None:
        board = self._board
        entry = board.entries[key]
        self._tried[key].add(_signature(entry))
        self._setbacks.pop(key, None)
        board.reverting.discard(key)  # the recorded intent carries it on
        try:
            for act in entry.decision.acts:
                with contained():
                    self._perform(entry, act, before_write)
                if told := narrate(act):
                    self.done[key].append(told)
                    self._ports.progress.did(entry.pool.name, told)
        except LeaseLost:
            raise
        except TemporaryError as error:
            self._setbacks[key] = _signature(entry), error
            if isinstance(error, Throttled):
                self._not_before[key] = self._ports.clock.now() + error.retry_after
        except Refused as error:
            board.halted[key] = Status.BLOCKED, str(error)
        except PoolwardenError as error:
            board.halted[key] = Status.ERROR, str(error)
        else:
            if entry.decision.status is Status.BLOCKED:
                board.halted[key] = Status.BLOCKED, entry.decision.message

    def _perform(self, entry: Entry, act: Act, before_write: Callable[[], None]) -> None:
        assert entry.situation is not None
        step, pool = act.step, entry.situation.pool
        if isinstance(step, Cordon | Evict | Shield | Release):
            assert pool.context is not None
            self._ports.clusters().perform(pool.context, step, before_write)
        elif isinstance(step, Create):
            self._ports.cloud(pool.location.provider).create(step, before_write)
        else:
            assert act.group is not None
            self._ports.cloud(pool.location.provider).perform(act.group, step, before_write)


def is_harmless(setback: TemporaryError) -> bool:
    """Nothing went wrong: the write only has to wait its turn."""
    return isinstance(setback, Throttled | Conflict)


def _signature(entry: Entry) -> str:
    steps = (replace(step, at=0.0) if isinstance(step, Cordon) else step for step, _ in entry.decision.acts)
    return repr([step.name if isinstance(step, Create) else step for step in steps])
