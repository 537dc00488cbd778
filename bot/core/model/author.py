"""Who made a change in the cloud, as its audit log has it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Author:
    """Stored in the state, so no field may be renamed. The texts are the cloud's, and untrusted."""

    who: str
    """The person, role or service, as in "dana@example.com (role Admin)"."""
    tool: str
    """What they used, as in "the console" or "Terraform". Empty if the event doesn't show it."""
    at: float
