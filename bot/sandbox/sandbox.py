"""Every simulator started together, with the environment that points the bot at them."""

import subprocess
from pathlib import Path
from typing import Self

from bot.core.ports.clock import Clock
from bot.sandbox.aws.service import SimulatedAws
from bot.sandbox.azure.service import SimulatedAzure
from bot.sandbox.clock import VirtualClock
from bot.sandbox.fleet import Fleet
from bot.sandbox.github import SimulatedGitHub
from bot.sandbox.http import Network, Service
from bot.sandbox.invariants import Invariants
from bot.sandbox.kube.service import SimulatedKube
from bot.sandbox.prometheus import SimulatedPrometheus

REPOSITORY = "example/infrastructure"
GITHUB_TOKEN = "sandbox-github-token"


class Sandbox:
    """Serves on loopback inside a `with` block. Its files live in `folder`."""

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        folder = folder.resolve()
        self.remote = folder / "remote.git"
        """The bare repository behind the simulated GitHub: empty at first, with main as its base branch."""
        self.kubeconfig = folder / "kubeconfig"
        create = ["git", "init", "--quiet", "--bare", "--template=", "--initial-branch=main"]
        subprocess.run([*create, str(self.remote)], check=True)
        self.clock = clock or VirtualClock()
        self.fleet = Fleet(self.clock)
        self.aws = SimulatedAws(self.fleet)
        self.azure = SimulatedAzure(self.fleet)
        self.kube = SimulatedKube(self.fleet)
        self.github = SimulatedGitHub(self.remote, REPOSITORY, GITHUB_TOKEN, self.clock.now)
        self.prometheus = SimulatedPrometheus(self.fleet)
        self.network = Network(self.fleet.lock)
        self.calls = self.network.calls
        self.faults = self.network.faults
        self.invariants = Invariants(self.fleet, self.kube, self.network, self.remote)
        self.urls: dict[str, str] = {}
        """By service name."""

    def __enter__(self) -> Self:
        services: tuple[Service, ...] = (self.aws, self.azure, self.kube, self.github, self.prometheus)
        self.urls = {service.name: self.network.serve(service) for service in services}
        self.kube.publish(self.kubeconfig, self.urls["kube"])
        return self

    def __exit__(self, *_: object) -> None:
        self.network.close()

    def environment(self) -> dict[str, str]:
        return {
            **self.aws.environment(self.urls["aws"]),
            "POOLWARDEN_AZURE_ENDPOINT": self.urls["azure"],
            "KUBECONFIG": str(self.kubeconfig),
            **self.github.environment(self.urls["github"]),
            **self.prometheus.environment(self.urls["prometheus"]),
        }
