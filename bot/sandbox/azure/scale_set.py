"""A simulated scale set: its model, its operations, and what Azure does to it unasked."""

import hashlib
import itertools
import uuid
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Final

from bot.core.model.pods import Resources
from bot.core.values import clamp, merge_patch
from bot.sandbox.azure.arm import AsyncOperation, Json, WriteBucket, resource_id
from bot.sandbox.azure.bystanders import Bystanders
from bot.sandbox.azure.health import check_of, check_patch
from bot.sandbox.azure.image_rules import BOOT_ERRORS, boot_obstacle, reference_of
from bot.sandbox.azure.images import Catalog, SimImage, named_by, reference_to
from bot.sandbox.azure.sizes import SIZES
from bot.sandbox.fleet import Cause, Fleet, Identity, Machine, SimGroup, State

SCALE_SETS: Final = "Microsoft.Compute/virtualMachineScaleSets"
VMS: Final = "Microsoft.Compute/virtualMachines"

LAUNCH_ERRORS: Final = {
    "stock": {
        "code": "AllocationFailed",
        "message": "Allocation failed. We do not have sufficient capacity for the requested VM size.",
    },
    "quota": {
        "code": "OperationNotAllowed",
        "message": "The operation would exceed the approved Total Regional Cores quota.",
    },
    **BOOT_ERRORS,
}

_UUIDS: Final = itertools.count(1)


def primary_addresses(properties: Json) -> list[Json]:
    """The properties of the primary NIC's IP configurations."""
    nics = properties["virtualMachineProfile"]["networkProfile"]["networkInterfaceConfigurations"]
    nic = next((nic for nic in nics if nic["properties"].get("primary")), nics[0])
    return [address["properties"] for address in nic["properties"]["ipConfigurations"]]


class SimScaleSet(SimGroup):
    replaces_dead = False
    keeps_failed = True
    admin_password: str | None = None

    def __init__(
        self,
        fleet: Fleet,
        name: str,
        *,
        subscription: str,
        resource_group: str,
        region: str,
        properties: Json,
        zones: Sequence[str] = (),
        autoscale: bool = False,
        images: Catalog | None = None,
        **group: Any,
    ) -> None:
        super().__init__(fleet, name, **group)
        self.subscription = subscription
        self.resource_group = resource_group
        self.region = region
        self.zones = tuple(zones)
        self.properties = properties
        """The body's properties. `sku` and `subnets` overrule what these say of sizes and the subnet."""
        self.images = images or Catalog()
        self.plan: Json | None = None
        """The marketplace purchase plan."""
        self.autoscale = autoscale
        """Its bounds are an autoscale setting's, which enforces them. Otherwise they show as tags."""
        self.autoscale_extras: Json = {
            "notifications": [{"operation": "Scale", "email": {"customEmails": []}}]
        }
        self.autoscale_resource_group = resource_group
        self.bystanders = Bystanders(self)
        self.scheduled_profiles: list[Json] = []
        self.operation: AsyncOperation | None = None
        self.writes = WriteBucket(fleet.clock, 12, 15)
        self.unique_id = _new_uuid()
        self.reuses_ids = False
        """A new machine takes the lowest instance id that is free, and with it that id's hostname."""
        self._numbers = itertools.count()
        self._version = 0
        self._fingerprint = ""

    @property
    def set_name(self) -> str:
        return self.name

    @property
    def id(self) -> str:
        return resource_id(self.subscription, self.resource_group, SCALE_SETS, self.set_name)

    @property
    def flexible(self) -> bool:
        return self.properties.get("orchestrationMode") == "Flexible"

    @property
    def mix(self) -> bool:
        return "skuProfile" in self.properties

    @property
    def listed(self) -> list[Machine]:
        """Every VM that a list of its machines shows."""
        return [*self.bystanders.machines, *self.machines]

    @property
    def busy(self) -> bool:
        return self.operation is not None and self.fleet.clock.now() < self.operation.ends_at

    @property
    def state(self) -> str:
        if self.deleting:
            return "Deleting"
        if self.operation and self.busy:
            return self.operation.state
        return "Failed" if self.operation and self.operation.error else "Succeeded"

    @property
    def etag(self) -> str:
        """Differs after every change, whether through the API or the console."""
        fingerprint = repr(self.versioned())
        if fingerprint != self._fingerprint:
            self._version, self._fingerprint = self._version + 1, fingerprint
        return f'"{self._version}"'

    def versioned(self) -> tuple[object, ...]:
        return self.sku, self.subnets, self.desired, self.wire_tags(), self.properties

    def wire_tags(self) -> dict[str, str]:
        bounded = not self.autoscale and self.min is not None and self.max is not None
        return self.tags | ({"min": str(self.min), "max": str(self.max)} if bounded else {})

    def take_tags(self, tags: dict[str, str]) -> None:
        self.tags = dict(tags)
        if not self.autoscale:
            bounded = all(tags.get(key, "").isdecimal() for key in ("min", "max"))
            self.min, self.max = (int(self.tags.pop(key)) if bounded else None for key in ("min", "max"))

    def wire_properties(self) -> Json:
        properties = deepcopy(self.properties)
        for address in primary_addresses(properties) if self.subnets else ():
            address["subnet"] = {"id": self.subnets[0]}
        if self.mix:
            ranked = properties["skuProfile"].get("allocationStrategy") == "Prioritized"
            sizes = [{"name": name} | ({"rank": n} if ranked else {}) for n, name in enumerate(self.sku)]
            properties["skuProfile"]["vmSizes"] = sizes[::-1] if ranked else sizes
        return properties

    def begin(self, state: str) -> AsyncOperation:
        """Apply a change as a long-running operation, which lasts until the machines have caught up."""
        if self.operation and self.busy:
            self.operation.preempted = True
        known, now = set(self._machines), self.fleet.clock.now()
        self.settle()
        born = [machine for machine in self._machines if machine not in known]
        ends = [machine.running_at for machine in born if not machine.failure]
        ends += [machine.gone_at for machine in self._machines if machine.gone_at]
        error = next((LAUNCH_ERRORS[machine.failure] for machine in born if machine.failure), None)
        self.operation = AsyncOperation(state, max([now + self.fleet.boot_delay / 20, *ends]), error)
        return self.operation

    def attach(self, name: str, sku: str | None = None) -> Machine:
        """Someone adds a running VM of their own to a Flexible set."""
        vm, now = resource_id(self.subscription, self.resource_group, VMS, name), self.fleet.clock.now()
        machine = Machine(
            self.fleet.clock,
            vm.lower(),
            f"azure://{vm}",
            name,
            sku or self.sku[0],
            self.subnets[0],
            None,
            now,
            now,
        )
        machine.details["instance"] = name
        with self.console():
            self._machines.append(machine)
            self.desired += 1
        return machine

    def deallocate(self, machine: Machine | None = None) -> Machine:
        """Someone deallocates this machine, or else the oldest that is well. It still counts as capacity."""
        machine = self.make_unhealthy(machine)
        machine.details["deallocated"] = True
        return machine

    def add_health_check(self, kind: str) -> None:
        """Someone adds an "extension" or a "probe" to the model. The machines that exist don't get it."""
        with self.console():
            patch = check_patch(kind, self.subscription, flexible=self.flexible)
            self.properties = merge_patch(self.properties, patch)

    def set_image(self, image: str) -> None:
        """An exact image or an alias."""
        with self.console():
            self.take_image(image)

    def take_image(self, image: str) -> None:
        self.properties["virtualMachineProfile"]["storageProfile"]["imageReference"] = reference_to(image)

    def launch_image(self, sku: str) -> str | None:
        image = self._resolved_image()
        return image.id if image else None

    def note_image(self, machine: Machine) -> None:
        """Record what it boots from, or why it can't."""
        image = self._resolved_image()
        machine.details["reference"] = reference_of(self.properties)
        machine.details |= {"version": image.version, "generation": image.generation} if image else {}
        if machine.details["reference"]:
            machine.failure = machine.failure or boot_obstacle(image, machine.sku, self.properties)

    def _resolved_image(self) -> SimImage | None:
        named = named_by(reference_of(self.properties))
        return self.images.resolve(named[0], self.region.replace(" ", "").lower()) if named else None

    def has_latest_model(self, machine: Machine) -> bool:
        same_check = machine.details.get("check") == check_of(self.properties)
        same_image = machine.details.get("reference") == reference_of(self.properties)
        return same_check and same_image and machine.sku in self.sku and machine.subnet in self.subnets

    def upgrade_all(self) -> None:
        """What an Automatic or Rolling upgrade policy does at worst: every machine goes down at once."""
        for machine in list(self._machines):
            self.remove(machine, Cause.REBALANCE, decrement=False)

    def identify(self, zone: str | None) -> Identity:
        number = next(self._numbers) * 3 // 2  # Instance ids have gaps.
        if self.flexible:
            suffix = hashlib.sha256(f"{self.id}{number}".encode()).hexdigest()[:8]
            prefix = self.bystanders.standby_pool or self.set_name
            vm = resource_id(self.subscription, self.resource_group, VMS, f"{prefix}_{suffix}")
            return Identity(vm.lower(), f"azure://{vm}", f"{self.set_name}{suffix[:6]}".lower())
        if self.reuses_ids:
            held = (*self._machines, *self.bystanders.machines)
            taken = {one.details["instance"] for one in held if one.state is not State.GONE}
            number = next(free for free in itertools.count() if str(free) not in taken)
        vm = f"{self.id}/virtualMachines/{number}"
        return Identity(vm.lower(), f"azure://{vm}", f"{self.set_name}{_base36(number):0>6}".lower())

    def launched(self, machine: Machine) -> None:
        machine.details["instance"] = machine.provider_id.rpartition("/")[2]
        machine.details["check"] = check_of(self.properties)
        machine.details["vm_id"] = _new_uuid()
        self.note_image(machine)
        if self.bystanders.standby_pool:
            machine.details["standby"] = False

    def fill(self, at: float) -> None:
        before = len(self._machines)
        super().fill(at)
        if self.properties.get("overprovision") and at >= self.fleet.clock.now():
            self.bystanders.overprovision(len(self._machines) - before)

    def node_labels(self, machine: Machine) -> dict[str, str]:
        size, zone = SIZES.get(machine.sku.lower()), machine.zone and f"{self.region}-{machine.zone}"
        return super().node_labels(machine) | {
            "kubernetes.io/arch": "arm64" if size and size.architecture == "Arm64" else "amd64",
            "topology.kubernetes.io/region": self.region,
            # Outside a zone, one label holds the fault domain and the other is empty.
            "topology.kubernetes.io/zone": zone or "0",
            "topology.disk.csi.azure.com/zone": zone or "",
        }

    def machine_size(self, machine: Machine) -> Resources:
        size = SIZES.get(machine.sku.lower())
        if size is None:
            return super().machine_size(machine)
        gpus = {"nvidia.com/gpu": size.gpus} if size.gpus else {}
        return {"cpu": size.cpus * 1000, "memory": int(size.memory_gib * 2**30), **gpus}

    def placements(self) -> Sequence[tuple[str | None, str | None]]:
        subnet = self.subnets[0] if self.subnets else None
        return [(subnet, zone) for zone in self.zones] or [(subnet, None)]

    def act(self) -> None:
        if self.autoscale and not self.deleting and self.desired != clamp(self.desired, self.min, self.max):
            self.desired = clamp(self.desired, self.min, self.max)
            self.scale_in()
            self.fill(self.fleet.clock.now())


def _new_uuid() -> str:
    return str(uuid.UUID(int=next(_UUIDS)))


def _base36(number: int) -> str:
    rest, digit = divmod(number, 36)
    return (_base36(rest) if rest else "") + "0123456789abcdefghijklmnopqrstuvwxyz"[digit]
