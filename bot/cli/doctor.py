"""`poolwarden doctor`."""

import itertools
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import RootOption, remote_and_root
from bot.cli.output import print_lines
from bot.report.phrases import printable
from bot.report.text import Line

if TYPE_CHECKING:
    from bot.cli.checkup import Checkup


def doctor(
    target: Annotated[
        str,
        typer.Argument(
            metavar="PATH|REPO", help="A working tree, a URL or a bare repository.", show_default=False
        ),
    ] = ".",
    root: RootOption = "",
) -> None:
    """Check the specs and the access to Git, the forge, the clouds and the clusters. Writes nothing."""
    from bot.cli.checkup import Verdict

    checkup, remote, root = _prepare(target, root)
    styles = {Verdict.OK: "green", Verdict.FAILED: "red", Verdict.UNCHECKED: "yellow"}
    tally: Counter[Verdict] = Counter()
    for verdict, subject, text in itertools.chain(
        checkup.git(remote, root),
        checkup.specs(),
        checkup.forge(remote),
        checkup.clouds(),
        checkup.clusters(),
    ):
        tally[verdict] += 1
        print_lines([Line(printable(f"{verdict:9}  {subject}: {text}"), styles[verdict])])
    print_lines([Line(", ".join(f"{tally[each]} {each.lower()}" for each in Verdict) + ".", "bold")])
    raise typer.Exit(1 if tally[Verdict.FAILED] else 0)


def _prepare(target: str, root: str) -> "tuple[Checkup, str | None, str]":
    """Also the remote, and the root within it."""
    from bot.cli.adapters import Adapters, SystemClock
    from bot.cli.checkout import Checkout
    from bot.cli.checkup import Checkup
    from bot.repo.remote import is_url
    from bot.specs.worktree import WorkTree

    adapters, path = Adapters(SystemClock()), Path(target)
    if is_url(target) or ((path / "HEAD").is_file() and (path / "objects").is_dir()):
        return Checkup(adapters, None), *remote_and_root(target, root)
    checkout = Checkout.find(path, root)
    catalog = adapters.specs.load(WorkTree(checkout.folder))
    return Checkup(adapters, catalog, checkout.default_owner()), checkout.origin, checkout.root
