"""A simulated cluster's objects as the Kubernetes API spells them."""

import math
from datetime import UTC, datetime
from typing import Any

from bot.sandbox.http import Response
from bot.sandbox.kube.cluster import BudgetStatus
from bot.sandbox.kube.objects import Budget, SimNode, SimPod


def status(code: int, message: str, headers: dict[str, str] | None = None) -> Response:
    outcome = "Success" if code < 300 else "Failure"
    body = {"kind": "Status", "apiVersion": "v1", "status": outcome, "message": message, "code": code}
    return Response.json(body, code, headers)


def node_json(node: SimNode) -> dict[str, Any]:
    return {
        "metadata": _present(
            name=node.name,
            resourceVersion=str(node.version),
            creationTimestamp=_timestamp(node.joined_at),
            labels=node.labels,
            annotations=node.annotations,
        ),
        "spec": _present(providerID=_provider_id(node), unschedulable=node.unschedulable),
        "status": {"conditions": [{"type": "Ready", "status": "True" if node.ready else "Unknown"}]},
    }


def pod_json(pod: SimPod, now: float) -> dict[str, Any]:
    mirror = {"kubernetes.io/config.mirror": pod.uid} if pod.mirror else {}
    owner = {"kind": pod.controller, "name": pod.owner, "controller": True}
    return {
        "metadata": _present(
            name=pod.name,
            namespace=pod.namespace,
            uid=pod.uid,
            labels=pod.labels,
            annotations=pod.annotations | mirror,
            ownerReferences=pod.controller and [owner],
            deletionTimestamp=pod.gone_at and _timestamp(pod.gone_at),
        ),
        "spec": _present(
            nodeName=pod.node and pod.node.name,
            nodeSelector=pod.node_selector,
            volumes=pod.empty_dir and [{"name": "scratch", "emptyDir": {}}],
        ),
        "status": {
            "phase": "Succeeded" if pod.finished else "Running" if pod.node else "Pending",
            "conditions": [{"type": "Ready", "status": str(pod.ready(now))}],
        },
    }


def budget_json(budget: Budget, state: BudgetStatus) -> dict[str, Any]:
    return {
        "metadata": {"name": budget.name, "namespace": budget.namespace, "generation": 1},
        "spec": {"selector": _present(matchLabels=budget.selector)},
        "status": {
            "observedGeneration": 1,
            "expectedPods": state.expected,
            "currentHealthy": state.healthy,
            "desiredHealthy": state.needed,
            "disruptionsAllowed": state.allowed,
        },
    }


def _provider_id(node: SimNode) -> str:
    """Kubernetes and Azure don't agree on the case of a resource group."""
    parts = node.machine.provider_id.split("/")
    if parts[0] == "azure:" and len(parts) > 6:
        parts[6] = parts[6].title()
    return "/".join(parts)


def _present(**fields: Any) -> dict[str, Any]:
    """The API leaves out what is empty or false."""
    return {name: value for name, value in fields.items() if value}


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(math.floor(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
