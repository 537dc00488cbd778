"""Decides from the environment whether a remote has a forge, and so whether it may be sent a token."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Final
from urllib.parse import SplitResult, urlsplit

from bot.core.errors import PoolwardenError
from bot.core.ports.forge import Forge
from bot.core.ports.requests import OnRequest, ignore_request
from bot.forge.settings import PUBLIC_API, App, read_credentials

if TYPE_CHECKING:
    from bot.forge.app import Installation
    from bot.forge.rules import BranchRules

_SCP = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]+):(?!//)(?P<path>.*)")
_FULL_NAME = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)
_PORTS: Final = {"http": 80, "https": 443}


@dataclass(frozen=True)
class ForgeAccess:
    api_url: str
    full_name: str
    credentials: str | App = field(repr=False)
    on_request: OnRequest = field(default=ignore_request, repr=False, compare=False)

    def token(self) -> str:
        return self._token_source[0]()

    def forge(self, now: Callable[[], float] = time.time) -> Forge:
        # Imported late, so that a command that needs no forge doesn't pay for PyGithub.
        from bot.forge.api import Api
        from bot.forge.github import GitHubForge

        token, installation = self._token_source
        api = Api(self.api_url, token, on_request=self.on_request)
        return GitHubForge(api, self.full_name, installation, now)

    def branch_rules(self) -> "BranchRules":
        from bot.forge.api import Api
        from bot.forge.rules import BranchRules

        return BranchRules(Api(self.api_url, self.token, on_request=self.on_request), self.full_name)

    @cached_property
    def _token_source(self) -> "tuple[Callable[[], str], Installation | None]":
        credentials = self.credentials
        if isinstance(credentials, str):
            return lambda: credentials, None
        from bot.forge.app import Installation

        installation = Installation(self.api_url, self.full_name, credentials, on_request=self.on_request)
        return installation.token, installation


def forge_access(
    remote: str, environ: Mapping[str, str], on_request: OnRequest = ignore_request
) -> ForgeAccess | None:
    """None without credentials, and for a remote that isn't on the API's host."""
    api_url = environ.get("GITHUB_API_URL", "").strip().rstrip("/")
    api = _split(api_url or PUBLIC_API)
    if api is None or api.scheme not in _PORTS or not api.hostname or "@" in api.netloc:
        raise PoolwardenError("GITHUB_API_URL must look like https://HOST/api/v3, with no credentials in it.")
    if scp := _SCP.fullmatch(remote):
        remote = f"ssh://{scp['host']}/{scp['path']}"
    if "://" not in remote or remote.startswith("file://"):
        full_name = environ.get("GITHUB_REPOSITORY", "") if api_url else ""
    elif (url := _split(remote)) and _is_same_server(api, url):
        full_name = "/".join(url.path.rstrip("/").removesuffix(".git").split("/")[-2:])
    else:
        return None
    if not _FULL_NAME.fullmatch(full_name):
        return None
    credentials = read_credentials(environ)
    return ForgeAccess(api_url or PUBLIC_API, full_name, credentials, on_request) if credentials else None


def _split(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        return None
    return url


def _is_same_server(api: SplitResult, remote: SplitResult) -> bool:
    hosts = {api.hostname}
    if not api.path:  # github.com and ghe.com keep the API on a host of its own.
        hosts.add((api.hostname or "").removeprefix("api."))
    if remote.scheme not in _PORTS:
        return remote.hostname in hosts or (api.hostname, remote.hostname) == (
            "api.github.com",
            "ssh.github.com",
        )
    default_port = _PORTS[api.scheme]
    return remote.hostname in hosts and (remote.scheme, remote.port or default_port) == (
        api.scheme,
        api.port or default_port,
    )
