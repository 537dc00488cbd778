"""The port for reading and editing spec files, which knows nothing of Git."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from bot.core.model.catalog import Catalog, Settings
from bot.core.values import Value


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """Relative to the root, with forward slashes."""
    size: int
    regular: bool = True
    """False for a symbolic link, a submodule or a device. These are never followed."""
    digest: str | None = None
    """Equal digests mean equal contents, so what was parsed once can be reused."""


class Tree(Protocol):
    """The files of one root, in a commit or a working tree."""

    def under(self, directory: str) -> Sequence[Entry]:
        """Every entry at any depth, sorted. A directory that is itself a link gives that one entry."""

    def entry(self, path: str) -> Entry | None:
        """None if it is absent, or if the way to it leaves the root or crosses a link."""

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        """Raises PoolwardenError if one can't be read."""


class Specs(Protocol):
    def load(self, tree: Tree) -> Catalog:
        """Never raises for bad input: that goes in Catalog.problems."""

    def settings(self, tree: Tree) -> Settings | None:
        """The settings file alone; None if it is broken."""

    def edit(self, path: str, content: bytes, edits: Mapping[str, Mapping[str, Value]]) -> bytes:
        """Set fields (those of core.model.fields, cloudName included) of the pools that `edits` names.

        Raises EditError rather than change anything else or leave a pool invalid.
        It knows nothing of what the pools inherit: `editor_for` gives one that does.
        """


class SpecEditor(Protocol):
    def edit(self, path: str, content: bytes, edits: Mapping[str, Mapping[str, Value]]) -> bytes:
        """As `Specs.edit`. A value that a pool inherits gets an override in the pool's own document."""


@runtime_checkable
class HasEditor(Protocol):
    def editor(self, tree: Tree) -> SpecEditor:
        """For the files of this tree, whose Defaults are read at the first edit."""


def editor_for(specs: Specs, tree: Tree) -> SpecEditor:
    return specs.editor(tree) if isinstance(specs, HasEditor) else specs
