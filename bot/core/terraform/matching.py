"""Which pools a Terraform resource stands for, going by the specs alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from bot.core.model.group import OWNER_TAG, POOL_TAG
from bot.core.model.pool import Location, Pool, Provider
from bot.core.model.providers import PROVIDERS
from bot.core.observed.binding import candidate_names
from bot.core.ports.cloud import NameRule
from bot.core.terraform.model import GroupChange, TerraformGroup

_SUCCESSOR_NAMES: Final = (
    NameRule(63, hyphens=True),
    NameRule(12, hyphens=False),
    NameRule(6, hyphens=False),
)
"""Of EKS, AKS, and AKS on Windows."""


class PoolFinder:
    def __init__(self, pools: Sequence[Pool], owner: str, addresses: Mapping[str, str]) -> None:
        """`addresses` has, by pool, the resource address that its spec was imported from."""
        self._owner = owner
        self._by_name: dict[tuple[Provider, str], list[Pool]] = defaultdict(list)
        self._by_address: dict[str, list[Pool]] = defaultdict(list)
        self._by_pool = {pool.name: pool for pool in pools}
        self._replaceable = [pool for pool in pools if is_replaceable(pool.location)]
        for pool in pools:
            for name in filter(None, (pool.cloud_name or pool.name, pool.rollout.temporary_name)):
                self._by_name[_key(pool.location, name)].append(pool)
            if pool.name in addresses:
                self._by_address[addresses[pool.name]].append(pool)

    def naming(self, group: TerraformGroup) -> list[Pool]:
        """The pools that mean this very group."""
        found = list(self._by_name.get(_key(group.location, group.name or ""), ()))
        tags = group.tags
        tagged = self._by_pool.get(tags.get(POOL_TAG, ""))
        # A spec that has a cloudName may still hold a predecessor's.
        if tagged and tags.get(OWNER_TAG, None if tagged.cloud_name else self._owner) == self._owner:
            found.append(tagged)
        return _at(group.location, found)

    def succeeding(self, group: TerraformGroup) -> list[Pool]:
        """The pools whose group has the name that the bot gives this one's successor."""
        if not (group.name and is_replaceable(group.location)):
            return []
        return [
            pool for pool in _at(group.location, self._replaceable) if self._has_succeeded(pool, group.name)
        ]

    def made_again_by(self, change: GroupChange) -> list[Pool]:
        """The pools whose group a resource once held, and would now create."""
        groups = [group for group in (change.lost, change.after) if group]
        found = [pool for group in groups for pool in (*self.naming(group), *self.succeeding(group))]
        # Workspaces share addresses, so a name counts for more, unless the bot may have changed it.
        if groups[0].name is None or is_replaceable(groups[0].location):
            found += _at(groups[0].location, self._by_address.get(groups[0].address.text, ()))
        return _once(found)

    def in_cluster_of(self, group: TerraformGroup) -> list[Pool]:
        return _at(group.location, self._replaceable) if group.location.cluster else []

    def _has_succeeded(self, pool: Pool, predecessor: str) -> bool:
        return pool.cloud_name is not None and any(
            pool.cloud_name in candidate_names(pool.name, self._owner, predecessor, rule)
            for rule in _SUCCESSOR_NAMES
        )


def is_replaceable(location: Location) -> bool:
    """Whether a new SKU or subnet means a new group."""
    return PROVIDERS[location.provider].temporary_name is not None


def _key(location: Location, name: str) -> tuple[Provider, str]:
    return location.provider, name.casefold() if PROVIDERS[location.provider].names_ignore_case else name


def _at(location: Location, pools: Iterable[Pool]) -> list[Pool]:
    """A part that either side leaves open fits any."""
    provider = PROVIDERS[location.provider]

    def parts(each: Location) -> list[str | None]:
        return [provider.account(each), *(getattr(each, name) for name in provider.scope)]

    def fits(other: Location) -> bool:
        pairs = zip(parts(location), parts(other), strict=True)
        return all(_key(location, one) == _key(location, two) for one, two in pairs if one and two)

    return _once(
        pool for pool in pools if pool.location.provider is location.provider and fits(pool.location)
    )


def _once(pools: Iterable[Pool]) -> list[Pool]:
    return list({pool.name: pool for pool in pools}.values())
