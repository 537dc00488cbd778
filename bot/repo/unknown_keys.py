"""Copies the keys that a newer version stored, and this one doesn't know, into the state that replaces it.

The state's dataclasses say which keys are known. An unknown key is copied only to the object that held it.
"""

from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Final, Union, get_args, get_origin, get_type_hints

from bot.core.model.images import ImageHistory
from bot.core.model.merged_changes import MergedChange, MergedChanges
from bot.core.model.state import Intent, Merge, Notices, Record, Report

Json = dict[str, Any]

_IDENTIFIED_BY: Final = {Intent: "started_at", Merge: "number", MergedChange: "commit"}
"""The key that tells an object from a later one in the same place. Each class kept in a list needs one."""


def copy_unknown_keys(old: Json, new: Json) -> None:
    """Both are whole state files, parsed. `new` is changed in place, and has every known key."""
    new |= {key: value for key, value in old.items() if key not in new}
    _copy(Notices, old.get("notices"), new["notices"])
    _copy(dict[str, Report], old.get("reports"), new["reports"])
    _copy(ImageHistory, old.get("images"), new["images"])
    _copy(MergedChanges, old.get("merged"), new["merged"])
    before, after = old["groups"], new["groups"]
    removed = {record["pool"]: record for key, record in before.items() if key not in after}
    for key, record in after.items():
        if key in before and not _is_recreated(before[key], record):
            _copy(Record, before[key], record)
        else:  # When a group is replaced, the pool's intent passes to the successor's record.
            _copy(Intent, removed.get(record["pool"], {}).get("intent"), record.get("intent"))


def _is_recreated(old: Json, new: Json) -> bool:
    """Whether a new group has taken the id of a retired one."""
    return bool(old.get("retired")) and not new.get("retired")


def _copy(kind: Any, old: Any, new: Any) -> None:
    """`kind` is the type hint of both values. Equal values are skipped, which is nearly all of a fleet."""
    if old == new or old is None or new is None:
        return
    container, arguments = get_origin(kind), get_args(kind)
    if container in (Union, UnionType):  # X | None
        _copy(arguments[0], old, new)
    elif container is dict:
        for key in old.keys() & new.keys():
            _copy(arguments[1], old[key], new[key])
    elif container is list and is_dataclass(arguments[0]):
        _copy_items(arguments[0], old, new)
    elif is_dataclass(kind):
        _copy_object(kind, old, new)


def _copy_items(kind: Any, old: list[Json], new: list[Json]) -> None:
    identity = _IDENTIFIED_BY[kind]
    before = {item[identity]: item for item in old}
    for item in new:
        _copy(kind, before.get(item[identity]), item)


def _copy_object(kind: Any, old: Json, new: Json) -> None:
    fields, identity = _fields(kind), _IDENTIFIED_BY.get(kind)
    if identity and old[identity] != new[identity]:
        return
    for key, value in old.items():
        if key in fields:
            _copy(fields[key], value, new.get(key))
        else:
            new[key] = value


@cache
def _fields(kind: Any) -> Mapping[str, Any]:
    return get_type_hints(kind)
