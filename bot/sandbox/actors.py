"""Who changes a group behind the bot's back, and with what, for the simulated audit logs."""

from enum import StrEnum
from typing import Final, NamedTuple

PERSON: Final = "dana@example.com"


class Tool(StrEnum):
    CONSOLE = "console"
    """AWS's console, or Azure's portal."""
    CLI = "cli"
    TERRAFORM = "terraform"
    SDK = "sdk"
    AUTOSCALER = "autoscaler"
    """cluster-autoscaler, unless the group has a scaling policy or an autoscale setting."""
    SCHEDULE = "schedule"
    """A scheduled action, or a scheduled profile of an autoscale setting."""


class Actor(NamedTuple):
    who: str
    """A person's address, or else the name of a program's identity. Autoscalers act under their own."""
    tool: Tool

    @property
    def is_person(self) -> bool:
        return "@" in self.who
