"""Where a comment counts, and which pools it is about there."""

import fnmatch
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from bot.core.commands import Command, Verb
from bot.core.errors import PoolwardenError
from bot.core.model.manual_holds import EVERY_POOL
from bot.core.model.state import Merge
from bot.core.ports.comments import Comments
from bot.core.ports.forge import PullRequest, PullState
from bot.core.ports.repo import Repository, Snapshot
from bot.core.ports.specs import Specs
from bot.core.ports.trial_merges import TrialMerges
from bot.engine.changes import changed_pools
from bot.engine.pulls.edits import DRIFT_TOPIC


class Place(NamedTuple):
    """A drift pull request, a merged one, or (with neither) the dashboard."""

    pools: tuple[str, ...] = ()
    drift_pull: PullRequest | None = None
    merged: bool = False


class Places:
    def __init__(
        self,
        comments: Comments,
        repository: Repository,
        merges: TrialMerges,
        specs: Specs,
        followed: Callable[[], Sequence[Merge]],
    ) -> None:
        self._comments, self._repository, self._merges = comments, repository, merges
        self._specs, self._followed = specs, followed
        self._known: dict[tuple[int, str], Place | None] = {}

    def find(self, snapshot: Snapshot, number: int) -> Place | None:
        """None where this root takes no commands."""
        if (number, snapshot.commit) not in self._known:
            self._known[number, snapshot.commit] = self._read(snapshot, number)
        return self._known[number, snapshot.commit]

    def _read(self, snapshot: Snapshot, number: int) -> Place | None:
        pull = self._comments.place(number, self._repository.root)
        if isinstance(pull, bool):
            return Place() if pull else None
        prefix = self._repository.branch_name(f"{DRIFT_TOPIC}x")[:-1]
        drifted = (pull.branch.removeprefix(prefix),) if pull.own and pull.branch.startswith(prefix) else ()
        if pull.state is not PullState.MERGED:
            return Place(drifted, pull) if drifted else None
        pools = {*drifted, *self._changed_by(snapshot, pull)}
        return Place(tuple(sorted(pools)), merged=True) if pools else None

    def _changed_by(self, snapshot: Snapshot, pull: PullRequest) -> set[str]:
        """The state has all the commits of one that was rebased, for as long as its change is under way."""
        pools = {name for merge in self._followed() if merge.number == pull.number for name in merge.pools}
        commit = pull.merge_commit
        if (
            commit
            and self._merges.has_landed(snapshot, commit)
            and (before := self._merges.tree_before(commit))
        ):
            changed = changed_pools(self._specs.load(before), self._specs.load(self._repository.tree(commit)))
            pools |= changed.edited | changed.removed
        return pools


def pools_meant(command: Command, place: Place, known: Collection[str]) -> list[str]:
    """Raises PoolwardenError if that isn't clear."""
    if command.verb is Verb.REVERT:
        _check_revert(command, place)
    if command.every_pool:
        return [EVERY_POOL]
    if not (command.pools or place.pools):
        raise PoolwardenError("On the dashboard, a command must name its pools.")
    pools = set() if command.pools else set(place.pools)
    for pattern in command.pools:
        if not (matches := fnmatch.filter(known, pattern)):
            raise PoolwardenError(f"No pool is named {pattern[:70]!r}.")
        pools.update(matches)
    return sorted(pools)


def _check_revert(command: Command, place: Place) -> None:
    if place.merged:
        raise PoolwardenError("revert undoes drift. To take a merged change back, revert its commit in Git.")
    if command.every_pool or any(set(name) & set("*?[") for name in command.pools):
        raise PoolwardenError("revert takes no glob and no --all. Name each pool.")
    if place.drift_pull and command.pools not in ((), place.pools):
        raise PoolwardenError(f"Here revert takes no other words, and is about `{place.pools[0]}`.")
