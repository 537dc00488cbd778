"""Fetches and pushes through the cache clone, and rebuilds that clone if it is corrupt."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, TypeVar

from bot.core.errors import PoolwardenError
from bot.core.model.committer import DEFAULT_COMMITTER
from bot.core.ports.requests import OnRequest, ignore_request
from bot.repo.cache import REMEDY, Cache
from bot.repo.commits import Draft, batch_contents, import_stream
from bot.repo.endpoint import Endpoint, GitFailed
from bot.repo.process import TIMEOUT, Result, run_git
from bot.repo.refusals import is_protection, obstacle, rule_remedies
from bot.repo.signing import SigningKey

T = TypeVar("T")

_FETCH_TIMEOUT: Final = 600.0
_PUSH_FAILED: Final = ("error: failed to push some refs", "error: atomic push failed")
SETTINGS: Final = (
    ("core.hooksPath", "/dev/null"),
    ("core.ignoreCase", "false"),
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
    ("push.gpgSign", "false"),
    ("push.pushOption", ""),
    ("push.followTags", "false"),
    ("push.recurseSubmodules", "no"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "60"),
)


@dataclass(frozen=True, slots=True)
class RemoteRefs:
    refs: Mapping[str, str]
    default: str | None
    """The ref that HEAD names."""


@dataclass(frozen=True, slots=True)
class Swap:
    """A compare-and-swap of one ref. None means that it doesn't exist."""

    ref: str
    old: str | None
    new: str | None


class PushDeclined(PoolwardenError):
    """A hook or a branch protection rule on the remote rejected the push."""

    protected = False
    """All that the remote said is that the branch takes no direct push."""


class Mirror:
    def __init__(
        self,
        endpoint: Endpoint,
        cache: Cache,
        on_request: OnRequest = ignore_request,
        signing_key: SigningKey | None = None,
    ) -> None:
        self.url = endpoint.url
        self.signing_key = signing_key
        self.committer = DEFAULT_COMMITTER
        self._endpoint = endpoint
        self._cache = cache
        self._on_request = on_request
        self._cached: dict[str, str] = {}
        """By remote ref, the last commit that the cache is known to hold."""
        self._lock = threading.RLock()

    def list_refs(self) -> RemoteRefs:
        lines = self._with_rebuild(lambda: self._remote("read", "ls-remote", "--symref", "--", self.url))
        refs, default = {}, None
        for line in lines.text.split("\n"):
            value, _, name = line.partition("\t")
            if not value.startswith("ref: "):
                refs[name] = value
            elif name == "HEAD":
                default = value.removeprefix("ref: ")
        return RemoteRefs(refs, default)

    def download(self, heads: Mapping[str, str]) -> None:
        """Fetch by commit id, to get what was listed even if the refs have moved since."""
        with self._lock:
            if any(self._cached.get(ref) != head for ref, head in heads.items()):
                self._with_rebuild(lambda: self._fetch(heads))
                self.tidy()

    def read(self, ids: Sequence[str]) -> list[bytes]:
        return self._with_rebuild(lambda: self._read(ids)) if ids else []

    def query(self, *arguments: str, stdin: str = "") -> str:
        return self._with_rebuild(lambda: self._local(*arguments, stdin=stdin.encode())).text

    def try_query(self, *arguments: str) -> str | None:
        """For a command whose failure is an answer, and no sign of a corrupt cache."""
        with self._lock:
            result = run_git(*arguments, git_dir=self._cache.path, config=SETTINGS)
        return result.text if result.ok else None

    def commit(self, drafts: Sequence[Draft], now: float) -> list[str]:
        stream = import_stream(drafts, now, self.committer)
        return self._with_rebuild(lambda: self._commit(stream))

    def push(self, swaps: Sequence[Swap]) -> None:
        """Atomic. A failure may be a lost reply, so list the refs to learn whether it took effect."""
        expected = [f"--force-with-lease={swap.ref}:{swap.old or ''}" for swap in swaps]
        updates = [f"{swap.new or ''}:{swap.ref}" for swap in swaps]
        with self._lock:
            result = self._run("push", "--porcelain", "--atomic", *expected, "--", self.url, *updates)
            if result.ok:
                for swap in swaps:
                    self._cached.pop(swap.ref, None)
                self._cached |= {swap.ref: swap.new for swap in swaps if swap.new}
                return
            rejections = [line.split("\t")[-1] for line in result.text.split("\n") if line.startswith("!")]
            # Git's own last lines repeat what the rejections say.
            said = [line for line in result.complaint.split("\n") if not line.startswith(_PUSH_FAILED)]
            reason = "\n".join([*said, *dict.fromkeys(rejections)])
            if declined := self._declined(reason, rejections):
                raise declined
            failure = self._endpoint.failure("push to", reason)
            if isinstance(failure, GitFailed) and not self._is_cache_intact(rejections):
                self._cache.discard()
                self._cached.clear()
            raise failure

    def tidy(self) -> None:
        with self._lock:
            if self._cache.cluttered:
                # Fetching gives the bot's own commits a ref, without which gc would prune them.
                self._with_rebuild(lambda: self._fetch(self._cached))
                self.query("gc", "--quiet", "--prune=now")

    def close(self) -> None:
        with self._lock:
            self._cache.close()
            self._cached.clear()

    def _commit(self, stream: bytes) -> list[str]:
        ids = self._local("fast-import", "--quiet", "--force", "--done", stdin=stream).text.split()
        if self.signing_key is None:
            return ids
        store = ("hash-object", "-t", "commit", "-w", "--stdin")
        ids = [self._local(*store, stdin=self.signing_key.sign(raw)).text.strip() for raw in self._read(ids)]
        # Without a ref, another thread's gc could prune them before they are pushed.
        updates = "".join(f"update refs/drafts/{mark} {commit}\n" for mark, commit in enumerate(ids, 1))
        self._local("update-ref", "--stdin", stdin=updates.encode())
        return ids

    def _declined(self, reason: str, rejections: Sequence[str]) -> PushDeclined | None:
        if not any("remote rejected" in rejection for rejection in rejections) or obstacle(reason):
            return None
        remedies = rule_remedies(reason, email=self.committer.email, signed=self.signing_key is not None)
        protected = not remedies and is_protection(reason)
        if not (
            remedies or any(word in each for each in rejections for word in ("declined", "protected", "deny"))
        ):
            return None
        remedy = " ".join(remedies) or "Allow pushes there, in the remote's branch rules or hooks."
        declined = PushDeclined(f"{self._endpoint.quote(reason)}. {remedy}")
        declined.protected = protected
        return declined

    def _is_cache_intact(self, rejections: Sequence[str]) -> bool:
        lost_a_race = any("stale info" in rejection for rejection in rejections)
        return lost_a_race or run_git("fsck", "--no-dangling", git_dir=self._cache.path).ok

    def _with_rebuild(self, action: Callable[[], T]) -> T:
        with self._lock:
            try:
                return action()
            except GitFailed:
                self._rebuild()
                return action()

    def _rebuild(self) -> None:
        wanted, self._cached = self._cached, {}
        self._cache.discard()
        if wanted:
            listed = self._remote("read", "ls-remote", "--", self.url).text.split()
            current = dict(zip(listed[1::2], listed[::2], strict=True))
            self._fetch({ref: current[ref] for ref in wanted if ref in current})

    def _fetch(self, heads: Mapping[str, str]) -> None:
        # Local refs are named by digest: a stale ref "a" would keep Git from storing a new "a/b".
        wanted = "".join(
            f"+{head}:refs/seen/{hashlib.sha256(ref.encode(errors='replace')).hexdigest()[:20]}\n"
            for ref, head in heads.items()
        )
        if wanted:
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin")
            self._remote("fetch", "fetch", *options, "--", self.url, stdin=wanted, timeout=_FETCH_TIMEOUT)
        self._cached |= heads

    def _read(self, ids: Sequence[str]) -> list[bytes]:
        contents = batch_contents(
            self._local("cat-file", "--batch", stdin="\n".join([*ids, ""]).encode()).output
        )
        if len(contents) < len(ids):
            raise GitFailed(f"{self.url} no longer has the object {ids[len(contents)]}. Try again.")
        return contents

    def _local(self, *arguments: str, stdin: bytes) -> Result:
        result = run_git(*arguments, git_dir=self._cache.path, stdin=stdin, config=SETTINGS)
        if not result.ok:
            reason = self._endpoint.quote(result.complaint)
            raise GitFailed(f"git {arguments[0]} failed in the cache {self._cache.path}: {reason}. {REMEDY}")
        return result

    def _remote(self, action: str, *arguments: str, stdin: str = "", timeout: float = TIMEOUT) -> Result:
        result = self._run(*arguments, stdin=stdin, timeout=timeout)
        if not result.ok:
            raise self._endpoint.failure(action, result.complaint)
        return result

    def _run(self, *arguments: str, stdin: str = "", timeout: float = TIMEOUT) -> Result:
        config = [*SETTINGS, *self._endpoint.config()]
        self._on_request("git")
        return run_git(
            *arguments, git_dir=self._cache.path, stdin=stdin.encode(), config=config, timeout=timeout
        )
