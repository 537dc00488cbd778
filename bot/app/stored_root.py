"""A root as the commands that need only Git read it, and the pools that --pool chooses in it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from fnmatch import translate
from functools import cached_property

from bot.app.adapters import open_repository
from bot.app.arguments import remote_and_root
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.selection import selected_pools
from bot.core.model.state import State
from bot.core.ports.clock import Clock
from bot.core.status.standing import pool_names
from bot.repo.repository import GitRepository
from bot.repo.tree import CommitTree
from bot.specs.loader import YamlSpecs
from bot.specs.scalars import nearest, shown

_GLOB = re.compile(r"[*?\[]")
_LONGEST_PATTERN = 256


class StoredRoot:
    """Each part is read when it is first needed."""

    def __init__(self, repository: GitRepository) -> None:
        self.repository, self.view = repository, repository.view()
        self._specs = YamlSpecs()

    @cached_property
    def tree(self) -> CommitTree:
        default = self.view.tree()
        settings = self._specs.settings(default)
        return self.view.tree(settings.base_branch) if settings and settings.base_branch else default

    def use_committer(self) -> None:
        """As nearly as the branches allow, since a hold must work when the settings don't."""
        with suppress(PoolwardenError):
            default = self.view.tree()
            self.repository.use_committer_of(default)
            if base := self.repository.sound_settings(default).base_branch:
                self.repository.use_committer_of(self.view.tree(base))

    @cached_property
    def catalog(self) -> Catalog:
        return self._specs.load(self.tree)

    @cached_property
    def owner(self) -> str:
        try:
            settings = self._specs.settings(self.tree)
        except PoolwardenError:
            settings = None
        return (settings and settings.owner) or self.repository.default_owner

    @cached_property
    def state(self) -> State | None:
        """None if it can't be read."""
        try:
            return self.view.state()
        except PoolwardenError:
            return None

    def choose(self, patterns: Collection[str]) -> list[str]:
        """The pools that these match. Parsing the specs is slow, and a name in the state spares that."""
        known = pool_names(Catalog(), self.state or State(), self.view.holds())
        if not known.issuperset(patterns):
            known |= pool_names(self.catalog, State(), ManualHolds())
        return matching(patterns, known)

    def select(
        self, patterns: Collection[str], selector: Mapping[str, str], *, doubtful: bool = True
    ) -> list[str]:
        """Those with these labels on the base branch, among the pools that any `patterns` match."""
        among = self.choose(patterns) if patterns else ()
        return sorted(selected_pools(self.catalog, selector, among, doubtful=doubtful))


@contextmanager
def stored_root(repo: str, root: str, clock: Clock) -> Iterator[StoredRoot]:
    remote, from_top = remote_and_root(repo, root)
    with closing(open_repository(remote, from_top, clock)) as repository:
        stored = StoredRoot(repository)
        # A hold in the wrong root would hold nothing, and its status would look well.
        if not (stored.view.is_in_use or stored.tree.under("pools")):
            place = f"{from_top}/pools" if from_top else "pools"
            raise PoolwardenError(
                f"The base branch has no folder {place}. Run this in the folder that holds pools/, "
                "or name that folder with --root."
            )
        yield stored


def matching(patterns: Collection[str], known: Collection[str]) -> list[str]:
    chosen: set[str] = set()
    for pattern in sorted(patterns):
        if len(pattern) > _LONGEST_PATTERN:
            raise PoolwardenError(
                f"--pool has more than {_LONGEST_PATTERN} characters. Give a pool's name or a glob."
            )
        is_glob = _GLOB.search(pattern)
        found = {pattern} if pattern in known else set(filter(re.compile(translate(pattern)).match, known))
        if not found:
            close = nearest(_GLOB.sub("", pattern), known)
            remedy = f"Did you mean {close!r}?" if close else "`poolwarden status --format json` lists them."
            raise PoolwardenError(
                f"No pool {'matches' if is_glob else 'is named'} {shown(pattern)}. {remedy}"
            )
        chosen |= found
    return sorted(chosen)
