"""Hands each gate to the reader of its kind, which is imported when first needed."""

import threading

from bot.app.secrets import environment_with_secrets
from bot.core.model.gates import Gate, GateKind
from bot.core.model.pool import Location
from bot.core.ports.clock import Clock
from bot.core.ports.gates import GateReading, Gates
from bot.core.ports.requests import OnRequest


class GateReaders(Gates):
    def __init__(self, clock: Clock, on_request: OnRequest) -> None:
        self._clock = clock
        self._on_request = on_request
        self._readers: dict[GateKind, Gates] = {}
        self._lock = threading.Lock()

    def read_gate(self, gate: Gate, location: Location, since: float | None) -> GateReading:
        with self._lock:
            if gate.kind not in self._readers:
                self._readers[gate.kind] = self._build(gate.kind)
        return self._readers[gate.kind].read_gate(gate, location, since)

    def _build(self, kind: GateKind) -> Gates:
        match kind:
            case GateKind.ALARM:
                from bot.clouds.aws.alarms import AlarmGates
                from bot.clouds.aws.sessions import Sessions

                return AlarmGates(Sessions(on_request=self._on_request, clock=self._clock))
            case GateKind.PROMETHEUS:
                from bot.prometheus.gates import PrometheusGates

                return PrometheusGates(environment_with_secrets(), self._clock, self._on_request)
