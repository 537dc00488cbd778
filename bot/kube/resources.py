"""What a pod requests and a node offers, in core's units.

Requests round down and offers round up, so that rounding never makes a pod too large.
"""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from kubernetes.utils import parse_quantity

from bot.core.model.pods import Resources
from bot.kube.connection import Json


def allocatable(node: Json) -> Resources:
    offered = node.get("status", {}).get("allocatable") or {}
    return {
        name: amount
        for name, quantity in offered.items()
        if (amount := _amount(name, quantity, round_up=True)) is not None
    }


def requests(spec: Json) -> Resources:
    """The most that the pod needs at any one time, as the scheduler counts it."""
    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running.update(_requests_of(container))
        else:
            # It runs beside the sidecars that started before it, and no others.
            starting |= running + Counter(_requests_of(container))
    for container in spec.get("containers") or ():
        running.update(_requests_of(container))
    running |= starting
    # A request for the whole pod stands in for those of its containers.
    needed = Counter({**running, **_requests_of(spec)})
    needed.update(_amounts(spec.get("overhead") or {}))
    return {name: amount for name, amount in needed.items() if amount > 0}


def _requests_of(holder: Json) -> dict[str, int]:
    return _amounts((holder.get("resources") or {}).get("requests") or {})


def _amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    return {name: _amount(name, each, round_up=False) or 0 for name, each in quantities.items()}


@lru_cache(maxsize=1024)
def _amount(name: str, quantity: str, *, round_up: bool) -> int | None:
    try:
        exact = parse_quantity(quantity) * (1000 if name == "cpu" else 1)  # type: ignore[no-untyped-call]
        return int(math.ceil(exact) if round_up else math.floor(exact))
    except (ValueError, ArithmeticError):
        return None
