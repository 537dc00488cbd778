"""`poolwarden plan`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import (
    Format,
    FormatOption,
    PathArgument,
    PoolOption,
    RootOption,
    clean_root,
    root_folder,
)
from bot.cli.output import failures_as_results, print_outcome, progress
from bot.core.outcome import Outcome, Status
from bot.core.ports.wording import Progress
from bot.core.state import State

if TYPE_CHECKING:
    from bot.cli.adapters import Adapters


def plan(
    path: PathArgument = Path(),
    pools: PoolOption = None,
    root: RootOption = "",
    form: FormatOption = Format.TEXT,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit 2 if anything differs.")
    ] = False,
) -> None:
    """Compare a working tree with the cloud, and say what would happen. Writes nothing."""
    from bot.cli.adapters import Adapters, SystemClock

    with failures_as_results(form), progress() as shown:
        outcome = plan_tree(Adapters(SystemClock()), path, root, frozenset(pools or ()), shown)
    print_outcome(outcome, form)
    differs = outcome.counts[Status.SYNCED] < len(outcome.pools)
    raise typer.Exit(1 if outcome.failed else 2 if detailed_exitcode and differs else 0)


def plan_tree(adapters: "Adapters", path: Path, root: str, pools: frozenset[str], shown: Progress) -> Outcome:
    from bot.cli.adapters import open_repository
    from bot.engine import plan as engine
    from bot.engine.wiring import Options
    from bot.repo.remote import locate_clone
    from bot.specs.worktree import WorkTree

    folder = root_folder(path, root)
    origin, prefix = locate_clone(folder)
    state, owner = State(), folder.resolve().name
    if origin:
        shown.phase("Reading the state")
        with closing(open_repository(origin, clean_root(prefix), adapters.clock)) as repository:
            state, owner = repository.read_state(), repository.default_owner
    return engine.plan(adapters.ports(shown), WorkTree(folder), state, owner, Options(pools))
