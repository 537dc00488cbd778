"""Fetches and pushes through the cache clone, and rebuilds that clone if it is corrupt.

Where the remote allows, the clone starts with the latest commits and without files, and gets more on demand.
"""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, TypeVar

from bot.core.errors import PoolwardenError
from bot.core.model.committer import DEFAULT_COMMITTER
from bot.core.ports.requests import OnRequest, ignore_request
from bot.repo.cache import Cache
from bot.repo.cache_git import PARTIAL, CacheGit
from bot.repo.commits import Draft, import_stream
from bot.repo.declined import as_declined
from bot.repo.endpoint import Endpoint, GitFailed
from bot.repo.fetcher import Fetcher, local_ref
from bot.repo.git_settings import SETTINGS
from bot.repo.listing import RemoteRefs
from bot.repo.process import run_git
from bot.repo.signing import SigningKey

T = TypeVar("T")

DEPTH: Final = 20
"""The commits of each branch that are fetched before anything asks for more."""
_DEEPER: Final = (*(80 * 4**step for step in range(7)), 2**30)
"""The last means all. Git's own number for that would deepen the bot's branches too, without their files."""
_PUSH_FAILED: Final = ("error: failed to push some refs", "error: atomic push failed")


@dataclass(frozen=True, slots=True)
class Swap:
    """A compare-and-swap of one ref. None means that it doesn't exist."""

    ref: str
    old: str | None
    new: str | None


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
        self._git = CacheGit(endpoint, cache, on_request)
        self._fetcher = Fetcher(endpoint, cache, self._git)
        self._cached: dict[str, str] = {}
        """By remote ref, the last commit that the cache is known to hold."""
        self._sparse: set[str] = set()
        self._deepened = False
        self._lock = threading.RLock()

    @property
    def boundary(self) -> frozenset[str]:
        """The commits at which the cached history is cut off. Git shows them without parents."""
        with self._lock:
            return self._cache.boundary

    @property
    def is_partial(self) -> bool:
        with self._lock:
            return self._cache.is_partial

    def list_refs(self, *prefixes: str) -> RemoteRefs:
        """At least the refs that begin with one of these, or else all. HEAD brings the ref that it names."""
        return self._with_rebuild(lambda: self._fetcher.list_refs(prefixes))

    def download(self, heads: Mapping[str, str], *, sparse: Collection[str] = ()) -> None:
        """Fetch by commit id, to get what was listed even if the refs have moved since.

        The files of the refs in `sparse` are left on the remote, if it allows that, until they are read.
        """
        with self._lock:
            self._sparse.update(sparse)
            if moved := {ref: head for ref, head in heads.items() if self._cached.get(ref) != head}:
                self._with_rebuild(lambda: self._fetch(moved, DEPTH))
                self.tidy()

    def deepening(self, commit: str, *, also: Collection[str] = (), sparse: bool = True) -> Iterator[None]:
        """Yields at once, and again each time that it has fetched more of its history, until it has all.

        `also` are more commits, which the remote may have dropped.
        """
        yield
        for depth in _DEEPER:
            if not self.boundary:
                return
            self.deepen(commit, depth, also=also, sparse=sparse)
            yield

    def deepen(self, commit: str, depth: int, *, also: Collection[str] = (), sparse: bool = True) -> None:
        with self._lock:
            self._deepened = True
            while also:
                try:
                    self._fetcher.fetch_commits({commit, *also}, depth, sparse=sparse)
                    return
                except GitFailed as failure:
                    rest = [each for each in also if each not in str(failure)]
                    also = rest if len(rest) < len(also) else ()
            self._with_rebuild(lambda: self._fetcher.fetch_commits([commit], depth, sparse=sparse))

    def find_commit(self, commit: str) -> bool:
        """Whether the cache holds it, after asking the remote if it may lie beyond the boundary.

        `commit` is untrusted. No query here may exit with an error, as that would rebuild the cache.
        """

        def is_held() -> bool:
            return self.query("cat-file", "--batch-check=%(objecttype)", stdin=f"{commit}\n") == "commit\n"

        if not re.fullmatch(r"[0-9a-f]{40}", commit):
            return False
        with self._lock:
            if (held := is_held()) or not self.boundary:
                return held
            with suppress(PoolwardenError):  # Servers have no common way to say that they lack it.
                self._fetcher.fetch_commits([commit], 1, sparse=True)
            return is_held()

    def sizes(self, blobs: Collection[str]) -> dict[str, int]:
        """Those that a partial clone lacks are fetched, all in one request."""

        def measure() -> dict[str, int]:
            sizes = self._git.sizes(blobs)
            if missing := set(blobs) - sizes.keys():
                self._fetcher.fetch_blobs(missing)
                sizes |= self._git.sizes(missing)
            if missing := missing - sizes.keys():
                raise GitFailed(f"{self.url} no longer has the object {min(missing)}. Try again.")
            return sizes

        return self._with_rebuild(measure) if blobs else {}

    def read(self, ids: Sequence[str]) -> list[bytes]:
        return self._with_rebuild(lambda: self._read(ids)) if ids else []

    def query(self, *arguments: str, stdin: str = "") -> str:
        return self._with_rebuild(lambda: self._git.local(*arguments, stdin=stdin.encode())).text

    def merge(self, one: str, other: str) -> str | None:
        """The merged tree. None for a conflict, and from a Git older than 2.38."""
        with self._lock:
            # Only Git knows which files the merge needs, so it is given the means to fetch them.
            config = self._git.remote_config() if self._cache.is_partial else SETTINGS
            result = run_git(
                "merge-tree", "--write-tree", one, other, git_dir=self._cache.path, config=config
            )
        if not result.ok and "promisor remote" in result.complaint:
            raise self._endpoint.failure("fetch", result.complaint)
        return result.text.split()[0] if result.ok else None

    def commit(self, drafts: Sequence[Draft], now: float) -> list[str]:
        stream = import_stream(drafts, now, self.committer)
        return self._with_rebuild(lambda: self._commit(stream))

    def push(self, swaps: Sequence[Swap]) -> None:
        """Atomic. A failure may be a lost reply, so list the refs to learn whether it took effect."""
        expected = [f"--force-with-lease={swap.ref}:{swap.old or ''}" for swap in swaps]
        updates = [f"{swap.new or ''}:{swap.ref}" for swap in swaps]
        with self._lock:
            result = self._git.try_remote(
                "push", "--porcelain", "--atomic", *expected, "--", self.url, *updates
            )
            if result.ok:
                for swap in swaps:
                    self._cached.pop(swap.ref, None)
                self._cached |= {swap.ref: swap.new for swap in swaps if swap.new}
                return
            rejections = [line.split("\t")[-1] for line in result.text.split("\n") if line.startswith("!")]
            # Git's own last lines repeat what the rejections say.
            said = [line for line in result.complaint.split("\n") if not line.startswith(_PUSH_FAILED)]
            reason = "\n".join([*said, *dict.fromkeys(rejections)])
            email, signed = self.committer.email, self.signing_key is not None
            if declined := as_declined(self._endpoint, reason, rejections, email=email, signed=signed):
                raise declined
            failure = self._endpoint.failure("push to", reason)
            if isinstance(failure, GitFailed) and not self._is_cache_intact(rejections):
                self._cache.discard()
                self._cached.clear()
            raise failure

    def tidy(self) -> None:
        with self._lock:
            if self._cache.cluttered:
                self._with_rebuild(self._pack)

    def close(self) -> None:
        with self._lock:
            self._cache.close()
            self._cached.clear()

    def _commit(self, stream: bytes) -> list[str]:
        ids = self._git.local("fast-import", "--quiet", "--force", "--done", stdin=stream).text.split()
        if self.signing_key is None:
            return ids
        store = ("hash-object", "-t", "commit", "-w", "--stdin")
        ids = [
            self._git.local(*store, stdin=self.signing_key.sign(raw)).text.strip() for raw in self._read(ids)
        ]
        # Without a ref, another thread's gc could prune them before they are pushed.
        updates = "".join(f"update refs/drafts/{mark} {commit}\n" for mark, commit in enumerate(ids, 1))
        self._git.local("update-ref", "--stdin", stdin=updates.encode())
        return ids

    def _is_cache_intact(self, rejections: Sequence[str]) -> bool:
        lost_a_race = any("stale info" in rejection for rejection in rejections)
        config = PARTIAL if self._cache.is_partial else ()
        return lost_a_race or run_git("fsck", "--no-dangling", git_dir=self._cache.path, config=config).ok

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
        if names := [ref for ref in wanted if ref.startswith("refs/")]:
            current = self._fetcher.list_refs(names).refs
            # Whoever asked for more history may be in the middle of reading it.
            depth = _DEEPER[-1] if self._deepened else DEPTH
            self._fetch({ref: current[ref] for ref in names if ref in current}, depth)

    def _fetch(self, heads: Mapping[str, str], depth: int) -> None:
        self._fetcher.fetch_heads(heads, depth, self._sparse)
        self._cached |= heads

    def _pack(self) -> None:
        """Keeps only what a ref leads to."""
        # Without a ref, the bot's own commits would be dropped.
        updates = "".join(f"update {local_ref(ref)} {head}\n" for ref, head in self._cached.items())
        self._git.local("update-ref", "--stdin", stdin=updates.encode())
        if self._cache.is_partial:
            # There `gc` keeps all that was fetched, yet may drop a commit of the bot's own that it builds on.
            kept = self._git.local("rev-list", "--objects", "--all", "--missing=allow-any").output
            stem = str(self._cache.path / "objects/pack/pack")
            self._cache.keep_only_pack(
                self._git.local("pack-objects", "--quiet", stem, stdin=kept).text.strip()
            )
            self._git.local("prune", "--expire=now")
        else:
            self._git.local("gc", "--quiet", "--prune=now")

    def _read(self, ids: Sequence[str]) -> list[bytes]:
        contents = self._git.cat(ids)
        if len(contents) < len(ids) and self._cache.is_partial:
            self._fetcher.fetch_blobs(set(ids) - self._git.sizes(ids).keys() or ids)
            contents = self._git.cat(ids)
        if len(contents) < len(ids):
            raise GitFailed(f"{self.url} no longer has the object {ids[len(contents)]}. Try again.")
        return contents
