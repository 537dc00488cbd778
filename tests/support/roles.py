"""Holds the calls that a test made against the roles in deploy/roles."""

import json
from pathlib import Path

ROLES = Path(__file__).parents[2] / "deploy" / "roles"


def _read(cloud):
    return [json.loads((ROLES / f"{cloud}-{access}.json").read_text()) for access in ("read", "write")]


# STS needs no grant to say who is calling, and AssumeRole is the calling identity's to grant.
AWS = {"GetCallerIdentity", "AssumeRole"} | {
    action.partition(":")[2]
    for role in _read("aws")
    for each in role["Statement"]
    for action in each["Action"]
}
AZURE = {action for role in _read("azure") for action in role["Actions"]}


def ungranted(sandbox):
    aws_calls = {call.operation for call in sandbox.calls if call.service == "aws"}
    return (aws_calls - AWS) | (sandbox.azure.actions_used - AZURE)
