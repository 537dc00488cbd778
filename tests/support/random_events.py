"""Random sequences of merges, console edits, crashes and faults.

Whatever happens, the promises hold, and the pool ends as Git says.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

from bot.sandbox.faults import Fault
from bot.sandbox.fleet import Cause
from tests.support.crash import Killer
from tests.support.forecasts import check_forecast
from tests.support.kinds import AKS, ASG, FLEXIBLE, MIXED, UNIFORM, creatable
from tests.support.rig import HOUR, changes_of, pool_in, running_rig, strip_tags

BOUNDS = (1, 12)


@dataclass(frozen=True)
class Work:
    """What runs on the pool."""

    start_delay: int
    broken_pods: bool
    budgeted: bool
    stateful: bool
    checked: bool
    """A load balancer or a health extension checks each machine's application."""
    broken_app: bool


class RandomEvents(RuleBasedStateMachine):
    kind = None
    doomed = False
    """The first change is always to a SKU on which the pods never become ready."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.rig = self.stack.enter_context(
            running_rig(Path(self.stack.enter_context(tempfile.TemporaryDirectory())))
        )
        self.killer = Killer(self.rig)
        self.history, self.retired, self.checked, self.options = [], False, False, {}
        self.rig.groups, self.other = self.groups, None
        self.added_since_pass = 0
        self.orphaned_copies = set()

    @initialize(
        autoscaled=st.booleans(),
        budget=st.sampled_from([(1, 0), (2, 0), (0, 1), (1, 1)]),
        keep_name=st.booleans(),
        created=st.booleans(),
        policy=st.sampled_from(["review", "enforce"]),
        work=st.builds(Work, start_delay=st.sampled_from([400, 10])),
        first=st.integers(1, 2),
        spares=st.booleans(),
        image=st.booleans(),
    )
    def begin(self, autoscaled, budget, keep_name, created, policy, work, first, spares, image):
        rig, kind = self.rig, self.kind
        if self.doomed:
            work, first = replace(work, broken_pods=True, broken_app=False), 2
        self.autoscaled, self.budget = autoscaled, budget
        rollout = {"maxSurge": budget[0], "maxUnavailable": budget[1]}
        rollout |= {"temporaryName": "webtmp"} if keep_name and kind.managed else {}
        if created and kind.managed and not autoscaled:
            rig.write_spec(
                kind,
                count=2,
                cluster={"context": "prod"},
                rollout=rollout,
                policy=policy,
                **creatable(kind, rig),
            )
            self.killer.run(lambda writes: len(writes) == 2)
            rig.settle()
            rig.clock.advance(600)
        else:
            self.checked = work.checked and kind is not AKS
            check = {"target_groups": ["web"]} if kind.on_aws else {"health": "extension"}
            self.options = check if self.checked else {}
            group = rig.adopt(
                kind,
                nodes=2,
                cluster=True,
                group=self.options,
                bounds=BOUNDS if autoscaled else None,
                rollout=rollout,
                policy=policy,
            )
            if kind is UNIFORM:
                group.reuses_ids = group.properties["overprovision"] = spares
            elif kind is FLEXIBLE and spares:
                group.bystanders.add_standby_pool(3)
        self.deploy(work)
        self.demand = self.most = 2
        self.exact = not kind.managed
        """Nothing has happened that could leave the bot in doubt, so it must end with no node to spare."""
        self.counts = set()
        self.allow(2)
        self.merge(sku=kind.skus[first])
        # A successor on AKS gets whatever image is the latest, so there the two fields can't move freely.
        self.has_image = image and kind is not AKS
        if self.has_image:
            rig.merge(image=kind.images[1])

    def deploy(self, work):
        """The last of the kind's SKUs is the one on which things break."""
        cluster, sku = self.rig.cluster, self.kind.skus[2]
        bad = [sku] if isinstance(sku, str) else sku[:1]
        broken_on = bad if work.broken_pods else ()
        self.shop = cluster.add_deployment("shop", 2, start_delay=work.start_delay, broken_on=broken_on)
        if work.budgeted:
            cluster.add_budget("shop", max_unavailable=1)
        if work.stateful:
            cluster.add_stateful_set("db", 1, zonal=False)
        if work.broken_app and self.checked:
            self.rig.fleet.broken_apps.update(bad)

    def allow(self, count):
        """Any count that Git, the console or the autoscaler has asked for may be the one in force."""
        self.counts.add(count)
        low, high = min(self.counts), max(self.counts)
        if count == 0 or count + self.budget[0] == 1:
            # With no other node to go to, a disruption budget would rightly hold the last pods for ever.
            self.rig.cluster.budgets.clear()
        expected = self.rig.invariants.expect(
            "web", count=low, max_surge=high - low + self.budget[0], max_unavailable=self.budget[1]
        )
        # A group with a generated name and no tags is still the pool's.
        expected.groups += [group for group in self.groups() if group not in expected.groups]

    def merge(self, **changes):
        spec = self.rig.spec()
        if any(spec.get(key) != value for key, value in changes.items()):
            self.history.append({key: spec.get(key) for key in changes})
            self.rig.merge(**changes)

    def groups(self, name="web"):
        """The pool's groups, whatever their tags say."""
        return [
            each for each in self.rig.fleet.groups if each.exists and each.name not in ("system", "other")
        ]

    def a_group(self):
        return next((group for group in self.rig.groups() if group.active and not group.deleting), None)

    @rule(seconds=st.sampled_from([10, 45, 100]), passes=st.integers(1, 4))
    def short_passes(self, seconds, passes):
        for _ in range(passes):
            pool = pool_in(self.rig.reconcile(), "web")
            self.added_since_pass *= pool.status == "error"
            for field, _, live, _, action in changes_of(pool):
                if (field, action) == ("count", "propose"):
                    assert min(self.counts) <= live <= max(self.counts), "nobody asked for that count"
            self.rig.clock.advance(seconds)

    @rule(write=st.integers(2, 14), before=st.booleans())
    def a_pass_that_is_killed(self, write, before):
        self.exact &= not self.killer.run(lambda writes: len(writes) == write, before=before)

    @rule(which=st.integers(0, 2))
    def merge_a_sku(self, which):
        self.merge(sku=self.kind.skus[which])

    @precondition(lambda self: self.has_image)
    @rule(which=st.integers(0, 2))
    def merge_an_image(self, which):
        self.merge(image=self.kind.images[which])

    @precondition(lambda self: self.has_image and not self.kind.managed and self.a_group())
    @rule(which=st.integers(0, 2))
    def change_the_image_in_the_console(self, which):
        with self.a_group().console():
            self.a_group().set_image(self.kind.images[which])

    @rule(which=st.integers(0, 1))
    def merge_subnets(self, which):
        self.merge(subnets=self.kind.subnets[which])

    @precondition(lambda self: not self.autoscaled)
    @rule(count=st.integers(1, 4))
    def merge_a_count(self, count):
        self.allow(count)
        self.merge(count=count)

    @precondition(lambda self: self.history and not self.retired)
    @rule()
    def revert_the_last_merge(self):
        self.rig.merge(**self.history.pop())

    @precondition(lambda self: len(self.history) > 2 and not self.retired)
    @rule()
    def retire(self):
        self.retired = True
        self.allow(0)
        self.merge(retire=True)

    @precondition(lambda self: not self.autoscaled and self.a_group())
    @rule()
    def add_a_node_in_the_console(self):
        group = self.a_group()
        group.set_count(group.desired + 1)
        self.allow(max(self.counts) + 1)

    @precondition(lambda self: not self.kind.managed and self.a_group())
    @rule(which=st.integers(0, 2))
    def change_the_sku_in_the_console(self, which):
        self.a_group().set_sku(self.kind.skus[which])

    @precondition(lambda self: self.autoscaled and self.demand < 5 and self.a_group())
    @rule(by=st.integers(1, 2))
    def scale_up(self, by):
        group = self.a_group()
        if group.max is not None:
            added = group.autoscale_up(by)
            self.demand += added
            self.most += added
            self.added_since_pass += added
            self.allow(self.demand)
            self.allow(self.most)

    def scaled_down(self, by):
        """A decrease comes out of the surge first, so the bot may rightly launch those nodes again."""
        self.demand, self.exact = max(BOUNDS[0], self.demand - by), self.exact and not by
        self.allow(self.demand)

    @precondition(lambda self: self.autoscaled)
    @rule()
    def reclaim_empty_nodes(self):
        self.scaled_down(len(self.rig.cluster.reclaim_empty_nodes()))

    @precondition(lambda self: self.autoscaled and self.a_group())
    @rule(which=st.sampled_from([0, -1]))
    def scale_down(self, which):
        group = self.a_group()
        self.scaled_down(group.autoscale_down(group.active[which]))

    @precondition(lambda self: not self.kind.managed and self.a_group())
    @rule()
    def take_the_surge_back(self):
        group, wanted = self.a_group(), self.demand if self.autoscaled else self.rig.spec()["count"]
        if group.desired > wanted:
            group.set_count(wanted)
            # Between two passes only the net change shows, and a net decrease comes out of the surge.
            self.scaled_down(self.added_since_pass)
            self.added_since_pass = 0

    @rule()
    def strip_the_tags(self):
        for group in self.groups():
            strip_tags(group)

    @precondition(lambda self: not self.retired)
    @rule(passes=st.integers(1, 2))
    def swap_the_names_for_a_while(self, passes):
        rig, name = self.rig, self.rig.spec()["cloudName"]
        options = {"template": self.other.template} if self.other and self.kind in (ASG, MIXED) else None
        other = self.other = rig.adopt(
            self.kind, "other", nodes=7, policy="enforce", group=options, bind=False
        )
        machines = other.machines
        rig.reconcile(pools=["other"])
        for ours, theirs in [("other", name)] * passes + [(name, "other")]:
            if rig.spec()["cloudName"] != ours:
                rig.merge(cloudName=ours)
                rig.merge("other", cloudName=theirs)
            rig.reconcile()
            rig.clock.advance(45)
        assert other.active == machines
        rig.remove_spec("other")
        other.delete()
        rig.clock.advance(60)
        self.exact = False

    @precondition(lambda self: not self.retired and self.a_group())
    @rule()
    def make_the_group_again(self):
        rig, options = self.rig, self.options | dict(zip(("min", "max"), BOUNDS, strict=True))
        options = options if self.autoscaled else self.options
        for group in self.groups():
            self.orphaned_copies.update(copy.name for copy in (group.copies() if self.kind.on_aws else ()))
            group.delete()
        rig.clock.advance(14 * 24 * HOUR)
        if self.kind in (ASG, MIXED):
            options = options | {"template": group.template}
        self.kind.add(rig.sandbox, rig.spec()["cloudName"], count=5, cluster="prod", **options)
        self.demand, self.most = 5, max(self.most, 5)
        self.allow(5)
        writes = len(rig.cloud_writes())
        rig.reconcile()
        assert rig.cloud_writes()[writes:] == []

    @rule(replicas=st.integers(0, 5))
    def scale_the_deployment(self, replicas):
        self.shop.replicas = replicas

    @rule(start_delay=st.sampled_from([400, 100, 10]))
    def deploy_a_new_version(self, start_delay):
        self.shop.update(start_delay=start_delay)

    @precondition(lambda self: self.checked)
    @rule(seconds=st.sampled_from([400, 100, 0]))
    def change_how_long_the_app_takes_to_start(self, seconds):
        self.rig.fleet.app_delay = seconds

    @precondition(lambda self: self.a_group() and self.a_group().replaces_dead)
    @rule(which=st.sampled_from([0, -1]))
    def a_node_dies(self, which):
        self.a_group().kill(self.a_group().active[which])

    @precondition(lambda self: not self.kind.on_aws and self.a_group())
    @rule()
    def the_newest_vm_is_deallocated(self):
        group = next(each for each in reversed(self.groups()) if each.active)
        group.deallocate(group.active[-1])

    @rule(
        fault=st.sampled_from([429, Fault.LOST_REPLY, Fault.STALE]),
        cluster=st.booleans(),
        nth=st.integers(1, 5),
    )
    def a_call_goes_wrong(self, fault, cluster, nth):
        service = "kube" if cluster else "aws" if self.kind.on_aws else "azure"
        self.rig.faults.inject(fault, service, write=fault is not Fault.STALE, nth=nth)
        self.exact = False

    def teardown(self):
        with self.stack:
            if hasattr(self, "counts"):
                self.check_the_end()

    def delete_stopped_vms(self):
        """Replacing one that the bot didn't launch is its owner's job."""
        for group in self.groups():
            with group.console():
                for machine in [each for each in group.active if each.details.get("deallocated")]:
                    group.remove(machine, Cause.HEALTH, decrement=False)

    def delete_orphaned_copies(self, group):
        """Whoever deletes a group must delete its copies of a template too."""
        for copy in group.copies() if self.orphaned_copies else ():
            if (
                copy.name in self.orphaned_copies
                and f"launch template {copy.name} is unused" in group.leftovers()
            ):
                del group.region.templates[copy.name]

    def check_the_end(self):
        rig = self.rig
        rig.faults.clear()
        for budget in rig.cluster.budgets:
            # Otherwise Kubernetes keeps broken pods on a bad node, if they outnumber what the budget allows.
            budget.always_allow_unhealthy = True
        breaks = self.shop.template.broken_on or rig.fleet.broken_apps
        doomed = breaks and rig.spec()["sku"] == self.kind.skus[2]
        check_forecast(rig, may_block=doomed)
        if doomed:
            rig.settle(poll=120)
            self.merge(sku=self.kind.skus[0])
        for _ in range(3):
            rig.clock.advance(25 * HOUR)  # past the flap guard
            pool = rig.settle(revert=["web"])
            if "Start or delete" in pool.message:
                self.delete_stopped_vms()
                pool = rig.settle(revert=["web"])
        assert pool.status == "synced", pool.message
        if self.retired:
            assert (rig.groups(), rig.invariants.leftovers()) == ([], [])
            return
        spec, group = rig.spec(), rig.groups()[0]
        self.delete_stopped_vms()
        self.delete_orphaned_copies(group)
        rig.clock.advance(HOUR)
        count = group.desired
        if self.autoscaled:
            assert count == self.demand if self.exact else count >= self.demand
        rig.assert_at_rest(
            count=count if self.autoscaled else spec["count"],
            sku=spec["sku"],
            subnets=spec["subnets"],
            image=spec.get("image"),
        )
        assert (rig.cordoned(), rig.github.pulls()) == ([], [])
        for workload in rig.cluster.workloads:
            assert rig.cluster.ready_replicas(workload.template.name) == workload.replicas
