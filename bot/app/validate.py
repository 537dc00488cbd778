"""`validate`: the files of a working tree, checked offline."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.app.arguments import root_folder
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Problem
from bot.core.ports.specs import Tree


@dataclass(frozen=True, slots=True)
class Validation:
    pools: tuple[str, ...]
    """The names of the valid pools, sorted."""
    errors: tuple[Problem, ...]

    @property
    def failed(self) -> bool:
        return bool(self.errors)


def run_validate(path: Path, root: str) -> Validation:
    from bot.specs.loader import YamlSpecs

    catalog = YamlSpecs().load(working_tree(path, root))
    return Validation(tuple(pool.name for pool in catalog.pools), (*catalog.warnings, *catalog.problems))


def working_tree(path: Path, root: str) -> Tree:
    from bot.app.checkout import Checkout
    from bot.app.working_specs import WorkingSpecs
    from bot.specs.worktree import WorkTree

    tree: Tree = WorkTree(root_folder(path, root))
    with suppress(PoolwardenError):  # Checking files needs no Git.
        tree = WorkingSpecs(Checkout.find(path, root)).tree
    return tree
