"""Stages: the order in which pools take a change."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    select: Mapping[str, str] = field(hash=False)
    """The labels that its pools have. Never empty."""
    soak: float = 0.0
    """Seconds."""
    approval: bool = False
