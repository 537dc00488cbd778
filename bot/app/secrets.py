"""Keeps the POOLWARDEN_SECRET_ variables and Prometheus's token from child processes.

The SDKs start some of those themselves, such as `az`, so only taking them out of the environment is sure.
"""

import os
from collections import ChainMap
from collections.abc import Mapping

from bot.core.model.secrets import PROMETHEUS_TOKEN, SECRET_PREFIX

_withheld: dict[str, str] = {}


def withhold_secrets() -> None:
    for name in [name for name in os.environ if name.startswith(SECRET_PREFIX) or name == PROMETHEUS_TOKEN]:
        if (value := os.environ.get(name)) is not None:  # Another thread may have taken it.
            _withheld[name] = value
            os.environ.pop(name, None)


def environment_with_secrets() -> Mapping[str, str]:
    return ChainMap(os.environ, _withheld)
