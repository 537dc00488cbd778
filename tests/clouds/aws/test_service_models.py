"""Trimming botocore's models loses nothing that the adapter reads."""

import re
from pathlib import Path

from bot.clouds.aws import service_models
from bot.clouds.aws.service_models import PARSED_FIELDS
from bot.clouds.aws.sessions import Sessions
from tests.support.aws import HERE


def test_the_fields_parsed_are_those_that_the_adapter_reads_from_instances():
    source = "".join(path.read_text() for path in Path(service_models.__file__).parent.glob("*.py"))
    read = set(re.findall(r'\b(?:instance|node)(?:\[|\.get\()"(\w+)"', source))
    assert read == {field for shapes in PARSED_FIELDS.values() for field in shapes["Instance"]}


def test_an_answer_has_only_those_fields(bench):
    bench.aws.add_asg("web", count=1)
    (reservation,) = Sessions().api(HERE).read("ec2:DescribeInstances", "Reservations")
    (instance,) = reservation["Instances"]
    assert instance.keys() == {"ImageId", "InstanceId", "InstanceType", "SubnetId"}
