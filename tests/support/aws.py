"""The real AWS adapters, wired to the simulated AWS."""

from bot.clouds.aws.asg import AsgCloud
from bot.clouds.aws.eks import EksCloud
from bot.clouds.aws.sessions import Sessions
from bot.core.model.pool import Location, Provider
from bot.core.model.steps import UpdateModel
from bot.core.ports.cloud import Query
from bot.sandbox.aws.service import REGION, SimulatedAws
from bot.sandbox.clock import VirtualClock
from bot.sandbox.fleet import Fleet
from bot.sandbox.http import Network

HERE = Location(Provider.AWS, REGION)
CLUSTER = Location(Provider.EKS, REGION, cluster="prod")
NODE_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
SPOT = {"InstanceMarketOptions": {"MarketType": "spot"}}
BURSTABLE = {
    "CreditSpecification": {"CpuCredits": "standard"},
    "CpuOptions": {"CoreCount": "2", "ThreadsPerCore": "2"},
}
"""A template's settings for a t3.xlarge."""


def query(name, location=HERE, search=False, fields=()):
    return Query(location, name, (name,), search, frozenset(fields))


def to_image(image, sku=None, **settings):
    return UpdateModel((sku,) if sku else None, settings=settings, extra={"image": image})


def images_of(group):
    """The group's image, and those of the nodes that aren't leaving."""
    return group.extra["image"], [node.extra["image"] for node in group.present]


def leave_on_copy(group, sku):
    """Put a simulated group on a copy of its template, as the first release did at every change of type."""
    origin, number = group.template, group.template.number(group.version)
    data, tags = origin.versions[number] | {"InstanceType": sku}, {"poolwarden-copy-for": group.name}
    copy = group.region.add_template(f"poolwarden-{group.name}-0123456789ab", data, tags)
    copy.descriptions[1] = f"poolwarden copy of {origin.id} {origin.name} version {group.version} = {number}"
    group.template, group.version = copy, "1"
    return copy


class Bench:
    def __init__(self, monkeypatch):
        self.clock = VirtualClock()
        self.fleet = Fleet(self.clock)
        self.aws = SimulatedAws(self.fleet)
        self.region = self.aws.region()
        self.network = Network(self.fleet.lock)
        self.inject = self.network.faults.inject
        for name, value in self.aws.environment(self.network.serve(self.aws)).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        sessions = Sessions(clock=self.clock)
        self.asg = AsgCloud(sessions)
        self.eks = EksCloud(sessions)
        self.cleared = 0
        self.fields = ()
        """What its reads ask for, as a spec with those fields would."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.network.close()
        assert self.cleared == len(self.writes), "every write is cleared first, and sent once"

    @property
    def writes(self):
        return [call.operation for call in self.network.calls if call.write]

    def before_write(self):
        self.cleared += 1

    def cloud(self, location):
        return self.eks if location.provider is Provider.EKS else self.asg

    def see(self, name, location=HERE, search=False):
        asked = query(name, location, search, self.fields)
        return self.cloud(location).observe([asked])[asked]

    def group(self, name="web", location=HERE):
        return self.see(name, location).named[name]

    def perform(self, step, name="web", location=HERE):
        self.cloud(location).perform(self.group(name, location), step, self.before_write)

    def create(self, step):
        self.cloud(step.location).create(step, self.before_write)
