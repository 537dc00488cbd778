"""The bare repository behind the simulated GitHub: its branches, merges and branch protection."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

_IDENTITY = ("-c", "user.name=GitHub", "-c", "user.email=noreply@github.invalid")
_HOOK = """#!/bin/sh
while read -r old new ref; do
    case "$ref" in {refs})
        echo "error: GH006: Protected branch update failed for $ref." >&2
        echo "error: Changes must be made through a pull request." >&2
        exit 1;;
    esac
done
"""


class BareRepository:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._protected: set[str] = set()

    def heads(self) -> dict[str, str]:
        words = _git(
            self._path, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
        ).split()
        return dict(zip(words[::2], words[1::2], strict=True))

    def commits(self, base: str, head: str) -> list[str]:
        return _git(self._path, "rev-list", f"{base}..{head}").split()

    def diff(self, base: str, head: str) -> str:
        return _git(self._path, "diff", f"{base}...{head}")

    def merge(self, base: str, head: str, message: str, squash: bool) -> list[str]:
        """Returns the commits that the base gains. They are fetched in, so no hook sees them."""
        before = self.heads()[base]
        with tempfile.TemporaryDirectory() as folder:
            clone = Path(folder)
            _git(clone, "clone", "--quiet", "--shared", "--branch", base, str(self._path), ".")
            _git(clone, "merge", "--no-commit", "--squash" if squash else "--no-ff", head)
            _git(clone, "commit", "--allow-empty", "-m", message)
            _git(self._path, "fetch", "--no-auto-gc", folder, f"HEAD:refs/heads/{base}")
        return self.commits(before, f"refs/heads/{base}")

    def delete(self, branch: str) -> None:
        _git(self._path, "update-ref", "-d", f"refs/heads/{branch}")

    def protect(self, branch: str) -> None:
        self._protected.add(shlex.quote(f"refs/heads/{branch}"))
        hook = self._path / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(_HOOK.format(refs="|".join(sorted(self._protected))))
        hook.chmod(0o755)


def _git(folder: Path, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *_IDENTITY, "-C", str(folder), *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"git {arguments[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout
