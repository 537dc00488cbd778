"""Holds a forecast to what the sandbox then sees."""

from typing import NamedTuple

from bot.sandbox.fleet import Cause
from tests.support.rig import LEASE_TTL


class Ending(NamedTuple):
    removed: int
    left: int
    blocked: bool


def foretold(planned):
    forecast = planned.forecast
    if forecast is None:
        return Ending(0, planned.nodes, False)
    left = planned.nodes + forecast.added - forecast.removed
    return Ending(forecast.removed, left, bool(forecast.blocked_by))


def what_happens(rig):
    """Runs the change to its end."""
    causes = []
    rig.fleet.on_removal.append(lambda group, machine: causes.append(machine.removed_by))
    pool = rig.settle(poll=60)
    return Ending(
        causes.count(Cause.API), sum(len(each.active) for each in rig.groups()), pool.status == "blocked"
    )


def check_forecast(rig, *, may_block):
    """Runs any change that is due. `may_block` if its new nodes won't work."""
    rig.clock.advance(LEASE_TTL + 1)  # of a run that was killed
    planned = rig.plan()
    if planned.status not in ("pending", "rolling"):
        return
    happened = what_happens(rig)
    assert happened == foretold(planned) or (may_block and happened.blocked), f"{planned}, then {rig.plan()}"
