"""The ways in which a call can go wrong, and which calls they strike."""

import threading
from dataclasses import dataclass
from enum import StrEnum


class Fault(StrEnum):
    RESET = "reset"
    """The connection is reset, and nothing is performed."""
    STALL = "stall"
    """No answer comes until the client gives up, and nothing is performed."""
    CUT_OFF = "cut-off"
    """Performed, but the connection closes half-way through the body."""
    LOST_REPLY = "lost-reply"
    """Performed, but the connection is reset in place of the answer."""
    STALE = "stale"
    """The last answer to the same read is served again. Passes over a read that has had none."""


@dataclass(eq=False)
class Rule:
    fault: Fault | int
    service: str | None
    operation: str | None
    target: str | None
    write: bool | None
    nth: int
    times: int | None
    matched: int = 0
    struck: int = 0
    """How many calls it has struck, so that a test can tell that its fault happened."""

    def matches(self, service: str, operation: str, target: str, write: bool) -> bool:
        return (
            self.service in (None, service)
            and self.operation in (None, operation)
            and self.write in (None, write)
            and (self.target is None or self.target in target)
        )

    @property
    def due(self) -> bool:
        return self.matched >= self.nth and (self.times is None or self.struck < self.times)


class Faults:
    def __init__(self) -> None:
        self._rules: list[Rule] = []
        self._lock = threading.Lock()

    def inject(
        self,
        fault: Fault | int,
        service: str | None = None,
        operation: str | None = None,
        *,
        target: str | None = None,
        write: bool | None = None,
        nth: int = 1,
        times: int | None = 1,
    ) -> Rule:
        """Strike `times` matching calls (None: all), from the `nth` on. A number is an HTTP status.

        `target` matches any part of a call's target.
        """
        rule = Rule(fault, service, operation, target, write, nth, times)
        with self._lock:
            self._rules.append(rule)
        return rule

    def clear(self) -> None:
        with self._lock:
            self._rules.clear()

    def draw(
        self, service: str, operation: str, target: str, write: bool, answered_before: bool
    ) -> Fault | int | None:
        """Count this call against every rule. The first that is due strikes it."""
        with self._lock:
            rules = [
                rule
                for rule in self._rules
                if rule.matches(service, operation, target, write)
                and (answered_before or rule.fault is not Fault.STALE)
            ]
            for rule in rules:
                rule.matched += 1
            for rule in rules:
                if rule.due:
                    rule.struck += 1
                    return rule.fault
        return None
