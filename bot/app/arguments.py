"""Reads what several commands are given: a duration, a root, a remote."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from bot.core.durations import parse_duration
from bot.core.errors import PoolwardenError
from bot.core.model.labels import parse_selector


def duration(text: str, name: str, *, zero: bool = True) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise PoolwardenError(f"{name}: {error}.") from None
    if not (seconds or zero):
        raise PoolwardenError(f"{name} must be more than 0; try 15s.")
    return seconds


def selector(terms: Iterable[str] | None, name: str = "--select") -> dict[str, str]:
    try:
        return parse_selector(terms or ())
    except ValueError as error:
        raise PoolwardenError(f"{name}: {error}.") from None


def clean_root(root: str) -> str:
    path = PurePosixPath(root.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise PoolwardenError(
            f"--root {root} leaves the repository. Give a folder inside it, such as clusters/prod."
        )
    return "/".join(path.parts)


def remote_and_root(repo: str, root: str) -> tuple[str, str]:
    """In a clone, the root starts from the folder given, as it does for `plan`."""
    from bot.repo.remote import resolve_remote

    remote, prefix = resolve_remote(repo)
    return remote, "/".join(filter(None, (prefix, clean_root(root))))


def root_folder(path: Path, root: str) -> Path:
    folder = root_place(path, root)
    if not folder.is_dir():
        raise PoolwardenError(f"{folder} is not a directory. Give the folder that holds pools/.")
    return folder


def root_place(path: Path, root: str) -> Path:
    """Where the root is, or may be made."""
    folder = path / clean_root(root)
    real = Path(os.path.realpath(folder))
    if not real.is_relative_to(os.path.realpath(path)):
        raise PoolwardenError(f"--root {root} is a link that leaves {path}. Give the real folder.")
    # Files written there would be taken for the outer root's specs.
    if not (real / "pools").exists() and (outer := next(filter(_holds_specs, (real, *real.parents)), None)):
        raise PoolwardenError(
            f"{real} is among the specs of the root {outer.parent}. Run this there, with no --root."
        )
    return folder


def _holds_specs(folder: Path) -> bool:
    settings = (folder.parent / name for name in ("poolwarden.yaml", "poolwarden.yml"))
    return folder.name in ("pools", "policies") and any(map(os.path.isfile, settings))


def path_from_top(folder: Path, root: str) -> str:
    """Where Git can't tell, the folder that `root` starts from is taken for the top."""
    from bot.repo.remote import locate_clone

    with suppress(PoolwardenError):
        root = locate_clone(folder)[1] or root
    return clean_root(root)
