from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.specs.quick import read_quickly
from bot.specs.syntax import parse_nodes, to_document
from tests.support.spec_files import SUBNET, pool

USUAL = [
    pool("sku: 'm6i.large' # é", f"subnets:\n  - {SUBNET}\n  - b", "count: {min: 1, max: 3}", "cloudName:"),
    "---\r\naws:\r\n  roleArn: arn:aws:iam::1:role/x\r\n  a:\r\n  - [b c, {d: 25%}]\r\n---\r\nb: null",
    *(path.read_text() for path in sorted((Path(__file__).parents[2] / "policies").glob("*.yaml"))),
]
PIECES = [*" \n\r\t:-#[]{},&*!|>'\"?%@~.a1", ": ", "- ", " #", "\n  ", "---", "...", "\x85", "\xa0", "null"]


def described(data):
    if isinstance(data, dict):
        return [(key, described(value)) for key, value in data.items()]
    return tuple(map(described, data)) if isinstance(data, list) else (type(data), data)


def assert_parsers_agree(text, quick):
    full = [to_document(node) for node in parse_nodes(text)]
    assert quick == full
    assert [described(each.data) for each in quick] == [described(each.data) for each in full]


@pytest.mark.parametrize("text", USUAL)
def test_usual_files_take_the_fast_path(text):
    assert_parsers_agree(text, read_quickly(text))


@settings(max_examples=400)
@given(st.sampled_from(USUAL[:2]), st.randoms(use_true_random=False), st.integers(1, 3))
def test_whatever_the_fast_path_accepts_the_full_parser_reads_alike(text, random, changes):
    for _ in range(changes):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(PIECES) + text[at + random.randrange(3) :]
    if (quick := read_quickly(text)) is not None:
        assert_parsers_agree(text, quick)
