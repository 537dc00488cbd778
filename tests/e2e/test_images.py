"""A new image arrives as a pull request, and merging it rolls the fleet."""

import pytest

from bot.report.text import text_lines
from bot.service.metrics import Metrics
from tests.support.kinds import ASG, BOTH_CLOUDS, SERVICES
from tests.support.operating import hold, release
from tests.support.rig import HOUR, changes_of, dump, pool_in
from tests.support.staging import status

pytestmark = pytest.mark.sweep

DAY = 24 * HOUR
GOLDEN = {"ssm": "/golden/node"}
NEXT, LATER = "ami-0f00d000000000001", "ami-0f00d000000000002"
RELEASES = {
    "asg": NEXT,
    "eks": "1.33.9-20260114",
    "uniform": "Canonical:ubuntu-24_04-lts:server:24.04.202601140",
    "aks": "AKSUbuntu-2204gen2containerd-202601.14.0",
}


def follow(rig, kind=ASG, name="web", **spec):
    updates = GOLDEN if kind is ASG else {"latest": True}
    image = kind.offer(rig.sandbox, kind.images[2])
    return rig.adopt(kind, name, nodes=2, cluster=kind.managed, image=image, imageUpdates=updates, **spec)


def publish(rig, image=NEXT, kind=ASG, days=0):
    aws, azure = rig.sandbox.aws, rig.sandbox.azure
    if kind is ASG:
        aws.publish_image(image, f"golden-{image[-1]}", age=days * DAY, parameter=GOLDEN["ssm"])
    else:
        {"eks": aws.publish_release, "uniform": azure.publish_image, "aks": azure.publish_node_image}[
            kind.name
        ](image)


def quiet(rig):
    rig.clock.advance(300)
    with rig.invariants.no_writes():
        return rig.reconcile()


@pytest.mark.parametrize("kind", SERVICES, ids=repr)
def test_a_release_waits_out_its_age_is_proposed_and_once_merged_is_rolled(rig, kind):
    follow(rig, kind)
    publish(rig, image := RELEASES[kind.name], kind)
    assert (rig.step().image.newer.is_due, rig.github.pulls()) == (False, [])
    rig.clock.advance(3 * DAY + 60)
    pool = rig.step()
    (pull,) = rig.github.pulls()
    assert f"pull request #{pull.number} is open" in " ".join(line.text for line in text_lines(quiet(rig)))
    assert (pool.status, pool.image.proposal.number, rig.cloud_writes()) == ("synced", pull.number, [])
    assert image in pull.body and "2026-01-14" in pull.body and "replaces 2 nodes" in pull.body

    rig.github.merge(pull.number, squash=True)
    assert rig.plan().image.nodes_behind == 2
    assert rig.settle().image.nodes_behind == 0
    rig.assert_at_rest(count=2, image=image)
    assert rig.person.head(pull.branch) is None


def test_one_pull_request_has_every_pool_and_follows_the_releases(rig):
    for name in ("api", "web"):
        follow(rig, name=name)
    follow(rig, name="watched", policy="observe")
    publish(rig, days=5)
    before = len(rig.sandbox.calls)
    rig.reconcile()
    assert [call.operation for call in rig.sandbox.calls[before:]].count("GetParameters") == 1
    (pull,) = rig.github.pulls()
    assert [rig.spec(name, pull.branch)["image"] for name in ("api", "web", "watched")] == [
        NEXT,
        NEXT,
        ASG.images[2],
    ]

    before = len(rig.sandbox.calls)
    quiet(rig)
    assert [call.operation for call in rig.sandbox.calls[before:]].count("DescribeAutoScalingGroups") == 1
    with rig.invariants.no_writes():
        rig.reconcile(pools=["web"])
        rig.faults.inject(403, "aws", "GetParameters", times=None)
        outcome = rig.reconcile()
    assert (outcome.failed, "ssm:GetParameters" in outcome.notes[0]) == (False, True)
    rig.faults.clear()

    hold(rig, "api")
    rig.reconcile()
    assert rig.spec("api", pull.branch)["image"] == ASG.images[2]
    release(rig, "api")
    rig.github.close(pull.number)
    follow(rig, name="new")
    assert (pool_in(quiet(rig), "new").image.proposal.standing, rig.github.pulls()) == ("declined", [])

    publish(rig, LATER, days=4)
    rig.reconcile()
    (pull,) = rig.github.pulls()
    assert rig.spec("api", pull.branch)["image"] == LATER


def test_an_edited_proposal_is_left_alone_and_a_reverted_image_is_not_proposed_again(rig):
    for name in ("api", "web"):
        follow(rig, name=name)
    publish(rig, days=5)
    rig.reconcile()
    (pull,) = rig.github.pulls()
    head = rig.person.commit({"pools/api.yaml": dump(rig.spec("api"))}, pull.branch)
    publish(rig, LATER, days=4)
    rig.reconcile()
    assert (rig.person.head(pull.branch), NEXT in pull.body, LATER in pull.body) == (head, True, False)

    publish(rig, days=5)
    rig.github.merge(pull.number, squash=True, delete_branch=True)
    rig.settle()
    rig.merge(image=ASG.images[2])
    assert (rig.settle().image.newer.taken_back, rig.github.pulls()) == (True, [])


@pytest.mark.parametrize("kind", BOTH_CLOUDS, ids=repr)
def test_an_image_that_a_pipeline_published_under_an_alias_is_drift(rig, kind):
    if kind is ASG:
        publish(rig, kind.images[2], days=9)
    alias = "resolve:ssm:/golden/node" if kind is ASG else "Canonical:ubuntu-24_04-lts:server:latest"
    group = rig.adopt(
        kind, nodes=2, image=kind.images[2], group={"image": alias}, count={"min": 1, "max": 5}, bounds=(1, 5)
    )
    publish(rig, image := RELEASES[kind.name], kind)
    group.autoscale_up()
    rig.clock.advance(120)
    pool = rig.step()
    assert changes_of(pool) == [("image", kind.images[2], image, "cloud", "propose")]
    assert (pool.image.nodes_behind, status(rig).pools[0].image.nodes_behind) == (1, 1)
    metrics = Metrics(rig.clock)
    metrics.pass_ended(rig.reconcile(), 1.0)
    assert b'poolwarden_image_nodes_behind{pool="web"} 1.0' in metrics.exposition()
    assert b'poolwarden_image_age_seconds{pool="web"}' in metrics.exposition()

    rig.github.merge(pool.proposal.number)
    assert rig.plan().forecast.replaced == 2
    rig.settle()
    rig.assert_at_rest(count=3, image=image)
