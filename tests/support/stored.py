"""A remote with specs, and states written to it as passes would have, in virtual time."""

import subprocess

from bot.core.model.pool import Location, Provider
from bot.core.model.state import Aim, Intent, Origin, Record, Seen
from bot.repo.commits import IDENTITY
from bot.repo.state_format import encode
from bot.sandbox.clock import START

PLACE = Location(Provider.AWS, "eu-west-1")
HOUR = 3600


def spec(name, count=3):
    return (
        f"apiVersion: poolwarden/v1\nkind: Pool\nname: {name}\naws: {{region: eu-west-1}}\ncount: {count}\n"
    )


def record(git=3, live=3, origin=None, *, pool="web", field="count", own=None, forced=False, **more):
    """With `own`, a change is under way."""
    origin = origin and Origin(origin)
    intent = Intent(START, "strict", {field: Aim(origin, own, forced, live)}) if own else None
    values = {"name": pool, "intent": intent} | more
    return Record(pool, location=PLACE, seen={field: Seen(git, live, origin)}, **values)


def by_id(*records):
    return {f"aws/1/eu-west-1/{each.name}": each for each in records}


def write_branch(bare, versions, *, branch="poolwarden/state", path="state.json", who=IDENTITY):
    """Adds a commit for each (time, content). A content is a State, bytes, or None for no file."""
    ref = f"refs/heads/{branch}"
    exists = subprocess.run(["git", "-C", bare, "show-ref", "-q", ref], check=False).returncode == 0
    with subprocess.Popen(["git", "-C", bare, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        for place, (at, content) in enumerate(versions):
            parent = f"from {ref}^0\n" if exists and not place else ""
            git.stdin.write(f"commit {ref}\ncommitter {who} {int(at)} +0000\ndata 1\n.\n{parent}".encode())
            if content is None:
                git.stdin.write(f"D {path}\n".encode())
            else:
                data = content if isinstance(content, bytes) else encode(content)
                git.stdin.write(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data))
    assert git.returncode == 0
