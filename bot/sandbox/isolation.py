"""Keeps the user's accounts out of the sandbox: for this process, and for a shell that they work in."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Final

_HARMLESS: Final = (
    *("PATH", "GIT_EXEC_PATH", "LD_LIBRARY_PATH", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE"),
    *("TERM", "COLORTERM", "NO_COLOR", "COLUMNS"),
)
_ACCOUNT_PREFIXES: Final = ("AWS_", "AZURE_", "GITHUB_", "POOLWARDEN_")
# These would win over the sandbox's own variables, in whichever shell they are set.
_OVERRIDES: Final = (
    *("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
    *("AWS_CREDENTIAL_EXPIRATION", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
    *(
        f"AWS_ENDPOINT_URL_{service}"
        for service in ("AUTO_SCALING", "CLOUDWATCH", "EC2", "EKS", "SSM", "STS")
    ),
    *(f"GITHUB_APP_{part}" for part in ("ID", "PRIVATE_KEY", "PRIVATE_KEY_FILE", "INSTALLATION_ID")),
)


def isolating_variables(folder: Path) -> dict[str, str]:
    """Variables that keep the SDKs from the profiles and proxies that they would find by themselves."""
    return {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "XDG_CACHE_HOME": str(folder / "cache"),
    }


@contextmanager
def isolated(home: Path) -> Iterator[None]:
    """Inside, the environment holds only what is known to be harmless. Changes made there are undone."""
    before = dict(os.environ)
    os.environ.clear()
    try:
        os.environ.update({name: before[name] for name in _HARMLESS if name in before})
        os.environ.update(isolating_variables(home), HOME=str(home), GIT_CONFIG_NOSYSTEM="1")
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def shell_script(variables: Mapping[str, str], inherited: Mapping[str, str]) -> str:
    """POSIX shell lines that set `variables`, and unset whatever could lead to a real account."""
    found = {name for name in inherited if name.startswith(_ACCOUNT_PREFIXES) and name.isidentifier()}
    unwanted = sorted({*_OVERRIDES, *found} - variables.keys())
    lines = [f"unset {' '.join(unwanted[start : start + 3])}" for start in range(0, len(unwanted), 3)]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    return "\n".join(lines) + "\n"
