"""The whole product on the sandbox, in virtual time, with a person who edits the specs."""

import io
import itertools
from contextlib import contextmanager

import pytest
from ruamel.yaml import YAML

from bot.app.adapters import Adapters, reconciler
from bot.app.plan import plan_tree
from bot.core.model.group import POOL_TAG
from bot.engine.wiring import NoProgress, Options
from bot.sandbox.sandbox import Sandbox
from tests.support.git import Person, git
from tests.support.roles import ungranted

HOUR = 3600
LEASE_TTL = 3000
"""Long, since each renewal is a push and virtual minutes pass quickly."""


def dump(document):
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 4096
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(document, text)
    return text.getvalue()


@contextmanager
def running_rig(folder):
    """Fails on leaving if the sandbox saw a promise broken, or a call that the shipped roles don't grant."""
    with Sandbox(folder) as sandbox, pytest.MonkeyPatch.context() as patch:
        for name, value in sandbox.environment().items():
            patch.setenv(name, value)
        patch.setenv("POOLWARDEN_LEASE_TTL", f"{LEASE_TTL}s")
        rig = Rig(sandbox, folder, patch)
        yield rig
        assert [str(violation) for violation in sandbox.invariants.violations] == []
        assert ungranted(sandbox) == set()


class Rig:
    def __init__(self, sandbox, folder, patch):
        self.sandbox, self.folder, self.patch = sandbox, folder, patch
        self.clock, self.fleet, self.github = sandbox.clock, sandbox.fleet, sandbox.github
        self.faults, self.invariants = sandbox.faults, sandbox.invariants
        self.remote = str(sandbox.remote)
        self.person = Person(sandbox.remote, folder / "clone")
        self._caches = itertools.count()
        self.restart()

    @property
    def cluster(self):
        return self.sandbox.kube.cluster("prod")

    def restart(self):
        """As on a new machine."""
        self.patch.setenv("XDG_CACHE_HOME", str(self.folder / f"cache-{next(self._caches)}"))
        self.adapters = Adapters(self.clock)

    def reconcile(self, *, root="", pools=(), revert=(), **options):
        options = Options(frozenset(pools), frozenset(revert), **{"poll": 30, **options})
        with reconciler(self.adapters, self.remote, root) as run_pass:
            return run_pass(options, NoProgress())

    def step(self, name="web", **options):
        """One pass, and that pool's part of the outcome."""
        outcome = self.reconcile(**options)
        assert not outcome.errors
        return pool_in(outcome, name)

    def settle(self, name="web", **options):
        return self.step(name, wait=4 * HOUR, **options)

    def plan(self, name="web"):
        self.person.switch("main")
        return pool_in(plan_tree(self.adapters, self.person.folder, "", frozenset(), NoProgress()), name)

    def adopt(self, kind, name="web", *, nodes=3, cluster=False, bounds=None, group=None, bind=True, **spec):
        """Add a group, merge a spec that matches it, and let the bot make first contact."""
        options = {"count": nodes, "cluster": "prod" if cluster else None, **(group or {})}
        if bounds:
            options |= dict(zip(("min", "max"), bounds, strict=True))
            spec.setdefault("count", {"min": bounds[0], "max": bounds[1]})
        if "image" in spec:
            options.setdefault("image", spec["image"])
        if cluster:
            spec["cluster"] = {"context": "prod"}
        added = kind.add(self.sandbox, name, **options)
        self.write_spec(kind, name, **{"cloudName": name, "count": nodes, **spec})
        if bind:
            assert self.step(name).status == "synced"
        return added

    def adopt_busy(self, kind, **spec):
        """A Kubernetes pool that runs a deployment under a disruption budget."""
        group = self.adopt(kind, cluster=True, **spec)
        self.cluster.add_deployment("shop", 4)
        self.cluster.add_daemon_set("logs")
        self.cluster.add_budget("shop", max_unavailable=1)
        return group

    def cordoned(self):
        return [node for node in self.cluster.nodes if node.unschedulable and node.machine.active]

    def write_spec(self, kind, name="web", **spec):
        document = {"apiVersion": "poolwarden/v1", "kind": "Pool", "name": name, **kind.location}
        document |= {"sku": kind.skus[0], "subnets": kind.subnets[0], **spec}
        self._commit(name, document)

    def merge(self, name="web", **changes):
        """None removes a key."""
        self._commit(name, self.spec(name) | changes)

    def merge_together(self, changes, *, pull=False):
        """One commit, with changes by pool. With `pull`, returns the number of its pull request."""
        files = {f"pools/{name}.yaml": dump(self.spec(name) | each) for name, each in changes.items()}
        if not pull:
            self.person.commit(files)
            return None
        branch = f"change-{next(self._caches)}"
        self.person.switch("main")
        self.person.git("switch", "--quiet", "--create", branch)
        self.person.push(branch)
        self.person.commit(files, branch)
        number = self.github.open_pull(branch, "Change the pools", author="dana").number
        self.github.merge(number, squash=True, delete_branch=True)
        return number

    def _commit(self, name, document):
        self.person.commit({f"pools/{name}.yaml": dump({k: v for k, v in document.items() if v is not None})})

    def remove_spec(self, name="web"):
        self.person.switch("main")
        self.person.git("rm", "--quiet", f"pools/{name}.yaml")
        self.person.commit({"pools/README.md": name})

    def policy(self, name="strict", **policy):
        document = {
            "apiVersion": "poolwarden/v1",
            "kind": "Policy",
            "name": name,
            "onGitChange": "apply",
            "onDrift": "propose",
        }
        self.person.commit({f"policies/{name}.yaml": dump(document | policy)})
        return name

    def spec(self, name="web", branch="main"):
        return YAML(typ="safe", pure=True).load(git(self.remote, "show", f"{branch}:pools/{name}.yaml"))

    def groups(self, name="web"):
        return [
            group
            for group in self.fleet.groups
            if group.exists and group.tags.get(POOL_TAG, group.name) == name
        ]

    def lose_state(self):
        git(self.remote, "update-ref", "-d", "refs/heads/poolwarden/state")

    def cloud_writes(self):
        return [call for call in self.sandbox.calls if call.write and call.service != "github"]

    def step_until(self, reached, **options):
        """Short passes, a little time apart, until the world is half-way through something."""
        for _ in range(200):
            pool = self.step(**options)
            if reached():
                return pool
            self.clock.advance(20)
        raise AssertionError(f"never got there; the pool is {pool.status}: {pool.message}")

    def assert_at_rest(self, name="web", *, count, sku=None, subnets=None, image=None):
        """One group, as the spec says, with nothing left behind and nothing more to write."""
        self.clock.advance(600)
        with self.invariants.no_writes():
            pool = self.step(name)
        assert (pool.status, pool.message) == ("synced", "")
        (group,) = self.groups(name)
        assert self.spec(name)["cloudName"] == group.name
        assert (group.desired, len(group.machines)) == (count, count)
        if sku:
            assert {machine.sku for machine in group.machines} <= set([sku] if isinstance(sku, str) else sku)
        if image:
            assert {machine.image for machine in group.machines} == {image}
        if subnets:
            assert {machine.subnet.lower() for machine in group.machines} <= {
                each.lower() for each in subnets
            }
        assert self.invariants.leftovers() == []
        return group


def pool_in(outcome, name):
    return next(pool for pool in outcome.pools if pool.name == name)


def strip_tags(group):
    """As `terraform apply` does to tags that it doesn't know."""
    with group.console():
        group.tags = {key: value for key, value in group.tags.items() if "poolwarden" not in key}


def changes_of(pool):
    return [(change.field, change.git, change.live, change.origin, change.action) for change in pool.changes]
