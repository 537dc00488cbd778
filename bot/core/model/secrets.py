"""How a scale set's template names a secret that the environment holds. The value never enters the core."""

import re
from collections.abc import Mapping
from typing import Final

from bot.core.values import Value

SECRET_PREFIX: Final = "POOLWARDEN_SECRET_"
PROMETHEUS_TOKEN: Final = "POOLWARDEN_PROMETHEUS_TOKEN"
"""Withheld like those with the prefix, but no template can name it."""
FROM_ENV: Final = "fromEnv"
PASSWORD_PATH: Final = ("properties", "virtualMachineProfile", "osProfile", "adminPassword")
"""The one property that takes a secret. Azure never returns it, as it would a tag or a name."""


def variable_in(reference: Value) -> str | None:
    """The variable, if this is {fromEnv: NAME} and the repository may select that name."""
    name = reference.get(FROM_ENV) if isinstance(reference, Mapping) and len(reference) == 1 else None
    return name if isinstance(name, str) and re.fullmatch(SECRET_PREFIX + "[A-Z0-9_]{1,64}", name) else None


def password_variable(template: Value) -> str | None:
    for key in PASSWORD_PATH:
        template = template.get(key) if isinstance(template, Mapping) else None
    return variable_in(template)
