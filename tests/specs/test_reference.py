import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from bot.specs.json_schema import json_schema
from tests.support.spec_files import AZURE, defaults, load, pool

PROJECT = Path(__file__).parents[2]
PAGES = {"PoolSpec": "specs.md", "PolicySpec": "policies.md", "SettingsSpec": "settings.md"}
SCHEMA = json_schema()


def page(kind):
    return (PROJECT / "docs" / PAGES[kind]).read_text("utf-8")


def properties(name):
    definition = SCHEMA["definitions"][name]
    yield from definition["properties"].items()
    for inner in re.findall(r"#/definitions/(\w+)", str(definition)):
        yield from properties(inner)


@pytest.mark.parametrize("kind", PAGES)
def test_every_key_is_described_in_the_schema_and_on_its_page(kind):
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?`) \|", page(kind), re.MULTILINE))))
    assert {key for key, _ in properties(kind)} - documented == set()
    assert [key for key, value in properties(kind) if not value.get("description")] == []


def test_the_examples_load_and_satisfy_the_schema():
    examples = [text for kind in PAGES for text in re.findall(r"```yaml\n(.*?)```", page(kind), re.DOTALL)]
    files = {re.match(r"# (\S+)", text)[1]: text for text in examples}
    files["policies/production.yaml"] = (PROJECT / "policies/production.yaml").read_text()
    catalog = load(files)
    assert (catalog.problems, len(catalog.pools)) == ((), 5)
    Draft7Validator.check_schema(SCHEMA)
    for text in files.values():
        for document in YAML(typ="safe", pure=True).load_all(text):
            Draft7Validator(SCHEMA).validate(document)


@pytest.mark.parametrize(
    "text",
    [
        pool("skus: a"),
        pool("count: {least: 1}"),
        pool(AZURE),
        "ownr: x",
        defaults("name: a"),
        defaults("aws: {createAs: a}"),
    ],
)
def test_the_schema_rejects_mistakes(text):
    assert not Draft7Validator(SCHEMA).is_valid(YAML(typ="safe", pure=True).load(text))
