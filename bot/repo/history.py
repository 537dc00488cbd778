"""What people have done to a root's specs on the base branch since a given commit."""

import re
from typing import Final

from bot.core.ports.repo import Commit
from bot.repo.commits import FINGERPRINT_TRAILER, IDENTITY
from bot.repo.mirror import Mirror

SPEC_PATHS: Final = ("pools", "policies", "poolwarden.yaml", "poolwarden.yml")


def commits_since(mirror: Mirror, folder: str, since: str, head: str, limit: int) -> list[Commit] | None:
    if not is_ancestor(mirror, since, head):
        return None
    paths = [f":(literal){folder}{path}" for path in SPEC_PATHS]
    options = ("--first-parent", "--reverse", f"--max-count={limit}")
    ids = mirror.query("rev-list", *options, f"{since}..{head}", "--", *paths).split()
    commits = []
    for commit, raw in zip(ids, mirror.read(ids), strict=True):
        headers, _, message = raw.decode(errors="replace").partition("\n\n")
        parent = re.search(r"^parent (\w+)$", headers, re.MULTILINE)
        # The bot is also the committer of a proposal merged by fast-forward. Only that has the trailer.
        written_back = f"\ncommitter {IDENTITY} " in headers and FINGERPRINT_TRAILER not in message
        if parent and not written_back:
            commits.append(Commit(commit, parent[1]))
    return commits


def is_ancestor(mirror: Mirror, commit: str, head: str) -> bool:
    """`commit` is untrusted. No query here may exit with an error, as that would rebuild the cache."""
    return (
        re.fullmatch(r"[0-9a-f]{40,64}", commit) is not None
        and mirror.query("cat-file", "--batch-check=%(objecttype)", stdin=f"{commit}\n") == "commit\n"
        and not mirror.query("rev-list", "--max-count=1", f"{head}..{commit}")
    )
