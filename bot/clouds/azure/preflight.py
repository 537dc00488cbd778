"""Whether Azure could build the nodes that a change needs: sizes, zones, images, quota and addresses."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Final
from urllib.parse import quote

from bot.clouds.azure.bodies import Json, Scope, dig, dig_lower, last_part, network_of
from bot.clouds.azure.bulk import try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.failures import NotFound
from bot.core.model.group import Node

SKUS_VERSION: Final = "2021-07-01"
SKUS_KEPT_FOR: Final = 3600.0
RESERVED_ADDRESSES: Final = 5


@dataclass(frozen=True, slots=True)
class Placement:
    region: str
    zones: tuple[str, ...] = ()
    spot: bool = False
    addresses_per_node: int = 1

    @property
    def region_name(self) -> str:
        """As paths and labels spell it. A body may say "West Europe"."""
        return self.region.replace(" ", "").lower()


@dataclass(frozen=True, slots=True)
class Requirements:
    subscription: str
    placement: Placement
    sizes: Sequence[str]
    subnet: str | None
    extra_nodes: int
    replaced: Sequence[Node] = ()
    """Nodes to be replaced. If the size family or subnet changes, the new one needs room for them all."""
    image_runs_on: Sequence[str] = ()
    """Sizes that the image is known to boot on. Empty where the service picks an image to suit."""
    generation: str | None = None


@dataclass(frozen=True, slots=True)
class VmSize:
    name: str
    family: str
    cpus: int
    architecture: str | None
    generations: frozenset[str]
    zones: frozenset[str]
    restriction: str | None
    """Why this subscription can't have it anywhere in the region."""
    usable_cpus: int = 0
    """Fewer than `cpus` in a constrained size. 0 if unknown."""
    memory_gib: float = 0.0
    """0 if unknown."""
    has_gpus: bool = False
    capabilities: Mapping[str, str] = field(default_factory=dict, hash=False)
    """As Azure lists them."""

    def amount(self, capability: str) -> int | None:
        text = self.capabilities.get(capability, "")
        return int(text) if text.isdecimal() else None


def subnet_objections(wanted: Sequence[str] | None, current: Sequence[str] | None) -> Iterator[str]:
    if wanted is None:
        return
    if len(wanted) != 1:
        yield f"Azure puts a pool's nodes in one subnet, not {len(wanted)}. Name one: it spans all zones."
    elif (network := network_of(wanted[0])) is None:
        yield f"{wanted[0]} is not a subnet's resource id. Give the whole id, from /subscriptions/ on."
    elif current and (home := network_of(current[0])) and home != network:
        yield (
            f"Subnet {last_part(wanted[0])} is in another virtual network than {last_part(home)}, and Azure "
            "can't move nodes between networks. Choose a subnet of that one, or add a new pool."
        )


class Preflight:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._sizes: dict[tuple[str, str], tuple[float, dict[str, VmSize]]] = {}
        self._lock = threading.Lock()

    def objections(self, demand: Requirements) -> list[str]:
        return unwrap(try_read(lambda _: list(self._objections(demand)), None))

    def _objections(self, demand: Requirements) -> Iterator[str]:
        region = demand.placement.region_name
        offered = self.offered(demand.subscription, region)
        unfit = [reason for name in demand.sizes for reason in _size_objections(name, offered, demand)]
        yield from unfit
        if demand.sizes and not unfit:
            yield from self._quota_objections(demand, region, offered)
        if demand.subnet:
            yield from self._address_objections(demand, demand.subnet)

    def offered(self, subscription: str, region: str) -> dict[str, VmSize]:
        """The region's VM sizes by name in lower case. Cached: the list is megabytes, and rarely changes."""
        key, now = (subscription, region), self._clients.clock.now()
        with self._lock:
            if key not in self._sizes or now - self._sizes[key][0] > SKUS_KEPT_FOR:
                query = {"api-version": SKUS_VERSION, "$filter": f"location eq '{region}'"}
                skus = self._clients.all(Scope(subscription).path("Microsoft.Compute/skus"), query)
                sizes = (_size(sku) for sku in skus if sku.get("resourceType") == "virtualMachines")
                self._sizes[key] = now, {size.name.lower(): size for size in sizes}
            return self._sizes[key][1]

    def _quota_objections(
        self, demand: Requirements, region: str, offered: Mapping[str, VmSize]
    ) -> list[str]:
        path = Scope(demand.subscription).path("Microsoft.Compute/locations", region) + "/usages"
        usages = {dig_lower(usage, "name", "value"): usage for usage in self._clients.all(path)}
        shortfalls = [
            list(_shortfalls(offered[name.lower()], demand, usages, offered)) for name in demand.sizes
        ]
        # An instance mix falls back on whichever size has quota.
        return shortfalls[0] if all(shortfalls) else []

    def _address_objections(self, demand: Requirements, subnet_id: str) -> Iterator[str]:
        try:
            subnet = self._clients.get(quote(subnet_id))["properties"]
        except NotFound:
            yield f"Subnet {subnet_id} doesn't exist. Correct the id, or create the subnet."
            return
        prefixes = [
            ip_network(text)
            for text in subnet.get("addressPrefixes") or [subnet.get("addressPrefix")]
            if text
        ]
        room = sum(prefix.num_addresses - RESERVED_ADDRESSES for prefix in prefixes if prefix.version == 4)
        free = room - len(subnet.get("ipConfigurations") or ())
        arriving = sum((node.subnet or subnet_id).lower() != subnet_id.lower() for node in demand.replaced)
        needed = max(demand.extra_nodes, arriving) * demand.placement.addresses_per_node
        if room and needed > max(free, 0):
            yield (
                f"Subnet {last_part(subnet_id)} has {free} free addresses, and the new nodes need {needed}. "
                "Choose a larger subnet, free some addresses, or lower rollout.maxSurge."
            )


def _size(sku: Json) -> VmSize:
    capabilities = {item["name"]: item["value"] for item in sku.get("capabilities") or ()}
    zones = {zone for place in sku.get("locationInfo") or () for zone in place.get("zones") or ()}
    restriction = None
    for item in sku.get("restrictions") or ():
        if dig_lower(item, "type") == "zone":
            zones -= set(dig(item, "restrictionInfo", "zones") or ())
        else:
            restriction = item.get("reasonCode") or "restricted"
    return VmSize(
        name=sku["name"],
        family=dig_lower(sku, "family"),
        cpus=int(capabilities.get("vCPUs", 0)),
        architecture=capabilities.get("CpuArchitectureType"),
        generations=frozenset(filter(None, capabilities.get("HyperVGenerations", "").split(","))),
        zones=frozenset(zones),
        restriction=restriction,
        usable_cpus=int(capabilities.get("vCPUsAvailable", capabilities.get("vCPUs", 0))),
        memory_gib=float(capabilities.get("MemoryGB", 0)),
        # Azure lists no GPUs for some of the N series, all of which have an accelerator.
        has_gpus=capabilities.get("GPUs", "0") != "0" or sku["name"].lower().startswith("standard_n"),
        capabilities=capabilities,
    )


def _size_objections(name: str, offered: Mapping[str, VmSize], demand: Requirements) -> Iterator[str]:
    region, size = demand.placement.region, offered.get(name.lower())
    choose = f"Choose a size that `az vm list-skus --location {region}` shows"
    if size is None:
        yield f"{name} isn't offered in {region}. {choose}."
    elif size.restriction:
        yield f"This subscription can't use {name} in {region} ({size.restriction}). {choose}."
    elif lacking := sorted(set(demand.placement.zones) - size.zones):
        yield f"{name} isn't offered in zone {', '.join(lacking)} of {region}. {choose} in every zone."
    elif current := next(filter(None, (offered.get(known.lower()) for known in demand.image_runs_on)), None):
        yield from _image_objections(size, current, demand.generation)


def _image_objections(size: VmSize, current: VmSize, generation: str | None) -> Iterator[str]:
    way_out = "Choose a size that suits the image, or set image to one that suits the size."
    generations = {generation} if generation else current.generations
    if size.architecture and current.architecture and size.architecture != current.architecture:
        yield f"{size.name} is {size.architecture}, and the image is for {current.architecture}. {way_out}"
    elif size.generations and generations and not size.generations & generations:
        yield f"{size.name} can't boot a generation {'/'.join(sorted(generations))} image. {way_out}"


def _shortfalls(
    size: VmSize, demand: Requirements, usages: Mapping[str, Json], offered: Mapping[str, VmSize]
) -> Iterator[str]:
    former = (offered.get((node.sku or size.name).lower(), size) for node in demand.replaced)
    arriving = sum(other.family != size.family for other in former)
    nodes = {size.family: max(demand.extra_nodes, arriving), "cores": demand.extra_nodes}
    for quota, count in (
        {"lowprioritycores": demand.extra_nodes} if demand.placement.spot else nodes
    ).items():
        if usage := usages.get(quota):
            free = max(0, int(usage["limit"]) - int(usage["currentValue"]))
            if count * size.cpus > free:
                title = dig(usage, "name", "localizedValue") or quota
                yield (
                    f"The quota {title} in {demand.placement.region} has {free} of {usage['limit']} vCPUs "
                    f"left, and {count} of {size.name} need {count * size.cpus}. "
                    "Ask Azure for more quota, or choose another size."
                )
