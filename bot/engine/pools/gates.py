"""Answering the core's question about a pool's gates. One that can't be read is shut."""

from dataclasses import replace

from bot.core.errors import PoolwardenError
from bot.core.observed.situation import GatesRequest, GateState, Situation
from bot.core.ports.gates import GateMisconfigured, GateReading
from bot.engine.defects import defects_as_errors
from bot.engine.wiring import Ports


def read_gates(ports: Ports, situation: Situation, request: GatesRequest) -> Situation:
    pool, readings, misconfigured = situation.pool, [], None
    for gate in pool.rollout.gates:
        try:
            with defects_as_errors():
                if ports.gates is None:
                    raise GateMisconfigured("This program was given no way to read gates.")
                readings.append(ports.gates().read_gate(gate, pool.location, request.since))
        except PoolwardenError as error:
            misconfigured = misconfigured or (str(error) if isinstance(error, GateMisconfigured) else None)
            readings.append(
                GateReading(f"{gate.kind} {gate.target[:200]} can't be read ({str(error).rstrip('.')})")
            )
    shut = tuple(each.shut for each in readings if each.shut)
    last_shut = max((each.last_shut for each in readings if each.last_shut), default=None)
    return replace(
        situation, gates=GateState(shut, last_shut and min(last_shut, situation.now), misconfigured)
    )
