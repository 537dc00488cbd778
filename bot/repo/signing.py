"""Signs commits with an SSH key, through the ssh-keygen command that Git itself would run.

Git isn't asked to, as fast-import can't sign and the user's own signing settings would apply.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from bot.core.errors import PoolwardenError, TemporaryError

KEY_VARIABLE: Final = "POOLWARDEN_SIGNING_KEY_FILE"
LARGEST_KEY: Final = 64 * 1024
_TIMEOUT: Final = 30.0
_NEW_KEY: Final = "Give a private key that `ssh-keygen -t ed25519 -N ''` made."
_NO_TOOL: Final = "Signing needs ssh-keygen. Install OpenSSH 8.2 or later and put it on PATH."
_CAUSES: Final = {
    b"passphrase": f"The key in {KEY_VARIABLE} has a passphrase, and nobody is there to type it. {_NEW_KEY}",
    b"too open": f"ssh-keygen won't use the key in {KEY_VARIABLE}, as others may read it. Run chmod 600.",
    b"option -- Y": _NO_TOOL,
    b"No user exists": "ssh-keygen won't run as a user with no name. Run as one that /etc/passwd lists.",
}


class SigningKey:
    """Read for each use, so that it can be replaced. No error shows its path, which may be the key itself."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def sign(self, commit: bytes) -> bytes:
        """The commit object with its signature."""
        signature = self._keygen("-Y", "sign", "-n", "git", stdin=commit).strip().replace(b"\n", b"\n ")
        headers, _, message = commit.partition(b"\n\n")
        return b"%b\ngpgsig %b\n\n%b" % (headers, signature, message)

    def check(self) -> str:
        """Makes a signature, and returns the key's fingerprint."""
        self.sign(b"")
        public = self._keygen("-y", "-P", "")
        return _run(["-l", "-f", "-"], public).split()[1].decode()

    def _keygen(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with self._private_file() as (path, descriptors):
            return _run([*arguments, "-f", path], stdin, descriptors)

    @contextmanager
    def _private_file(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """On Linux a copy in memory, as ssh-keygen refuses the modes that mounted secrets have."""
        key = self._read()
        if not hasattr(os, "memfd_create"):
            yield str(self._path), ()
            return
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as copy:
            os.fchmod(copy.fileno(), 0o600)
            copy.write(key)
            yield f"/dev/fd/{copy.fileno()}", (copy.fileno(),)

    def _read(self) -> bytes:
        remedy = "Give the path of a private key file that this user may read."
        try:
            if not self._path.is_file():
                raise PoolwardenError(f"{KEY_VARIABLE} names no file. {remedy}")
            with self._path.open("rb") as file:
                key = file.read(LARGEST_KEY + 1)
        except OSError as error:
            raise PoolwardenError(f"Can't read {KEY_VARIABLE}: {error.strerror}. {remedy}") from None
        if len(key) > LARGEST_KEY:
            raise PoolwardenError(f"{KEY_VARIABLE} names a file of over 64 KiB, which is no key. {_NEW_KEY}")
        if b"PRIVATE KEY-----" not in key:
            raise PoolwardenError(f"{KEY_VARIABLE} names a public key, or no key at all. {_NEW_KEY}")
        # A key that went through a secret store has often lost its last line break, or gained CRs.
        return key.replace(b"\r", b"").strip() + b"\n"


def _run(arguments: list[str], stdin: bytes, descriptors: tuple[int, ...] = ()) -> bytes:
    try:
        # With no terminal, display or agent, nothing can prompt.
        done = subprocess.run(
            ["ssh-keygen", *arguments],
            input=stdin,
            capture_output=True,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            pass_fds=descriptors,
            start_new_session=True,
            timeout=_TIMEOUT,
            check=False,
        )
    except OSError:
        raise PoolwardenError(_NO_TOOL) from None
    except subprocess.TimeoutExpired:
        raise TemporaryError(f"ssh-keygen gave no signature in {_TIMEOUT:g}s. {_NEW_KEY}") from None
    if done.returncode or not done.stdout:
        unusable = f"The key in {KEY_VARIABLE} is damaged, or of a kind that ssh-keygen can't use. {_NEW_KEY}"
        raise PoolwardenError(next((text for sign, text in _CAUSES.items() if sign in done.stderr), unusable))
    return done.stdout
