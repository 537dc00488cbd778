"""What an earlier release stored must open whole in every later one. Never regenerate these files."""

import json
from pathlib import Path

from bot.repo.state_format import decode, encode

VERSION_1 = (Path(__file__).parent / "state-v1.json").read_bytes()


def test_version_1_opens_with_nothing_lost():
    state = decode(VERSION_1)
    pools = {record.pool: record for record in state.groups.values()}
    assert pools["old"].retired
    assert pools["web"].intent.aims["sku"].own == [["m5.large"], ["m6i.large"]]
    assert (pools["work"].intent.move.demand, len(pools["api"].reverts["count"])) == (1, 1)
    assert json.loads(encode(state)) == json.loads(VERSION_1)
