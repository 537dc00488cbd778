"""`init`: the files that a new repository starts with."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bot.actions.workflows import UNFILLED_ACTION, filled_in, starter_workflows
from bot.app.arguments import root_place
from bot.app.checkout import Checkout
from bot.app.schema import schema_text
from bot.app.workflow_files import read_workflows, unfilled_workflows
from bot.core.errors import PoolwardenError
from bot.specs import starter
from bot.specs.loader import YamlSpecs
from bot.specs.worktree import WorkTree


class StarterFile(NamedTuple):
    path: str
    """From the repository's top."""
    text: str
    alternative: str | None = None
    """Another file that does its job already."""


def make_root(path: Path, root: str) -> Checkout:
    folder = root_place(path, root)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PoolwardenError(f"Can't make the folder {folder}: {error.strerror}. Give another.") from None
    return Checkout.find(path, root)


def write_starter_files(
    checkout: Checkout, action: str = UNFILLED_ACTION
) -> Iterator[tuple[StarterFile, bool]]:
    """Yields each file, and whether it was written: one that exists, or has an alternative, is not."""
    for file in list(_starter_files(checkout, action)):
        yield file, not file.alternative and checkout.add(file.path, file.text)


def fill_in_workflows(checkout: Checkout, action: str) -> Iterator[str]:
    """Yields each workflow that had the blank for the action's address. The rest of it is kept."""
    for path, text in read_workflows(WorkTree(checkout.top)).items():
        if (filled := filled_in(text, action)) != text:
            _replace(checkout.top / path, filled.encode(errors="surrogateescape"))
            yield path


def lacks_action(checkout: Checkout) -> bool:
    return bool(unfilled_workflows(WorkTree(checkout.top)))


def _replace(file: Path, content: bytes) -> None:
    """Whole or not at all, since it may hold the user's own edits."""
    try:
        with TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(content)
            shutil.copymode(file, draft)
            draft.replace(file)
    except OSError as error:
        raise PoolwardenError(
            f"Can't write {file}: {error.strerror}. Fix that, and run this again."
        ) from None


def _starter_files(checkout: Checkout, action: str) -> Iterator[StarterFile]:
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
    for path, text in starter_workflows(checkout.root, base_branch, action=action).items():
        yield StarterFile(path, text)
