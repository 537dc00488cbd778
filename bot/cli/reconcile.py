"""`poolwarden reconcile`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from bot.cli.github import GitHubOption, Reporter
from bot.cli.options import (
    Format,
    FormatOption,
    PoolOption,
    RepoArgument,
    RootOption,
    clean_root,
    duration,
    statuses,
)
from bot.cli.output import failures_as_results, print_outcome, progress


def reconcile(
    repo: RepoArgument = ".",
    pools: PoolOption = None,
    root: RootOption = "",
    form: FormatOption = Format.TEXT,
    wait: Annotated[
        str,
        typer.Option(metavar="DURATION", help="Keep stepping until nothing is in flight, at most this long."),
    ] = "0",
    poll: Annotated[
        str, typer.Option(metavar="DURATION", help="The pause between steps while waiting.")
    ] = "15s",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and write nothing.")
    ] = False,
    fail_on: Annotated[
        str,
        typer.Option(
            metavar="STATUSES",
            help="Exit 1 if a pool ends in one of these, e.g. blocked,missing.",
            show_default=False,
        ),
    ] = "",
    revert: Annotated[
        list[str] | None, typer.Option(metavar="POOL", help="Undo this pool's drift, whatever onDrift says.")
    ] = None,
    github: GitHubOption = False,
) -> None:
    """Run one pass over the committed base branch: apply changes, propose drift, write names back."""
    from bot.cli.adapters import Adapters, SystemClock, reconciler
    from bot.engine.wiring import Options
    from bot.repo.remote import resolve_remote

    reporter = Reporter("reconcile --dry-run" if dry_run else "reconcile", root, github)
    with failures_as_results(form), reporter.failures(), stop_signals() as stop, progress() as shown:
        fatal = statuses(fail_on)
        options = Options(
            pools=frozenset([*pools, *(revert or ())] if pools else ()),
            revert=frozenset(revert or ()),
            wait=duration(wait, "--wait"),
            poll=duration(poll, "--poll", zero=False),
            dry_run=dry_run,
            stopping=stop.is_set,
        )
        with reconciler(Adapters(SystemClock(stop)), resolve_remote(repo), clean_root(root)) as run_pass:
            outcome = run_pass(options, shown)
    print_outcome(outcome, form)
    reporter.report(outcome)
    raise typer.Exit(1 if outcome.failed or any(outcome.counts[status] for status in fatal) else 0)


@contextmanager
def stop_signals() -> Iterator[threading.Event]:
    """The first SIGINT or SIGTERM lets the step in hand finish and the lease be freed. A second one kills."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
