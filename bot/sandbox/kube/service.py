"""The API server of every simulated cluster. Each context has its own path under one port."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from bot.sandbox.fleet import Fleet, SimGroup
from bot.sandbox.http import Operation, Request, Response
from bot.sandbox.kube import wire
from bot.sandbox.kube.cluster import SimCluster
from bot.sandbox.kube.objects import SimPod

T = TypeVar("T")

TOKEN = "sandbox-kubernetes-token"
ROUTES = [
    (operation, method, re.compile(f"/clusters/(?P<context>.+?){path}"))
    for operation, method, path in (
        ("ListNodes", "GET", "/api/v1/nodes"),
        ("GetNode", "GET", "/api/v1/nodes/(?P<name>[^/]+)"),
        ("PatchNode", "PATCH", "/api/v1/nodes/(?P<name>[^/]+)"),
        ("ListPods", "GET", "/api/v1/pods"),
        ("EvictPod", "POST", "/api/v1/namespaces/(?P<namespace>[^/]+)/pods/(?P<name>[^/]+)/eviction"),
        ("ListBudgets", "GET", "/apis/policy/v1/poddisruptionbudgets"),
    )
]


class SimulatedKube:
    name = "kube"

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.clusters: dict[str, SimCluster] = {}
        self.page_size = 100
        """The most items on a page, however many are asked for."""
        self._published: tuple[Path, str] | None = None
        fleet.on_add.append(self._admit)
        for group in fleet.groups:
            self._admit(group)

    def cluster(self, context: str) -> SimCluster:
        """Made on first mention, by a caller or by a group that joins it."""
        with self.fleet.lock:
            if context not in self.clusters:
                self.clusters[context] = SimCluster(self.fleet, context)
                if self._published:
                    self.publish(*self._published)
            return self.clusters[context]

    def publish(self, kubeconfig: Path, url: str) -> None:
        """Write a kubeconfig for the server at `url`, and keep it current as clusters are added."""
        self._published = (kubeconfig, url)
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "users": [{"name": "sandbox", "user": {"token": TOKEN}}],
            "clusters": [
                {"name": name, "cluster": {"server": f"{url}/clusters/{quote(name, safe='')}"}}
                for name in self.clusters
            ],
            "contexts": [
                {"name": name, "context": {"cluster": name, "user": "sandbox"}} for name in self.clusters
            ],
        }
        draft = kubeconfig.with_suffix(".new")
        draft.write_text(json.dumps(config, indent=2))
        draft.replace(kubeconfig)

    def describe(self, request: Request) -> Operation:
        operation, parts = _route(request)
        target = "/".join(parts[key] for key in ("namespace", "name") if key in parts)
        return Operation(operation, request.method != "GET", target or parts.get("context", request.path))

    def error(self, request: Request, status: int) -> Response:
        messages = {
            401: "Unauthorized",
            403: 'forbidden: User "sandbox" cannot access resource at the cluster scope',
            429: "Too many requests, please try again later.",
        }
        headers = {"Retry-After": "1"} if status == 429 else None
        return wire.status(status, messages.get(status, "etcdserver: request timed out"), headers)

    def handle(self, request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return self.error(request, 401)
        operation, parts = _route(request)
        cluster = self.clusters.get(parts.get("context", ""))
        if cluster is None:
            return wire.status(404, "the server could not find the requested resource")
        if operation == "ListNodes":
            return self._page(request, {node.name: node for node in cluster.nodes}, wire.node_json)
        if operation == "ListPods":
            host = request.query.get("fieldSelector", "").removeprefix("spec.nodeName=")
            pods = {p.full_name: p for p in cluster.pods if not host or (p.node and p.node.name == host)}
            return self._page(request, pods, lambda pod: wire.pod_json(pod, self.fleet.clock.now()))
        if operation == "ListBudgets":
            cluster.settle()
            budgets = {f"{budget.namespace}/{budget.name}": budget for budget in cluster.budgets}
            return self._page(request, budgets, lambda one: wire.budget_json(one, cluster.status(one)))
        if operation == "EvictPod":
            return _evict(cluster, f"{parts['namespace']}/{parts['name']}", request.json())
        return _node(cluster, parts["name"], request)

    def _admit(self, group: SimGroup) -> None:
        if group.cluster is not None:
            self.cluster(group.cluster)

    def _page(self, request: Request, items: Mapping[str, T], render: Callable[[T], Any]) -> Response:
        size = min(self.page_size, int(request.query.get("limit", self.page_size)))
        keys = sorted(key for key in items if key > request.query.get("continue", ""))
        metadata = {"continue": keys[size - 1]} if len(keys) > size else {}
        return Response.json({"metadata": metadata, "items": [render(items[key]) for key in keys[:size]]})


def _route(request: Request) -> tuple[str, dict[str, str]]:
    for operation, method, pattern in ROUTES:
        if method == request.method and (match := pattern.fullmatch(request.path)):
            return operation, match.groupdict()
    return "Unknown", {}


def _node(cluster: SimCluster, name: str, request: Request) -> Response:
    try:
        node = cluster.node(name)
    except LookupError:
        return wire.status(404, f'nodes "{name}" not found')
    if request.method == "PATCH":
        if request.headers.get("content-type") != "application/merge-patch+json":
            return wire.status(415, "the sandbox takes merge patches only")
        patch = request.json()
        metadata = patch.get("metadata", {})
        if metadata.get("resourceVersion") not in (None, str(node.version)):
            return wire.status(409, f'Operation cannot be fulfilled on nodes "{name}": it has been modified')
        node.labels = _merged(node.labels, metadata.get("labels", {}))
        node.annotations = _merged(node.annotations, metadata.get("annotations", {}))
        node.unschedulable = bool(patch.get("spec", {}).get("unschedulable", node.unschedulable))
        node.version += 1
        cluster.settle()
    return Response.json(wire.node_json(node))


def _merged(values: Mapping[str, str], patch: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in {**values, **patch}.items() if value is not None}


def _evict(cluster: SimCluster, name: str, eviction: dict[str, Any]) -> Response:
    pod = next((pod for pod in cluster.pods if pod.full_name == name), None)
    if pod is None:
        return wire.status(404, f'pods "{name}" not found')
    if eviction.get("deleteOptions", {}).get("preconditions", {}).get("uid") not in (None, pod.uid):
        return wire.status(409, "Precondition failed: the UID has changed")
    if pod.gone_at is None:
        if refusal := _budget_refusal(cluster, pod):
            return refusal
        cluster.evicted.append(name)
        cluster.delete_pod(pod)
    return wire.status(201, "")


def _budget_refusal(cluster: SimCluster, pod: SimPod) -> Response | None:
    budgets = [budget for budget in cluster.budgets if budget.covers(pod)]
    if not budgets or pod.finished or pod.node is None:
        return None
    if len(budgets) > 1:
        return wire.status(500, "This pod has more than one PodDisruptionBudget.")
    state = cluster.status(budgets[0])
    costs_nothing = not pod.ready(cluster.fleet.clock.now()) and state.healthy >= state.needed > 0
    if state.allowed or costs_nothing:
        return None
    return wire.status(429, "Cannot evict pod as it would violate the pod's disruption budget.")
