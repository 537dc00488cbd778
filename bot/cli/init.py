"""`poolwarden init`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bot.cli.options import PathArgument, RootOption, root_place
from bot.cli.output import print_lines
from bot.core.errors import PoolwardenError
from bot.report.phrases import printable
from bot.report.text import Line

if TYPE_CHECKING:
    from bot.cli.checkout import Checkout


class StarterFile(NamedTuple):
    path: str
    """From the repository's top."""
    text: str
    rival: str | None = None
    """Another file that does its job already."""


def init(path: PathArgument = Path(), root: RootOption = "") -> None:
    """Write settings, a policy and GitHub workflows for a new repository. Overwrites nothing."""
    from bot.cli.checkout import Checkout

    _make_folder(root_place(path, root))
    checkout = Checkout.find(path, root)
    for file in list(_starter_files(checkout)):
        shown = printable(os.path.relpath(checkout.top / file.path))
        if file.rival:
            print_lines([Line(f"skipped  {shown}: {printable(file.rival)} takes its place", "yellow")])
        elif checkout.add(file.path, file.text):
            print_lines([Line(f"wrote    {shown}", "green")])
        else:
            print_lines([Line(f"skipped  {shown}: it exists", "yellow")])
    print_lines([Line(""), Line("Next:", "bold"), *(Line(printable(step)) for step in _next_steps(checkout))])


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PoolwardenError(f"Can't make the folder {folder}: {error.strerror}. Give another.") from None


def _starter_files(checkout: "Checkout") -> Iterator[StarterFile]:
    from bot.actions.workflows import starter_workflows
    from bot.cli.schema import schema_text
    from bot.specs import starter
    from bot.specs.loader import YamlSpecs
    from bot.specs.worktree import WorkTree

    tree, inside = WorkTree(checkout.folder), checkout.from_top
    owner = starter.safe_owner(checkout.default_owner())
    other_settings = "poolwarden.yml" if tree.entry("poolwarden.yml") else None
    # The starter policy would clash with, or override, one that the user has.
    policies = [entry.path for entry in tree.under("policies") if entry.path.endswith((".yaml", ".yml"))]
    other_policy = next((path for path in policies if path != "policies/review.yaml"), None)
    yield StarterFile(inside(starter.SETTINGS_FILE), starter.settings_text(owner), other_settings)
    yield StarterFile(inside("policies/review.yaml"), starter.policy_text(), other_policy)
    yield StarterFile(inside("pools/README.md"), starter.POOLS_README)
    yield StarterFile(inside(starter.SCHEMA_FILE), schema_text())
    yield StarterFile(".vscode/settings.json", starter.vscode_settings(checkout.root))
    settings = YamlSpecs().settings(tree)
    base_branch = (settings and settings.base_branch) or checkout.base_branch()
    for path, text in starter_workflows(checkout.root, base_branch).items():
        yield StarterFile(path, text)


def _next_steps(checkout: "Checkout") -> Iterator[str]:
    if (folder := os.path.relpath(checkout.folder)) != ".":
        yield f"  cd {shlex.quote(folder)}"
    yield "  poolwarden import aws --region REGION    # or: import azure --subscription ID"
    yield "  poolwarden plan                          # every pool should be in sync"
    if not checkout.in_git:
        yield f"  Make {checkout.top} a Git repository, and give it a remote named origin."
    elif not checkout.origin:
        yield "  git remote add origin URL"
    yield "  In .github/workflows, fill in the action's address, and set the variables named there."
    yield "  Commit and push, then check access with `poolwarden doctor`."
