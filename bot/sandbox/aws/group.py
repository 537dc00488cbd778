"""A simulated Auto Scaling group: where its instance type comes from, and how it rebalances."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from bot.core.model.pods import Taint
from bot.sandbox.actors import Tool
from bot.sandbox.aws.instance_types import size_of, unbootable, unfit
from bot.sandbox.aws.resources import X86_IMAGE, Balancer, Resources, Template, architecture_of
from bot.sandbox.aws.wire import Json
from bot.sandbox.fleet import Cause, Identity, LaunchFailure, Machine, SimGroup

REBALANCE = "AZRebalance"
UNREGISTERED = "unregistered"
"""In a machine's details: it is behind none of its group's load balancers."""

_TAINT_TAG = "k8s.io/cluster-autoscaler/node-template/taint/"


class SimAsg(SimGroup):
    """It launches from `overrides` if it has any, else from `template`, else from `configuration`."""

    def __init__(
        self,
        region: Resources,
        name: str,
        *,
        template: Template | None,
        version: str = "1",
        overrides: Sequence[Json] = (),
        configuration: str | None = None,
        target_groups: Sequence[str] = (),
        load_balancers: Sequence[str] = (),
        grace: int = 0,
        **common: Any,
    ) -> None:
        self.region = region
        self.uuid = str(UUID(int=next(region.incarnations)))
        """The part of its ARN that a later group of the same name doesn't share."""
        self.template = template
        self.version = version
        self.overrides = list(overrides)
        self.distribution: Json | None = {} if overrides else None
        """None unless it has a mixed instances policy."""
        self.configuration = configuration
        self.suspended: set[str] = set()
        self.propagated: set[str] = set()
        """The tags that reach its instances."""
        self.extras: Json = {}
        """More fields of its description, such as WarmPoolConfiguration."""
        self.refresh: str | None = None
        """The status of its latest instance refresh."""
        self.scaling_policy = False
        self.target_groups = list(target_groups)
        self.load_balancers = list(load_balancers)
        self.lattice_groups: list[str] = []
        self.grace = grace
        self.hooks: dict[str, Json] = {}
        """By name, in the words of the request that puts one. So are `schedules` and `policies`."""
        self.schedules: dict[str, Json] = {}
        self.policies: dict[str, Json] = {}
        self.notifications: dict[str, list[str]] = {}
        """The events sent to each topic."""
        self.guards: set[str] = set()
        """The processes suspended and the instances protected through the API."""
        self.resizings: list[tuple[float, str, str]] = []
        """The time, description and cause of each scaling activity that came with a new count."""
        self._uneven_since: float | None = None
        super().__init__(region.fleet, name, sku=self.sku, **common)

    @property
    def asg_name(self) -> str:
        return self.name

    @property
    def asg_tags(self) -> dict[str, str]:
        return self.tags

    @property
    def sku(self) -> tuple[str, ...]:
        if self.overrides:
            return tuple(each["InstanceType"] for each in self.overrides if "InstanceType" in each)
        if self.template:
            held = self.template.data(self.version).get("InstanceType")
            return (held,) if held else ()
        return (self.region.configurations[self.configuration or ""],)

    @sku.setter
    def sku(self, types: tuple[str, ...]) -> None:
        """Changes whichever holds the type, as the console would: overrides, template or configuration."""
        if types == self.sku:
            return
        if self.template is None:
            self._reconfigure(types[0], self._ami(types[0]))
        elif self.overrides or len(types) > 1:
            self.overrides = [{"InstanceType": each} for each in types]
            self.distribution = self.distribution or {}
        else:
            self._use_new_version(self.template, InstanceType=types[0])

    def set_image(self, image: str) -> None:
        """As a pipeline would: a new version of its template, which it then launches. Its nodes stay."""
        with self.console():
            if self.template is None:
                self._reconfigure(self.sku[0], image)
            else:
                self._use_new_version(self.template, ImageId=image)

    def _use_new_version(self, template: Template, **changes: object) -> None:
        number = template.add_version(**changes)
        if self.version == "$Default":
            template.default = number
        elif self.version != "$Latest":
            self.version = str(number)

    def _reconfigure(self, sku: str, image: str) -> None:
        self.configuration = f"{self.name}-{next(self.fleet.serials)}"
        self.region.configurations[self.configuration] = sku
        self.region.configured_images[self.configuration] = image

    @property
    def zones(self) -> list[str]:
        return sorted({zone for _, zone in self.placements() if zone})

    @property
    def balancers(self) -> list[Balancer]:
        kinds = ("elbv2", "elb", "vpc-lattice")
        return [self.region.balancer(name, kind) for kind in kinds for name in self.attached(kind)]

    def attached(self, kind: str) -> list[str]:
        return {"elbv2": self.target_groups, "elb": self.load_balancers}.get(kind, self.lattice_groups)

    def put_on_standby(self, machine: Machine) -> None:
        with self.console():
            machine.details["standby"] = True
            machine.removed_by = Cause.CONSOLE
            self.desired -= 1

    def fire_schedule(self, name: str) -> None:
        """Run one of `schedules` now. One that doesn't recur is then gone."""
        action = self.schedules[name] if "Recurrence" in self.schedules[name] else self.schedules.pop(name)
        if "ScheduledActions" in self.suspended:
            return
        with self.console(tool=Tool.SCHEDULE):
            self.min = int(action.get("MinSize", self.min or 0))
            self.max = int(action.get("MaxSize", self.max or 0))
            self.desired = max(self.min, min(self.max, int(action.get("DesiredCapacity", self.desired))))

    def identify(self, zone: str | None) -> Identity:
        serial = next(self.fleet.serials)
        instance = f"i-{serial:017x}"
        address = f"ip-10-{serial >> 16}-{serial >> 8 & 255}-{serial & 255}"
        return Identity(
            instance, f"aws:///{zone}/{instance}", f"{address}.{self.region.name}.compute.internal"
        )

    def launch_skus(self) -> Sequence[str]:
        return self.sku or ("m5.large",)  # Stands for whatever its attributes select.

    def launch_image(self, sku: str) -> str | None:
        return self._ami(sku)

    def placements(self) -> Sequence[tuple[str | None, str | None]]:
        placed = [(subnet, self.region.subnets[subnet].zone) for subnet in self.subnets]
        return placed or [(None, self.region.zones[0])]

    def may_launch(self) -> bool:
        template_gone = self.template and self.region.templates.get(self.template.name) is not self.template
        return "Launch" not in self.suspended and not template_gone

    def launch(self, at: float) -> Machine | None:
        sku = self.launch_skus()[0]
        if reason := unfit(self._template_data(), sku) or self._unbootable(sku):
            if (failure := LaunchFailure(at, sku, reason)) not in self.launch_failures[-1:]:
                self.launch_failures.append(failure)
            return None
        return super().launch(at)

    def launched(self, machine: Machine) -> None:
        self.region.group_of_instance[machine.id] = self
        machine.details["image"] = self._ami(machine.sku)
        machine.protected = self.extras.get("NewInstancesProtectedFromScaleIn") in (True, "true")
        if "AddToLoadBalancer" in self.suspended:
            machine.details[UNREGISTERED] = True  # Resuming the process doesn't register it.

    def node_labels(self, machine: Machine) -> dict[str, str]:
        return {
            "kubernetes.io/arch": "arm64" if architecture_of(machine.sku) == "arm64" else "amd64",
            "topology.ebs.csi.aws.com/zone": machine.zone or "",
            **super().node_labels(machine),
        }

    def node_taints(self) -> Sequence[Taint]:
        """Its user data is taken to set the taints that its tags promise to cluster-autoscaler."""
        return [
            Taint(key.removeprefix(_TAINT_TAG), *value.split(":", 1))
            for key, value in self.asg_tags.items()
            if key.startswith(_TAINT_TAG) and ":" in value
        ]

    def machine_size(self, machine: Machine) -> dict[str, int]:
        size = size_of(machine.sku)
        gpus = {"nvidia.com/gpu": size.gpus} if size.gpus else {}
        return {"cpu": size.vcpus * 1000, "memory": size.memory_mib * 2**20, **gpus}

    def scale_in(self) -> None:
        if "Terminate" not in self.suspended:
            super().scale_in()

    def act(self) -> None:
        now = self.fleet.clock.now()
        if self.region.quirks.subnet_swap == "replace":
            for machine in self._in_dropped_subnets(self.active):
                self._replace(machine)
        if self._misplaced() is None:
            self._uneven_since = None
        elif self._uneven_since is None:
            self._uneven_since = now
        elif now - self._uneven_since >= self.region.quirks.rebalance_delay:
            while victim := self._misplaced():
                self._replace(victim)

    def leftovers(self) -> list[str]:
        protected = {machine.id for machine in self.active if machine.protected}
        found = [f"{process} is suspended" for process in sorted(self._suspended_as_guards())]
        found += [f"{instance} is protected from scale-in" for instance in sorted(self.guards & protected)]
        return found + [
            f"launch template {copy.name} is unused" for copy in self.copies() if not self._uses(copy)
        ]

    def copies(self) -> list[Template]:
        return [
            each
            for each in self.region.templates.values()
            if each.tags.get("poolwarden-copy-for") == self.copy_tag
        ]

    @property
    def copy_tag(self) -> str:
        return self.name

    def _template_data(self) -> Json:
        return self.template.data(self.version) if self.template else {}

    def _launch_data(self, sku: str) -> Json:
        """An override may name a template or an image of its own."""
        if self.template is None:
            return {"ImageId": self.region.configured_images.get(self.configuration or "", X86_IMAGE)}
        override = next((each for each in self.overrides if each.get("InstanceType") == sku), {})
        data = self._template_data()
        if own := override.get("LaunchTemplateSpecification"):
            name = own.get("LaunchTemplateName")
            template = self.region.template(None if name else own["LaunchTemplateId"], name)
            data = template.data(own.get("Version", "$Default"))
        return data | {"ImageId": override["ImageId"]} if "ImageId" in override else data

    def _ami(self, sku: str) -> str:
        return self.region.resolve(self._launch_data(sku).get("ImageId", ""))

    def _unbootable(self, sku: str) -> str | None:
        image = self.region.images.get(self._ami(sku))
        if image is None:
            return f"The image id '[{self._ami(sku)}]' does not exist"
        return unbootable(image, sku) or image.refuses_disks(self._launch_data(sku))

    def _suspended_as_guards(self) -> set[str]:
        return self.guards & self.suspended

    def _uses(self, template: Template) -> bool:
        groups = (group for group in self.fleet.groups if isinstance(group, SimAsg))
        return any(group.template is template and not group.deleting for group in groups)

    def _replace(self, machine: Machine) -> None:
        self.remove(machine, Cause.REBALANCE, decrement=False)
        self.fill(self.fleet.clock.now())

    def _in_dropped_subnets(self, machines: list[Machine]) -> list[Machine]:
        return [
            each
            for each in machines
            if each.subnet not in self.subnets and each.zone in self.zones and each.subnet
        ]

    def _misplaced(self) -> Machine | None:
        """The instance that rebalancing would take next."""
        if self.suspended & {REBALANCE, "Terminate"} or not self.may_launch() or self.size != self.desired:
            return None
        machines = self.active
        sizes = Counter(machine.zone for machine in machines)
        zones = self.zones
        fewest = min(sizes[zone] for zone in zones)
        victims = [each for each in machines if each.zone not in zones or sizes[each.zone] > fewest + 1]
        if self.region.quirks.subnet_swap == "rebalance":
            victims += self._in_dropped_subnets(machines)
        victim = next((machine for machine in victims if not machine.protected), None)
        return victim if victim and not self.fleet.obstacle(self.launch_skus()[0]) else None
