"""A root in the user's clone, as it would be after `git add --all` and `git commit`. Nothing is written.

Git says which files there are, and gives those that haven't changed. So ignored files, submodules, sparse
checkouts, filters and the case of names count as they do in a commit. Only edits are read from the disk.
"""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from bot.core.errors import PoolwardenError
from bot.core.ports.specs import Entry, Tree
from bot.repo.clone import Clone
from bot.repo.commits import blob_id

_SUBMODULE = "160000"


class PendingTree:
    def __init__(self, folder: Path, disk: Tree) -> None:
        self._clone, self._disk = Clone(folder), disk
        self._staged: dict[str, Entry] = {}
        self._edited: dict[str, Entry] = {}
        self._sizes: dict[str, int] = {}
        self.paths_read: set[str] = set()
        submodules = set()
        for line in self._list("--stage"):
            details, _, path = line.partition("\t")
            mode, digest, _ = details.split()
            self._staged[path] = Entry(path, 0, mode.startswith("100"), digest)
            if mode == _SUBMODULE:
                submodules.add(path)
        for listed in self._list("--modified", "--others", "--exclude-standard"):
            path = listed.removesuffix("/")  # A repository within this one is listed as a folder.
            self._staged.pop(path, None)
            entry = disk.entry(path)
            # A folder that has taken a file's place is listed by its files.
            if entry and (
                listed != path or path in submodules or entry.regular or disk.under(path) == [entry]
            ):
                self._edited[path] = entry
        links = {path for path, entry in self._edited.items() if not entry.regular}
        for path in list(self._staged) if links else ():
            if not links.isdisjoint(map(str, PurePosixPath(path).parents)):
                del self._staged[path]

    @property
    def empty(self) -> bool:
        return not (self._staged or self._edited)

    def under(self, directory: str) -> Sequence[Entry]:
        if itself := self.entry(directory):
            return [] if itself.regular else [itself]
        start = f"{posixpath.normpath(directory)}/"
        return self._entries(sorted(p for p in (*self._staged, *self._edited) if p.startswith(start)))

    def entry(self, path: str) -> Entry | None:
        path = posixpath.normpath(path)
        return self._entries([path])[0] if path in self._staged or path in self._edited else None

    def read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        entries = {path: self.entry(path) for path in paths}
        staged, edited = {}, {}
        for path, entry in entries.items():
            if entry is None or not entry.regular:
                raise PoolwardenError(f"{path} is not a regular file that Git would commit")
            self.paths_read.add(entry.path)
            if entry.digest:
                staged[path] = entry.digest
            else:
                edited[path] = entry.path
        on_disk = self._disk.read(list(edited.values()))
        stored = self._clone.read(list(staged.values())) if staged else []
        return dict(zip(staged, stored, strict=True)) | {path: on_disk[at] for path, at in edited.items()}

    def differs(self, path: str, other: Entry | None) -> bool:
        """From a commit's entry for that path."""
        entry = self.entry(path)
        if entry is None or other is None or not (entry.regular and other.regular):
            return (entry and entry.regular) != (other and other.regular)
        return other.digest != (entry.digest or blob_id(self._disk.read([path])[path]))

    def ignored(self, *within: str) -> list[Entry]:
        listed = self._list("--others", "--ignored", "--exclude-standard", "--", *within)
        return [Entry(path, 0) for path in listed]

    def filtered(self) -> list[str]:
        """The edited files that were read, and that a filter such as LFS will store as something else."""
        paths = "".join(f"{path}\0" for path in sorted(self.paths_read & self._edited.keys()))
        if not paths:
            return []
        fields = self._clone.query("check-attr", "-z", "--stdin", "filter", stdin=paths).split("\0")
        found = zip(fields[:-1:3], fields[2::3], strict=True)
        return [path for path, value in found if value not in ("unspecified", "unset")]

    def _entries(self, paths: Sequence[str]) -> list[Entry]:
        """Sizes are asked for late, since a partial clone has to fetch a file to give its size."""
        entries = [self._edited.get(path) or self._staged[path] for path in paths]
        if unsized := [e.digest for e in entries if e.regular and e.digest and e.digest not in self._sizes]:
            sizes = self._clone.query("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(unsized))
            found = zip(unsized, sizes.splitlines(), strict=True)
            self._sizes |= {digest: int(size) if size.isdecimal() else 0 for digest, size in found}
        return [replace(each, size=self._sizes.get(each.digest or "", each.size)) for each in entries]

    def _list(self, *options: str) -> list[str]:
        return self._clone.query("ls-files", "-z", *options).split("\0")[:-1]
