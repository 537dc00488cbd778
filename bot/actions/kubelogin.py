"""Installs Azure's kubelogin from its releases. An AKS kubeconfig runs it, and GitHub's runners lack it.

The action calls this for its input `kubelogin`. The Dockerfile runs it as a program: VERSION FOLDER.
"""

import hashlib
import platform
import re
import sys
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from typing import Final
from urllib.error import HTTPError
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from bot.core.errors import PoolwardenError, TemporaryError

RELEASES: Final = "https://github.com/Azure/kubelogin/releases/download"
MAX_BYTES: Final = 200 * 1024 * 1024

_VERSION: Final = re.compile(r"v?(\d{1,4}\.\d{1,4}\.\d{1,4})(?:@sha256:([0-9a-f]{64}))?", re.ASCII)
_ARCHITECTURES: Final = {"x86_64": "amd64", "aarch64": "arm64"}
_ATTEMPTS: Final = 3


def install_kubelogin(wanted: str, folder: Path) -> None:
    """`wanted` is a version, and may end in @sha256: and the digest of its archive."""
    if not (match := _VERSION.fullmatch(wanted)):
        raise PoolwardenError(
            f"{wanted[:40]!r} is not a version of kubelogin. Write v0.2.19, say, or v0.2.19@sha256:DIGEST."
        )
    if not (architecture := _ARCHITECTURES.get(platform.machine())):
        raise PoolwardenError(f"kubelogin can't be installed on {platform.machine()}. Put it on the PATH.")
    url = f"{RELEASES}/v{match[1]}/kubelogin-linux-{architecture}.zip"
    archive = _download(url)
    if match[2] and (digest := hashlib.sha256(archive).hexdigest()) != match[2]:
        raise PoolwardenError(
            f"{url} has the digest {digest}, not {match[2]}. Check both on its release page."
        )
    try:
        program = ZipFile(BytesIO(archive)).read(f"bin/linux_{architecture}/kubelogin")
    except (BadZipFile, KeyError):
        raise PoolwardenError(f"{url} holds no kubelogin. Try again, or choose another version.") from None
    folder.mkdir(exist_ok=True)
    (folder / "kubelogin").write_bytes(program)
    (folder / "kubelogin").chmod(0o755)


def _download(url: str) -> bytes:
    for _ in range(_ATTEMPTS):
        try:
            with urlopen(url, timeout=30) as answer:
                return bytes(answer.read(MAX_BYTES))
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code == 404:
                raise PoolwardenError(f"There is no {url}. Choose a version that was released.") from None
            cause = f"status {error.code}" if isinstance(error, HTTPError) else type(error).__name__
    raise TemporaryError(f"Can't download {url} ({cause}). Try again, or put kubelogin on the PATH yourself.")


if __name__ == "__main__":
    try:
        install_kubelogin(sys.argv[1], Path(sys.argv[2]))
    except PoolwardenError as failure:
        sys.exit(f"error: {failure}")
