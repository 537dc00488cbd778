"""The port for what only a plan asks of a cloud. None of it bears on what is done to a group.

A cloud adapter may also implement these. Each is optional by itself.
"""

from typing import Protocol, runtime_checkable

from bot.core.model.group import Group
from bot.core.model.pool import Location, Pool


@runtime_checkable
class Accounts(Protocol):
    def account(self, location: Location) -> str | None:
        """The one that the credentials are for. None if the cloud doesn't say."""


@runtime_checkable
class Blueprints(Protocol):
    def unlike_blueprint(self, group: Group, pool: Pool) -> str | None:
        """How the group differs from what `pool.blueprint` would create, to follow its name in a sentence."""


@runtime_checkable
class CreationChecks(Protocol):
    def unchecked_creation(self, pool: Pool) -> str | None:
        """What the spec names and a new group may not get, as no check can tell. In whole sentences."""
