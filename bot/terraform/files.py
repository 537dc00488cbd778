"""From bytes to one of the formats. An error says where the fault is, and never what stands there."""

import json
from itertools import takewhile
from typing import Any, BinaryIO, Final

from pydantic import ValidationError

from bot.core.errors import PoolwardenError
from bot.terraform.formats import Plan, ShownState, StateFile

MAX_BYTES: Final = 256 * 1024 * 1024

_MAKE_ONE: Final = "Give what `terraform show -json` prints for a state or a saved plan."


def read_document(stream: BinaryIO, name: str) -> StateFile | ShownState | Plan:
    document = _parse(stream.read(MAX_BYTES + 1), name)
    try:
        return _format_of(document, name).model_validate(document)
    except ValidationError as error:
        path = error.errors(include_input=False)[0]["loc"]
    # The keys of these two are the user's words.
    path = tuple(takewhile(lambda part: part not in ("provider_config", "module_calls"), path))
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    raise PoolwardenError(f"{name}: {place} isn't as Terraform writes it. {_MAKE_ONE}")


def _parse(content: bytes, name: str) -> Any:
    if len(content) > MAX_BYTES:
        raise PoolwardenError(
            f"{name} is over {MAX_BYTES >> 20} MiB. Give a part of it, such as a plan made with -target."
        )
    if content.startswith(b"PK\x03\x04"):
        raise PoolwardenError(f"{name} is a saved plan. Give what `terraform show -json` prints for it.")
    if not content.strip():
        raise PoolwardenError(f"{name} is empty. Check that the command which wrote it succeeded.")
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        fault = f"{name}:{error.lineno}: this isn't JSON from column {error.colno} on"
        if error.msg == "Extra data" or error.lineno == 1:
            fault += ". `terraform plan -json` prints a log, and a wrapper may add lines of its own"
    except UnicodeDecodeError:
        fault = f"{name} isn't UTF-8 or UTF-16 text"
    except (RecursionError, ValueError):
        fault = f"{name} is nested too deeply, or holds too long a number"
    raise PoolwardenError(f"{fault}. {_MAKE_ONE}")


def _format_of(document: Any, name: str) -> type[StateFile | ShownState | Plan]:
    keys = document.keys() if isinstance(document, dict) else set()
    if "encrypted_data" in keys:
        raise PoolwardenError(f"{name} is encrypted. Give what `tofu show -json` prints for it.")
    if "backend" in keys:
        raise PoolwardenError(
            f"{name} only says where the state is. Give what `terraform state pull` prints."
        )
    if "format_version" in keys:
        if not str(document["format_version"]).startswith(("0.", "1.")):
            raise PoolwardenError(f"{name} has a format_version other than 0.x or 1.x. Upgrade poolwarden.")
        if keys & {"planned_values", "resource_changes", "errored"}:
            return Plan
        if "values" in keys or keys <= {"format_version", "terraform_version"}:
            return ShownState
    elif "version" in keys and keys & {"lineage", "terraform_version"}:
        if document["version"] != 4:
            raise PoolwardenError(f"{name} isn't a state of version 4, as since Terraform 0.12. {_MAKE_ONE}")
        return StateFile
    raise PoolwardenError(f"{name} is neither a Terraform state nor a plan. {_MAKE_ONE}")
