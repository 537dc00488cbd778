"""Lists the remote's refs and fetches into the cache, as little as that remote allows."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Final

from bot.repo.cache import Cache
from bot.repo.cache_git import FILTER, PROMISOR, CacheGit
from bot.repo.commits import parse_commit
from bot.repo.endpoint import Endpoint, GitFailed
from bot.repo.listing import (
    TRACE,
    RemoteRefs,
    fetch_features,
    printed_refs,
    refspecs,
    traced_refs,
    without_trace,
)
from bot.repo.process import Config

_SEEN: Final = "refs/seen/"
_FETCH: Final = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--stdin",
)
_FETCH_TIMEOUT: Final = 600.0
_FILTER_REFUSED = re.compile(rf"filter.*{FILTER}.*not (supported|allowed)")
_ID_REFUSED = re.compile(r"not our ref|want \w+ not valid")


class Fetcher:
    """The caller holds the cache's lock."""

    def __init__(self, endpoint: Endpoint, cache: Cache, git: CacheGit) -> None:
        self._endpoint, self._cache, self._git = endpoint, cache, git
        self._features: frozenset[str] | None = None
        """What the remote can do in a fetch, once a listing has shown it."""
        self._takes_filter = True
        """A server may offer filters, and then refuse ours or the files that it left out."""

    def list_refs(self, prefixes: Sequence[str]) -> RemoteRefs:
        if prefixes and self._features != frozenset():
            result = self._git.try_remote(
                *_FETCH, "--", self._endpoint.url, stdin=refspecs(prefixes), variables=TRACE
            )
            if not result.ok:
                raise self._endpoint.failure("read", without_trace(result.complaint))
            self._features = fetch_features(result.complaint)
            if listing := traced_refs(result.complaint):
                return listing
        return printed_refs(self._git.remote("read", "ls-remote", "--symref", "--", self._endpoint.url).text)

    def fetch_heads(self, heads: Mapping[str, str], depth: int, sparse_refs: Container[str]) -> None:
        held = self._git.local("for-each-ref", "--format=%(objectname)", _SEEN).text.split()
        wanted: dict[bool, list[str]] = defaultdict(list)
        for ref, head in heads.items():
            if head not in held:
                wanted[ref in sparse_refs and self._offers("filter")].append(f"+{head}:{local_ref(ref)}")
        for sparse, specs in wanted.items():
            self.fetch_commits(specs, depth if self._offers("shallow") else None, sparse=sparse)

    def fetch_commits(self, wanted: Collection[str], depth: int | None, *, sparse: bool) -> None:
        before = self._cache.boundary
        self._ask_for(
            wanted, *([f"--depth={depth}"] if depth else []), sparse=sparse and self._offers("filter")
        )
        if (boundary := self._cache.boundary) - before:
            # Git cuts at that depth even where the cache has more, which would be fetched over and over.
            cut = sorted(boundary)
            parents = {
                commit: parse_commit(raw).parents
                for commit, raw in zip(cut, self._git.cat(cut), strict=False)
            }
            held = self._git.sizes({parent for each in parents.values() for parent in each}).keys()
            self._cache.set_boundary(
                boundary - {commit for commit in parents if held >= set(parents[commit])}
            )

    def fetch_blobs(self, blobs: Collection[str]) -> None:
        if not self._offers("filter"):  # Rebuilt, the cache will hold every file.
            raise GitFailed(f"{self._endpoint.url} no longer has the object {min(blobs)}. Try again.")
        # Told of our commits, the server would take it that we have their files.
        try:
            self._ask_for(blobs, sparse=True, config=[("fetch.negotiationAlgorithm", "noop")])
        except GitFailed as failure:
            self._takes_filter &= not _ID_REFUSED.search(str(failure))
            raise

    def _offers(self, feature: str) -> bool:
        refused = feature == "filter" and not self._takes_filter
        return feature in (self._features or ()) and not refused and not self._cache.is_whole

    def _ask_for(self, wanted: Collection[str], *options: str, sparse: bool, config: Config = ()) -> None:
        source = (f"--filter={FILTER}", "--", PROMISOR) if sparse else ("--", self._endpoint.url)
        stdin = "".join(f"{each}\n" for each in sorted(wanted))
        result = self._git.try_remote(
            *_FETCH, *options, *source, stdin=stdin, timeout=_FETCH_TIMEOUT, config=config
        )
        if sparse and not result.ok and _FILTER_REFUSED.search(result.complaint):
            self._takes_filter = False
            self._ask_for(wanted, *options, sparse=False, config=config)
        elif not result.ok:
            raise self._endpoint.failure("fetch", result.complaint)


def local_ref(ref: str) -> str:
    """Named by digest: a stale ref "a" would keep Git from storing a new "a/b"."""
    return f"{_SEEN}{hashlib.sha256(ref.encode(errors='replace')).hexdigest()[:20]}"
