"""Works out which remote the user means by a URL or a folder."""

import re
from pathlib import Path

from bot.core.errors import PoolwardenError
from bot.repo.process import run_git

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[^/:]+:")


def is_url(remote: str) -> bool:
    """As Git tells: it has a scheme, or a colon before any slash."""
    return _URL.match(remote) is not None


def resolve_remote(target: str) -> str:
    """A URL as it is, a bare repository's absolute path, or the origin of the clone that holds a folder."""
    if is_url(target):
        return target
    path = Path(target).expanduser().resolve()
    if not path.is_dir():
        raise PoolwardenError(f"{path} is not a folder. Give a clone, a bare repository or a URL.")
    found = run_git("-C", str(path), "rev-parse", "--is-bare-repository", "--absolute-git-dir")
    if not found.ok:
        reason = found.complaint.strip().partition("\n")[0].removeprefix("fatal: ")
        raise PoolwardenError(f"Git can't use {path}: {reason}. Give a clone, a bare repository or a URL.")
    bare, _, git_dir = found.text.removesuffix("\n").partition("\n")
    if bare == "true":
        return git_dir
    origin, _ = locate_clone(path)
    if origin is None:
        raise PoolwardenError(
            f"{path} has no remote named origin, and poolwarden never writes to a work tree. "
            "Add one with `git remote add origin URL` and push, or give a bare repository or a URL."
        )
    return origin


def locate_clone(path: Path) -> tuple[str | None, str]:
    """The origin of the clone that holds a folder, if any, and the folder's path within that clone."""
    path = path.resolve()
    found = run_git("-C", str(path), "rev-parse", "--show-toplevel", "--show-prefix")
    if not found.ok:
        return None, ""
    top, _, prefix = found.text.removesuffix("\n").partition("\n")
    origin = run_git("-C", top, "remote", "get-url", "origin").text.removesuffix("\n")
    if origin and not is_url(origin):
        origin = str((Path(top) / Path(origin).expanduser()).resolve())
    return origin or None, prefix.removesuffix("/")
