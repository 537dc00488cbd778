import math

import pytest

from bot.core.errors import PoolwardenError
from bot.core.model.hold_edits import check_hold, with_hold, without_hold
from bot.core.model.manual_holds import EVERY_POOL, LONGEST_HOLD, CommandRecord, ManualHold, ManualHolds

EVERYTHING = with_hold(ManualHolds(), [EVERY_POOL], ManualHold(0, 100))


def test_a_pool_released_from_the_hold_on_all_can_be_held_for_less():
    holds = without_hold(EVERYTHING, ["web"], 1)
    assert (holds.on("web", 1), holds.on("api", 1).until) == (None, 100)
    assert with_hold(holds, ["web"], ManualHold(2, 10)).on("web", 3).until == 10
    assert with_hold(holds, [EVERY_POOL], ManualHold(2, 50)).on("web", 3).until == 50


def test_an_edit_drops_what_has_expired_and_keeps_the_comments():
    commands = {"7": CommandRecord(0, "Done.")}
    holds = ManualHolds({EVERY_POOL: ManualHold(0, 100), "api": ManualHold(0, 5)}, ["web"], commands=commands)
    new = ManualHold(200, 300)

    assert with_hold(holds, ["db"], new) == ManualHolds({"db": new}, commands=commands)
    assert (
        without_hold(holds, ["db"], 200)
        == without_hold(holds, [EVERY_POOL], 1)
        == ManualHolds(commands=commands)
    )


@pytest.mark.parametrize(
    ("seconds", "reason"),
    [(0, ""), (-1, ""), (math.nan, ""), (LONGEST_HOLD + 1, ""), (1, "x" * 201), (1, "\udcff")],
)
def test_limits(seconds, reason):
    check_hold(LONGEST_HOLD, "é" * 200)
    with pytest.raises(PoolwardenError):
        check_hold(seconds, reason)
