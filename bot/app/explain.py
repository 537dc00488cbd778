"""`explain`: where each of a pool's values comes from, offline."""

from pathlib import Path

from bot.app.validate import working_tree
from bot.core.model.explanation import Explanation


def run_explain(pool: str, path: Path, root: str) -> Explanation:
    from bot.specs.loader import YamlSpecs

    return YamlSpecs().explain(working_tree(path, root), pool)
