"""Checks of the arguments that `bot.api` is given, which no type checker may have seen."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Final

from bot.app.arguments import duration, selector
from bot.core.errors import PoolwardenError
from bot.core.model.labels import MAX_LABELS
from bot.core.ports.wording import Progress
from bot.engine.wiring import NoProgress
from bot.specs.limits import MAX_POOLS

_LONGEST_TEXT: Final = 4096
_LONGEST_DURATION: Final = timedelta(days=365)


def wrong_type(name: str, value: object, wanted: str) -> PoolwardenError:
    """It leaves the value out, since a URL may hold a token."""
    return PoolwardenError(f"{name} can't be of type {type(value).__name__}. Give {wanted}.")


def text_argument(value: object, name: str, wanted: str = "a string") -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, wanted)
    if len(value) > _LONGEST_TEXT:
        raise PoolwardenError(f"{name} has more than {_LONGEST_TEXT:,} characters. Give a shorter one.")
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(value):
            return value
    raise PoolwardenError(f"{name} holds a NUL, or a character that this system can't encode. Remove it.")


def path_argument(value: object, name: str) -> str:
    return text_argument(
        os.fspath(value) if isinstance(value, os.PathLike) else value, name, "a string or a Path"
    )


def repo_argument(value: object) -> str:
    """Git would take a relative path with a colon for a host."""
    remote = path_argument(value, "repo")
    return remote if isinstance(value, str) else str(Path(remote).absolute())


def flag_argument(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(name, value, "True or False")
    return value


def either_argument(pools: object, all_pools: object, select: Mapping[str, str]) -> frozenset[str]:
    if select:
        if flag_argument(all_pools, "all_pools"):
            raise PoolwardenError("Give either select or all_pools=True, not both.")
        return selection_argument(pools)
    names = names_argument(pools, "pools")
    if bool(names) == flag_argument(all_pools, "all_pools") or (all_pools and pools is not None):
        raise PoolwardenError("Give either at least one pool in pools, or all_pools=True.")
    return names


def names_argument(value: object, name: str) -> frozenset[str]:
    if value is None:
        return frozenset()
    if not isinstance(value, Iterable):
        raise wrong_type(name, value, "a pool's name, or an iterable of names")
    names = [value] if isinstance(value, str) else list(islice(value, MAX_POOLS + 1))
    if len(names) > MAX_POOLS:
        raise PoolwardenError(f"{name} has more than {MAX_POOLS:,} names. Give fewer.")
    return frozenset(text_argument(each, f"A name in {name}") for each in names)


def selection_argument(pools: object) -> frozenset[str]:
    """To a pass no names means every pool, which a filter that matched nothing must not ask for."""
    names = names_argument(pools, "pools")
    if pools is not None and not names:
        raise PoolwardenError("pools is empty. Name at least one pool, or give None for all of them.")
    return names


def selector_argument(value: object) -> dict[str, str]:
    """As with `pools`, one that came out empty must not ask for every pool."""
    if value is None:
        return {}
    if not isinstance(value, Iterable):
        raise wrong_type("select", value, 'a string such as "env=prod", an iterable of them, or a mapping')
    items = [value] if isinstance(value, str) else list(islice(value, MAX_LABELS + 1))
    if not 0 < len(items) <= MAX_LABELS:
        raise PoolwardenError(f"select must have 1 to {MAX_LABELS} labels. Give None for every pool.")
    terms = [text_argument(each, "A label in select") for each in items]
    if isinstance(value, Mapping):
        terms = [f"{key}={text_argument(value[key], 'A value in select')}" for key in terms]
    return selector(terms, "select")


def seconds_argument(value: object, name: str, *, zero: bool) -> float:
    if isinstance(value, str):
        value = duration(text_argument(value, name), name)
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise wrong_type(name, value, 'seconds, a timedelta, or a string such as "30m"')
    if not 0 <= value <= _LONGEST_DURATION.total_seconds() or not (value or zero):
        least = "at least 0" if zero else "more than 0"
        raise PoolwardenError(f"{name} must be {least}, and at most {_LONGEST_DURATION.days} days.")
    return float(value)


def progress_argument(progress: Progress | None) -> Progress:
    if progress is None:
        return NoProgress()
    if not all(callable(getattr(progress, method, None)) for method in ("phase", "did", "waiting")):
        raise wrong_type("progress", progress, "an object with the methods phase, did and waiting")
    return progress
