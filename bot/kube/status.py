"""Plain facts about a pod or another object: its name, its owner, and how it is doing."""

import textwrap
from datetime import datetime

from bot.kube.connection import Json

LONGEST_PROBLEM = 240


def full_name(resource: Json) -> str:
    return f"{resource['metadata']['namespace']}/{resource['metadata']['name']}"


def annotations(resource: Json) -> dict[str, str]:
    return resource["metadata"].get("annotations") or {}


def controller(resource: Json) -> Json | None:
    """Its reference to the owner that manages it."""
    owners: list[Json] = resource["metadata"].get("ownerReferences") or []
    for owner in owners:
        if owner.get("controller"):
            return owner
    return None


def owner_name(resource: Json) -> str | None:
    owner = controller(resource)
    return f"{owner['kind']} {resource['metadata']['namespace']}/{owner['name']}" if owner else None


def terminating(pod: Json) -> bool:
    return bool(pod["metadata"].get("deletionTimestamp"))


def finished(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def condition(pod: Json, kind: str) -> Json:
    conditions = pod.get("status", {}).get("conditions") or ()
    return next((entry for entry in conditions if entry["type"] == kind), {})


def age(timestamp: str | None, now: float | None) -> float | None:
    return now - datetime.fromisoformat(timestamp).timestamp() if timestamp and now is not None else None


def unschedulable(pod: Json) -> str | None:
    """The scheduler's words, if it has tried and found no node."""
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") != "False" or scheduled.get("reason") != "Unschedulable":
        return None
    message = scheduled.get("message") or "Unschedulable"
    # What follows the reasons tells how the scheduler failed to make room, at twice the length.
    for afterthought in (" no new claims to deallocate", " preemption:"):
        message = message.partition(afterthought)[0]
    return _one_line(message)


def problem(pod: Json) -> str:
    """Why a pod isn't ready."""
    if not pod["spec"].get("nodeName"):
        return unschedulable(pod) or condition(pod, "PodScheduled").get("reason") or "not scheduled yet"
    status = pod.get("status", {})
    # Only reasons: a container's message can quote its command line or its output.
    for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        state = container.get("state") or {}
        reason = (state.get("waiting") or state.get("terminated") or {}).get("reason")
        if reason and reason not in ("Completed", "PodInitializing"):
            return _one_line(f"{reason} in container {container['name']}")
    ready = condition(pod, "Ready")
    return _one_line(ready.get("message") or ready.get("reason") or "not Ready")


def _one_line(text: str) -> str:
    return textwrap.shorten(text.rstrip("., \n"), LONGEST_PROBLEM, placeholder=" …")
