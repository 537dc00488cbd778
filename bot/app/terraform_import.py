"""`import terraform`: a spec for each group in a state or a plan. It reads no cloud."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from bot.app.adoption import GroupFilter, skip_reasons
from bot.app.importing import aws_locations
from bot.app.spec_importer import Candidate, Imported, Skipped, SpecImporter
from bot.app.terraform_check import ADDRESS_COMMENT, load
from bot.app.terraform_images import exact_image, why_no_image
from bot.clouds.aws import traits
from bot.clouds.azure import ownership
from bot.core.errors import PoolwardenError
from bot.core.model.fields import FIELDS, IMAGE, field_named, is_setting, with_values
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.pool import Pool, Provider
from bot.core.model.providers import PROVIDERS, group_identity
from bot.core.terraform.advice import advise
from bot.core.terraform.matching import PoolFinder
from bot.core.terraform.model import TAGS, UNKNOWN, Advice, GroupChange, TerraformGroup
from bot.specs.imported_settings import imported_settings
from bot.terraform.groups import groups_in

_OBSERVE: Final = "Terraform manages it, and would undo a change."


class TerraformImport:
    def __init__(
        self,
        file: Path,
        writer: SpecImporter,
        wanted: GroupFilter,
        role_arns: Sequence[str],
        *,
        take_over: bool,
    ) -> None:
        if writer.options.policy is not None and not take_over:
            raise PoolwardenError("--policy needs --take-over, as without it every pool only observes.")
        roles = _by_account(role_arns)
        self._writer, self._take_over = writer, take_over
        self._held = {group.address.text: group for group in groups_in(load(file))}
        self._all = [_as_group(group, roles) for group in self._held.values()]
        if unused := roles.keys() - {group.location.account for group in self._all}:
            raise PoolwardenError(
                f"--role-arn: the file has no group in account {min(map(str, unused))}. Check the ARN."
            )
        self._wanted = list(filter(wanted.matches, self._all))
        self.filtered_out = len(self._all) - len(self._wanted)
        self._pools: dict[str, Pool] = {}
        """By address, whether its spec is old or new."""

    def write(self) -> Iterator[Imported | Skipped]:
        for result in self._writer.write(list(self._candidates())):
            if isinstance(result, Imported) and not result.observe_only:
                self._pools[result.group.id] = self._writer.pool_of(result)
            yield result

    def advice(self) -> Advice:
        """Once the specs are written."""
        taken = [(pool, self._held[address]) for address, pool in self._pools.items()]
        return advise(
            [(pool, GroupChange(group, group), ()) for pool, group in taken], [*self._held.values()]
        )

    def still_observing(self) -> list[Pool]:
        """Those whose specs were there before. No spec is ever rewritten."""
        policies = self._writer.catalog.policies
        return [
            pool for pool in self._pools.values() if pool.source.file and policies[pool.policy].only_observes
        ]

    def _candidates(self) -> Iterator[Candidate]:
        owner = self._writer.owner
        finder, reasons = PoolFinder(self._writer.catalog.pools, owner, {}), skip_reasons(self._all, owner)
        first: dict[object, str] = {}
        for group in self._wanted:
            held = self._held[group.id]
            skip = _why_nameless(held) or reasons.get(group.id)
            if pools := finder.naming(held) or finder.succeeding(held):
                skip = f"pool {pools[0].name} describes it"
                if not group.controller:
                    self._pools[group.id] = pools[0]
            elif (
                other := first.setdefault(group_identity(group.location, group.name), group.id)
            ) != group.id:
                skip = f"{other} holds it too"
            elif self._writer.options.settings:
                skip = skip or _why_no_settings(group)
            candidate = Candidate(
                group, ADDRESS_COMMENT + group.id, None if self._take_over else _OBSERVE, skip
            )
            if self._writer.options.image:
                candidate = candidate._replace(
                    group=with_values(group, {IMAGE: exact_image(held)}),
                    why_no_image=why_no_image(held, group),
                )
            yield candidate


def _by_account(role_arns: Sequence[str]) -> dict[str | None, str]:
    roles: dict[str | None, str] = {}
    for arn in role_arns:
        (location,) = aws_locations(["us-east-1"], [arn])  # Any region will do to check the ARN.
        account = PROVIDERS[Provider.AWS].account(location)
        if roles.setdefault(account, str(location.role_arn)) != location.role_arn:
            raise PoolwardenError(f"--role-arn: there are two roles for account {account}. Give one.")
    return roles


def _why_nameless(held: TerraformGroup) -> str | None:
    if held.name_is_sensitive:
        return "its name or place is marked sensitive; write its spec by hand"
    if not (
        held.name and all(getattr(held.location, part) for part in PROVIDERS[held.location.provider].scope)
    ):
        return "its name or place is known only after an apply; import it then"
    return None


def _why_no_settings(group: Group) -> str | None:
    """A spec would call such a setting empty, and the bot would then clear it."""
    hidden = [key for key, _ in imported_settings(group) if key not in group.settings]
    return f"the file doesn't show its {hidden[0]}; import it without --settings" if hidden else None


def _as_group(held: TerraformGroup, roles: Mapping[str | None, str]) -> Group:
    """Its id is its address. Nothing that is marked sensitive goes into it."""
    location = held.location
    if held.name_is_sensitive:
        location = replace(location, resource_group=None, cluster=None)
    values = {
        name: reading.value
        for name, reading in held.readings.items()
        if (name in FIELDS or is_setting(name))
        and not field_named(name).on_request
        and reading.value is not UNKNOWN
        and not reading.sensitive
    }
    tags = held.tags
    if TAGS in held.readings and held.readings[TAGS].sensitive:  # These two would name the pool.
        tags = {key: value for key, value in tags.items() if key.casefold() not in ("poolname", POOL_TAG)}
    group = Group(
        id=held.address.text,
        name=held.address.text if _why_nameless(held) else str(held.name),
        location=replace(location, role_arn=roles.get(location.account)),
        tags=traits.canonical_tags(tags),
        autoscaled=held.scaled,
    )
    return _by_tags(with_values(group, values))


def _by_tags(group: Group) -> Group:
    """As the clouds' adapters judge it, but without the owner's name, which is a tag's value."""
    tags, provider = group.tags, group.location.provider
    if provider is Provider.AWS:
        owned, kubernetes, scaled = (
            bool(traits.controller({}, tags)),
            traits.is_kubernetes(tags),
            traits.is_autoscaled(tags),
        )
    elif provider is Provider.AZURE:
        body = {"id": f"/subscriptions/-/resourceGroups/{group.location.resource_group}", "tags": tags}
        owned, kubernetes, scaled = (
            bool(ownership.owner_of(body)),
            ownership.is_kubernetes(body),
            group.max is not None,
        )
    else:
        # EKS gives every node group the autoscaler's tags, so only its bounds tell.
        owned, kubernetes, scaled = False, True, provider is Provider.EKS and group.min != group.max
    controller = "another tool, going by its tags" if owned else None
    return replace(group, controller=controller, kubernetes=kubernetes, autoscaled=group.autoscaled or scaled)
