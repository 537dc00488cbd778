"""The real Azure adapters, wired to the simulated Azure."""

from bot.clouds.azure.agent_pools import AgentPoolCloud
from bot.clouds.azure.clients import Clients
from bot.clouds.azure.scale_sets import ScaleSetCloud
from bot.core.model.pool import Provider
from bot.core.model.steps import UpdateModel
from bot.core.ports.cloud import Query
from bot.sandbox.azure.arm import SUBSCRIPTION, resource_id
from bot.sandbox.azure.service import LOCATION, SimulatedAzure
from bot.sandbox.clock import VirtualClock
from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Network

SMALL, LARGE = "Standard_D2s_v5", "Standard_D4s_v5"
ARM = "Standard_D2ps_v5"
GPU = "Standard_NC4as_T4_v3"
SHARED = "/SharedGalleries/0a1-GOLDEN/Images/node/Versions"
COMMUNITY = "/CommunityGalleries/golden-0a1/Images/node/Versions"
MANAGED = resource_id(SUBSCRIPTION, "Images", "Microsoft.Compute/images", "node-1")
VARIABLE, PASSWORD = "POOLWARDEN_SECRET_ADMIN_PASSWORD", "Planted-passw0rd"
TYPE_TAG, CPU_TAG, MEMORY_TAG = (
    f"k8s.io_cluster-autoscaler_node-template_{key}"
    for key in ("label_node.kubernetes.io_instance-type", "resources_cpu", "resources_memory")
)


def query(name, location=LOCATION, search=False, fields=()):
    return Query(location, name, (name,), search, frozenset(fields))


class Bench:
    def __init__(self, service=SimulatedAzure, **options):
        self.clock = VirtualClock()
        self.fleet = Fleet(self.clock)
        self.azure = service(self.fleet)
        self.network = Network(self.fleet.lock)
        self.inject = self.network.faults.inject
        self.clients = Clients(
            SimulatedAzure.environment(self.network.serve(self.azure)), self.clock, **options
        )
        self.scale_sets = ScaleSetCloud(self.clients)
        self.agent_pools = AgentPoolCloud(self.clients)
        self.cleared = 0
        self.fields = ()
        """Those that `see` and `group` ask for."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clients.close()
        self.network.close()
        assert self.cleared == len(self.writes), "every write is cleared first, and sent once"

    @property
    def operations(self):
        return [call.operation for call in self.network.calls]

    @property
    def writes(self):
        return [call.operation for call in self.network.calls if call.write]

    def before_write(self):
        self.cleared += 1

    def cloud(self, location):
        return self.agent_pools if location.provider is Provider.AKS else self.scale_sets

    def see(self, name, location=LOCATION, search=False):
        asked = query(name, location, search, self.fields)
        return self.cloud(location).observe([asked])[asked]

    def group(self, name="web", location=LOCATION):
        sighting = self.see(name, location)
        if isinstance(sighting, Exception):
            raise sighting
        return sighting.named[name]

    def perform(self, step, name="web", location=LOCATION):
        self.cloud(location).perform(self.group(name, location), step, self.before_write)

    def create(self, step):
        self.cloud(step.location).create(step, self.before_write)


def to_image(image, sku=None, **settings):
    return UpdateModel(sku and (sku,), settings=settings, extra={"image": image})


def images_of(group):
    return group.extra["image"], [node.extra["image"] for node in group.present]


def windows_template():
    template = SimulatedAzure.template()
    template["properties"]["virtualMachineProfile"]["osProfile"] = {
        "adminUsername": "ops",
        "adminPassword": {"fromEnv": VARIABLE},
        "windowsConfiguration": {"provisionVMAgent": True},
    }
    return template
