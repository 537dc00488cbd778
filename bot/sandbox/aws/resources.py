"""What the groups of one region launch from: subnets, launch templates, images and instance types."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Literal

from bot.sandbox.aws.images import ALIAS_PREFIX, Ami, Parameters
from bot.sandbox.aws.releases import FIRST_RELEASES, Releases, ami_of
from bot.sandbox.aws.wire import ApiError, Json
from bot.sandbox.fleet import Fleet, SimGroup

SUBNETS = ("subnet-0a1", "subnet-0b2", "subnet-0c3")
VPC = "vpc-0f1"
X86_IMAGE = "ami-0a1b2c3d4e5f60086"
ARM_IMAGE = "ami-0a1b2c3d4e5f60a64"
PATCHED_IMAGE = "ami-0a1b2c3d4e5f60087"
IMAGES = (X86_IMAGE, PATCHED_IMAGE, "ami-0a1b2c3d4e5f60088")
"""Every region has these from the start, oldest first. Groups launch the first unless told otherwise."""
IMAGE_ARCHITECTURES = dict.fromkeys(IMAGES, "x86_64") | {ARM_IMAGE: "arm64"}
IMAGE_ALIAS = "resolve:ssm:/images/node"
KUBERNETES_VERSION = "1.33"
RELEASES = tuple(f"{KUBERNETES_VERSION}.{each}" for each in FIRST_RELEASES)
"""As IMAGES, for node groups. EKS recommends the last."""

_DAY = 86_400.0
_INSTANCE_TYPE = re.compile(
    r"[cgimprt][2-8](?P<traits>[a-z]*)\.(nano|micro|small|medium|large|\d{0,2}xlarge|metal)"
)


def architecture_of(instance_type: str) -> str | None:
    """None if there is no such type."""
    match = _INSTANCE_TYPE.fullmatch(instance_type)
    return ("arm64" if match["traits"].startswith("g") else "x86_64") if match else None


@dataclass
class Quirks:
    """Awkward behaviours of AWS that a test can tune. Every region shares them."""

    short_pages: int | None = None
    """The most items on any page, whatever was asked for."""
    ec2_lag: float = 5.0
    """How long EC2 takes to list a booting instance."""
    rebalance_delay: float = 60.0
    subnet_swap: Literal["stay", "rebalance", "replace"] = "stay"
    """What happens to instances whose subnet is swapped for another in the same zone. Sources disagree.

    With "rebalance" they are replaced unless guarded; with "replace", at once and whatever the guards.
    """
    eks_delay: float = 5.0
    """How long an update of a node group takes to be applied."""
    template_lag: float = 0.0
    """How long a launch template that is made through the API stays unknown to every other call."""
    failed_creations: int = 0
    """How many of the next node groups end as CREATE_FAILED, although their nodes join."""


@dataclass
class Subnet:
    zone: str
    vpc: str = VPC
    free_addresses: int = 250


@dataclass(eq=False)
class Balancer:
    """A target group or a classic load balancer."""

    kind: str
    """As a traffic source's type: elbv2, elb or vpc-lattice."""
    name: str
    identifier: str
    """Its ARN, or a classic load balancer's name."""
    in_use: bool = True
    """A load balancer or a service sends traffic to it."""
    checked: bool = True
    disabled_zones: set[str] = field(default_factory=set)
    ports: tuple[int, ...] = (80,)
    """Each instance is registered on all of these."""
    dead_ports: set[int] = field(default_factory=set)
    deleted: bool = False
    """Auto Scaling doesn't notice, and still lists it."""


@dataclass(eq=False)
class Template:
    id: str
    name: str
    versions: dict[int, Json]
    """Each version's data, under the names of EC2's requests."""
    tags: dict[str, str] = field(default_factory=dict)
    descriptions: dict[int, str] = field(default_factory=dict)
    default: int = 1
    cluster: str | None = None
    """The kubeconfig context that its user data joins, for groups that are created from it."""
    known_from: float = float("-inf")

    def number(self, version: str) -> int:
        number = {"$Latest": max(self.versions), "$Default": self.default}.get(version)
        number = int(version) if version.isdigit() else number
        if number is None or number not in self.versions:
            raise ApiError(
                "InvalidLaunchTemplateId.VersionNotFound",
                f"Launch template version {version} does not exist.",
            )
        return number

    def data(self, version: str) -> Json:
        return self.versions[self.number(version)]

    def add_version(self, **changes: object) -> int:
        """Moves $Latest for every group that follows it."""
        number = max(self.versions) + 1
        self.versions[number] = self.data("$Latest") | changes
        return number


class Resources:
    def __init__(self, fleet: Fleet, quirks: Quirks, account: str, name: str) -> None:
        self.fleet = fleet
        self.quirks = quirks
        self.account = account
        self.name = name
        self.zones = [name + letter for letter in "abc"]
        self.subnets = {subnet: Subnet(zone) for subnet, zone in zip(SUBNETS, self.zones, strict=True)}
        self.not_offered: set[tuple[str, str]] = set()
        """Pairs of instance type and zone."""
        self.templates: dict[str, Template] = {}
        """By name."""
        self.configurations: dict[str, str] = {}
        """The instance type of each launch configuration."""
        self.configured_user_data: dict[str, str] = {}
        """By launch configuration, in base64."""
        self.configured_images: dict[str, str] = {}
        """By launch configuration."""
        self.images: dict[str, Ami] = {}
        self.parameters = Parameters()
        self.releases = Releases()
        self._balancers: dict[tuple[str, str], Balancer] = {}
        self.group_of_instance: dict[str, SimGroup] = {}
        self.cluster_versions: dict[str, str] = {}
        """The Kubernetes version of each EKS cluster that isn't on the usual one."""
        self.incarnations = itertools.count(1)
        self._template_names: dict[str, str] = {}
        for number, image in enumerate(IMAGES, start=1):
            self.publish_image(image, f"base-node-{number}", (150 - 30 * number) * _DAY)
        self.publish_image(ARM_IMAGE, "base-arm-node-1", 120 * _DAY, "arm64")
        self.parameters.put(IMAGE_ALIAS.removeprefix(ALIAS_PREFIX), X86_IMAGE)

    def publish_image(
        self,
        id: str,
        name: str | None = None,
        age: float = 0.0,
        architecture: str = "x86_64",
        parameter: str | None = None,
    ) -> Ami:
        """An AMI of this account, made `age` seconds ago. The SSM `parameter` names it from now on."""
        with self.fleet.lock:
            made = self.fleet.clock.now() - age
            self.images[id] = Ami(id, name or f"node-{id[4:]}", self.account, made, architecture)
            if parameter:
                self.parameters.put(parameter, id)
            return self.images[id]

    def release_image(self, ami_type: str, version: str, release: str) -> Ami:
        ami = ami_of(self.name, ami_type, version, release)
        return self.images.setdefault(ami.id, ami)

    def parameter(self, name: str) -> str | None:
        public = re.match(r"/aws/service/(?:eks/optimized-ami/|bottlerocket/aws-k8s-)(\d+\.\d+)/", name)
        if not public:
            return self.parameters.get(name)
        value = self.releases.parameters(self.name, public[1]).get(name)
        return self.images.setdefault(value.id, value).id if isinstance(value, Ami) else value

    def resolve(self, image: str) -> str:
        """What a template's ImageId means now. An alias of no parameter stays as it is."""
        if not image.startswith(ALIAS_PREFIX):
            return image
        return self.parameter(image.removeprefix(ALIAS_PREFIX)) or image

    def add_subnet(self, subnet: str, zone: str = "a", *, vpc: str = VPC, free_addresses: int = 250) -> None:
        self.subnets[subnet] = Subnet(self.name + zone, vpc, free_addresses)

    def balancer(self, name: str, kind: str = "elbv2") -> Balancer:
        """It exists from the first time that it is named."""
        arn = {
            "elbv2": f"elasticloadbalancing:{self.name}:{self.account}:targetgroup/{name}/0123456789abcdef",
            "vpc-lattice": f"vpc-lattice:{self.name}:{self.account}:targetgroup/{name}",
        }.get(kind)
        identifier = f"arn:aws:{arn}" if arn else name
        return self._balancers.setdefault((kind, identifier), Balancer(kind, name, identifier))

    def find_balancer(self, kind: str, identifier: str) -> Balancer | None:
        found = self._balancers.get((kind, identifier))
        return None if found is None or found.deleted else found

    def add_template(self, name: str, data: Json, tags: dict[str, str] | None = None) -> Template:
        if name in self.templates:
            raise ApiError(
                "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use."
            )
        template = Template(f"lt-{next(self.fleet.serials):017x}", name, {1: data}, tags or {})
        self.templates[name] = template
        self._template_names[template.id] = name
        return template

    def known_templates(self) -> list[Template]:
        now = self.fleet.clock.now()
        return [each for each in self.templates.values() if each.known_from <= now]

    def template(self, template_id: str | None, name: str | None) -> Template:
        if bool(template_id) == bool(name):
            raise ApiError(
                "InvalidParameterCombination", "Give either a launch template ID or a name, not both."
            )
        found = self.templates.get(name or self._template_names.get(template_id or "", ""))
        if found is None or template_id not in (None, found.id) or found.known_from > self.fleet.clock.now():
            code = (
                "InvalidLaunchTemplateName.NotFoundException" if name else "InvalidLaunchTemplateId.NotFound"
            )
            raise ApiError(code, f"The specified launch template, {name or template_id}, does not exist.")
        return found
