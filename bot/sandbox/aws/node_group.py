"""A simulated EKS managed node group, which is also the Auto Scaling group behind it."""

from collections.abc import Mapping, Sequence
from typing import Any

from bot.core.model.pods import Taint
from bot.sandbox.aws.group import SimAsg
from bot.sandbox.aws.resources import KUBERNETES_VERSION, Resources, Template
from bot.sandbox.aws.views import explain
from bot.sandbox.aws.wire import Json
from bot.sandbox.machine import Cause, Machine

DEFAULT_AMI_TYPE = "AL2023_x86_64_STANDARD"
NAME_LABEL = "eks.amazonaws.com/nodegroup"

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


class SimNodeGroup(SimAsg):
    """`name` and `tags` are the node group's; `asg_name` and `asg_tags` are those of the group behind it."""

    drains_on_delete = False
    """EKS evicts from every node at once and ignores budgets, which spares no workload."""

    def __init__(
        self,
        region: Resources,
        eks_cluster: str,
        name: str,
        *,
        instance_types: Sequence[str],
        settings: Mapping[str, Any],
        source: tuple[Template, int] | None = None,
        **common: Any,
    ) -> None:
        self.eks_cluster = eks_cluster
        self.source = source
        """The user's launch template and version. EKS launches from a private copy."""
        self.instance_types = list(instance_types)
        data = source[0].versions[source[1]] if source else {}
        version = {"version": cluster_version(region, eks_cluster)}
        self.settings = _with_defaults(region, version | dict(settings), data if source else None)
        self._asg_name = f"eks-{name}-{next(region.fleet.serials):08x}"
        self._asg_tags = {
            "eks:cluster-name": eks_cluster,
            "eks:nodegroup-name": name,
            "k8s.io/cluster-autoscaler/enabled": "true",
            f"k8s.io/cluster-autoscaler/{eks_cluster}": "owned",
            f"kubernetes.io/cluster/{eks_cluster}": "owned",
        }
        super().__init__(
            region,
            name,
            template=region.add_template(self._asg_name, data | {"ImageId": _ami_of(region, self.settings)}),
            overrides=[{"InstanceType": sku} for sku in instance_types or [data["InstanceType"]]],
            labels=self.settings.get("labels", {}) | {NAME_LABEL: name},
            grace=15,
            **common,
        )
        self.hooks = _own_hooks(region)
        self.extras["TerminationPolicies"] = ["AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"]
        self._joins_too_late = False
        self.recorded_desired = self.desired
        """EKS doesn't notice changes that are made to the Auto Scaling group."""
        self.creating_until: float | None = None
        self.issue: Json | None = None
        """What made its creation fail."""
        self.update: tuple[float, Json, Json] | None = None
        """When the pending update is due, with the sizes and settings that it brings."""

    @property
    def asg_name(self) -> str:
        return self._asg_name

    @property
    def asg_tags(self) -> dict[str, str]:
        return self._asg_tags

    @property
    def copy_tag(self) -> str:
        return f"eks:{self.eks_cluster}:{self.name}"

    @property
    def arn(self) -> str:
        place = f"{self.region.name}:{self.region.account}"
        return f"arn:aws:eks:{place}:nodegroup/{self.eks_cluster}/{self.name}/{self.uuid}"

    @property
    def status(self) -> str:
        self.settle()
        if self.deleting:
            return "DELETING"
        if self.creating_until is not None:
            return "CREATING"
        if self.issue:
            return "CREATE_FAILED"
        return "UPDATING" if self.update else "ACTIVE"

    def register(self, *, booted: bool) -> "SimNodeGroup":
        if not booted:
            delay = self.fleet.boot_delay if self.desired else self.region.quirks.eks_delay
            self.creating_until = self.fleet.clock.now() + delay
            if self.region.quirks.failed_creations:
                self.region.quirks.failed_creations -= 1
                self._joins_too_late = True
        return self.fleet.add(self, booted=booted)

    def set_sku(self, sku: str | Sequence[str]) -> None:
        raise ValueError("EKS can't change the instance types of a node group")

    def set_subnets(self, subnets: Sequence[str]) -> None:
        raise ValueError("EKS can't change the subnets of a node group")

    def launch_image(self, sku: str) -> str | None:
        return str(self.settings["releaseVersion"])

    def set_image(self, image: str, *, replaces_nodes: bool = True) -> None:
        """EKS's own update, done at once. Without `replaces_nodes`, one that left the old nodes running."""
        with self.console():
            if self.source and self.settings["amiType"] == "CUSTOM":
                self.source = self.source[0], self.source[0].add_version(ImageId=image)
            self.settings = self.settings | {"releaseVersion": image}
            assert self.template
            self._use_new_version(self.template, ImageId=_ami_of(self.region, self.settings))
            for machine in self.active if replaces_nodes else ():
                self.remove(machine, Cause.CONSOLE, decrement=False)

    def settle(self) -> None:
        with self.fleet.lock:
            now = self.fleet.clock.now()
            if self.update and self.update[0] <= now and not self.deleting:
                (due, sizes, self.settings), self.update = self.update, None
                self.labels = self.settings.get("labels", {}) | {NAME_LABEL: self.name}
                if sizes:
                    self.min, self.max = sizes["minSize"], sizes["maxSize"]
                    self.desired = self.recorded_desired = sizes["desiredSize"]
                    self.fill(due)
            if self.creating_until is not None and self.creating_until <= now:
                self.creating_until = None
                self.issue = self._creation_issue()
            super().settle()

    def node_labels(self, machine: Machine) -> dict[str, str]:
        return {
            "eks.amazonaws.com/capacityType": self.settings["capacityType"],
            **super().node_labels(machine),
        }

    def node_taints(self) -> Sequence[Taint]:
        return [
            Taint(taint["key"], taint.get("value", ""), _EFFECTS[taint["effect"]])
            for taint in self.settings.get("taints", [])
        ]

    def _suspended_as_guards(self) -> set[str]:
        """What a person suspended on an earlier node group is a setting that its successors keep."""
        guards = super()._suspended_as_guards()
        for other in self.fleet.groups if guards else ():
            if isinstance(other, SimNodeGroup) and other.eks_cluster == self.eks_cluster:
                guards -= other.suspended - other.guards
        return guards

    def _uses(self, template: Template) -> bool:
        return not self.deleting and self.source is not None and self.source[0] is template

    def _creation_issue(self) -> Json | None:
        if self.size < self.desired and self.launch_failures:
            return {"code": "AsgInstanceLaunchFailures", "message": explain(self.launch_failures[-1])}
        if self._joins_too_late or any(not machine.joins for machine in self.active):
            return {
                "code": "NodeCreationFailure",
                "message": "Instances failed to join the kubernetes cluster",
            }
        return None


def cluster_version(region: Resources, eks_cluster: str) -> str:
    return region.cluster_versions.get(eks_cluster, KUBERNETES_VERSION)


def _own_hooks(region: Resources) -> dict[str, Json]:
    return {
        name: {
            "LifecycleTransition": f"autoscaling:EC2_INSTANCE_{transition}",
            "NotificationTargetARN": f"arn:aws:sns:{region.name}:000000000000:eks-asg-lifecycle-hook-topic",
            "HeartbeatTimeout": 1800,
            "DefaultResult": "CONTINUE",
        }
        for name, transition in (("Launch-LC-Hook", "LAUNCHING"), ("Terminate-LC-Hook", "TERMINATING"))
    }


def _ami_of(region: Resources, settings: Json) -> str:
    ami_type, release = settings["amiType"], str(settings["releaseVersion"])
    return (
        release if ami_type == "CUSTOM" else region.release_image(ami_type, settings["version"], release).id
    )


def _with_defaults(region: Resources, settings: Mapping[str, Any], template_data: Json | None) -> Json:
    version, ami_type = settings["version"], settings.get("amiType", DEFAULT_AMI_TYPE)
    defaults = {
        "amiType": ami_type,
        "capacityType": "ON_DEMAND",
        "version": version,
        "releaseVersion": region.releases.of(ami_type, version)[0],
        "updateConfig": {"maxUnavailable": 1},
    }
    if template_data is None:
        defaults["diskSize"] = 20
    elif "ImageId" in template_data:
        defaults |= {"amiType": "CUSTOM", "releaseVersion": region.resolve(template_data["ImageId"])}
    return defaults | dict(settings)
