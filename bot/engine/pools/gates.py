"""Answering the core's question about a pool's gates. One that can't be read is shut."""

from dataclasses import replace

from bot.core.errors import PoolwardenError
from bot.core.observed.situation import GatesRequest, GateState, Situation
from bot.core.ports.gates import GateMisconfigured, GateReading, GateUnreachable
from bot.engine.defects import defects_as_errors
from bot.engine.wiring import Ports


def read_gates(ports: Ports, situation: Situation, request: GatesRequest) -> Situation:
    pool, readings, misconfigured, unread = situation.pool, [], None, None
    for gate in pool.rollout.gates:
        try:
            with defects_as_errors():
                if ports.gates is None:
                    raise GateMisconfigured("This program was given no way to read gates.")
                readings.append(ports.gates().read_gate(gate, pool.location, request.since))
        except PoolwardenError as error:
            if isinstance(error, GateUnreachable) and not ports.needs_secrets:
                unread = str(error)
                continue
            misconfigured = misconfigured or (str(error) if isinstance(error, GateMisconfigured) else None)
            readings.append(
                GateReading(f"{gate.kind} {gate.target[:200]} can't be read ({str(error).rstrip('.')})")
            )
    shut = [each for each in readings if each.shut]
    last_shut = max((min(each.last_shut, situation.now) for each in readings if each.last_shut), default=None)
    last_open = min((each.last_open or 0.0 for each in shut), default=0.0) or None
    state = GateState(tuple(each.shut or "" for each in shut), last_shut, last_open, misconfigured, unread)
    return replace(situation, gates=state)


def gate_note(ports: Ports, situation: Situation) -> str | None:
    """For a plan: what is wrong with the gates shows now, rather than when the pool's turn comes."""
    gates = situation.gates or read_gates(ports, situation, GatesRequest()).gates or GateState()
    if gates.misconfigured and situation.gates is None:
        return f"Its rollout would be in error: {gates.misconfigured}"
    return gates.unread and f"Not every gate was read. {gates.unread}"
