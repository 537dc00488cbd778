"""Answering the questions about a group that only some clouds can."""

from dataclasses import replace

from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.core.model.pool import Location, Pool
from bot.core.model.providers import CREATE_AS, PROVIDERS, is_same_name
from bot.core.observed.situation import SchedulesRequest, SideEffectsRequest, Situation
from bot.core.ports.details import Schedules, SideEffects
from bot.core.ports.foresight import Accounts, Blueprints, CreationChecks
from bot.engine.defects import defects_as_errors
from bot.engine.wiring import Ports


def read_details(
    ports: Ports, situation: Situation, request: SchedulesRequest | SideEffectsRequest
) -> Situation:
    cloud = ports.cloud(situation.pool.location.provider)
    if isinstance(request, SideEffectsRequest):
        effects = cloud.side_effects(request.group, request.model) if isinstance(cloud, SideEffects) else ()
        return replace(situation, side_effects=effects)
    scheduled: dict[str, set[int]] = {}
    if isinstance(cloud, Schedules):
        for group in situation.binding.groups:
            for field, sizes in cloud.scheduled_sizes(group).items():
                scheduled.setdefault(field, set()).update(sizes)
    return replace(situation, scheduled=scheduled)


def with_callers_account(ports: Ports, location: Location) -> Location:
    cloud = ports.cloud(location.provider)
    if location.account is None and isinstance(cloud, Accounts):
        return replace(location, account=cloud.account(location))
    return location


def only_to_create(key: str) -> str:
    return f"`{key}` is only used to create a group"


def name_note(pool: Pool, name: str) -> str | None:
    """`name` is the one that its group has, or is on its way back to."""
    if pool.create_as is None or is_same_name(pool.location, pool.create_as, name):
        return None
    return f"{only_to_create(CREATE_AS)}. {name} isn't renamed to {pool.create_as}."


def blueprint_note(ports: Ports, pool: Pool, group: Group) -> str | None:
    cloud, key = ports.cloud(pool.location.provider), PROVIDERS[pool.location.provider].blueprint_key
    if not (key and pool.blueprint and isinstance(cloud, Blueprints)):
        return None
    try:
        with defects_as_errors():
            unlike = cloud.unlike_blueprint(group, pool)
    except PoolwardenError as error:
        return f"{only_to_create(key)}, and can't be compared with {group.name}: {error}"
    return unlike and f"{only_to_create(key)}. {group.name} {unlike}, and that isn't changed."


def creation_note(ports: Ports, pool: Pool) -> str | None:
    cloud = ports.cloud(pool.location.provider)
    if pool.retire or not isinstance(cloud, CreationChecks):
        return None
    try:
        with defects_as_errors():
            return cloud.unchecked_creation(pool)
    except PoolwardenError as error:
        return f"Whether the new group would get all that the spec names can't be told: {error}"
