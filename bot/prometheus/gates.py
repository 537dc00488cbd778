"""A query's gate is open while the query finds nothing."""

import json
import math
from collections.abc import Mapping
from typing import Final, Literal

from bot.core.errors import PoolwardenError
from bot.core.model.gates import Gate
from bot.core.model.pool import Location
from bot.core.ports.clock import Clock
from bot.core.ports.gates import GateMisconfigured, GateReading, Gates
from bot.core.ports.requests import OnRequest, ignore_request
from bot.core.shared_reads import SharedReads
from bot.core.text import listed, shortened
from bot.prometheus.answers import BadQuery, Result, result_of
from bot.prometheus.settings import read_server
from bot.prometheus.transport import post

MIN_STEP: Final = 15
MAX_POINTS: Final = 2_000
_LONGEST_NAME: Final = 200


class PrometheusGates(Gates):
    def __init__(
        self,
        environ: Mapping[str, str],
        clock: Clock,
        on_request: OnRequest = ignore_request,
        timeout: float = 20.0,
    ) -> None:
        self._environ = environ
        self._clock = clock
        self._on_request = on_request
        self._timeout = timeout
        self._present: SharedReads[str | None] = SharedReads(clock.now)
        self._past: SharedReads[float | None] = SharedReads(clock.now)

    def read_gate(self, gate: Gate, location: Location, since: float | None) -> GateReading:
        query = gate.target
        shut = self._present.get(query, lambda: self._why_shut(query))
        if since is None or since >= self._clock.now():
            return GateReading(shut)
        if shut:
            return GateReading(shut, last_open=self._last_open(query, since))
        # The count is one series however many there were. The line break ends a comment in the query.
        return GateReading(last_shut=self._last_found(f"count({query}\n)", query, since))

    def _last_open(self, query: str, since: float) -> float | None:
        try:
            return self._last_found(f"absent({query}\n)", query, since)
        except PoolwardenError:  # It is shut now, whatever its past.
            return None

    def _last_found(self, summary: str, query: str, since: float) -> float | None:
        return self._past.get((summary, since), lambda: self._read_past(summary, query, since))

    def _why_shut(self, query: str) -> str | None:
        shown = shortened(query, _LONGEST_NAME)
        try:
            # With no `time`, the server goes by its own clock, as its samples do.
            found = self._ask("query", {"query": query}, "vector")
        except BadQuery as error:
            raise GateMisconfigured(f"The query {shown} {error}.") from None
        if found.too_many:
            return f"query {shown} finds too many series to list"
        names = sorted(_name(each.metric) for each in found.series)
        return f"query {shown} finds {listed(names)}" if names else None

    def _read_past(self, summary: str, query: str, since: float) -> float | None:
        """The first point after the last at which it found anything, so that no soak is cut short."""
        now = self._clock.now()
        step = max(MIN_STEP, math.ceil((now - since) / (MAX_POINTS - 1)))
        form = {"query": summary, "start": f"{since:.3f}", "end": f"{now:.3f}", "step": str(step)}
        try:
            found = self._ask("query_range", form, "matrix")
        except BadQuery as error:  # It has just run, so the server objects to the range.
            raise PoolwardenError(
                f"Over a range, the query {shortened(query, _LONGEST_NAME)} {error}."
            ) from None
        if not (found.series or found.too_many):
            return None
        last = max((at for each in found.series for at, _ in each.values), default=now)
        # A caching front end may move the points to before the start.
        return min(last + step, now) if last + step > since else None

    def _ask(self, endpoint: str, form: Mapping[str, str], expected: Literal["vector", "matrix"]) -> Result:
        server = read_server(self._environ)
        self._on_request("prometheus")
        return result_of(post(server, f"/api/v1/{endpoint}", form, self._timeout), expected, server.token)


def _name(labels: Mapping[str, str]) -> str:
    """As Prometheus writes a series."""
    pairs = (
        f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in sorted(labels.items())
        if key != "__name__"
    )
    return shortened(f"{labels.get('__name__', '')}{{{', '.join(pairs)}}}", _LONGEST_NAME)
