"""What differs from one provider to the next, described once. Outside `bot.clouds`, ask `PROVIDERS`."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from bot.core.model.pool import Location, Provider
from bot.core.model.setting_keys import AKS_KEYS, EKS_KEYS, Keys
from bot.core.values import Value


class Syntax(NamedTuple):
    """What a name or an id must look like."""

    pattern: str
    message: str
    """For a value that doesn't fit, which stands in for {}."""

    def fits(self, value: str) -> bool:
        return re.fullmatch(self.pattern, value) is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProviderDescription:
    factory: str
    """Its `CloudFactory`, as module:name. Imported when a pool first needs it, as an SDK costs a second.

    Providers that name the same factory share its clients.
    """
    read_role: str
    write_role: str
    """The files that list the permissions to grant."""

    location_keys: Mapping[str, str]
    """The `Location` attribute for each key that `import` writes in the provider's block."""
    scope: tuple[str, ...]
    """The `Location` attributes that a group's name is unique within, widest first, but for the account."""
    account: Callable[[Location], str | None] = lambda location: location.account
    """None if it is left to the credentials."""
    account_of_group: Callable[[str], str | None] = lambda group_id: None
    """From the adapter's `Group.id`, where a spec may leave the account out."""
    names_ignore_case: bool
    lower_case_values: bool = False
    """The service takes SKUs, subnets and images in lower case only."""

    provider_id_scheme: str
    """Of a Kubernetes node's providerID, before "://"."""
    node_id: Callable[[str], str]
    """From the rest of a providerID to the adapter's `Node.id`."""

    sku: Syntax
    subnet: Syntax
    image: Syntax | None = None
    """An exact image. An alias such as `latest` doesn't fit."""
    image_setting: str | None = None
    """The key of `settings` that means the same as `image`."""
    image_sources: tuple[str, ...] = ("latest",)
    """The keys of `imageUpdates` that can name its source."""
    group_name: Syntax | None = None
    new_name: Callable[[Mapping[str, Value]], Syntax] | None = None
    """What the service takes as a new group's name, given the pool's settings."""
    several_skus: str | None = None
    several_subnets: str | None = None
    """Why a spec may not list more than one. None if it may."""
    has_settings: bool = False
    """Its block takes `settings`: the service's own properties."""
    setting_keys: Keys | None = None
    blueprint_key: str | None = None
    """The key of its block that is only used to create a group."""
    temporary_name: Callable[[Mapping[str, Value]], Syntax] | None = None
    """Given the pool's settings. None if its groups are never replaced under another name."""


def _aws_account(location: Location) -> str | None:
    return location.role_arn.split(":")[4] if location.role_arn else location.account


def _aks_name(settings: Mapping[str, Value]) -> Syntax:
    longest = 6 if str(settings.get("osType")).lower() == "windows" else 12
    return Syntax(
        f"[a-z][a-z0-9]{{0,{longest - 1}}}",
        f"AKS won't take {{}}; use up to {longest} of a-z and 0-9, a letter first",
    )


_EKS_NAME: Final = Syntax(
    r"(?a)[A-Za-z0-9][\w-]{0,62}", "EKS won't take {}; use up to 63 letters and digits, with - or _ between"
)
_ASG_NAME: Final = Syntax(
    "[!-9;-~]{1,255}", "Auto Scaling won't take {}; use up to 255 ASCII characters, with no space or colon"
)
_SCALE_SET_NAME: Final = Syntax(
    r"(?a)[A-Za-z0-9](?:[\w.-]{0,62}\w)?",
    "Azure won't take {}; use up to 64 letters and digits, with -, _ or . between",
)
_AZURE_SUBNET: Final = (
    "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NETWORK/subnets/NAME"
)
_AMI: Final = "(?ai:ami-[a-z0-9]+)"
_VERSION: Final = r"[0-9]+(?:\.[0-9]+){1,3}"
_AZURE_IMAGE: Final = (
    rf"(?i)(?:[^:/ ]+:){{3}}{_VERSION}"
    r"|/subscriptions/[^/ ]+/resourceGroups/[^/ ]+/providers/Microsoft\.Compute/"
    rf"(?:images/[^/ ]+|galleries/[^/ ]+/images/[^/ ]+/versions/{_VERSION})"
    rf"|/(?:Shared|Community)Galleries/[^/ ]+/Images/[^/ ]+/Versions/{_VERSION}"
)

_AWS: Final = ProviderDescription(
    factory="bot.clouds.aws.factory:AwsFactory",
    read_role="deploy/roles/aws-read.json",
    write_role="deploy/roles/aws-write.json",
    location_keys={"region": "region", "roleArn": "role_arn"},
    scope=("region",),
    account=_aws_account,
    account_of_group=lambda group_id: next(iter(group_id.split("/")[1:-1]), None),
    blueprint_key="launchTemplate",
    new_name=lambda settings: _ASG_NAME,
    names_ignore_case=False,
    lower_case_values=True,
    provider_id_scheme="aws",
    node_id=lambda path: path.rpartition("/")[2],
    sku=Syntax(r"(?ai)[a-z0-9-]+\.[a-z0-9-]+", "{} is not an instance type; write one such as m6i.large"),
    subnet=Syntax(r"(?ai)subnet-[a-z0-9-]+", "{} is not a subnet id; list ids such as subnet-0a1"),
    image=Syntax(
        _AMI, "{} is not an AMI id; write one such as ami-0abc, and follow an alias with imageUpdates"
    ),
    image_sources=("ssm", "name"),
)
_AZURE: Final = ProviderDescription(
    factory="bot.clouds.azure.factory:AzureFactory",
    read_role="deploy/roles/azure-read.json",
    write_role="deploy/roles/azure-write.json",
    location_keys={"subscription": "subscription", "resourceGroup": "resource_group"},
    scope=("subscription", "resource_group"),
    names_ignore_case=True,
    blueprint_key="template",
    new_name=lambda settings: _SCALE_SET_NAME,
    provider_id_scheme="azure",
    node_id=lambda path: "/" + path.strip("/").lower(),
    sku=Syntax(r"(?a)[\w-]+", "{} is not a VM size; write one such as Standard_D4s_v5"),
    subnet=Syntax(
        "(?i)" + re.sub(r"\b[A-Z]+\b", "[^/ ]+", _AZURE_SUBNET),
        "{} is not a subnet's resource id; write " + _AZURE_SUBNET,
    ),
    image=Syntax(
        _AZURE_IMAGE,
        "{} is not an exact image; write publisher:offer:sku:1.2.3, or the id of a gallery image's version, "
        "and follow `latest` with imageUpdates",
    ),
    group_name=Syntax(r"\w[\w.-]*", "{} is not a group's name; write the name, not its id"),
    several_subnets="an Azure pool sits in one subnet; keep one, or write a pool for each",
)

PROVIDERS: Final[Mapping[Provider, ProviderDescription]] = {
    Provider.AWS: _AWS,
    Provider.AZURE: _AZURE,
    Provider.EKS: replace(
        _AWS,
        location_keys={**_AWS.location_keys, "cluster": "cluster"},
        scope=(*_AWS.scope, "cluster"),
        has_settings=True,
        setting_keys=EKS_KEYS,
        image=Syntax(
            rf"{_AMI}|{_VERSION}-[0-9a-zA-Z.]+",
            "{} is neither a release version nor an AMI id; write one such as 1.33.0-20250519",
        ),
        image_setting="releaseVersion",
        image_sources=("ssm", "name", "latest"),
        new_name=lambda settings: _EKS_NAME,
        temporary_name=lambda settings: _EKS_NAME,
    ),
    Provider.AKS: replace(
        _AZURE,
        location_keys={**_AZURE.location_keys, "cluster": "cluster"},
        scope=(*_AZURE.scope, "cluster"),
        several_skus="an AKS pool has one VM size; keep one, or write a pool for each",
        has_settings=True,
        setting_keys=AKS_KEYS,
        image=Syntax(
            rf"(?a)[A-Za-z][\w.-]*-{_VERSION}",
            "{} is not a node image version; write one such as AKSUbuntu-2204gen2containerd-202501.12.0",
        ),
        image_setting="nodeImageVersion",
        blueprint_key=None,
        new_name=_aks_name,
        temporary_name=_aks_name,
    ),
}


CREATE_AS: Final = "createAs"
BLUEPRINT_KEYS: Final = frozenset(
    filter(None, (CREATE_AS, *(each.blueprint_key for each in PROVIDERS.values())))
)
"""The keys that are only used to create a group."""


def with_account(location: Location, group_id: str | None) -> Location:
    """For showing only: the state and the clouds' clients go by the location as the spec wrote it."""
    provider = PROVIDERS[location.provider]
    account = provider.account(location) or (group_id and provider.account_of_group(group_id))
    return replace(location, account=account) if account else location


def scope_of(location: Location) -> tuple[str, ...]:
    """Widest first, such as a region and a cluster."""
    return tuple(str(getattr(location, name)) for name in PROVIDERS[location.provider].scope)


def group_identity(location: Location, name: str) -> Hashable:
    """Equal for two specs that name the same group."""
    provider = PROVIDERS[location.provider]
    path = "/".join((*scope_of(location), name))
    return (
        location.provider,
        provider.account(location),
        path.casefold() if provider.names_ignore_case else path,
    )


def is_same_name(location: Location, one: str, other: str | None) -> bool:
    return other is not None and group_identity(location, one) == group_identity(location, other)


def provider_names(having: Callable[[ProviderDescription], object] = lambda description: True) -> str:
    """For a message: "eks and aks"."""
    *others, last = (name for name, description in PROVIDERS.items() if having(description))
    return f"{', '.join(others)} and {last}" if others else last
