"""poolwarden from Python: its commands as functions. docs/python.md is its manual.

Each runs the same code as the command of its name, but prints nothing and installs no signal handler.
"""

import logging
import os
import threading
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path

from bot.app.api_arguments import (
    either_argument,
    flag_argument,
    names_argument,
    path_argument,
    progress_argument,
    repo_argument,
    seconds_argument,
    selection_argument,
    selector_argument,
    text_argument,
    wrong_type,
)
from bot.app.explain import run_explain
from bot.app.failures import system_failures
from bot.app.validate import Validation, run_validate
from bot.core.errors import AccessDenied, PoolwardenError, StateUnreadable, TemporaryError
from bot.core.history.events import Event, EventKind, History
from bot.core.model.author import Author
from bot.core.model.catalog import Problem
from bot.core.model.explanation import ExplainedValue, Explanation
from bot.core.model.images import ImageStanding, KnownImage, NewerImage
from bot.core.model.manual_holds import ManualHold
from bot.core.model.merged_changes import PartStatus
from bot.core.model.outcome import Change, Forecast, Outcome, PoolOutcome, Status, Unmanaged, UnmanagedGroup
from bot.core.model.policy import Action
from bot.core.model.pool import Location, Provider, Source
from bot.core.model.proposal import ProposalLink, ProposalStatus
from bot.core.model.stage_progress import ChangeProgress, StageProgress, StageStatus
from bot.core.model.stages import Stage
from bot.core.model.state import Origin, ReportedPull
from bot.core.ports.wording import Progress
from bot.core.stages.approving import ApprovalOutcome
from bot.core.status.hold_outcome import HoldChange, HoldOutcome
from bot.core.status.standing import PoolStanding, RecordedChange, Standing

__all__ = [
    "AccessDenied",
    "Action",
    "ApprovalOutcome",
    "Author",
    "Change",
    "ChangeProgress",
    "Event",
    "EventKind",
    "ExplainedValue",
    "Explanation",
    "Forecast",
    "History",
    "HoldChange",
    "HoldOutcome",
    "ImageStanding",
    "KnownImage",
    "Location",
    "ManualHold",
    "NewerImage",
    "Origin",
    "Outcome",
    "PartStatus",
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
    "Stage",
    "StageProgress",
    "StageStatus",
    "Standing",
    "StateUnreadable",
    "Status",
    "TemporaryError",
    "Unmanaged",
    "UnmanagedGroup",
    "Validation",
    "approve",
    "explain",
    "history",
    "hold",
    "plan",
    "reconcile",
    "release",
    "status",
    "validate",
]


# Without a handler, these libraries print their warnings in a program that has set up no logging.
for _library in ("azure", "git", "kubernetes"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def validate(path: str | os.PathLike[str] = ".", *, root: str | os.PathLike[str] = "") -> Validation:
    """Check the specs, policies and settings of a working tree, offline.

    What is wrong in a file is in the result. Raises PoolwardenError for a bad argument.
    """
    with system_failures():
        return run_validate(Path(path_argument(path, "path")), path_argument(root, "root"))


def explain(
    pool: str, path: str | os.PathLike[str] = ".", *, root: str | os.PathLike[str] = ""
) -> Explanation:
    """A pool's stage and values, inherited ones too, with the file and line of each. Offline.

    Why a pool is in error is in the result. Raises PoolwardenError for a bad argument, or an unknown pool.
    """
    with system_failures():
        return run_explain(
            text_argument(pool, "pool"), Path(path_argument(path, "path")), path_argument(root, "root")
        )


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

    flag_argument(unmanaged, "unmanaged")
    with system_failures():
        return run_plan(
            Path(path_argument(path, "path")),
            path_argument(root, "root"),
            pools=selection_argument(pools),
            select=selector_argument(select),
            changed_since=None if changed_since is None else text_argument(changed_since, "changed_since"),
            unmanaged=unmanaged,
            progress=progress_argument(progress),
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

    flag_argument(dry_run, "dry_run")
    if not isinstance(stop, threading.Event | None):
        raise wrong_type("stop", stop, "a threading.Event")
    with system_failures():
        return run_reconcile(
            repo_argument(repo),
            path_argument(root, "root"),
            pools=selection_argument(pools),
            select=selector_argument(select),
            revert=names_argument(revert, "revert"),
            wait=seconds_argument(wait, "wait", zero=True),
            poll=seconds_argument(poll, "poll", zero=False),
            dry_run=dry_run,
            stop=stop or threading.Event(),
            progress=progress_argument(progress),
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

    labels = selector_argument(select)
    with system_failures():
        return run_hold(
            repo_argument(repo),
            path_argument(root, "root"),
            pools=either_argument(pools, all_pools, labels),
            select=labels,
            every=all_pools,
            seconds=seconds_argument(duration, "duration", zero=False),
            reason=text_argument(reason, "reason"),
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

    labels = selector_argument(select)
    with system_failures():
        chosen = either_argument(pools, all_pools, labels)
        return run_release(
            repo_argument(repo),
            path_argument(root, "root"),
            pools=chosen,
            every=all_pools,
            clock=SystemClock(),
            select=labels,
        )


def approve(
    repo: str | os.PathLike[str] = ".", *, root: str | os.PathLike[str] = "", stage: str, commit: str = ""
) -> ApprovalOutcome:
    """Let the change that now waits at a stage go on. `commit` picks one of several. Needs only Git.

    Raises PoolwardenError for a bad argument, unless exactly one change waits, or if the push fails.
    """
    from bot.app.adapters import SystemClock
    from bot.app.approve import run_approve

    with system_failures():
        return run_approve(
            repo_argument(repo),
            path_argument(root, "root"),
            stage=text_argument(stage, "stage"),
            commit=text_argument(commit, "commit"),
            clock=SystemClock(),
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
            repo_argument(repo),
            path_argument(root, "root"),
            pools=selection_argument(pools),
            select=selector_argument(select),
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
            repo_argument(repo),
            path_argument(root, "root"),
            pools=selection_argument(pools),
            select=selector_argument(select),
            seconds=seconds_argument(since, "since", zero=False),
            clock=SystemClock(),
        )
