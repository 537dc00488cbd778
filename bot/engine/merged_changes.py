"""Reads the base branch's history for the changes that go stage by stage."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple

from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.merged_changes import MergedChange, MergedChanges
from bot.core.model.state import State
from bot.core.ports.forge import Forge, Rebases
from bot.core.ports.repo import Commit, Repository, Snapshot
from bot.core.ports.specs import Tree
from bot.core.ports.trial_merges import TrialMerges
from bot.core.stages.order import CatalogIndex, Order
from bot.core.stages.tracking import (
    REMEMBERED_FOR,
    edits_between,
    is_tracked,
    renamed,
    unaccounted,
    with_change,
    with_commit,
    with_names,
)
from bot.engine.wiring import Ports

MOST_COMMITS: Final = 50
ONE_REBASE: Final = 60.0
"""Where the forge can't say, commits that landed this close together are taken for one merge."""
REBASE_PACE: Final = 5.0
"""The most seconds between two commits that a forge has rebased."""


class _Version(NamedTuple):
    tree: Tree
    catalog: Catalog


class _Merge(NamedTuple):
    commit: Commit
    """Its last, if it was rebased."""
    pull: int | None
    before: _Version
    after: _Version


def with_unseen(state: State, catalog: Catalog, commit: str, now: float) -> State:
    """Whatever Git has changed that belongs to no known change counts as one more, under `commit`."""
    if not is_tracked(catalog):
        # Broken files may be what hides the stages.
        return state if catalog.problems else replace(state, merged=MergedChanges())
    changes = with_commit(state.merged.changes, MergedChange(commit, now), catalog)
    if edits := unaccounted(changes, catalog, state.groups.values()):
        changes = with_change(changes, MergedChange(commit, now, edits))
    return replace(state, merged=replace(state.merged, changes=changes))


class ChangeReader:
    def __init__(
        self, ports: Ports, repository: Repository, forge: Forge | None, merges: TrialMerges | None
    ) -> None:
        self._specs, self._clock = ports.specs, ports.clock
        self._repository, self._forge, self._merges = repository, forge, merges
        self._pulls: dict[str, int | None] = {}

    def read(self, snapshot: Snapshot, state: State, catalog: Catalog) -> State:
        """`catalog` is the snapshot's."""
        merged, now = state.merged, self._clock.now()
        if is_tracked(catalog) and merged.commit != snapshot.commit:
            merged = self._walk(snapshot, state, catalog)
        state = with_unseen(replace(state, merged=merged), catalog, snapshot.commit, now)
        changes = [
            replace(change, pull=self._pull(change.commit)) if change.pull is None else change
            for change in state.merged.changes
        ]
        return replace(state, merged=replace(state.merged, changes=changes))

    def _walk(self, snapshot: Snapshot, state: State, catalog: Catalog) -> MergedChanges:
        since, changes, now = state.merged.commit, state.merged.changes, self._clock.now()
        if since:
            commits = self._repository.history(snapshot, since, MOST_COMMITS)
        else:
            commits = self._merges.latest_commits(snapshot, MOST_COMMITS) if self._merges else None
        if since and commits == []:
            return state.merged
        for commit, pull, before, after in self._grouped(commits or ()):
            changes = with_names(changes, renamed(before.catalog, after.catalog))
            edits = edits_between(before.catalog, after.catalog, partial(_may_bear_on, before, after))
            change = MergedChange(commit.id, now, edits, pull)
            if since is None:  # Nothing tells what became of these, but when they were merged.
                change = replace(
                    change, seen_at=min(now, commit.at), recovered=now - commit.at < REMEMBERED_FOR
                )
            changes = with_commit(changes, change, after.catalog, outcomes_known=since is not None)
        specs = CatalogIndex(catalog)
        return MergedChanges(
            snapshot.commit, [each for each in changes if _is_needed(Order(each, specs, {}), now)]
        )

    def _grouped(self, commits: Sequence[Commit]) -> Iterator[_Merge]:
        """A pull request that was rebased arrives as several commits."""
        last: _Merge | None = None
        for commit, pull in zip(commits, self._pulls_of(commits), strict=True):
            before = last.after if last and last.commit.id == commit.parent else self._version(commit.parent)
            merge = _Merge(commit, pull, before, self._version(commit.id))
            if last and self._is_one_merge(last, merge):
                merge = merge._replace(before=last.before)
            elif last:
                yield last
            last = merge
        if last:
            yield last

    def _pulls_of(self, commits: Sequence[Commit]) -> list[int | None]:
        pulls = [self._pull(commit.id) for commit in commits]
        if isinstance(self._forge, Rebases) and self._forge.names_only_the_last_commit():
            for index in reversed(range(len(commits) - 1)):
                if pulls[index] == 0 and abs(commits[index + 1].at - commits[index].at) <= REBASE_PACE:
                    pulls[index] = pulls[index + 1]
        return pulls

    def _is_one_merge(self, one: _Merge, other: _Merge) -> bool:
        if self._forge and None in (one.pull, other.pull):
            return abs(other.commit.at - one.commit.at) <= ONE_REBASE
        return bool(one.pull) and one.pull == other.pull

    def _version(self, commit: str) -> _Version:
        tree = self._repository.tree(commit)
        return _Version(tree, self._specs.load(tree))

    def _pull(self, commit: str) -> int | None:
        """After one failure, the rest are asked for by the next pass."""
        if self._forge and commit not in self._pulls and None not in self._pulls.values():
            try:
                self._pulls[commit] = max(self._forge.merged_pulls(commit), default=0)
            except PoolwardenError:
                self._pulls[commit] = None
        return self._pulls.get(commit)


def _may_bear_on(before: _Version, after: _Version, file: str) -> bool:
    """Whether the file was edited, or one above it that holds no pool and so may hold defaults."""
    old, new = (
        {(each.path, each.digest) for each in version.tree.under("pools")} for version in (before, after)
    )
    of_pools = {pool.source.file for version in (before, after) for pool in version.catalog.pools}
    return any(
        path == file or (path not in of_pools and file.startswith(posixpath.dirname(path) + "/"))
        for path, _ in old ^ new
    )


def _is_needed(order: Order, now: float) -> bool:
    """A change that has ended is kept for as long as taking it back would count as a rollback."""
    change = order.change
    stands = any(not each.superseded for part in change.pools.values() for each in part.fields.values())
    is_due = any(map(order.is_due, change.pools))
    return is_due or order.is_open or (stands and now - change.seen_at <= REMEMBERED_FOR)
