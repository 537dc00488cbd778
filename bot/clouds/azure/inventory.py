"""Reads scale sets in bulk: a few requests for each resource group, then one for each set's machines."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from bot.clouds.azure.bodies import Json, Scope, folded_tags, last_part, subnet_of
from bot.clouds.azure.bounds import read_settings_for
from bot.clouds.azure.bulk import find_by_name, read_each, try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.image_field import as_asked, with_images
from bot.clouds.azure.machines import SCALE_SETS, Machine, read_machines
from bot.clouds.azure.scale_set_group import scale_set_group
from bot.clouds.azure.scale_set_images import model_images
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE
from bot.core.model.group import POOL_TAG, Group
from bot.core.model.pool import Location, Provider
from bot.core.ports.cloud import Matches, Query

NICS: Final = "Microsoft.Network/networkInterfaces"


@dataclass(slots=True)
class _Listing:
    """The scale sets of one resource group that some query wants, by name in lower case."""

    sets: dict[str, Json | PoolwardenError] = field(default_factory=dict)
    tagged: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    aliased: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def ids_for(self, query: Query) -> Iterator[str]:
        found = (*self.tagged[query.pool], *self.aliased[query.pool.lower()]) if query.search else ()
        bodies = (self.sets.get(name.lower()) for name in (*query.names, *found))
        return (body["id"] for body in bodies if isinstance(body, dict))


def observe_scale_sets(clients: Clients, queries: Sequence[Query]) -> dict[Query, Matches | PoolwardenError]:
    asked: dict[Scope, list[Query]] = defaultdict(list)
    for query in queries:
        asked[Scope.at(query.location)].append(query)
    listings = read_each(lambda scope: _list_scale_sets(clients, scope, asked[scope]), asked)
    bodies = {
        scope: [body for body in listing.sets.values() if isinstance(body, dict)]
        for scope, listing in listings.items()
        if isinstance(listing, _Listing)
    }
    settings = read_settings_for(clients, [scope for scope in bodies if bodies[scope]])
    listings |= {scope: error for scope, error in settings.items() if isinstance(error, PoolwardenError)}
    readable = {scope: found for scope, found in settings.items() if isinstance(found, dict)}
    ids = ((scope, body["id"].lower()) for scope in readable for body in bodies[scope])
    imaged = {
        set_id
        for query in queries
        if IMAGE in query.fields and isinstance(listing := listings[Scope.at(query.location)], _Listing)
        for set_id in listing.ids_for(query)
    }
    groups = read_groups(
        clients,
        [body for scope in readable for body in bodies[scope]],
        {set_id: readable[scope][set_id] for scope, set_id in ids if set_id in readable[scope]},
        imaged,
    )

    def find_matches(query: Query) -> Matches:
        listing = unwrap(listings[Scope.at(query.location)])

        def group(name: str) -> Group:
            return as_asked(unwrap(groups[unwrap(listing.sets[name])["id"]]), query)

        return Matches(
            named={name: group(name.lower()) for name in query.names if name.lower() in listing.sets},
            tagged=tuple(map(group, listing.tagged[query.pool])) if query.search else (),
            aliased=tuple(map(group, listing.aliased[query.pool.lower()])) if query.search else (),
        )

    return {query: try_read(find_matches, query) for query in queries}


def read_groups(
    clients: Clients, bodies: Sequence[Json], settings: Mapping[str, Json], imaged: Collection[str] = ()
) -> dict[str, Group | PoolwardenError]:
    """By each set's id as its body spells it. Those in `imaged` get their images."""
    by_id = {body["id"]: body for body in bodies}
    machines = read_each(lambda set_id: read_machines(clients, by_id[set_id]), by_id)
    nics = _read_nics(clients, [one for many in machines.values() if isinstance(many, list) for one in many])
    images = model_images(clients, (body for set_id, body in by_id.items() if set_id in imaged))

    def with_subnet(machine: Machine) -> Machine:
        if machine.nic is None:
            return machine
        nic = unwrap(unwrap(nics[Scope.of(machine.nic)]).get(last_part(machine.nic), {}))
        return replace(machine, node=replace(machine.node, subnet=subnet_of(nic)))

    def group(set_id: str) -> Group:
        parts = set_id.split("/")
        location = Location(Provider.AZURE, subscription=parts[2], resource_group=parts[4])
        members = [with_subnet(machine) for machine in unwrap(machines[set_id])]
        read = scale_set_group(location, by_id[set_id], members, settings.get(set_id.lower()))
        if set_id not in imaged:
            return read
        booted = {one.node.id: str(image) for one in members if (image := one.image)}
        return with_images(read, images[set_id], booted)

    return {set_id: try_read(group, set_id) for set_id in by_id}


def _list_scale_sets(clients: Clients, scope: Scope, queries: Sequence[Query]) -> _Listing:
    names = {name.lower() for query in queries for name in query.names}
    searched_pools = {query.pool.lower() for query in queries if query.search}
    listing = _Listing()
    if searched_pools:
        for body in clients.all(scope.path(SCALE_SETS)):
            name, tags = body["name"].lower(), folded_tags(body)
            pool, alias = tags.get(POOL_TAG, ""), tags.get("poolname", "").lower()
            if name not in listing.sets and (
                name in names or pool.lower() in searched_pools or alias in searched_pools
            ):
                listing.sets[name] = body
                listing.tagged[pool].append(name)
                listing.aliased[alias].append(name)
    else:
        listing.sets = find_by_name(clients, scope, SCALE_SETS, names)
    bodies = [body for body in listing.sets.values() if isinstance(body, dict)]
    if not all("id" in body for body in bodies):
        raise PoolwardenError(f"Azure described a scale set of {scope.resource_group} without its id.")
    return listing


def _read_nics(
    clients: Clients, machines: Sequence[Machine]
) -> dict[Scope, dict[str, Json | PoolwardenError] | PoolwardenError]:
    names: dict[Scope, set[str]] = defaultdict(set)
    for machine in machines:
        if machine.nic:
            names[Scope.of(machine.nic)].add(last_part(machine.nic))
    return read_each(lambda scope: find_by_name(clients, scope, NICS, names[scope]), names)
