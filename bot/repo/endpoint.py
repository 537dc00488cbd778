"""A remote's address, kept apart from its credentials so that the address is safe to show and pass on."""

import re
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError
from bot.repo import cache
from bot.repo.process import Config
from bot.repo.refusals import obstacle
from bot.repo.remote import is_url

_SHORTEST_TOKEN: Final = 32
_SERVER_REMEDY: Final = "Check the address, the server and the way to it, and try again."
_HTTP = re.compile(r"(?P<scheme>https?://)(?:(?P<login>.*)@)?(?P<host>[^/@]*)(?P<path>[^@]*)", re.I)
_AT_IN_PATH = re.compile(
    r"(?P<scheme>https?://)(?:(?P<login>[^/]*)@)?(?P<host>[^/:@]*(:\d+)?)(?P<path>/.*)", re.I
)
_PASSWORD = re.compile(r"(?<=://)([^/:@]*):[^/]*@")
_DENIED = re.compile(
    r"authentication failed|could not read (username|password)|permission denied|permission to .* denied"
    r"|returned error: 40[13]|HTTP 40[13]",
    re.I,
)
_ABSENT = re.compile(
    r"repository.* not found|does not appear to be a git repo|is this a git repo|returned error: 404",
    re.I,
)
_FULL = re.compile(r"no space left|quota exceeded|file too large|file size limit|died of signal 25", re.I)
_UNREACHABLE = re.compile(r"unable to access|connection|timed out|rpc failed|ssh:", re.I)
_CUT_OFF = re.compile(r"hung up|early eof|unexpected disconnect|internal server error", re.I)
_BAD_CONFIG = re.compile(r"bad (\w+ )?config|unable to parse .*config", re.I)
_NOISE = re.compile(r"^remote: ?|Review all repository rules at \S+", re.MULTILINE)


class GitFailed(TemporaryError):
    """Git failed for a reason that may lie in the local cache."""


class Endpoint:
    def __init__(self, remote: str, token: Callable[[], str] | None) -> None:
        self._token = token
        self._login = ""
        self._origin = ""
        self._secrets: tuple[str, ...] = ()
        if match := _AT_IN_PATH.fullmatch(remote) or _HTTP.fullmatch(remote):
            self._login = match["login"] or ""
            self._origin = match["scheme"].lower() + match["host"]
            self.url = self._origin + match["path"]
        elif is_url(remote):
            self.url = _PASSWORD.sub(r"\1@", remote)
        else:
            self.url = str(Path(remote).resolve())

    @property
    def name(self) -> str:
        path = self.url.rstrip("/").removesuffix(".git").rstrip("/")
        return re.split(r"[/:]", path)[-1]

    def config(self) -> Config:
        """Git settings that carry the credentials. Call it for each command: an App's token expires."""
        if not self._origin:
            return ()
        user, _, password = (unquote(part) for part in self._login.partition(":"))
        if not password and len(user) < _SHORTEST_TOKEN:
            if self._token is None:
                return [(f"credential.{self._origin}.username", user)] if user else ()
            user, password = "x-access-token", self._token()
        basic = b64encode(f"{user}:{password}".encode()).decode()
        self._secrets = (basic, password or user)
        header = f"http.{self.url}.extraHeader"
        # The empty value clears inherited headers. Redirects are off, or Git would send the token along.
        return [
            (header, ""),
            (header, f"Authorization: Basic {basic}"),
            (f"http.{self.url}.followRedirects", "false"),
        ]

    def quote(self, complaint: str) -> str:
        """Git's error output as one line, with secrets removed."""
        for secret in self._secrets:
            complaint = complaint.replace(secret, "***")
        text = _NOISE.sub("", complaint)
        words = "".join(letter if letter.isprintable() else " " for letter in text).split()
        return " ".join(words)[:500].rstrip(".")

    def failure(self, action: str, complaint: str) -> PoolwardenError:
        message = f"Can't {action} {self.url}: {self.quote(complaint)}."
        if cause := obstacle(complaint):
            return cause.kind(f"{message} {cause.remedy}")
        if _DENIED.search(complaint):
            return AccessDenied(f"{message} {self._access_remedy()}")
        if _ABSENT.search(complaint):
            return PoolwardenError(f"{message} Check the address, and that the credentials may see it.")
        if _FULL.search(complaint) and "remote:" not in complaint:
            return GitFailed(f"{message} The Git cache can't grow. {cache.REMEDY}")
        if _BAD_CONFIG.search(complaint):
            return GitFailed(f"{message} Correct that Git setting.")
        if _UNREACHABLE.search(complaint):
            return TemporaryError(f"{message} {_SERVER_REMEDY}")
        if _CUT_OFF.search(complaint):
            return GitFailed(f"{message} {_SERVER_REMEDY}")
        return GitFailed(f"{message} It may pass, so try again. If not, mend what Git names here.")

    def _access_remedy(self) -> str:
        wanted = "Give credentials that may read and write its contents"
        if self._secrets:
            return f"It turned down the token or password that was sent. {wanted}."
        if self._origin:
            return f"{wanted}: GITHUB_TOKEN (off github.com, with GITHUB_API_URL) or a Git credential helper."
        return f"{wanted}, and check them with `git ls-remote`."
