"""Prometheus's query API. Its only PromQL is `count(…)` and `absent(…)`: a query finds what it is told to."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Final, TypeAlias

from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Operation, Request, Response

Series: TypeAlias = Sequence[Mapping[str, str]]

_OPERATIONS: Final = {"/api/v1/query": "query", "/api/v1/query_range": "query_range"}
_MOST_POINTS: Final = 11_000
_SUMMARY = re.compile(r"(count|absent)\((.*)\)", re.DOTALL)


class SimulatedPrometheus:
    name = "prometheus"

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.token: str | None = None
        """The bearer token that requests must carry, if any."""
        self.invalid: set[str] = set()
        """Queries that it can't parse."""
        self.warnings: list[str] = []
        """Sent with every result, as Thanos does while a store is down."""
        self._history: dict[str, list[tuple[float, Series]]] = {}

    @staticmethod
    def environment(url: str) -> dict[str, str]:
        return {"POOLWARDEN_PROMETHEUS_URL": url}

    def set(self, query: str, series: Series) -> None:
        """From now on the query finds these series, each given by its labels."""
        with self._fleet.lock:
            change = (self._fleet.clock.now(), [dict(labels) for labels in series])
            self._history.setdefault(query.strip(), []).append(change)

    def describe(self, request: Request) -> Operation:
        return Operation(
            _OPERATIONS.get(request.path, "Unknown"), False, _parameters(request).get("query", "")
        )

    def handle(self, request: Request) -> Response:
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return self.error(request, 401)
        if request.path not in _OPERATIONS:
            return Response(404, b"404 page not found\n", {"Content-Type": "text/plain"})
        asked = _parameters(request)
        query = asked.get("query", "").strip()
        try:
            if not query or query in self.invalid:
                raise ValueError('invalid parameter "query": 1:1: parse error: unexpected end of input')
            ranged = _OPERATIONS[request.path] == "query_range"
            data = self._range(query, asked) if ranged else self._instant(query, asked)
        except ValueError as error:
            return _failure(400, "bad_data", str(error))
        warnings = {"warnings": self.warnings} if self.warnings else {}
        return Response.json({"status": "success", "data": data, **warnings})

    def error(self, request: Request, status: int) -> Response:
        if status >= 500:
            return _failure(status, "internal", "the storage failed")
        # Prometheus leaves tokens and rate limits to a proxy, which doesn't answer in JSON.
        return Response(status, b"Refused\n", {"Content-Type": "text/plain"})

    def _instant(self, query: str, asked: Mapping[str, str]) -> dict[str, Any]:
        at = float(asked.get("time") or self._fleet.clock.now())
        result = [{"metric": labels, "value": [at, value]} for labels, value in self._samples(query, at)]
        return {"resultType": "vector", "result": result}

    def _range(self, query: str, asked: Mapping[str, str]) -> dict[str, Any]:
        start, end, step = (float(asked.get(name, "")) for name in ("start", "end", "step"))
        if end < start or step <= 0:
            raise ValueError("end must not be before start, and step must be positive")
        if (end - start) / step > _MOST_POINTS:
            raise ValueError("exceeded maximum resolution of 11,000 points per timeseries")
        found: dict[tuple[tuple[str, str], ...], list[tuple[float, str]]] = {}
        for at in (start + number * step for number in range(int((end - start) / step) + 1)):
            for labels, value in self._samples(query, at):
                found.setdefault(tuple(sorted(labels.items())), []).append((at, value))
        result = [{"metric": dict(labels), "values": values} for labels, values in found.items()]
        return {"resultType": "matrix", "result": result}

    def _samples(self, query: str, at: float) -> list[tuple[Mapping[str, str], str]]:
        if query not in self._history and (summary := _SUMMARY.fullmatch(query)):
            inner = self._samples(summary[2].strip(), at)
            if summary[1] == "absent":
                return [] if inner else [({}, "1")]
            return [({}, str(len(inner)))] if inner else []
        changes = reversed(self._history.get(query, []))
        return [(labels, "1") for labels in next((series for since, series in changes if since <= at), ())]


def _parameters(request: Request) -> dict[str, str]:
    return request.query | request.form


def _failure(status: int, kind: str, message: str) -> Response:
    return Response.json({"status": "error", "errorType": kind, "error": message}, status)
