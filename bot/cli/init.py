"""`poolwarden init`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import PathArgument, RootOption
from bot.cli.output import print_lines
from bot.report.phrases import printable
from bot.report.text import Line

if TYPE_CHECKING:
    from bot.app.checkout import Checkout


def init(
    path: PathArgument = Path(),
    root: RootOption = "",
    action: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO@SHA",
            help="The commit of poolwarden that the workflows run. Also fills in those of an earlier run.",
        ),
    ] = None,
) -> None:
    """Write settings, a policy and GitHub workflows for a new repository. Overwrites nothing of yours."""
    from bot.actions.workflows import UNFILLED_ACTION, pinned_action
    from bot.app.init import fill_in_workflows, make_root, write_starter_files

    address = UNFILLED_ACTION if action is None else pinned_action(action)
    checkout = make_root(path, root)
    filled = list(fill_in_workflows(checkout, address)) if action else []
    for each in filled:
        print_lines([Line(f"updated  {_shown(checkout, each)}: filled in the action's address", "green")])
    for file, written in write_starter_files(checkout, address):
        shown = _shown(checkout, file.path)
        if file.alternative:
            print_lines([Line(f"skipped  {shown}: {printable(file.alternative)} takes its place", "yellow")])
        elif written:
            print_lines([Line(f"wrote    {shown}", "green")])
        elif file.path not in filled:
            kept = ", and keeps the address that it has" if action and address in file.text else ""
            print_lines([Line(f"skipped  {shown}: it exists{kept}", "yellow")])
    print_lines([Line(""), Line("Next:", "bold"), *(Line(printable(step)) for step in _next_steps(checkout))])


def _shown(checkout: "Checkout", path: str) -> str:
    return printable(os.path.relpath(checkout.top / path))


def _next_steps(checkout: "Checkout") -> Iterator[str]:
    from bot.app.init import lacks_action

    if (folder := os.path.relpath(checkout.folder)) != ".":
        yield f"  cd {shlex.quote(folder)}"
    yield "  poolwarden import aws --region REGION    # or: import azure --subscription ID"
    yield "  poolwarden plan                          # every pool should be in sync"
    if not checkout.in_git:
        yield f"  Make {checkout.top} a Git repository, and give it a remote named origin."
    elif not checkout.origin:
        yield "  git remote add origin URL"
    if lacks_action(checkout):
        yield "  poolwarden init --action OWNER/REPO@SHA  # where the workflows find poolwarden"
    yield "  Set the variables and secrets that .github/workflows names, for the clouds that you use."
    yield "  Commit and push, then check access with `poolwarden doctor`."
