"""`poolwarden schema`."""

import json
import sys


def schema() -> None:
    """Print the JSON Schema of pools, policies and settings, for an editor to check them with."""
    sys.stdout.write(schema_text())


def schema_text() -> str:
    from bot.specs.json_schema import json_schema

    return json.dumps(json_schema(), indent=2) + "\n"
