"""poolwarden from Python: its commands as functions. docs/python.md is its manual.

Each runs the same code as the command of its name, but prints nothing and installs no signal handler.
"""

import logging
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Final

from bot.app.arguments import duration, selector
from bot.app.explain import run_explain
from bot.app.failures import system_failures
from bot.app.validate import Validation, run_validate
from bot.core.errors import AccessDenied, PoolwardenError, StateUnreadable, TemporaryError
from bot.core.history.events import Event, EventKind, History
from bot.core.model.author import Author
from bot.core.model.catalog import Problem
from bot.core.model.explanation import ExplainedValue, Explanation
from bot.core.model.labels import MAX_LABELS
from bot.core.model.manual_holds import ManualHold
from bot.core.model.outcome import Change, Forecast, Outcome, PoolOutcome, Status, Unmanaged, UnmanagedGroup
from bot.core.model.policy import Action
from bot.core.model.pool import Location, Provider, Source
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.state import Origin, ReportedPull
from bot.core.ports.wording import Progress
from bot.core.status.hold_outcome import HoldChange, HoldOutcome
from bot.core.status.standing import PoolStanding, RecordedChange, Standing
from bot.engine.wiring import NoProgress
from bot.specs.limits import MAX_POOLS

__all__ = [
    "AccessDenied",
    "Action",
    "Author",
    "Change",
    "Event",
    "EventKind",
    "ExplainedValue",
    "Explanation",
    "Forecast",
    "History",
    "HoldChange",
    "HoldOutcome",
    "Location",
    "ManualHold",
    "Origin",
    "Outcome",
    "PoolOutcome",
    "PoolStanding",
    "PoolwardenError",
    "Problem",
    "Progress",
    "ProposalLink",
    "ProposalStatus",
    "Provider",
    "RecordedChange",
    "ReportedPull",
    "Source",
    "Standing",
    "StateUnreadable",
    "Status",
    "TemporaryError",
    "Unmanaged",
    "UnmanagedGroup",
    "Validation",
    "explain",
    "history",
    "hold",
    "plan",
    "reconcile",
    "release",
    "status",
    "validate",
]

_LONGEST_TEXT: Final = 4096
_LONGEST_DURATION: Final = timedelta(days=365)

# Without a handler, these libraries print their warnings in a program that has set up no logging.
for _library in ("azure", "git", "kubernetes"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def validate(path: str | os.PathLike[str] = ".", *, root: str | os.PathLike[str] = "") -> Validation:
    """Check the specs, policies and settings of a working tree, offline.

    What is wrong in a file is in the result. Raises PoolwardenError for a bad argument.
    """
    with system_failures():
        return run_validate(Path(_path(path, "path")), _path(root, "root"))


def explain(
    pool: str, path: str | os.PathLike[str] = ".", *, root: str | os.PathLike[str] = ""
) -> Explanation:
    """A pool's stage and values, inherited ones too, with the file and line of each. Offline.

    Why a pool is in error is in the result. Raises PoolwardenError for a bad argument, or an unknown pool.
    """
    with system_failures():
        return run_explain(_text(pool, "pool"), Path(_path(path, "path")), _path(root, "root"))


def plan(
    path: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    changed_since: str | None = None,
    unmanaged: bool = False,
    progress: Progress | None = None,
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> Outcome:
    """Compare a working tree with the cloud, and forecast each change. Changes neither.

    What goes wrong with a file or a pool is in the result. Raises PoolwardenError for a bad argument, or
    if the repository can't be read.
    """
    from bot.app.plan import run_plan

    _flag(unmanaged, "unmanaged")
    with system_failures():
        return run_plan(
            Path(_path(path, "path")),
            _path(root, "root"),
            pools=_selection(pools),
            select=_selector(select),
            changed_since=None if changed_since is None else _text(changed_since, "changed_since"),
            unmanaged=unmanaged,
            progress=_progress(progress),
        )


def reconcile(
    repo: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    revert: str | Iterable[str] | None = None,
    wait: str | float | timedelta = 0,
    poll: str | float | timedelta = 15,
    dry_run: bool = False,
    stop: threading.Event | None = None,
    progress: Progress | None = None,
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> Outcome:
    """Run one pass over the committed base branch of a URL, a bare repository or a clone's origin.

    What goes wrong with a file, a pool or a write is in the result. Raises PoolwardenError for a bad
    argument, or if the repository can't be read.
    """
    from bot.app.reconcile import run_reconcile

    _flag(dry_run, "dry_run")
    if not isinstance(stop, threading.Event | None):
        raise _wrong_type("stop", stop, "a threading.Event")
    with system_failures():
        return run_reconcile(
            _repo(repo),
            _path(root, "root"),
            pools=_selection(pools),
            select=_selector(select),
            revert=_names(revert, "revert"),
            wait=_seconds(wait, "wait", zero=True),
            poll=_seconds(poll, "poll", zero=False),
            dry_run=dry_run,
            stop=stop or threading.Event(),
            progress=_progress(progress),
        ).outcome


def hold(
    repo: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    all_pools: bool = False,
    duration: str | float | timedelta,
    reason: str = "",
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> HoldOutcome:
    """Keep the bot off `pools`, or off all pools, for a time. Needs only Git.

    Raises PoolwardenError for a bad argument, or if the hold can't be pushed.
    """
    from bot.app.adapters import SystemClock
    from bot.app.holds import run_hold

    labels = _selector(select)
    with system_failures():
        return run_hold(
            _repo(repo),
            _path(root, "root"),
            pools=_either(pools, all_pools, labels),
            select=labels,
            every=all_pools,
            seconds=_seconds(duration, "duration", zero=False),
            reason=_text(reason, "reason"),
            clock=SystemClock(),
        )


def release(
    repo: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    all_pools: bool = False,
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> HoldOutcome:
    """End the holds on `pools`, or every hold. Needs only Git.

    Raises PoolwardenError for a bad argument, or if the release can't be pushed.
    """
    from bot.app.adapters import SystemClock
    from bot.app.holds import run_release

    labels = _selector(select)
    with system_failures():
        chosen = _either(pools, all_pools, labels)
        return run_release(
            _repo(repo),
            _path(root, "root"),
            pools=chosen,
            every=all_pools,
            clock=SystemClock(),
            select=labels,
        )


def status(
    repo: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> Standing:
    """Where each pool stands, as last recorded. Needs only Git.

    A broken spec is in the result. Raises PoolwardenError for a bad argument, or if Git can't be read.
    """
    from bot.app.adapters import SystemClock
    from bot.app.status import run_status

    with system_failures():
        return run_status(
            _repo(repo),
            _path(root, "root"),
            pools=_selection(pools),
            select=_selector(select),
            clock=SystemClock(),
        )


def history(
    repo: str | os.PathLike[str] = ".",
    *,
    root: str | os.PathLike[str] = "",
    pools: str | Iterable[str] | None = None,
    since: str | float | timedelta = "7d",
    select: str | Iterable[str] | Mapping[str, str] | None = None,
) -> History:
    """What has happened within that time. Needs only Git.

    Raises PoolwardenError for a bad argument, or if Git can't be read.
    """
    from bot.app.adapters import SystemClock
    from bot.app.history import run_history

    with system_failures():
        return run_history(
            _repo(repo),
            _path(root, "root"),
            pools=_selection(pools),
            select=_selector(select),
            seconds=_seconds(since, "since", zero=False),
            clock=SystemClock(),
        )


def _wrong_type(name: str, value: object, wanted: str) -> PoolwardenError:
    """It leaves the value out, since a URL may hold a token."""
    return PoolwardenError(f"{name} can't be of type {type(value).__name__}. Give {wanted}.")


def _text(value: object, name: str, wanted: str = "a string") -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, value, wanted)
    if len(value) > _LONGEST_TEXT:
        raise PoolwardenError(f"{name} has more than {_LONGEST_TEXT:,} characters. Give a shorter one.")
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(value):
            return value
    raise PoolwardenError(f"{name} holds a NUL, or a character that this system can't encode. Remove it.")


def _path(value: object, name: str) -> str:
    return _text(os.fspath(value) if isinstance(value, os.PathLike) else value, name, "a string or a Path")


def _repo(value: object) -> str:
    """Git would take a relative path with a colon for a host."""
    remote = _path(value, "repo")
    return remote if isinstance(value, str) else str(Path(remote).absolute())


def _flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(name, value, "True or False")
    return value


def _either(pools: object, all_pools: object, select: Mapping[str, str]) -> frozenset[str]:
    if select:
        if _flag(all_pools, "all_pools"):
            raise PoolwardenError("Give either select or all_pools=True, not both.")
        return _selection(pools)
    names = _names(pools, "pools")
    if bool(names) == _flag(all_pools, "all_pools") or (all_pools and pools is not None):
        raise PoolwardenError("Give either at least one pool in pools, or all_pools=True.")
    return names


def _names(value: object, name: str) -> frozenset[str]:
    if value is None:
        return frozenset()
    if not isinstance(value, Iterable):
        raise _wrong_type(name, value, "a pool's name, or an iterable of names")
    names = [value] if isinstance(value, str) else list(islice(value, MAX_POOLS + 1))
    if len(names) > MAX_POOLS:
        raise PoolwardenError(f"{name} has more than {MAX_POOLS:,} names. Give fewer.")
    return frozenset(_text(each, f"A name in {name}") for each in names)


def _selection(pools: object) -> frozenset[str]:
    """To a pass no names means every pool, which a filter that matched nothing must not ask for."""
    names = _names(pools, "pools")
    if pools is not None and not names:
        raise PoolwardenError("pools is empty. Name at least one pool, or give None for all of them.")
    return names


def _selector(value: object) -> dict[str, str]:
    """As with `pools`, one that came out empty must not ask for every pool."""
    if value is None:
        return {}
    if not isinstance(value, Iterable):
        raise _wrong_type("select", value, 'a string such as "env=prod", an iterable of them, or a mapping')
    items = [value] if isinstance(value, str) else list(islice(value, MAX_LABELS + 1))
    if not 0 < len(items) <= MAX_LABELS:
        raise PoolwardenError(f"select must have 1 to {MAX_LABELS} labels. Give None for every pool.")
    terms = [_text(each, "A label in select") for each in items]
    if isinstance(value, Mapping):
        terms = [f"{key}={_text(value[key], 'A value in select')}" for key in terms]
    return selector(terms, "select")


def _seconds(value: object, name: str, *, zero: bool) -> float:
    if isinstance(value, str):
        value = duration(_text(value, name), name)
    elif isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _wrong_type(name, value, 'seconds, a timedelta, or a string such as "30m"')
    if not 0 <= value <= _LONGEST_DURATION.total_seconds() or not (value or zero):
        least = "at least 0" if zero else "more than 0"
        raise PoolwardenError(f"{name} must be {least}, and at most {_LONGEST_DURATION.days} days.")
    return float(value)


def _progress(progress: Progress | None) -> Progress:
    if progress is None:
        return NoProgress()
    if not all(callable(getattr(progress, method, None)) for method in ("phase", "did", "waiting")):
        raise _wrong_type("progress", progress, "an object with the methods phase, did and waiting")
    return progress
