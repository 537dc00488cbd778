"""What people have done to a root's specs on the base branch since a given commit."""

import re
from typing import Final

from bot.core.ports.repo import Commit
from bot.repo.commits import FINGERPRINT_TRAILER, parse_commit
from bot.repo.mirror import Mirror

_SETTINGS_PATHS: Final = ("poolwarden.yaml", "poolwarden.yml")
SPEC_PATHS: Final = ("pools", "policies", *_SETTINGS_PATHS)
_SETTINGS_VERSIONS: Final = 20


def commits_since(mirror: Mirror, folder: str, since: str, head: str, limit: int) -> list[Commit] | None:
    return commits_in(mirror, folder, f"{since}..{head}", limit) if is_ancestor(mirror, since, head) else None


def commits_in(mirror: Mirror, folder: str, span: str, limit: int) -> list[Commit]:
    paths = [f":(literal){folder}{path}" for path in SPEC_PATHS]
    options = ("--first-parent", "--reverse", "--timestamp", f"--max-count={limit}")
    words = mirror.query("rev-list", *options, span, "--", *paths).split()
    times, ids = words[::2], words[1::2]
    commits = []
    for commit, at, raw in zip(ids, times, mirror.read(ids), strict=True):
        stored = parse_commit(raw)
        # The bot is also the committer of a proposal merged by fast-forward. Only that has the trailer.
        written_back = stored.own and FINGERPRINT_TRAILER not in stored.message
        if stored.parents and not written_back:
            commits.append(Commit(commit, stored.parents[0], float(at)))
    return commits


def earlier_settings(mirror: Mirror, folder: str, head: str) -> list[str]:
    """The commits that wrote the versions of the settings before the present one, newest first."""
    paths = [f":(literal){folder}{path}" for path in _SETTINGS_PATHS]
    options = ("--first-parent", f"--max-count={_SETTINGS_VERSIONS}")
    return mirror.query("rev-list", *options, head, "--", *paths).split()[1:]


def is_ancestor(mirror: Mirror, commit: str, head: str) -> bool:
    """`commit` is untrusted. No query here may exit with an error, as that would rebuild the cache."""
    return (
        re.fullmatch(r"[0-9a-f]{40,64}", commit) is not None
        and mirror.query("cat-file", "--batch-check=%(objecttype)", stdin=f"{commit}\n") == "commit\n"
        and not mirror.query("rev-list", "--max-count=1", f"{head}..{commit}")
    )
