"""What /metrics says. Series about pools are made afresh at each scrape, so a removed pool's vanish."""

import threading
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.ports.clock import Clock

_PASS_SECONDS: Final = (0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class _PoolSample(NamedTuple):
    status: Status
    stale_nodes: int
    differs_since: float | None
    held_until: float | None = None
    image_since: float | None = None
    nodes_behind: int | None = None


class Metrics(Collector):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._pools: dict[str, _PoolSample] = {}
        self._lock = threading.Lock()
        self._registry = registry = CollectorRegistry()
        self._passes = Counter("poolwarden_passes", "Passes, by result.", ["result"], registry=registry)
        self._requests = Counter("poolwarden_requests", "Requests sent.", ["service"], registry=registry)
        self._webhooks = Counter("poolwarden_webhooks", "Deliveries received.", ["result"], registry=registry)
        self._duration = Histogram(
            "poolwarden_pass_duration_seconds",
            "How long a pass took, without the time that it then followed a rollout.",
            buckets=_PASS_SECONDS,
            registry=registry,
        )
        self._last_success = Gauge(
            "poolwarden_last_success_timestamp_seconds",
            "When a pass last ended with no error.",
            registry=registry,
        )
        for result in ("ok", "errors", "failed"):
            self._passes.labels(result)
        registry.register(self)
        ProcessCollector(registry=registry)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def request_sent(self, service: str) -> None:
        self._requests.labels(service).inc()

    def webhook_received(self, result: str) -> None:
        self._webhooks.labels(result).inc()

    def pass_failed(self) -> None:
        self._passes.labels("failed").inc()

    def pass_ended(self, outcome: Outcome, seconds: float) -> None:
        with self._lock:
            self._pools = self._samples(outcome.pools)
        self._duration.observe(seconds)
        if not outcome.failed:
            self._last_success.set(self._clock.now())
        self._passes.labels("errors" if outcome.failed else "ok").inc()

    def pools_moved(self, pools: Sequence[PoolOutcome]) -> None:
        with self._lock:
            self._pools |= self._samples(pools)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._lock:
            pools = dict(self._pools)
        totals = GaugeMetricFamily("poolwarden_pools", "Pools, by status.", labels=["status"])
        for status in Status:
            totals.add_metric([status], sum(pool.status is status for pool in pools.values()))
        statuses = GaugeMetricFamily(
            "poolwarden_pool_status", "1 for the status that a pool has.", labels=["pool", "status"]
        )
        ages = GaugeMetricFamily(
            "poolwarden_drift_age_seconds", "How long a pool has been seen out of sync.", labels=["pool"]
        )
        stale = GaugeMetricFamily(
            "poolwarden_stale_nodes", "Nodes built from what the spec doesn't name.", labels=["pool"]
        )
        held = GaugeMetricFamily(
            "poolwarden_held_until_timestamp_seconds", "When a person's hold on a pool ends.", labels=["pool"]
        )
        image_ages = GaugeMetricFamily(
            "poolwarden_image_age_seconds", "How old the image in a pool's spec is.", labels=["pool"]
        )
        behind = GaugeMetricFamily(
            "poolwarden_image_nodes_behind", "Nodes that booted from another image.", labels=["pool"]
        )
        now = self._clock.now()
        for name, pool in pools.items():
            statuses.add_metric([name, pool.status], 1)
            if pool.differs_since is not None:
                ages.add_metric([name], now - pool.differs_since)
                stale.add_metric([name], pool.stale_nodes)
            if pool.held_until is not None and now < pool.held_until:
                held.add_metric([name], pool.held_until)
            if pool.image_since is not None:
                image_ages.add_metric([name], max(0.0, now - pool.image_since))
            if pool.nodes_behind is not None:
                behind.add_metric([name], pool.nodes_behind)
        yield from (totals, statuses, ages, stale, held, image_ages, behind)
        yield GaugeMetricFamily("poolwarden_held_pools", "Pools that a person holds.", len(held.samples))

    def _samples(self, pools: Sequence[PoolOutcome]) -> dict[str, _PoolSample]:
        return {
            pool.name: self._sample(pool)._replace(
                held_until=pool.hold.ends if pool.hold else None,
                image_since=pool.image.known.since if pool.image and pool.image.known else None,
                nodes_behind=pool.image.nodes_behind if pool.image else None,
            )
            for pool in pools
        }

    def _sample(self, pool: PoolOutcome) -> _PoolSample:
        before = self._pools.get(pool.name, _PoolSample(Status.SYNCED, 0, None))
        if pool.status is Status.SYNCED:
            return _PoolSample(pool.status, 0, None)
        if pool.status is Status.ERROR:  # A pool that can't be read has neither drifted nor recovered.
            return before._replace(status=pool.status)
        since = self._clock.now() if before.differs_since is None else before.differs_since
        return _PoolSample(pool.status, pool.stale_nodes, since)
