"""Judges pods as `kubectl drain` and the eviction API do, so that a drain is understood before it starts."""

import re
from collections.abc import Iterable, Sequence

from bot.core.model.kube_node import Workload
from bot.core.model.pods import Pod
from bot.core.model.pool import DrainRules
from bot.kube import placement, resources
from bot.kube.budgets import Budgets, allowance, delays
from bot.kube.connection import Json
from bot.kube.nodes import DO_NOT_DISRUPT, is_ready
from bot.kube.status import age, annotations, controller, finished, owner_name
from bot.kube.status import full_name as full_name
from bot.kube.status import terminating as terminating

MIRROR = "kubernetes.io/config.mirror"
DAEMON = "cluster-autoscaler.kubernetes.io/daemonset-pod"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
ASKS_TO_STAY = (
    (SAFE_TO_EVICT, "false"),
    (SAFE_TO_EVICT, "on-completion"),
    (DO_NOT_DISRUPT, "true"),
    ("karpenter.sh/do-not-evict", "true"),
)
CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")
STUCK_AFTER = 60.0
"""Seconds past the end of its grace period, when the kubelet kills whatever is left of a pod."""

_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})")


def leaving(pods: Iterable[Json], now: float | None = None) -> list[Json]:
    """Those that a drain waits for. `now` is the cluster's time, if it is known."""
    return [pod for pod in pods if must_leave(pod, now)]


def must_leave(pod: Json, now: float | None) -> bool:
    """Static and DaemonSet pods run until the node stops. One that is stuck terminating serves nobody."""
    notes = annotations(pod)
    if MIRROR in notes or notes.get(DAEMON) == "true" or _kind(pod) in ("DaemonSet", "Node"):
        return False
    overdue = age(pod["metadata"].get("deletionTimestamp"), now)
    return overdue is None or overdue <= STUCK_AFTER


def daemons(pods: Iterable[Json]) -> tuple[Pod, ...]:
    return tuple(_describe(pod, (), None) for pod in pods if _kind(pod) == "DaemonSet")


def judge(
    pods: Sequence[Json],
    budgets: Budgets | Sequence[Json],
    rules: DrainRules,
    now: float | None = None,
) -> Workload:
    """`pods` are those that must leave one node."""
    budgets = budgets if isinstance(budgets, Budgets) else Budgets(budgets)
    pods = sorted(pods, key=full_name)
    covering = [budgets.covering(pod) for pod in pods]
    details = tuple(_describe(pod, its, now) for pod, its in zip(pods, covering, strict=True))
    to_evict = [
        (pod, its, detail)
        for pod, its, detail in zip(pods, covering, details, strict=True)
        if not (detail.terminating or detail.do_not_evict)
    ]
    forbidden = _first_of([reason for pod, its, _ in to_evict if (reason := _forbids(pod, its, rules))])
    held = [
        (reason, budgets.unplaceable(its[0]))
        for pod, its, detail in to_evict
        if detail.held_by_budget and (reason := delays(pod, its))
    ]
    # A budget that is short of an unplaceable pod won't recover by itself, so it is the one to name.
    held.sort(key=lambda entry: entry[1] is None)
    return Workload(
        pods=tuple(detail.name for detail in details),
        evictable=not forbidden and not all(map(terminating, pods)),
        forbids=forbidden,
        delays=_first_of([reason for reason, _ in held]),
        details=details,
        unplaceable=held[0][1] if held else None,
    )


def forbids(pods: Sequence[Json], budgets: Budgets, rules: DrainRules) -> str | None:
    """Why these pods may not all be evicted, and the way out."""
    return _first_of([reason for pod in pods if (reason := _forbids(pod, budgets.covering(pod), rules))])


def asks_to_stay(pod: Json, now: float | None) -> str | None:
    """The annotation with which it does."""
    notes = annotations(pod)
    if not notes or finished(pod) or terminating(pod):
        return None
    for key, value in ASKS_TO_STAY:
        if notes.get(key) == value:
            return f'{key}: "{value}"'
    # Karpenter also takes a duration, which counts from the pod's start.
    asked = _seconds(notes.get(DO_NOT_DISRUPT, ""))
    if asked and asked > (age(pod.get("status", {}).get("startTime"), now) or 0):
        return f'{DO_NOT_DISRUPT}: "{notes[DO_NOT_DISRUPT]}"'
    return None


def needs_label(pod: Json, label: str, value: str) -> bool:
    """Whether the pod can run only on nodes with this label value."""
    if finished(pod):
        return False
    if (pod["spec"].get("nodeSelector") or {}).get(label) == value:
        return True
    affinity = (pod["spec"].get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms")
    # Terms are alternatives, so one that doesn't insist on the value is a way out.
    insists = {"key": label, "operator": "In", "values": [value]}
    return bool(terms) and all(insists in (term.get("matchExpressions") or ()) for term in terms or ())


def _describe(pod: Json, budgets: Sequence[Json], now: float | None) -> Pod:
    """`budgets` are those that cover it."""
    spec, allowed = pod["spec"], allowance(pod, budgets)
    return Pod(
        name=full_name(pod),
        uid=pod["metadata"].get("uid", ""),
        owner=owner_name(pod),
        ready=is_ready(pod),
        terminating=terminating(pod),
        finished=finished(pod),
        runs_to_completion=_kind(pod) == "Job" or spec.get("restartPolicy") in ("Never", "OnFailure"),
        critical=spec.get("priorityClassName") in CRITICAL_CLASSES,
        do_not_evict=asks_to_stay(pod, now),
        held_by_budget=allowed is not None and not allowed.evictions,
        selector=placement.pod_selector(spec),
        tolerations=placement.tolerations(spec),
        requests=resources.requests(spec),
        claims=tuple(
            f"{pod['metadata']['namespace']}/{volume['persistentVolumeClaim']['claimName']}"
            for volume in spec.get("volumes") or ()
            if "persistentVolumeClaim" in volume
        ),
        spreads_over_zones=placement.spreads_over_zones(spec),
        allowance=allowed,
    )


def _first_of(reasons: Sequence[str]) -> str | None:
    if len(reasons) > 1:
        return f"{reasons[0]} (and {len(reasons) - 1} more)"
    return reasons[0] if reasons else None


def _forbids(pod: Json, budgets: Sequence[Json], rules: DrainRules) -> str | None:
    if finished(pod):
        return None
    if len(budgets) > 1:
        return (
            f"pod {full_name(pod)} is under several disruption budgets "
            f"({', '.join(sorted(map(full_name, budgets)))}), so Kubernetes won't evict it; "
            "make their selectors distinct"
        )
    if annotations(pod).get(SAFE_TO_EVICT) == "true":
        return None
    if controller(pod) is None and not rules.evict_unmanaged_pods:
        return (
            f"pod {full_name(pod)} has no controller to recreate it; "
            "delete it, or set rollout.evictUnmanagedPods: true"
        )
    if _keeps_data(pod) and not rules.delete_empty_dir_data:
        return (
            f"pod {full_name(pod)} would lose its emptyDir data; "
            f'annotate it {SAFE_TO_EVICT}: "true", or set rollout.deleteEmptyDirData: true'
        )
    return None


def _keeps_data(pod: Json) -> bool:
    expendable = {name.strip() for name in annotations(pod).get(SAFE_VOLUMES, "").split(",")}
    volumes = pod["spec"].get("volumes") or ()
    return any("emptyDir" in volume and volume["name"] not in expendable for volume in volumes)


def _kind(pod: Json) -> str | None:
    return (controller(pod) or {}).get("kind")


def _seconds(duration: str) -> float:
    """A duration as Go spells it, such as 1h30m. 0 for anything else."""
    if _SPAN.sub("", duration):
        return 0
    return sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(duration))
