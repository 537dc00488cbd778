"""`schema`, and the entry point's own manners."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from tests.support.commands import PROGRAM

EXAMPLES = Path(__file__).parents[2] / "fixtures/infrastructure"


def test_the_schema_takes_the_examples_and_not_a_typo(run):
    validator = jsonschema.Draft7Validator(json.loads(run("schema").out))
    documents = [YAML(typ="safe").load(file) for file in EXAMPLES.rglob("*.yaml")]

    assert len(documents) == 4
    assert all(validator.is_valid(document) for document in documents)
    assert not any(validator.is_valid(document | {"cuont": 3}) for document in documents)


def test_version(run):
    assert run("--version") == (0, f"poolwarden {version('poolwarden')}\n", "")


def test_no_arguments_prints_the_help(run):
    assert run() == run("--help")
    assert "reconcile" in run().out


@pytest.mark.parametrize(
    "arguments", ["bogus", "plan --bogus", "import", "import aws", "sandbox merge one", "plan --format xml"]
)
def test_bad_usage_exits_1(run, arguments):
    refused = run(*arguments.split())

    assert (refused.code, refused.out) == (1, "")
    assert "Usage: poolwarden" in refused.err


@pytest.mark.parametrize(("typed", "offered"), [("rec", "reconcile"), ("import aws --reg", "--region")])
def test_the_shell_can_complete_commands_and_options(typed, offered):
    asking = {"COMP_WORDS": f"poolwarden {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = {**os.environ, **asking, "_POOLWARDEN_COMPLETE": "complete_bash"}

    assert subprocess.check_output([PROGRAM], env=environment, text=True).split() == [offered]


def test_help_loads_no_sdk():
    code = "import sys; from bot.cli.main import main; main(['--help']); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "typer" in loaded
    assert not loaded & {"boto3", "azure", "kubernetes", "github", "git", "pydantic", "bot.sandbox"}
