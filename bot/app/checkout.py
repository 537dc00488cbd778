"""A root in the user's working tree, and the clone around it. Files are added and never replaced."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from bot.app.arguments import clean_root, root_folder
from bot.core.errors import PoolwardenError
from bot.repo.process import run_git
from bot.repo.remote import locate_clone


@dataclass(frozen=True, slots=True)
class Checkout:
    top: Path
    """The clone's top, or outside Git the path that the user gave."""
    root: str
    origin: str | None
    in_git: bool

    @classmethod
    def find(cls, path: Path, root: str) -> Self:
        folder = root_folder(path, root).resolve()
        origin, prefix = locate_clone(folder)
        if not (prefix or (folder / ".git").exists()):
            return cls(path.resolve(), clean_root(root), None, in_git=False)
        top = [folder, *folder.parents][len(PurePosixPath(prefix).parts)]
        return cls(top, prefix, origin, in_git=True)

    @property
    def folder(self) -> Path:
        return self.top / self.root

    def default_owner(self) -> str:
        """As `reconcile` has it. A clone with no origin is taken to be named after its folder."""
        # Slow to import, and `validate` needs neither.
        from bot.app.adapters import SystemClock, cache_folder
        from bot.repo.repository import GitRepository

        remote, cache = self.origin or str(self.top), cache_folder(os.environ)
        with closing(
            GitRepository(remote, root=self.root, clock=SystemClock(), cache_dir=cache)
        ) as repository:
            return repository.default_owner

    def base_branch(self) -> str:
        """The origin's default branch, as far as the clone knows it."""
        default = self._git("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
        usual = (name for name in ("main", "master") if self._git("show-ref", f"refs/remotes/origin/{name}"))
        return default or next(usual, "") or self._git("symbolic-ref", "--short", "HEAD") or "main"

    def add(self, path: str, text: str) -> bool:
        """`path` is from the top. False if something is there already."""
        file = self.top / path
        if file.is_symlink() or file.exists():
            return False
        if not file.resolve().is_relative_to(self.top):
            raise PoolwardenError(f"{path} is behind a link that leaves {self.top}. Put a real folder there.")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            _create(file, text.encode(errors="surrogateescape"))
        except OSError as error:
            raise PoolwardenError(
                f"Can't write {file}: {error.strerror}. Fix that, and run this again."
            ) from None
        return True

    def from_top(self, path: str) -> str:
        return str(PurePosixPath(self.root, path))

    def _git(self, *arguments: str) -> str:
        result = run_git("-C", str(self.top), *arguments)
        return result.text.strip() if result.ok else ""


def _create(file: Path, content: bytes) -> None:
    """Whole or not at all, since the next run would skip half a file."""
    file.touch(exist_ok=False)
    try:
        file.write_bytes(content)
    except BaseException:
        file.unlink()
        raise
