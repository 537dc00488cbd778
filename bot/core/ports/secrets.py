"""The port of a cloud adapter whose new groups may take a secret from the environment."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from bot.core.model.steps import Create


@runtime_checkable
class TakesSecrets(Protocol):
    def missing_secrets(self, step: Create) -> Sequence[str]:
        """Each with its remedy. Apart from the preflight, since a plan runs without them."""
