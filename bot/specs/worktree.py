"""A root on disk, seen as a commit would be: links are listed and never followed."""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.core.errors import PoolwardenError
from bot.core.ports.specs import Entry


class WorkTree:
    """Entries have no digest: nothing short of reading a file proves that it is unchanged."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def under(self, directory: str) -> Sequence[Entry]:
        top = self.entry(directory)
        if top is None or top.regular:
            return []
        if not self._is_folder(directory):
            return [top]
        entries: list[Entry] = []
        folders = [directory]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(self._root / folder) as children:
                    for child in children:
                        path = f"{folder}/{child.name}"
                        if child.is_dir(follow_symlinks=False):
                            folders.append(path)
                        else:
                            entries.append(_entry(path, child.stat(follow_symlinks=False)))
            except OSError:  # Unreadable is not empty.
                entries.append(Entry(folder, 0, regular=False))
        return sorted(entries, key=lambda entry: entry.path)

    def entry(self, path: str) -> Entry | None:
        if not self._is_folder(path.rpartition("/")[0]) or not _stays_inside(path):
            return None
        try:
            return _entry(path, (self._root / path).lstat())
        except PermissionError:
            return Entry(path, 0, regular=False)
        except (OSError, ValueError):
            return None

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        folders = set(filter(self._is_folder, {path.rpartition("/")[0] for path in paths}))
        for path in paths:
            if path.rpartition("/")[0] not in folders or not _stays_inside(path):
                raise PoolwardenError(f"{path} is not a file inside the root; links are never followed")
        return {path: self._read(path) for path in paths}

    def _read(self, path: str) -> bytes:
        file = self._root / path
        try:
            if not stat.S_ISREG(file.lstat().st_mode):
                raise PoolwardenError(f"{path} is not a regular file; links are never followed")
            return file.read_bytes()
        except OSError as error:
            raise PoolwardenError(f"{path} can't be read ({error.strerror}); check its permissions") from None

    def _is_folder(self, path: str) -> bool:
        """Whether every step from the root to `path` is a real directory."""
        if not path:
            return True
        try:
            return (
                _stays_inside(path)
                and self._is_folder(path.rpartition("/")[0])
                and stat.S_ISDIR((self._root / path).lstat().st_mode)
            )
        except (OSError, ValueError):
            return False


def _stays_inside(path: str) -> bool:
    return not os.path.splitdrive(path)[0] and {"", ".", ".."}.isdisjoint(path.replace("\\", "/").split("/"))


def _entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, regular=stat.S_ISREG(status.st_mode))
