"""Requests to the forge, with bounded retries and failures in the core's terms.

Paths go through PyGithub's requester. Its objects follow links that Gitea doesn't give, and its lists take
an empty answer for an empty list.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, Final

from github import Github
from github.Auth import Auth
from requests.exceptions import ProxyError, SSLError

from bot.core.errors import AccessDenied, PoolwardenError, Refused, TemporaryError, Throttled
from bot.core.ports.requests import OnRequest, ignore_request
from bot.forge.settings import PUBLIC_API

_ATTEMPTS: Final = 3
_LONGEST_WAIT: Final = 10.0
_ACTIONS_REMEDY: Final = (
    'Turn on "Allow GitHub Actions to create and approve pull requests" under Settings > Actions > General, '
    "or give poolwarden a GitHub App."
)
_REMEDIES: Final = {
    "not permitted to create or approve": _ACTIONS_REMEDY,
    "saml enforcement": "The organization requires single sign-on. Authorize the token for it.",
    "ip allow list": "Add this machine's address to the organization's IP allow list.",
    "archived": "Unarchive the repository, or use the one that took its place.",
    "suspended": "Ask an owner to lift the suspension of the account or the App.",
    "forbids access via": "The organization bans this kind of token. Use another kind, or an App.",
    "required scope": "Make a token that has that scope.",
    "issues are disabled": "Turn issues on, or turn the dashboard off.",
    "issues has been disabled": "Turn issues on, or turn the dashboard off.",
    "is locked": "Unlock that conversation.",
    "access blocked": "The forge has shut the repository. Ask its owner to have it restored.",
    "' claim ('": "The App's sign-in is dated wrongly. Set this machine's clock.",
}
"""By the words in a denial that more permissions wouldn't mend."""


class NotFound(AccessDenied):
    """It doesn't exist, or the credentials may not see it: the forge doesn't say which."""


class _BearerAuth(Auth):
    """A token that can be replaced. PyGithub hides a header in its debug log only if an Auth set it."""

    token_type = "Bearer"
    token = ""


class Api:
    def __init__(
        self,
        url: str,
        token: Callable[[], str],
        *,
        timeout: int = 20,
        sleep: Callable[[float], None] = time.sleep,
        on_request: OnRequest = ignore_request,
    ) -> None:
        self.gitea = url.endswith("/api/v1")
        self._url = url
        self._token = token
        self._sleep = sleep
        self._on_request = on_request
        self._lock = threading.Lock()
        self._auth = _BearerAuth()
        self._client = Github(
            auth=self._auth,
            base_url=url,
            timeout=timeout,
            user_agent="poolwarden",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=1.0 if url == PUBLIC_API else None,
        )

    def call(self, verb: str, path: str, body: Any = None, **query: Any) -> Any:
        return self._send_with_retries(verb, path, body, query)[1]

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """Items, with each page asked for only when it is reached."""
        size = {"limit": 50} if self.gitea else {"per_page": 100}
        for page in count(1):
            headers, items = self._send_with_retries("GET", path, None, {**query, **size, "page": page})
            if not isinstance(items, list):
                raise TemporaryError(f"{self._url} gave no list for {path}. Check GITHUB_API_URL.")
            yield from items
            if not items or 'rel="next"' not in headers.get("link", ""):
                return

    def close(self) -> None:
        self._client.close()

    def _send_with_retries(
        self, verb: str, path: str, body: Any, query: dict[str, Any]
    ) -> tuple[dict[str, str], Any]:
        for attempt in range(1, _ATTEMPTS):
            try:
                return self._send(verb, path, body, query)
            except Throttled as limit:
                if limit.retry_after > _LONGEST_WAIT:
                    raise
                self._sleep(limit.retry_after)
            except TemporaryError:
                if verb == "POST":  # It may have succeeded, and a second one would make a duplicate.
                    raise
                self._sleep(0.2 * attempt)
        return self._send(verb, path, body, query)

    def _send(self, verb: str, path: str, body: Any, query: dict[str, Any]) -> tuple[dict[str, str], Any]:
        token = self._token()
        sent = {"Accept": "application/vnd.github+json"}
        self._on_request("forge")
        try:
            with self._lock:
                self._auth.token = token
                status, headers, text = self._client.requester.requestJson(verb, path, query, sent, body)
        except SSLError as error:
            if "certificate" not in str(error).lower():
                raise TemporaryError(
                    f"TLS with {self._url} failed. Check GITHUB_API_URL's scheme and port, and try again."
                ) from None
            raise PoolwardenError(
                f"This machine doesn't trust the certificate of {self._url}. Check the host's name, and for "
                "a private authority set REQUESTS_CA_BUNDLE to its certificate file."
            ) from None
        except ProxyError:
            raise TemporaryError(
                f"The proxy gives no way to {self._url}. Check HTTPS_PROXY and NO_PROXY, and try again."
            ) from None
        except OSError as error:
            raise TemporaryError(
                f"No answer from {self._url} to {verb} {path}: {type(error).__name__}. "
                "Check GITHUB_API_URL and the network, and try again."
            ) from None
        except RuntimeError:
            raise PoolwardenError(f"{self._url} redirects elsewhere. Correct GITHUB_API_URL.") from None
        if status >= 300:
            reason = _explanation(text.replace(token, "***"))
            message = f"The forge answered {verb} {path} with {status}: {reason}."
            remedy = next((text for words, text in _REMEDIES.items() if words in reason.lower()), None)
            if remedy and status in (401, 403, 410, 423, 451):
                raise AccessDenied(f"{message} {remedy}")
            raise _failure(status, headers, message)
        try:
            return headers, json.loads(text)
        except ValueError:
            raise TemporaryError(f"The answer to {verb} {path} is not JSON. Check GITHUB_API_URL.") from None


def _explanation(text: str) -> str:
    try:
        answer = json.loads(text)
        details = [e.get("message") or e if isinstance(e, dict) else e for e in answer.get("errors") or ()]
        reason = "; ".join(str(part) for part in (answer["message"], *details))
    except (ValueError, KeyError, AttributeError, TypeError):
        return "no explanation"
    return "".join(letter if letter.isprintable() else " " for letter in reason)[:300].rstrip(".")


def _failure(status: int, headers: Mapping[str, str], message: str) -> PoolwardenError:
    if status == 429 or (status == 403 and ("retry-after" in headers or "rate limit" in message.lower())):
        wait = _retry_after(headers)
        return Throttled(f"{message} The limit lifts in about {wait:.0f}s.", wait)
    if status == 401:
        return AccessDenied(f"{message} Renew GITHUB_TOKEN, or check the App's id and key.")
    if status == 403:
        needed = headers.get("x-accepted-github-permissions") or "write access to pull requests and issues"
        return AccessDenied(f"{message} Grant {needed}.")
    if status == 404:
        return NotFound(f"{message} Check GITHUB_API_URL, and that the credentials cover this repository.")
    if status < 400:
        return PoolwardenError(f"{message} If the repository has moved, give its new address.")
    if status >= 500 or status == 408:
        return TemporaryError(f"{message} Try again later.")
    return Refused(message)


def _retry_after(headers: Mapping[str, str]) -> float:
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1.0, float(headers["x-ratelimit-reset"]) - time.time())
    return 60.0
