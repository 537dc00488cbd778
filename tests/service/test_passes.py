"""The worker driving real passes over the sandbox, in virtual time."""

import gc
import itertools
import os
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from bot.app.adapters import Adapters, open_repository, reconciler
from bot.app.serve import polling
from bot.specs import loader
from tests.support.kinds import ASG, UNIFORM
from tests.support.rig import dump
from tests.support.service import Timeline


@pytest.fixture
def time(rig):
    return Timeline(rig.clock)


@contextmanager
def real_passes(rig, time, poll=15):
    with reconciler(Adapters(time, time.metrics.request_sent), rig.remote, "") as run_pass:
        yield polling(run_pass, poll)


def serve(rig, time, until, poll=15, **flags):
    """When each pass began."""
    began = []
    with real_passes(rig, time, poll) as run_pass:
        time.serve(lambda *given: began.append(time.elapsed) or run_pass(*given), until, poll, **flags)
    return began


def add_pools(rig, names, kind=ASG):
    files = {}
    for name in names:
        kind.add(rig.sandbox, name, count=1)
        spec = {"apiVersion": "poolwarden/v1", "kind": "Pool", "name": name, "cloudName": name, "count": 1}
        files[f"pools/{name}.yaml"] = dump(spec | kind.location)
    rig.person.commit(files)


def test_a_rollout_is_followed_to_its_end_with_polls_that_read_no_other_pool(rig, time):
    rig.adopt(ASG, nodes=2)
    rig.adopt(UNIFORM, "idle", nodes=1)
    rig.merge(sku=ASG.skus[1])
    seen = []
    for moment in (70, 140):
        time.at(moment, lambda: seen.append((time.scrape(), [call.service for call in rig.sandbox.calls])))
    assert serve(rig, time, 900, poll=30, cron="@daily") == [0, 30]

    (early, early_calls), (late, late_calls) = seen
    assert set(late_calls[len(early_calls) :]) == {"aws", "github"}  # the latter for comments
    assert (early["poolwarden_pools rolling"], early["poolwarden_pools synced"]) == (1, 1)
    assert (
        early["poolwarden_stale_nodes web"] == late["poolwarden_stale_nodes web"] == 1
    )  # Of 2 at the start.
    assert time.scrape()["poolwarden_pools synced"] == 2
    rig.assert_at_rest(count=2, sku=ASG.skus[1])


def test_ticks_and_pushes_are_on_time_during_a_rollout(rig, time):
    rig.adopt(ASG, nodes=1)
    other = rig.adopt(ASG, "api", nodes=1)
    rig.fleet.boot_delay = 500
    rig.merge(sku=ASG.skus[1])
    opened = []
    time.at(70, lambda: other.set_count(2))
    time.at(125, lambda: opened.append((len(rig.github.pulls()), time.scrape()["poolwarden_pools drifted"])))
    time.at(183, time.wakeup.push)
    assert serve(rig, time, 190, poll=50, cron="*/2 * * * *") == [0, 50, 120, 170, 183]
    assert opened == [(1, 1)]


def test_a_pool_that_lands_is_published_while_another_rolls_on(rig, time):
    rig.adopt(ASG, nodes=4)
    rig.adopt(ASG, "api", nodes=1)
    for name in ("web", "api"):
        rig.merge(name, sku=ASG.skus[1])
    seen = []
    time.at(130, lambda: seen.append(time.scrape()))
    serve(rig, time, 131, poll=60, cron="@daily")
    assert {"poolwarden_pool_status api synced", "poolwarden_pool_status web rolling"} <= set(seen[0])


def test_a_lease_held_elsewhere_is_retried_soon_even_for_a_proposal_alone(rig, time):
    rig.adopt(ASG).set_count(5)
    with closing(open_repository(rig.remote, "", rig.clock)) as elsewhere:
        time.at(40, elsewhere.acquire().release)
        time.at(39, lambda: rig.github.pulls() and pytest.fail("wrote without the lease"))
        serve(rig, time, 50, cron="@daily")
    assert len(rig.github.pulls()) == 1


def test_it_outlives_a_broken_commit_and_outages_of_git_and_the_cloud(rig, time):
    group = rig.adopt(ASG)
    rig.merge(count=4)
    rig.person.commit({"poolwarden.yaml": "schedule: [\n"})
    away = Path(f"{rig.remote}.away")
    time.at(10, lambda: rig.person.commit({"poolwarden.yaml": "schedule: 1h\n"}))
    time.at(20, lambda: Path(rig.remote).rename(away))
    time.at(320, lambda: away.rename(rig.remote))
    time.at(320, lambda: rig.faults.inject(403, "aws", times=None))
    time.at(350, rig.faults.clear)
    serve(rig, time, 4000)
    passes = time.scrape()
    assert (passes["poolwarden_passes_total failed"], group.desired) == (2, 4)
    assert passes["poolwarden_passes_total errors"] >= 2
    assert passes["poolwarden_pools synced"] == 1


def test_requests_are_counted_as_the_services_count_them_retries_included(rig, time):
    rig.adopt(ASG, cluster=True).set_count(5)
    rig.adopt(UNIFORM, "api", bind=False)
    before = len(rig.sandbox.calls)
    retried = [rig.faults.inject(503, service, write=False) for service in ("aws", "azure", "github")]
    serve(rig, time, 1)
    assert [rule.struck for rule in retried] == [1, 1, 1]
    served, counted = [call.service for call in rig.sandbox.calls[before:]], time.scrape()
    for service, label in {"aws": "aws", "azure": "azure", "kube": "kubernetes", "github": "forge"}.items():
        assert counted[f"poolwarden_requests_total {label}"] == served.count(service)
    assert counted["poolwarden_requests_total git"] >= 4


def test_a_pass_parses_only_the_files_that_changed(rig, time, monkeypatch):
    add_pools(rig, ["web", "api", "db"])
    parsed, parse = set(), loader.PoolFile.__init__
    monkeypatch.setattr(
        loader.PoolFile,
        "__init__",
        lambda file, path, content: parsed.add((time.elapsed, Path(path).stem)) or parse(file, path, content),
    )
    time.at(130, lambda: rig.merge("api", policy="enforce"))
    assert serve(rig, time, 250, every=60) == [0, 60, 120, 180, 240]
    assert parsed == {(0, "web"), (0, "api"), (0, "db"), (180, "api")}


def test_the_forge_requests_of_a_quiet_pass_do_not_grow_with_pools_or_proposals(rig, time):
    costs = []

    def grow(names):
        add_pools(rig, names)
        for name in names[::4]:
            rig.groups(name)[0].set_count(2)

    def forge_calls():
        costs.append(sum(call.service == "github" for call in rig.sandbox.calls))

    grow(["first"])
    time.at(130, lambda: grow([f"pool-{number}" for number in range(24)]))
    for moment in (70, 125, 250, 310):
        time.at(moment, forge_calls)
    serve(rig, time, 311, every=60)
    assert len(rig.github.pulls()) == 7
    assert costs[3] - costs[2] == costs[1] - costs[0] > 0


@pytest.mark.long
def test_memory_descriptors_threads_and_children_stay_flat_over_500_passes(rig, time):
    add_pools(rig, [f"asg-{number}" for number in range(10)])
    add_pools(rig, [f"set-{number}" for number in range(5)], UNIFORM)
    rig.adopt(ASG, cluster=True, bind=False).set_count(5)
    numbers, taken = itertools.count(1), {}
    with real_passes(rig, time) as run_pass:

        def measured(*given):
            outcome = run_pass(*given)
            rig.sandbox.calls.clear()  # The sandbox's own record would grow.
            if (number := next(numbers)) in (50, 550):
                taken[number] = footprint()
            return outcome

        time.serve(measured, 550 * 60, every=60)
    print(taken)
    assert time.scrape()["poolwarden_passes_total ok"] >= 550
    allowed = {"KiB": 4096, "objects": 500, "descriptors": 8, "threads": 4, "children": 0}
    assert {name for name, more in allowed.items() if taken[550][name] > taken[50][name] + more} == set()


def footprint():
    gc.collect()
    me = Path("/proc/self")
    return {
        "KiB": int((me / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024,
        "objects": len(gc.get_objects()),
        "descriptors": len(list((me / "fd").iterdir())),
        "threads": threading.active_count(),
        "children": sum(len(task.read_text().split()) for task in me.glob("task/*/children")),
    }


@pytest.mark.sweep
def test_a_reviewer_that_the_forge_refuses_reaches_the_log_once(rig, time, caplog):
    group = rig.adopt(ASG, nodes=1)
    settings = {"apiVersion": "poolwarden/v1", "kind": "Settings", "pullRequests": {"reviewers": ["nobody"]}}
    rig.person.commit({"poolwarden.yaml": dump(settings)})
    rig.github.strangers = {"nobody"}
    with group.console():
        group.desired = 2
    serve(rig, time, 700)
    assert [record.levelname for record in caplog.records if "nobody" in record.message] == ["WARNING"]
