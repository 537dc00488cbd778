from tests.support.commands import run
from tests.support.importing import imported, tree

__all__ = ["imported", "run", "tree"]
