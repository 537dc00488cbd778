"""`import`: finds live groups, and writes a spec for each that no pool describes. It only reads the cloud."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Final, TypeVar

from bot.app.adapters import Adapters, SystemClock
from bot.app.adoption import GroupFilter, pools_by_group, skip_reasons
from bot.app.listing import Listings, failures_in, groups_in, list_groups, read_again
from bot.app.spec_importer import Candidate, Imported, SpecImporter
from bot.app.terraform_signs import terraform_sign
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE, with_values
from bot.core.model.group import Group
from bot.core.model.pool import Location, Pool, Provider
from bot.core.model.providers import with_account
from bot.core.ports.wording import Progress
from bot.core.text import counted, listed
from bot.engine.pools.observer import Observer
from bot.engine.wiring import Ports
from bot.specs.document import Data, Document
from bot.specs.location_schema import AwsBlock, AzureBlock
from bot.specs.section import SectionT, validate

A = TypeVar("A")
B = TypeVar("B")

MOST_LOCATIONS: Final = 1000
_NO_RESOURCE_GROUP: Final = "ResourceGroupNotFound"
"""Azure's own code, which the error quotes."""


@dataclass(frozen=True, slots=True)
class Discovery:
    found: int
    """How many groups there are, before the filter."""
    candidates: Sequence[Candidate]
    """Those that match the filter."""
    failures: Sequence[str]
    """One for each location that couldn't be listed, or whose images couldn't be read."""


def aws_locations(regions: Sequence[str], role_arns: Sequence[str]) -> list[Location]:
    """Every region under every role."""
    return [
        _block(
            AwsBlock, {"region": region} if role is None else {"region": region, "roleArn": role}
        ).location()
        for role, region in _pairs(role_arns or [None], regions)
    ]


def azure_locations(subscriptions: Sequence[str], resource_groups: Sequence[str]) -> list[Location]:
    """Every resource group in every subscription."""
    return [_azure_location(*pair) for pair in _pairs(subscriptions, resource_groups or [None])]


def _pairs(wider: Sequence[A], narrower: Sequence[B]) -> list[tuple[A, B]]:
    if (number := len(wider) * len(narrower)) > MOST_LOCATIONS:
        raise PoolwardenError(
            f"That makes {number:,} locations, and the limit is {MOST_LOCATIONS:,}. Import in several runs."
        )
    return list(product(wider, narrower))


def _azure_location(subscription: str, resource_group: str | None) -> Location:
    # A spec needs a resource group, and a search doesn't.
    group = "any" if resource_group is None else resource_group
    block = _block(AzureBlock, {"subscription": subscription, "resourceGroup": group})
    return Location(
        Provider.AZURE,
        subscription=block.subscription,
        resource_group=resource_group and block.resource_group,
    )


def _block(schema: type[SectionT], keys: dict[str, Data]) -> SectionT:
    block, faults = validate(schema, Document(keys, lines={(): 1}))
    if block is None:
        raise PoolwardenError(f"{faults[0].message}.")
    return block


def discover(
    locations: Sequence[Location], wanted: GroupFilter, writer: SpecImporter, progress: Progress
) -> Discovery:
    ports, pools = Adapters(SystemClock()).ports(progress), writer.catalog.pools
    listings = _without_strays(list_groups(ports, locations))
    found = groups_in(listings)
    groups = list(filter(wanted.matches, found))
    by_name = {pool.name: pool for pool in pools}
    known = pools_by_group(groups, pools, Observer(ports), writer.owner)
    reasons = skip_reasons(found, writer.owner) | {
        group.id: _described_by(by_name[known[group.id]], group) for group in groups if group.id in known
    }
    candidates = [
        Candidate(group, observe=_why_observed(group), skip=reasons.get(group.id)) for group in groups
    ]
    failures = failures_in(listings)
    if writer.options.image:
        candidates, unread = with_images(ports, candidates)
        failures += unread
    return Discovery(len(found), candidates, failures)


def with_images(ports: Ports, candidates: Sequence[Candidate]) -> tuple[list[Candidate], list[str]]:
    """Also gives the failures. Their groups are skipped, as a second run wouldn't add to a spec."""
    ports.progress.phase("Reading the images")
    read = read_again(ports, [each.group for each in candidates if not each.skip], frozenset({IMAGE}))
    completed, failures = [], []
    for each in candidates:
        group = read.get(each.group.id)
        if each.skip:
            completed.append(each)
        elif group is None:
            completed.append(each._replace(skip="it was deleted during the import"))
        elif isinstance(group, PoolwardenError):
            completed.append(each._replace(skip="its image can't be read"))
            failures.append(f"The images in {with_account(each.group.location, None)} can't be read: {group}")
        else:
            image = group.extra.get(IMAGE)
            reason = None if image else "the cloud doesn't show one exact image for the group's new nodes."
            completed.append(each._replace(group=with_values(group, {IMAGE: image}), why_no_image=reason))
    return completed, list(dict.fromkeys(failures))


def _without_strays(listings: Listings) -> Listings:
    """Of several subscriptions, one that has a resource group is enough."""
    absent = {
        at
        for at, found in listings.items()
        if isinstance(found, PoolwardenError) and _NO_RESOURCE_GROUP in str(found)
    }
    elsewhere = {at.resource_group for at in listings.keys() - absent}
    return {
        at: found for at, found in listings.items() if not (at in absent and at.resource_group in elsewhere)
    }


def _described_by(pool: Pool, group: Group) -> str:
    if group.location.account and not with_account(pool.location, None).account:
        return (
            f"pool {pool.name} describes it; if that means another account's group, add `account` to its spec"
        )
    return f"pool {pool.name} describes it"


def _why_observed(group: Group) -> str | None:
    sign = terraform_sign(group)
    return sign and f"Terraform seems to manage it, by {sign}."


def advice(specs: Sequence[Imported], pools: Sequence[Pool]) -> Iterator[str]:
    """What to know about these new specs, beside the `pools` that were there."""
    if made := [spec for spec in specs if terraform_sign(spec.group)]:
        yield (
            f"Terraform seems to manage {counted(len(made), 'group')}, and its next apply would undo the "
            "bot's changes. So those have `policy: observe`, whatever --policy says. To share one or hand it "
            "over, see docs/terraform.md in poolwarden's manual."
        )
    locations = [*(pool.location for pool in pools), *(spec.group.location for spec in specs)]
    accounts = sorted({at.account for at in locations if at.account and not at.role_arn})
    if specs and len(accounts) > 1:
        yield (
            f"Specs with no roleArn name the accounts {listed(accounts)}, and one run has the credentials of "
            "only one. Add roleArn to the others' specs, or give each account its own --root."
        )
