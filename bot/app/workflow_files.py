"""A repository's GitHub workflows, and which of them still have a blank that `init` left."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Final

from bot.actions.workflows import unfilled_line
from bot.app.adapters import SystemClock, open_repository
from bot.app.checkout import Checkout
from bot.core.errors import PoolwardenError
from bot.core.ports.specs import Tree
from bot.repo.remote import is_url, resolve_remote
from bot.specs.worktree import WorkTree

FOLDER: Final = ".github/workflows"
MAX_BYTES: Final = 1024 * 1024


def read_workflows(top: Tree) -> dict[str, str]:
    """By path. GitHub doesn't look in subfolders."""
    paths = [
        entry.path
        for entry in top.under(FOLDER)
        if entry.regular
        and entry.size <= MAX_BYTES
        and entry.path.rpartition("/")[0] == FOLDER
        and entry.path.endswith((".yml", ".yaml"))
    ]
    return {path: content.decode(errors="surrogateescape") for path, content in top.read(paths).items()}


def unfilled_workflows(top: Tree) -> list[str]:
    """Each as file:line."""
    return [f"{path}:{line}" for path, text in read_workflows(top).items() if (line := unfilled_line(text))]


def workflow_problems(target: str) -> Iterator[str]:
    """For `doctor`. `target` is a working tree, or a remote, whose default branch is read."""
    path, places = Path(target), []
    if is_url(target) or ((path / "HEAD").is_file() and (path / "objects").is_dir()):
        remote, _ = resolve_remote(target)
        # The check of Git has failed already, and said why, if the remote can't be read.
        with suppress(PoolwardenError), closing(open_repository(remote, "", SystemClock())) as repository:
            places = unfilled_workflows(repository.fetch().tree)
    else:
        try:
            places = unfilled_workflows(WorkTree(Checkout.find(path, "").top))
        except PoolwardenError as error:
            yield str(error)
    for place in places:
        yield (
            f"{place}: FILL-IN is left, so the workflow can't run. Run `poolwarden init --action "
            "OWNER/REPO@SHA`, or delete the file if you don't use GitHub Actions."
        )
