"""`import`: finds live groups, and writes a spec for each that no pool describes. It only reads the cloud."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.app.adapters import Adapters, SystemClock
from bot.app.adoption import GroupFilter, pools_by_group, skip_reasons
from bot.app.spec_writer import Candidate, SpecWriter
from bot.core.errors import PoolwardenError
from bot.core.model.pool import Location, Provider
from bot.core.ports.wording import Progress
from bot.engine.pools.observer import Observer
from bot.specs.document import Data, Document
from bot.specs.location_schema import AwsBlock, AzureBlock
from bot.specs.section import SectionT, validate


@dataclass(frozen=True, slots=True)
class Discovery:
    found: int
    """How many groups there are, before the filter."""
    candidates: Sequence[Candidate]
    """Those that match the filter."""


def aws_location(region: str, role_arn: str | None) -> Location:
    keys: dict[str, Data] = {"region": region}
    return _block(AwsBlock, keys if role_arn is None else keys | {"roleArn": role_arn}).location()


def azure_location(subscription: str, resource_group: str | None) -> Location:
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


def discover(location: Location, wanted: GroupFilter, writer: SpecWriter, progress: Progress) -> Discovery:
    adapters = Adapters(SystemClock())
    progress.phase("Listing the groups")
    found = adapters.cloud(location.provider).discover(location)
    groups = list(filter(wanted.matches, found))
    known = pools_by_group(groups, writer.catalog.pools, Observer(adapters.ports(progress)), writer.owner)
    described = {group: f"pool {pool} describes it" for group, pool in known.items()}
    reasons = skip_reasons(found, writer.owner) | described
    return Discovery(len(found), [Candidate(group, skip=reasons.get(group.id)) for group in groups])
