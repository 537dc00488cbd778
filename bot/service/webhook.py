"""Decides whether a delivery from GitHub or Gitea calls for a pass. Its content has no other use."""

import hashlib
import hmac
import json
import logging
import math
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qs

from bot.core.model.committer import DEFAULT_COMMITTER, is_sealed
from bot.core.ports.clock import Clock

SECRET_VARIABLE: Final = "POOLWARDEN_WEBHOOK_SECRET"
UNSIGNED_PER_MINUTE: Final = 10
STRANGERS_WAKE_EVERY: Final = 60.0
BOT_EMAIL: Final = DEFAULT_COMMITTER.email
_HEADS: Final = "refs/heads/"
_OWN_BRANCH = re.compile(
    rf"{_HEADS}poolwarden/(?:roots/[^/]+/)?(?:(?P<holds>holds)|names|(?:drift|images|rollback)/.+)"
)
_INSIDERS: Final = ("OWNER", "MEMBER", "COLLABORATOR")

log = logging.getLogger(__name__)


class DeliveryResult(NamedTuple):
    result: str
    status: HTTPStatus
    text: str


_ACCEPTED = DeliveryResult("accepted", HTTPStatus.ACCEPTED, "A pass will follow.")
_PONG = DeliveryResult("ignored", HTTPStatus.OK, "pong")
_IGNORED = DeliveryResult("ignored", HTTPStatus.OK, "Ignored: this event calls for no pass.")
_MALFORMED = DeliveryResult("malformed", HTTPStatus.BAD_REQUEST, "The body is not that event in JSON.")
_UNSIGNED = DeliveryResult(
    "unsigned",
    HTTPStatus.UNAUTHORIZED,
    f"X-Hub-Signature-256 is missing or wrong. Give the webhook the secret in {SECRET_VARIABLE}.",
)
_LIMITED = DeliveryResult(
    "unsigned",
    HTTPStatus.TOO_MANY_REQUESTS,
    f"More than {UNSIGNED_PER_MINUTE} deliveries in a minute had a missing or wrong signature.",
)


class Webhook:
    def __init__(
        self, secret: bytes, clock: Clock, base_branch: Callable[[], str | None], wake: Callable[[], None]
    ) -> None:
        self._secret, self._clock, self._base_branch, self._wake = secret, clock, base_branch, wake
        self._minute_began = -math.inf
        self._unsigned = 0
        self._stranger_woke_at = -math.inf
        self._lock = threading.Lock()
        self._readers: dict[str, Callable[[Any], str | None]] = {
            "push": self._push,
            "issue_comment": self._comment,
            "pull_request_comment": self._comment,
            "pull_request": _closed_proposal,
        }
        """By event. Each says what has happened, if that calls for a pass."""

    def receive(self, event: str, signature: str, body: bytes) -> DeliveryResult:
        expected = "sha256=" + hmac.new(self._secret, body, hashlib.sha256).hexdigest()
        # Only unsigned deliveries are rate-limited, so that strangers can't lock the forge out.
        if not hmac.compare_digest(expected.encode(), signature.encode()):
            return self._refuse()
        if event not in self._readers:
            return _PONG if event == "ping" else _IGNORED
        try:
            news = self._readers[event](_payload(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return _MALFORMED
        if news is None:
            return _IGNORED
        log.info("%s", news)
        self._wake()
        return _ACCEPTED

    def _push(self, push: Any) -> str | None:
        ref, default_branch = str(push["ref"]), (push.get("repository") or {}).get("default_branch")
        if own := _OWN_BRANCH.fullmatch(ref):
            # The bot commits holds for people. Its other pushes, and a deletion, are no news to it.
            wakes = bool(own["holds"]) or _is_a_persons(push.get("head_commit") or {})
        else:
            wakes = self._is_base(ref, str(default_branch) if default_branch else None)
        return f"{ref.removeprefix(_HEADS)} was pushed." if wakes else None

    def _comment(self, event: Any) -> str | None:
        if event["action"] != "created":
            return None
        comment = event["comment"]
        if not comment["body"].lstrip().lower().startswith("/poolwarden"):
            return None
        # Anyone may be able to comment, and each pass reads the clouds. Gitea gives no association.
        if "author_association" in comment and comment["author_association"] not in _INSIDERS:
            with self._lock:
                if 0 <= self._clock.now() - self._stranger_woke_at < STRANGERS_WAKE_EVERY:
                    return None
                self._stranger_woke_at = self._clock.now()
        return "A comment may hold a command."

    def _is_base(self, ref: str, default_branch: str | None) -> bool:
        """The default branch always counts, since its poolwarden.yaml says which branch is the base."""
        if not ref.startswith(_HEADS) or ref.startswith(f"{_HEADS}poolwarden/"):
            return False
        known = {self._base_branch(), default_branch} - {None}
        return not known or ref.removeprefix(_HEADS) in known

    def _refuse(self) -> DeliveryResult:
        with self._lock:
            if not 0 <= self._clock.now() - self._minute_began < 60:
                self._minute_began, self._unsigned = self._clock.now(), 0
                log.warning("A webhook was refused: %s", _UNSIGNED.text)
            self._unsigned += 1
            return _UNSIGNED if self._unsigned <= UNSIGNED_PER_MINUTE else _LIMITED


def _is_a_persons(commit: Any) -> bool:
    email = (commit.get("committer") or {}).get("email", BOT_EMAIL)
    if email == BOT_EMAIL:
        return False
    with suppress(KeyError, ValueError):
        return not is_sealed(
            commit["message"], email, datetime.fromisoformat(commit["timestamp"]).timestamp()
        )
    return True


def _closed_proposal(event: Any) -> str | None:
    if event["action"] != "closed":
        return None
    head = event["pull_request"]["head"]
    # Once a branch is deleted, Gitea keeps its name only in the label.
    branch = head["label"] if head["ref"].startswith("refs/pull/") else head["ref"]
    return f"The pull request from {branch} was closed." if branch.startswith("poolwarden/") else None


def _payload(body: bytes) -> Any:
    """GitHub sends a form unless told otherwise."""
    return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
