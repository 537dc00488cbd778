"""`poolwarden validate`."""

from pathlib import Path

import typer

from bot.cli.options import Format, FormatOption, PathArgument, RootOption, root_folder
from bot.cli.output import failures_as_results, print_lines, print_outcome
from bot.core.outcome import Outcome
from bot.core.roster import counted
from bot.report.markdown import prose
from bot.report.phrases import printable
from bot.report.text import Line


def validate(path: PathArgument = Path(), root: RootOption = "", form: FormatOption = Format.TEXT) -> None:
    """Check the specs, policies and settings of a working tree, offline."""
    from bot.specs.loader import YamlSpecs
    from bot.specs.worktree import WorkTree

    with failures_as_results(form):
        catalog = YamlSpecs().load(WorkTree(root_folder(path, root)))
    problems = catalog.problems
    verdict = f"{counted(len(catalog.pools), 'valid pool')}, {counted(len(problems), 'error')}."
    if form is Format.JSON:
        print_outcome(Outcome(errors=problems), form)
    elif form is Format.MARKDOWN:
        print("\n".join([f"**{verdict}**\n", *(f"- {prose(str(problem))}" for problem in problems)]).strip())
    else:
        print_lines(
            [*(Line(printable(f"error: {problem}"), "red") for problem in problems), Line(verdict, "bold")]
        )
    raise typer.Exit(1 if problems else 0)
