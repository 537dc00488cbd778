"""The quick parser against the SDK's own, on answers drawn from the SDK's service models."""

import json
import re
from functools import cache
from random import Random
from xml.etree.ElementTree import iselement, tostring
from xml.sax.saxutils import escape

import botocore.session
import pytest
from botocore.parsers import create_parser
from botocore.utils import parse_timestamp
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.clouds.aws.parsing import QuickParsers, read_timestamp

OPERATIONS = [
    ("autoscaling", "DescribeAutoScalingGroups"),
    ("autoscaling", "DescribeScalingActivities"),
    ("ec2", "DescribeInstances"),
    ("ec2", "DescribeLaunchTemplateVersions"),
    ("sts", "AssumeRole"),
]
SCALARS = {
    "boolean": ["true", "false"],
    "timestamp": ["2026-01-14T10:00:00Z", "2026-01-14T10:00:00.123Z", "2026-01-14T11:00:00+01:00"],
    "integer": ["0", "-3"],
    "long": ["7"],
    "double": ["0.5"],
    "blob": ["aGk="],
}
ODD_TEXT = ["", " ", "m5.large", "a & <b>", "é}", "2026-02-30T00:00:00Z"]


@cache
def service(name):
    return botocore.session.Session().get_service_model(name)


def content(shape, random, oddness):
    """XML for a shape. With `oddness`, members may be repeated, unknown, prefixed or of the wrong type."""

    def odd():
        return random.random() < oddness

    if odd():
        return escape(random.choice(ODD_TEXT))
    if shape.type_name == "list":
        return "".join(
            f"<item>{content(shape.member, random, oddness)}</item>" for _ in range(random.randint(0, 2))
        )
    if shape.type_name != "structure":
        return escape(random.choice(SCALARS.get(shape.type_name, ODD_TEXT)))
    parts = ["<novelty><a/></novelty>"] if odd() else []
    for name in random.sample(list(shape.members), min(len(shape.members), 6)):
        tag = ("other:" if odd() else "") + shape.members[name].serialization.get("name", name)
        parts += [f"<{tag}>{content(shape.members[name], random, oddness)}</{tag}>" for _ in range(1 + odd())]
    return "".join(parts)


def outcome(parser, body, shape, status=200):
    try:
        parsed = parser.parse({"status_code": status, "headers": {}, "body": body.encode()}, shape)
    except Exception as error:
        return re.sub(r" at 0x\w+", "", repr(error))
    # The SDK hands a repeated member back as raw elements.
    return json.dumps(parsed, default=lambda part: str(tostring(part) if iselement(part) else part))


@pytest.mark.parametrize(("name", "operation"), OPERATIONS)
@settings(max_examples=150)
@given(
    seed=st.integers(), oddness=st.sampled_from([0, 0.02, 0.2]), cut=st.sampled_from([None, None, None, -9])
)
def test_answers_and_errors_are_the_sdks(name, operation, seed, oddness, cut):
    model = service(name)
    shape = model.operation_model(operation).output_shape
    inner = content(shape, Random(seed), oddness)
    if wrapper := shape.serialization.get("resultWrapper"):
        inner = f"<{wrapper}>{inner}</{wrapper}>"
    whole = f'<Response xmlns="urn:aws" xmlns:other="urn:other">{inner}<requestId>1</requestId></Response>'
    body = whole[:cut]
    quick, plain = QuickParsers().create_parser(model.protocol), create_parser(model.protocol)
    assert outcome(quick, body, shape) == outcome(plain, body, shape)


@pytest.mark.parametrize("protocol", ["query", "ec2"])
def test_an_error_answer_is_read_as_the_sdk_reads_it(protocol):
    error = "<Error><Code>AlreadyExists</Code><message>Taken</message></Error>"
    body = (
        f"<ErrorResponse>{error}</ErrorResponse>"
        if protocol == "query"
        else f"<R><Errors>{error}</Errors></R>"
    )
    for shape in (None, service("autoscaling").shape_for("AlreadyExistsFault")):
        quick = outcome(QuickParsers().create_parser(protocol), body, shape, 400)
        assert quick == outcome(create_parser(protocol), body, shape, 400)
        assert "Taken" in str(quick)


@given(
    st.from_regex(
        r"[0-2][0-9]{3}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{1,8})?Z", fullmatch=True
    )
)
@example("2026-01-14T24:00:00Z")
@example("2026-01-14T10:00:00.12Z")
def test_times_are_the_sdks(text):
    def read(reader):
        try:
            return reader(text).isoformat()
        except ValueError as error:
            return str(error)

    assert read(read_timestamp) == read(parse_timestamp)
