"""Builds the real adapters. Each SDK is imported when a pool first needs it, since each costs a second."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from bot.app.alerts import alert_channel
from bot.app.arguments import duration
from bot.app.gates import GateReaders
from bot.app.secrets import environment_with_secrets
from bot.core.errors import PoolwardenError
from bot.core.model.outcome import Outcome
from bot.core.model.pool import Provider
from bot.core.model.providers import PROVIDERS
from bot.core.ports.clock import Clock
from bot.core.ports.cloud import Cloud
from bot.core.ports.cluster import Clusters
from bot.core.ports.comments import HasComments
from bot.core.ports.factory import CloudFactory
from bot.core.ports.gates import Gates
from bot.core.ports.requests import OnRequest, ignore_request
from bot.core.ports.wording import Progress
from bot.engine.wiring import OperatorPorts, Options, Ports, with_globs_expanded
from bot.forge.access import forge_access
from bot.repo.repository import GitRepository
from bot.repo.signing import KEY_VARIABLE, SigningKey
from bot.specs.loader import YamlSpecs


class SystemClock:
    def __init__(self, stop: threading.Event | None = None) -> None:
        self._stop = stop or threading.Event()

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        self._stop.wait(seconds)


class Adapters:
    """Keeps its clients and its cache of parsed specs for as long as it lives."""

    def __init__(self, clock: Clock, on_request: OnRequest = ignore_request) -> None:
        self.clock = clock
        self.on_request = on_request
        self.specs = YamlSpecs()
        self._factories: dict[str, CloudFactory] = {}
        self._clouds: dict[Provider, Cloud] = {}
        self._gates = GateReaders(clock, on_request)
        self._lock = threading.Lock()

    def ports(self, progress: Progress) -> Ports:
        return Ports(self.specs, self.cloud, self.clusters, self.clock, progress, gates=self.gates)

    def cloud(self, provider: Provider) -> Cloud:
        with self._lock:
            if provider not in self._clouds:
                self._clouds[provider] = self._factory(PROVIDERS[provider].factory).cloud(provider)
            return self._clouds[provider]

    def clusters(self) -> Clusters:
        with self._lock:
            return self._clusters

    def gates(self) -> Gates:
        return self._gates

    def _factory(self, name: str) -> CloudFactory:
        if name not in self._factories:
            factory: type[CloudFactory] = resolve_name(name)
            self._factories[name] = factory(environment_with_secrets(), self.clock, self.on_request)
        return self._factories[name]

    @cached_property
    def _clusters(self) -> Clusters:
        from bot.kube.clusters import KubernetesClusters

        return KubernetesClusters(on_request=self.on_request)


def cache_folder(environ: Mapping[str, str]) -> Path:
    try:
        return Path(environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "poolwarden"
    except RuntimeError:
        raise PoolwardenError("This user has no home for the Git cache. Set XDG_CACHE_HOME.") from None


def signing_key(environ: Mapping[str, str]) -> SigningKey | None:
    return SigningKey(path) if (path := environ.get(KEY_VARIABLE, "").strip()) else None


def open_repository(
    remote: str,
    root: str,
    clock: Clock,
    on_request: OnRequest = ignore_request,
    specs: YamlSpecs | None = None,
) -> GitRepository:
    """Given the `specs` that a pass uses, the settings are parsed once for both."""
    access = forge_access(remote, os.environ, on_request)
    return GitRepository(
        remote,
        root=root,
        clock=clock,
        cache_dir=cache_folder(os.environ),
        token=access.token if access else None,
        lease_ttl=duration(
            os.environ.get("POOLWARDEN_LEASE_TTL") or "5m", "POOLWARDEN_LEASE_TTL", zero=False
        ),
        on_request=on_request,
        signing_key=signing_key(os.environ),
        read_settings=(specs or YamlSpecs()).settings,
    )


@contextmanager
def reconciler(
    adapters: Adapters, remote: str, root: str
) -> Iterator[Callable[[Options, Progress], Outcome]]:
    """Gives a function that runs one pass."""
    # `plan` needs none of these.
    from bot.engine.reconcile import Pass, fetch_base
    from bot.report.operator import MarkdownWording
    from bot.report.pull_requests import PullRequestWording

    access = forge_access(remote, os.environ, adapters.on_request)
    with ExitStack() as stack:
        repository = stack.enter_context(
            closing(open_repository(remote, root, adapters.clock, adapters.on_request, adapters.specs))
        )
        forge = stack.enter_context(closing(access.forge(adapters.clock.now))) if access else None

        comments = forge.comments if isinstance(forge, HasComments) else None
        alerts = alert_channel(os.environ, remote, root)
        operator = OperatorPorts(repository.holds, repository.merges, MarkdownWording(root), comments, alerts)

        def run_pass(options: Options, progress: Progress) -> Outcome:
            specs, wording = adapters.specs, PullRequestWording(root)
            options = with_globs_expanded(options, lambda: specs.load(fetch_base(repository, specs).tree))
            ports = replace(adapters.ports(progress), needs_secrets=True)
            outcome = Pass(ports, repository, forge, wording, options, operator).run()
            return replace(outcome, notes=(*outcome.notes, *repository.take_notes()))

        yield run_pass
