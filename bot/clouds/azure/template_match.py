"""Where a scale set differs from the template that its spec would create it from."""

from collections import Counter
from collections.abc import Iterator
from typing import Final

from bot.clouds.azure.bodies import Json, Scope
from bot.clouds.azure.bulk import MOST_READ_BY_NAME, try_read, unwrap
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.machines import SCALE_SETS
from bot.clouds.azure.scale_set_model import creation_body, profile_of
from bot.clouds.azure.size_tags import TEMPLATE_PREFIX
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.model.pool import Pool
from bot.core.model.steps import Create, UpdateModel
from bot.core.text import listed
from bot.core.values import Value

_NOT_RETURNED: Final = ("adminpassword", "customdata", "userdata")
_SET_BY_THE_BOT: Final = ("capacity", "computernameprefix", "min", "max")


class TemplateMatcher:
    """For one read of the fleet. Past the first few sets of a resource group, it lists them all."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._asked: Counter[Scope] = Counter()
        self._listed: dict[Scope, list[Json] | PoolwardenError] = {}

    def difference(self, group: Group, pool: Pool) -> str | None:
        paths = unwrap(try_read(lambda _: list(self._paths(group, pool)), group.id))
        return f"differs from it in {listed(paths)}" if paths else None

    def _paths(self, group: Group, pool: Pool) -> Iterator[str]:
        # What the spec manages is compared elsewhere.
        model = UpdateModel(pool.sku and group.sku, pool.subnets and group.subnets)
        body = creation_body(Create(pool.location, group.name, {}, 0, model, blueprint=pool.blueprint))
        if IMAGE in pool.extra:
            profile_of(body).get("storageProfile", {}).pop("imageReference", None)
        return differing_paths(body, self._body(group))

    def _body(self, group: Group) -> Json:
        scope = Scope.of(group.id)
        self._asked[scope] += 1
        if self._asked[scope] > MOST_READ_BY_NAME and scope not in self._listed:
            self._listed[scope] = try_read(self._clients.all, scope.path(SCALE_SETS))
        known = (body for body in unwrap(self._listed.get(scope, [])) if body["id"].lower() == group.id)
        return next(known, None) or self._clients.get(scope.path(SCALE_SETS, group.name))


def differing_paths(wanted: Value, live: Value, path: str = "") -> Iterator[str]:
    """Azure fills in defaults, reorders lists, respells names and leaves out what is empty or false."""
    if isinstance(wanted, dict):
        found = {key.lower(): item for key, item in live.items()} if isinstance(live, dict) else {}
        for key, item in wanted.items():
            name = key.lower()
            if name not in (*_NOT_RETURNED, *_SET_BY_THE_BOT) and not name.startswith(TEMPLATE_PREFIX):
                yield from differing_paths(item, found.get(name), f"{path}.{key}" if path else key)
    elif isinstance(wanted, list):
        others = live if isinstance(live, list) else []
        if any(all(any(differing_paths(item, other, path)) for other in others) for item in wanted):
            yield path
    elif wanted is not None and (wanted or live is not None) and _plain(wanted) != _plain(live):
        yield path


def _plain(value: Value) -> str:
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    return "".join(str(number).lower().split())
