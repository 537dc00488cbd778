"""Which files of a tree are read, within what limits, and only when they have changed."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any, TypeAlias, TypeVar

from bot.core.errors import PoolwardenError, TemporaryError
from bot.core.model.catalog import Problem
from bot.core.ports.specs import Entry, Tree
from bot.specs.document import Unreadable
from bot.specs.limits import MAX_FILE_BYTES, MAX_FOLDER_BYTES, MAX_POOLS, MIB

T = TypeVar("T")
Parser: TypeAlias = Callable[[str, bytes], T]
"""From a path and its content. It may raise Unreadable."""

_JUNK_PREFIXES = ("._", ".#")  # macOS resource forks and Emacs locks, which are named after a real file.
_FILTERS = {b"version https://git-lfs.github.com/spec/": "Git LFS", b"\0GITCRYPT\0": "git-crypt"}


def yaml_files(entries: Sequence[Entry]) -> list[Entry]:
    """The YAML files, and any link that might lead to some, so that it is reported rather than skipped."""
    return [
        entry
        for entry in entries
        if not entry.path.rpartition("/")[2].startswith(_JUNK_PREFIXES)
        and (
            entry.path.lower().endswith((".yaml", ".yml"))
            or (
                not entry.regular and PurePosixPath(entry.path).suffix.lower() not in (".md", ".txt", ".json")
            )
        )
    ]


def check_folder_size(folder: str, entries: Sequence[Entry]) -> Problem | None:
    size = sum(entry.size for entry in entries if entry.size <= MAX_FILE_BYTES)
    if len(entries) <= MAX_POOLS and size <= MAX_FOLDER_BYTES:
        return None
    return Problem(
        f"this folder has {len(entries):,} YAML files of {size // MIB} MiB in all, and the limits are "
        f"{MAX_POOLS:,} and {MAX_FOLDER_BYTES // MIB} MiB; split it over several roots",
        folder,
    )


class FileCache:
    """Holds the latest result for each path, and forgets the paths that a load didn't ask for."""

    def __init__(self) -> None:
        self._results: dict[tuple[Parser[Any], str], tuple[str, Any]] = {}
        self._used: set[tuple[Parser[Any], str]] = set()

    def parse(self, tree: Tree, entries: Sequence[Entry], parser: Parser[T]) -> dict[str, T | Problem]:
        results: dict[str, T | Problem] = {}
        changed = []
        for entry in entries:
            self._used.add((parser, entry.path))
            known = self._results.get((parser, entry.path))
            if refusal := _refusal(entry):
                results[entry.path] = Problem(refusal, entry.path)
            elif known and known[0] == entry.digest:
                results[entry.path] = known[1]
            else:
                changed.append(entry)
        contents = _read(tree, [entry.path for entry in changed]) if changed else {}
        for entry in changed:
            content = contents[entry.path]
            if isinstance(content, Problem):
                results[entry.path] = content
                continue
            try:
                _check_unfiltered(content)
                results[entry.path] = parser(entry.path, content)
            except Unreadable as error:
                results[entry.path] = Problem(str(error), entry.path, error.line)
            if entry.digest is not None:
                self._results[parser, entry.path] = (entry.digest, results[entry.path])
        return {entry.path: results[entry.path] for entry in entries}

    def forget_unused(self) -> None:
        self._results = {key: result for key, result in self._results.items() if key in self._used}
        self._used = set()


def _refusal(entry: Entry) -> str | None:
    if not entry.regular:
        return "this is a link, or otherwise not a file that can be read; put the real file or folder here"
    if entry.size > MAX_FILE_BYTES:
        return f"this file has {entry.size:,} bytes, and the limit is {MAX_FILE_BYTES // MIB} MiB; split it"
    return None


def _check_unfiltered(content: bytes) -> None:
    for start, name in _FILTERS.items():
        if content.startswith(start):
            raise Unreadable(
                f"this file is stored through {name}, which the bot doesn't run; "
                "take it out of that filter in .gitattributes, and add it again",
                1,
            )


def _read(tree: Tree, paths: list[str]) -> dict[str, bytes | Problem]:
    """In bulk, halving the batch to single out a file that can't be read."""
    try:
        return dict(tree.read(paths))
    except TemporaryError:
        raise
    except PoolwardenError as error:
        if len(paths) == 1:
            return {paths[0]: Problem(str(error), paths[0])}
    middle = len(paths) // 2
    return _read(tree, paths[:middle]) | _read(tree, paths[middle:])
