"""`poolwarden doctor`."""

from collections import Counter
from typing import Annotated

import typer

from bot.cli.options import RootOption
from bot.cli.output import print_lines
from bot.report.phrases import printable
from bot.report.text import Line


def doctor(
    target: Annotated[
        str,
        typer.Argument(
            metavar="PATH|REPO", help="A working tree, a URL or a bare repository.", show_default=False
        ),
    ] = ".",
    root: RootOption = "",
) -> None:
    """Check the specs and the access to Git, the forge, clouds, clusters and gates. Writes nothing."""
    from bot.app.checks import CheckStatus, run_checks

    styles = {CheckStatus.OK: "green", CheckStatus.FAILED: "red", CheckStatus.UNCHECKED: "yellow"}
    tally: Counter[CheckStatus] = Counter()
    for status, subject, text in run_checks(target, root):
        tally[status] += 1
        print_lines([Line(printable(f"{status:9}  {subject}: {text}"), styles[status])])
    print_lines([Line(", ".join(f"{tally[each]} {each.lower()}" for each in CheckStatus) + ".", "bold")])
    raise typer.Exit(1 if tally[CheckStatus.FAILED] else 0)
