"""Runs Git in the cache clone, by itself or with the remote."""

from collections.abc import Collection, Sequence
from typing import Any, Final

from bot.core.ports.requests import OnRequest
from bot.repo.cache import REMEDY, Cache
from bot.repo.commits import batch_contents
from bot.repo.endpoint import Endpoint, GitFailed
from bot.repo.git_settings import SETTINGS
from bot.repo.process import Config, Result, run_git

FILTER: Final = "blob:none"
PROMISOR: Final = "poolwarden-origin"
PARTIAL: Final = (
    (f"remote.{PROMISOR}.promisor", "true"),
    (f"remote.{PROMISOR}.partialCloneFilter", FILTER),
)


class CacheGit:
    def __init__(self, endpoint: Endpoint, cache: Cache, on_request: OnRequest) -> None:
        self._endpoint, self._cache, self._on_request = endpoint, cache, on_request

    def local(self, *arguments: str, stdin: bytes = b"") -> Result:
        result = run_git(*arguments, git_dir=self._cache.path, stdin=stdin, config=SETTINGS)
        if not result.ok:
            reason = self._endpoint.quote(result.complaint)
            raise GitFailed(f"git {arguments[0]} failed in the cache {self._cache.path}: {reason}. {REMEDY}")
        return result

    def remote(self, action: str, *arguments: str) -> Result:
        result = self.try_remote(*arguments)
        if not result.ok:
            raise self._endpoint.failure(action, result.complaint)
        return result

    def try_remote(self, *arguments: str, stdin: str = "", config: Config = (), **options: Any) -> Result:
        config = [*self.remote_config(promisor=PROMISOR in arguments), *config]
        self._on_request("git")
        given = stdin.encode(errors="surrogateescape")
        return run_git(*arguments, git_dir=self._cache.path, stdin=given, config=config, **options)

    def remote_config(self, *, promisor: bool = False) -> Config:
        """No file names the remote, so a command without these settings can't fetch by itself."""
        partial = (
            [*PARTIAL, (f"remote.{PROMISOR}.url", self._endpoint.url)]
            if promisor or self._cache.is_partial
            else []
        )
        return [*SETTINGS, *self._endpoint.config(), *partial]

    def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """Of those that the cache holds."""
        lines = self.local("cat-file", "--batch-check", stdin="".join(f"{each}\n" for each in ids).encode())
        rows = map(str.split, lines.text.splitlines())
        return {row[0]: int(row[-1]) for row in rows if row[-1].isdecimal()}

    def cat(self, ids: Sequence[str]) -> list[bytes]:
        return batch_contents(self.local("cat-file", "--batch", stdin="\n".join([*ids, ""]).encode()).output)
