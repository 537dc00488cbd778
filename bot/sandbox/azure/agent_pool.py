"""A simulated AKS cluster and agent pool. The pool and its backing scale set are one group."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from bot.core.model.pods import Taint
from bot.sandbox.azure.arm import AsyncOperation, Json, WriteBucket, resource_id, subnet_id
from bot.sandbox.azure.images import node_image_id, numbers, reference_to
from bot.sandbox.azure.scale_set import SimScaleSet
from bot.sandbox.azure.sizes import SIZES
from bot.sandbox.azure.views import default_properties
from bot.sandbox.fleet import Cause, Fleet, Machine

CLUSTERS: Final = "Microsoft.ContainerService/managedClusters"
NAME_LABEL: Final = "kubernetes.azure.com/agentpool"
SPOT_TAINT: Final = Taint("kubernetes.azure.com/scalesetpriority", "spot")
REIMAGING_TAKES: Final = 300.0
ROLLBACK_WITHIN: Final = 7 * 86_400.0
UPGRADE_ERROR: Final = {
    "code": "UpgradeFailed",
    "message": "Drain of a node did not complete: a disruption budget blocks an eviction.",
}

DEFAULTS: Final[Json] = {
    "enableFIPS": False,
    "enableNodePublicIP": False,
    "kubeletDiskType": "OS",
    "maxPods": 110,
    "mode": "User",
    "orchestratorVersion": "1.33",
    "osDiskSizeGB": 128,
    "osDiskType": "Managed",
    "osSKU": "Ubuntu",
    "osType": "Linux",
    "scaleDownMode": "Delete",
    "type": "VirtualMachineScaleSets",
    "upgradeSettings": {"maxSurge": "10%"},
}


@dataclass(eq=False)
class SimAksCluster:
    name: str
    subscription: str
    resource_group: str
    region: str
    context: str | None = None
    """The kubeconfig context that its nodes join."""
    state: str = "Succeeded"
    members: list["SimAgentPool"] = field(default_factory=list)
    version: str = "1.33.2"
    """Of the control plane."""
    dropped_versions: set[str] = field(default_factory=set)
    """Patch versions that pools may go on running, and that no new pool gets."""
    stopped: bool = False

    def stop(self) -> None:
        self.stopped = True
        for pool in self.pools.values():
            pool.stop()

    def start(self) -> None:
        self.stopped = False
        for pool in self.pools.values():
            pool.start()

    @property
    def id(self) -> str:
        path = resource_id(self.subscription, self.resource_group, CLUSTERS, self.name)
        return path.replace("resourceGroups", "resourcegroups")

    @property
    def node_resource_group(self) -> str:
        return f"MC_{self.resource_group}_{self.name}_{self.region}"

    @property
    def pools(self) -> dict[str, "SimAgentPool"]:
        return {pool.name: pool for pool in self.members if pool.exists}

    def view(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "location": self.region,
            "type": "Microsoft.ContainerService/ManagedClusters",
            "properties": {
                "provisioningState": self.state,
                "powerState": {"code": "Stopped" if self.stopped else "Running"},
                "kubernetesVersion": self.version.rpartition(".")[0],
                "currentKubernetesVersion": self.version,
                "nodeResourceGroup": self.node_resource_group,
                "networkProfile": {"networkPlugin": "azure", "networkPluginMode": "overlay"},
                "agentPoolProfiles": [{"name": name} | pool.profile() for name, pool in self.pools.items()],
            },
        }


class SimAgentPool(SimScaleSet):
    """Autoscaling is on if it has bounds."""

    drains_on_delete = True

    def __init__(
        self,
        fleet: Fleet,
        name: str,
        aks: SimAksCluster,
        settings: Json,
        image: str | None = None,
        **group: Any,
    ) -> None:
        self.aks = aks
        self.settings = DEFAULTS | settings
        """By the service's own property names."""
        if self.spot and "upgradeSettings" not in settings:
            del self.settings["upgradeSettings"]
        self.stopped = False
        self.stale_count: int | None = None
        """The count that AKS has stored, where the scale set has been resized without it."""
        self.drain_failure: str | None = None
        """While it is set, deleting the pool fails with this message."""
        self.set_extras: Json = {}
        """A merge patch on the scale set's body: what someone has put on it directly."""
        self._count_at_stop = 0
        self._surge_until: float | None = None
        self._surge = 0
        self.reimaged: list[Sequence[Machine]] = []
        """The machines of each batch of an upgrade."""
        self.upgrade_fails_after: int | None = None
        """While it is set, an upgrade fails after this many batches, and leaves its surge nodes."""
        self.earlier_images: dict[str, float] = {}
        """When the pool left each."""
        self._reimaging: list[tuple[float, Machine]] = []
        self._serial = 10_000_000 + len(aks.members)
        self.own_network = not group["subnets"]
        """AKS made the network, and doesn't name the subnet."""
        group["subnets"] = group["subnets"] or [subnet_id("aks-subnet", "aks-vnet", aks.subscription)]
        super().__init__(
            fleet,
            name,
            subscription=aks.subscription,
            resource_group=aks.node_resource_group,
            region=aks.region,
            properties=default_properties(name, aks.subscription, flexible=False, balancer="kubernetes"),
            zones=self.settings.get("availabilityZones", ()),
            cluster=aks.context,
            **group,
        )
        self.writes = WriteBucket(fleet.clock, 20, 60)
        self.node_image = image or self.latest_image
        self.take_image(self.node_image)
        self.relabel()
        aks.members.append(self)

    @property
    def set_name(self) -> str:
        return f"aks-{self.name}-{self._serial}-vmss"

    @property
    def system(self) -> bool:
        return bool(self.settings["mode"] == "System")

    @property
    def autoscaling(self) -> bool:
        return self.max is not None

    @property
    def spot(self) -> bool:
        return self.settings.get("scaleSetPriority") == "Spot"

    @property
    def running_version(self) -> str:
        version: str = self.settings["orchestratorVersion"]
        return version if version.count(".") == 2 else f"{version}.2"

    @property
    def count(self) -> int:
        """As AKS has it."""
        return self.desired if self.stale_count is None else self.stale_count

    @property
    def latest_image(self) -> str:
        size = SIZES.get(self.sku[0].lower())
        return self.images.node_image(self.settings["osType"], size.architecture if size else "x64")

    @property
    def recent_images(self) -> list[str]:
        """Those that it can roll back to."""
        since = self.fleet.clock.now() - ROLLBACK_WITHIN
        return [image for image, left_at in self.earlier_images.items() if left_at > since]

    def launch_image(self, sku: str) -> str | None:
        return self.node_image

    def note_image(self, machine: Machine) -> None:
        machine.image = self.node_image
        machine.details["reference"] = reference_to(node_image_id(self.node_image))
        machine.details["version"] = self.node_image.rpartition("-")[2]

    def take_image(self, image: str) -> None:
        if image != self.node_image:
            self.earlier_images[self.node_image] = self.fleet.clock.now()
        self.node_image = image
        super().take_image(node_image_id(image))

    def set_image(self, image: str) -> None:
        """An upgrade that is over at once. An image that is newer than AKS's latest becomes the latest."""
        with self.console():
            if numbers(image.rpartition("-")[2]) > numbers(self.latest_image.rpartition("-")[2]):
                self.images.publish_node_image(image)
            self.take_image(image)
            for machine in self.active:
                self.note_image(machine)

    def stop(self) -> None:
        with self.console():
            self.stopped, self._count_at_stop, self.desired = True, self.desired, 0

    def start(self) -> None:
        with self.console():
            self.stopped, self.desired = False, self._count_at_stop

    def resize_scale_set(self, capacity: int) -> None:
        """What a cluster-autoscaler that AKS doesn't run does. AKS goes on with the count that it had."""
        with self.console():
            self.stale_count, self.desired = self.count, capacity

    def upgrade(self, seconds: float = 1800, state: str = "Upgrading", surge: int = 1) -> None:
        """AKS upgrades the pool, which has and reports its surge nodes meanwhile."""
        with self.console():
            self._surge_until, self._surge = self.fleet.clock.now() + seconds, surge
            self.operation = AsyncOperation(state, self._surge_until + self.fleet.shutdown_delay)
            self.desired += surge

    def reimage(self, image: str | None = None) -> AsyncOperation:
        """Build machines again, as many at once as there are to spare. The pool shows the image at once.

        A new version takes every machine to the latest image. Given an image, only those on another go.
        """
        self.take_image(image or self.latest_image)
        self.desired, self.stale_count = self.count, None  # Every operation goes by AKS's own count.
        machines = [machine for machine in self.active if image is None or machine.image != image]
        limits, now = self.settings.get("upgradeSettings", {}), self.fleet.clock.now()
        surge = 0 if self.spot else _nodes(limits.get("maxSurge", "10%"), len(machines))
        batch = surge + _nodes(limits.get("maxUnavailable", "100%" if self.spot else "0"), len(machines))
        batches = [machines[start : start + batch] for start in range(0, len(machines), batch or 1)]
        done, fails = batches[: self.upgrade_fails_after], self.upgrade_fails_after is not None
        self.reimaged += done
        self._reimaging = [
            (now + REIMAGING_TAKES * number, machine)
            for number, each in enumerate(done, 1)
            for machine in each
        ]
        by_hand, self._in_console = self._in_console, True  # The log mustn't blame a person for the surge.
        self.upgrade(
            REIMAGING_TAKES * (len(done) + fails),
            "UpgradingNodeImageVersion" if image else "Upgrading",
            surge,
        )
        self._in_console = by_hand
        assert self.operation is not None
        if fails:
            self.operation.error, self._surge_until = UPGRADE_ERROR, None
            self.stale_count = self.desired - surge
        return self.operation

    def act(self) -> None:
        while self._reimaging and self._reimaging[0][0] <= self.fleet.clock.now():
            self.note_image(self._reimaging.pop(0)[1])
        if self._surge_until is not None and self._surge_until <= self.fleet.clock.now():
            for machine in self.active[::-1][: self._surge]:
                self.remove(machine, Cause.CONSOLE, decrement=True, at=self._surge_until)
            self._surge_until = None

    def node_labels(self, machine: Machine) -> dict[str, str]:
        return super().node_labels(machine) | {
            "kubernetes.io/os": self.settings["osType"].lower(),
            "kubernetes.azure.com/mode": self.settings["mode"].lower(),
            **({SPOT_TAINT.key: SPOT_TAINT.value} if self.spot else {}),
        }

    def node_taints(self) -> Sequence[Taint]:
        taints = [_taint(text) for text in self.settings.get("nodeTaints", ())]
        return [*taints, SPOT_TAINT] if self.spot and SPOT_TAINT not in taints else taints

    def relabel(self) -> None:
        self.labels = self.settings.get("nodeLabels", {}) | {NAME_LABEL: self.name, "agentpool": self.name}

    def versioned(self) -> tuple[object, ...]:
        return (
            self.sku,
            self.subnets,
            self.desired,
            self.min,
            self.max,
            self.tags,
            self.settings,
            self.node_image,
        )

    def wire_tags(self) -> dict[str, str]:
        return self.tags | {
            "aks-managed-poolName": self.name,
            "aks-managed-orchestrator": "Kubernetes:1.33.2",
        }

    def profile(self) -> Json:
        self.settle()
        error = self.operation.error if self.operation and self.state == "Failed" else None
        profile = self.settings | {
            "count": self.count,
            "vmSize": self.sku[0],
            "vnetSubnetID": None if self.own_network else self.subnets[0],
            "enableAutoScaling": self.autoscaling,
            "minCount": self.min,
            "maxCount": self.max,
            "tags": self.tags,
            "eTag": self.etag.strip('"'),
            "provisioningState": self.state,
            "powerState": {"code": "Stopped" if self.stopped else "Running"},
            "currentOrchestratorVersion": self.running_version,
            "nodeImageVersion": self.node_image,
            "status": error and {"provisioningError": error},
        }
        return {key: value for key, value in profile.items() if value not in (None, {}, [])}

    def view(self) -> Json:
        return {
            "id": f"{self.aks.id}/agentPools/{self.name}",
            "name": self.name,
            "type": f"{CLUSTERS}/agentPools",
            "properties": self.profile(),
        }


def _taint(text: str) -> Taint:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return Taint(key, value, effect)


def _nodes(amount: str, total: int) -> int:
    number = int(str(amount).removesuffix("%"))
    return min(total, -(-total * number // 100) if str(amount).endswith("%") else number)
