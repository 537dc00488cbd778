"""Works out which remote the user means by a URL or a folder."""

import os
import re
from pathlib import Path

from bot.core.errors import PoolwardenError
from bot.repo.process import Result, run_git
from bot.repo.refusals import obstacle

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[^/:]+:")
_NO_REPOSITORY = "not a git repository"


def is_url(remote: str) -> bool:
    """By Git's rule: it has a scheme, or a colon before any slash."""
    return _URL.match(remote) is not None


def resolve_remote(target: str) -> tuple[str, str]:
    """A URL as it is, a bare repository's absolute path, or for a folder what `locate_clone` finds."""
    if is_url(target):
        return target, ""
    path = _real(target)
    if not path.is_dir():
        raise PoolwardenError(f"{path} is not a folder. Give a clone, a bare repository or a URL.")
    found = run_git("-C", str(path), "rev-parse", "--is-bare-repository", "--absolute-git-dir")
    if not found.ok:
        raise clone_error(path, found)
    bare, _, git_dir = found.text.removesuffix("\n").partition("\n")
    if bare == "true":
        return git_dir, ""
    origin, prefix = locate_clone(path)
    if origin is None:
        raise PoolwardenError(
            f"{path} has no remote named origin, and poolwarden never writes to a work tree. "
            "Add one with `git remote add origin URL` and push, or give a bare repository or a URL."
        )
    return origin, prefix


def locate_clone(path: Path) -> tuple[str | None, str]:
    """The origin of the clone that holds a folder, if any, and the folder's path within that clone."""
    path = path.resolve()
    found = run_git("-C", str(path), "rev-parse", "--show-toplevel", "--show-prefix")
    if not found.ok:
        if _NO_REPOSITORY in found.complaint:
            return None, ""
        raise clone_error(path, found)
    top, _, prefix = found.text.removesuffix("\n").partition("\n")
    origin = run_git("-C", top, "remote", "get-url", "origin").text.removesuffix("\n")
    if origin and not is_url(origin):
        origin = str(_real(origin, start=top))
    return origin or None, prefix.removesuffix("/")


def _real(path: str, start: str = "") -> Path:
    """Unlike pathlib, this raises nothing for an unknown ~user or a loop of links."""
    return Path(os.path.realpath(Path(start, os.path.expanduser(path))))  # noqa: PTH111


def clone_error(path: Path, found: Result) -> PoolwardenError:
    if _NO_REPOSITORY in found.complaint:
        return PoolwardenError(
            f"{path} is not in a Git repository. Give a clone, a bare repository or a URL."
        )
    reason = " ".join(found.complaint.removeprefix("fatal: ").split()).rstrip(".")
    cause = obstacle(found.complaint)
    remedy = cause.remedy if cause else "Run this again once `git status` works there."
    return PoolwardenError(f"Git can't use {path}: {reason}. {remedy}")
