"""Who is running the command."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import Final

from bot.repo.process import run_git
from bot.repo.remote import is_url

_LONGEST: Final = 200


def git_identity(repo: str) -> str:
    """Git's user in that clone, or for a URL in the current folder. Failing that, the login."""
    folder = () if is_url(repo) or not Path(repo).is_dir() else ("-C", repo)
    name, email = (
        " ".join(run_git(*folder, "config", "--get", key).output.decode(errors="replace").split())
        for key in ("user.name", "user.email")
    )
    return (f"{name} <{email}>" if name and email else name or email or _login())[:_LONGEST]


def _login() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser().encode(errors="replace").decode()
    return "someone"
