import threading
from dataclasses import replace

import pytest

from bot.core.errors import AccessDenied
from bot.core.model.group import POOL_TAG, Health, Operation
from bot.core.ports.cloud import Query
from tests.support.aws import CLUSTER, HERE, query

OTHER_ACCOUNT = "000011112222"
ROLE = f"arn:aws:iam::{OTHER_ACCOUNT}:role/poolwarden"


def test_a_group_is_read_with_each_nodes_own_type_subnet_and_health(bench):
    web = bench.aws.add_asg("web", count=3, min=1, max=5, tags={"Poolwarden-Pool": "web", "Team": "a"})
    web.make_unhealthy()
    web.set_sku("m6i.large")
    web.set_count(4)
    group = bench.group()
    assert group.id == "aws/123456789012/eu-west-1/web"
    assert (group.sku, group.subnets) == (("m6i.large",), ("subnet-0a1", "subnet-0b2"))
    assert (group.min, group.count, group.max) == (1, 4, 5)
    assert group.tags == {POOL_TAG: "web", "Team": "a"}
    assert [(node.sku, node.subnet, node.health) for node in group.nodes] == [
        ("m5.large", "subnet-0a1", Health.UNHEALTHY),
        ("m5.large", "subnet-0b2", Health.HEALTHY),
        ("m5.large", "subnet-0a1", Health.HEALTHY),
        ("m6i.large", None, Health.STARTING),  # EC2 doesn't list it yet.
    ]
    assert (group.rebalancing, group.refusals, group.kubernetes) == (True, {}, False)


def test_the_type_comes_from_wherever_the_group_keeps_it(bench):
    shared = bench.aws.add_template("shared", sku="c5.large")
    shared.default = shared.add_version(InstanceType="c6i.large")
    shared.add_version(InstanceType="c7i.large")
    for name, version in (("pinned", "1"), ("default", "$Default"), ("latest", "$Latest")):
        bench.aws.add_asg(name, template=shared, version=version)
    bench.aws.add_asg("mixed", sku=["r5.large", "m5.large"])
    bench.aws.add_asg("old", sku="t2.micro", launch_configuration=True)
    bench.aws.add_asg("orphan")
    del bench.region.templates["orphan"]
    assert {group.name: group.sku for group in bench.asg.discover(HERE)} == {
        "pinned": ("c5.large",),
        "default": ("c6i.large",),
        "latest": ("c7i.large",),
        "mixed": ("r5.large", "m5.large"),
        "old": ("t2.micro",),
        "orphan": None,
    }


def test_many_templates_resolve_alike_whether_listed_or_asked_for(bench):
    expected = {}
    for number in range(60):
        template = bench.aws.add_template(f"g{number}", sku="c5.large")
        template.default = template.add_version(InstanceType="c6i.large")
        template.add_version(InstanceType="c7i.large")
        version = ("1", "2", "3", "$Default", "$Latest")[number % 5]
        bench.aws.add_asg(f"g{number}", template=template, version=version, count=0)
        expected[f"g{number}"] = (template.data(version)["InstanceType"],)
    assert {group.name: group.sku for group in bench.asg.discover(HERE)} == expected
    assert sum(call.operation == "DescribeLaunchTemplateVersions" for call in bench.network.calls) == 2 + 12


def test_order_matters_only_under_a_prioritised_strategy(bench):
    web = bench.aws.add_asg("web", sku=["m5.large", "m6i.large"])
    assert bench.group().sku_ranked
    web.distribution = {"OnDemandPercentageAboveBaseCapacity": 0}
    assert not bench.group().sku_ranked
    web.distribution["SpotAllocationStrategy"] = "capacity-optimized-prioritized"
    assert bench.group().sku_ranked


REPLACE, REMOVE, UPDATE_MODEL = Operation.REPLACE_NODES, Operation.REMOVE_NODES, Operation.UPDATE_MODEL
WEIGHTED = {"InstanceType": "m5.large", "WeightedCapacity": "2"}


@pytest.mark.parametrize(
    ("arrange", "refused", "words"),
    [
        (lambda g: g.tags.update({"aws:cloudformation:stack-name": "s"}), {Operation.ANY}, "stack s"),
        (lambda g: g.tags.update({"eks:nodegroup-name": "n"}), {Operation.ANY}, "`eks` block"),
        (lambda g: g.extras.update(Operator={"Principal": "x.amazonaws.com"}), {Operation.ANY}, "x.amazon"),
        (lambda g: g.tags.update(AWSBatchServiceTag="batch"), {Operation.ANY}, "AWS Batch"),
        (
            lambda g: g.tags.update(CodeDeployProvisioningDeploymentId="d-1"),
            {Operation.ANY},
            "deployment d-1",
        ),
        (lambda g: g.tags.update({"elasticbeanstalk:environment-id": "e-1"}), {Operation.ANY}, "Beanstalk"),
        (lambda g: g.delete(), {Operation.ANY}, "being deleted"),
        (lambda g: g.overrides.__setitem__(0, WEIGHTED), {REMOVE, REPLACE, UPDATE_MODEL}, "weights"),
        (lambda g: g.extras.update(DesiredCapacityType="vcpu"), {REMOVE, REPLACE, UPDATE_MODEL}, "units"),
        (lambda g: g.overrides.append({"InstanceRequirements": {}}), {REPLACE, UPDATE_MODEL}, "attributes"),
        (lambda g: g.extras.update(WarmPoolConfiguration={"MinSize": 1}), {REPLACE}, "warm pool"),
        (lambda g: g.suspended.add("Launch"), {Operation.GROW, REPLACE}, "resume-processes"),
        (lambda g: g.suspended.add("Terminate"), {REMOVE, REPLACE}, "resume-processes"),
        (lambda g: g.put_on_standby(g.machines[0]), {REPLACE, Operation.DELETE}, "standby"),
        (lambda g: g.extras.update(DeletionProtection="prevent-all-deletion"), {Operation.DELETE}, "Turn"),
    ],
)
def test_what_a_group_rules_out_is_given_with_the_reason(bench, arrange, refused, words):
    arrange(bench.aws.add_asg("web", sku=["m5.large"]))
    group = bench.group()
    assert set(group.refusals) == refused
    assert all(words in reason for reason in group.refusals.values())
    assert len(group.present) == group.count


def test_batch_is_known_by_the_name_of_its_group_too(bench):
    bench.aws.add_asg("AWSBatch-jobs-asg-1")
    assert "AWS Batch" in bench.group("AWSBatch-jobs-asg-1").controller


def test_a_search_finds_every_group_with_the_tag(bench):
    for name, pool in (("web-1", "web"), ("web-2", "web"), ("api-1", "api")):
        bench.aws.add_asg(name, tags={POOL_TAG: pool})
    seen = bench.see("web", search=True)
    assert ([group.name for group in seen.tagged], seen.named) == (["web-1", "web-2"], {})


def test_an_impossible_or_empty_name_list_lists_nothing(bench):
    bench.aws.add_asg("web")
    nameless, odd, sound = Query(HERE, "x", ()), query("a:b"), query("web")
    assert bench.asg.observe([nameless])[nameless].named == {}
    assert bench.network.calls == []
    seen = bench.asg.observe([odd, sound])
    assert (list(seen[odd].named), list(seen[sound].named)) == ([], ["web"])


def test_short_pages_are_followed_to_the_end(bench):
    bench.aws.quirks.short_pages = 4
    names = [bench.aws.add_asg(f"g{number}").name for number in range(15)]
    seen = bench.asg.observe([query(name) for name in names])
    groups = [seen[query(name)].named[name] for name in names]
    assert all(group.sku and all(node.subnet for node in group.nodes) for group in groups)


@pytest.mark.parametrize("search", [False, True])
def test_a_thousand_groups_take_at_most_25_requests(bench, search):
    for number in range(1000):
        bench.aws.add_asg(
            f"g{number}", version=("1", "$Latest", "$Default")[number % 3], tags={POOL_TAG: f"p{number}"}
        )
    seen = bench.asg.observe(
        [Query(HERE, f"p{n}", (f"p{n}" if search else f"g{n}",), search) for n in range(1000)]
    )
    groups = [group for each in seen.values() for group in (*each.named.values(), *each.tagged)]
    assert sum(bool(group.sku and node.subnet) for group in groups for node in group.nodes) == 3000
    assert len(bench.network.calls) <= 25


def test_requests_follow_the_pools_not_the_account(bench):
    for number in range(5000):
        bench.aws.add_asg(f"g{number}", count=1, tags={POOL_TAG: f"g{number}"})
    for pools, search, most in ((10, False, 12), (10, True, 14), (30, True, 55)):
        bench.network.calls.clear()
        seen = bench.asg.observe([query(f"g{4999 - number}", search=search) for number in range(pools)])
        assert all(each.named[asked.pool].sku and len(each.tagged) == search for asked, each in seen.items())
        assert len(bench.network.calls) <= most


def test_independent_reads_are_in_flight_together(bench):
    places = [replace(HERE, region=region) for region in ("eu-west-1", "us-east-1")]
    for place in places:
        bench.aws.add_asg("web", region=place.region)
    nodes_and_templates = threading.Barrier(4, timeout=20)
    bench.network.before.append(lambda call: "Groups" in call.operation or nodes_and_templates.wait())
    seen = bench.asg.observe([query("web", place) for place in places])
    assert [each.named["web"].sku for each in seen.values()] == [("m5.large",)] * 2


def read_many(bench, count, template=None):
    names = [bench.aws.add_asg(f"g{number}", count=0, template=template).name for number in range(count)]
    seen = bench.asg.observe([query(name, fields=["image"]) for name in names])
    return {group.sku for matches in seen.values() for group in matches.named.values()}


def test_a_large_fleets_templates_are_listed_while_its_groups_are_read(bench):
    listing = threading.Event()
    overlapped = []

    def note(call):
        if "Groups" in call.operation:
            overlapped.append(listing.wait(20))
        else:
            listing.set()

    bench.network.before.append(note)
    assert read_many(bench, 250) == {("m5.large",)}
    assert overlapped == [True] * 3
    assert sum("Template" in call.operation for call in bench.network.calls) == 2


def test_a_listing_begun_in_vain_costs_one_request_for_200_groups(bench):
    for number in range(500):
        bench.aws.add_template(f"other{number}")
    assert read_many(bench, 250, bench.aws.add_template("shared", sku="c5.large")) == {("c5.large",)}
    assert sum("Template" in call.operation for call in bench.network.calls) == 1 + 1


def test_regions_and_accounts_are_read_apart_and_fail_alone(bench):
    bench.aws.add_asg("web", count=1)
    bench.aws.add_asg("web", count=2, region="us-east-1")
    bench.aws.add_asg("web", count=3, account=OTHER_ACCOUNT)
    bench.aws.denied.add(f"{ROLE}-denied")
    places = [
        HERE,
        replace(HERE, region="us-east-1"),
        replace(HERE, role_arn=ROLE, account=OTHER_ACCOUNT),
        replace(HERE, role_arn=f"{ROLE}-denied"),
        replace(HERE, account=OTHER_ACCOUNT),
    ]
    seen = bench.asg.observe([query("web", place) for place in places])
    *read, denied, mismatched = (seen[query("web", place)] for place in places)
    assert [each.named["web"].count for each in read] == [1, 2, 3]
    assert read[2].named["web"].id == f"aws/{OTHER_ACCOUNT}/eu-west-1/web"
    assert isinstance(denied, AccessDenied) and f"{ROLE}-denied" in str(denied)
    assert isinstance(mismatched, AccessDenied) and "123456789012" in str(mismatched)


@pytest.mark.parametrize(("lifetime", "renewed"), [(3600, False), (60, True)])
def test_a_role_is_assumed_again_only_when_its_credentials_near_their_end(bench, lifetime, renewed):
    bench.aws.credential_lifetime = lifetime
    for _ in range(2):
        assert bench.see("web", replace(HERE, role_arn=ROLE)).named == {}
    assert (sum(call.operation == "AssumeRole" for call in bench.network.calls) > 1) == renewed


def test_discovery_gives_node_groups_in_place_of_their_asgs_and_notices_autoscalers(bench):
    bench.aws.add_asg("fixed")
    bench.aws.add_asg("policy").scaling_policy = True
    bench.aws.add_asg("tagged", tags={"k8s.io/cluster-autoscaler/enabled": "true"})
    bench.aws.add_node_group("managed", min=3, max=3)
    assert [(g.name, g.location, g.autoscaled, g.kubernetes) for g in bench.asg.discover(HERE)] == [
        ("fixed", HERE, False, False),
        ("policy", HERE, True, False),
        ("tagged", HERE, True, True),
        ("managed", CLUSTER, False, True),
    ]
