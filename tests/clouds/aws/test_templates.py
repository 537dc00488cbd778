"""What a change of model does to a group's launch template, and to all that is tied to its type."""

import base64

import pytest

from bot.core.errors import AccessDenied, Conflict, Refused, TemporaryError
from bot.core.model.steps import Create, DeleteUnusedTemplates, UpdateModel
from bot.sandbox.aws.resources import ARM_IMAGE, IMAGE_ALIAS, PATCHED_IMAGE
from bot.sandbox.faults import Fault
from tests.support.aws import BURSTABLE, HERE, NODE_TEMPLATE, SPOT, leave_on_copy
from tests.support.situations import a_pool

M5, M6I, BIG = (UpdateModel((sku,)) for sku in ("m5.large", "m6i.large", "m6i.4xlarge"))
SUBNETS = UpdateModel(subnets=("subnet-0c3",))


def following(bench, sku="m5.large", name="web", **data):
    web = bench.aws.add_asg(name, sku=sku, version="$Latest")
    web.template.data("1").update(data)
    return web, web.template


def effects(bench, model):
    return bench.asg.side_effects(bench.group(), model)


def change(bench, model):
    assert bench.asg.preflight(bench.group(), model, 1) == []
    bench.perform(model)
    bench.perform(DeleteUnusedTemplates())


def launched(web):
    web.autoscale_up()
    assert web.launch_failures == []
    return web.machines[-1].sku, web.machines[-1].details["image"]


@pytest.mark.parametrize("image", [PATCHED_IMAGE, IMAGE_ALIAS])
def test_a_group_with_a_new_type_still_follows_its_template(bench, image):
    web, template = following(bench, ImageId=image)
    change(bench, M6I)
    template.add_version(ImageId=PATCHED_IMAGE, InstanceType="c5.large")
    assert launched(web) == ("m6i.large", PATCHED_IMAGE)
    assert (web.version, list(bench.region.templates), bench.group().outdated) == ("$Latest", ["web"], None)
    assert web.distribution["OnDemandPercentageAboveBaseCapacity"] == "100"


def test_going_back_removes_the_bots_policy_with_no_tag_to_go_by(bench):
    web, template = following(bench)
    assert "gets a mixed instances policy" in effects(bench, M6I)[0]
    for model in (M6I, UpdateModel(("c5.large", "m5.large")), SUBNETS, M5):
        change(bench, model)
        assert web.tags == {}
    assert (web.template, web.version, web.overrides, web.distribution) == (template, "$Latest", [], None)


def test_going_back_keeps_the_policy_if_the_templates_type_has_changed(bench):
    web, template = following(bench)
    change(bench, M6I)
    template.add_version(InstanceType="c5.large")
    change(bench, M5)
    assert web.overrides == [{"InstanceType": "m5.large"}]
    change(bench, UpdateModel(("c5.large",)))
    assert web.distribution is None


@pytest.mark.parametrize("made_by_bot", [False, True])
def test_a_policy_that_a_person_made_or_edited_is_never_removed(bench, made_by_bot):
    web, _ = following(bench, "m5.large" if made_by_bot else ["m5.large"])
    change(bench, M6I)
    if made_by_bot:
        web.distribution["OnDemandPercentageAboveBaseCapacity"] = "50"
    change(bench, M5)
    assert web.overrides == [{"InstanceType": "m5.large"}]
    assert web.distribution["OnDemandPercentageAboveBaseCapacity"] == ("50" if made_by_bot else "100")


def test_a_spot_template_is_copied_in_full_and_that_is_said_first(bench):
    web, template = following(bench, **SPOT)
    template.tags = {"team": "a", "aws:reserved": "x"}
    (said,) = effects(bench, M6I)
    assert said.startswith("Launch template web will be copied, because it asks for Spot")
    change(bench, M6I)
    assert web.template.data("1") == template.data("1") | {"InstanceType": "m6i.large"}
    assert (web.template.tags, web.distribution) == ({"team": "a", "poolwarden-copy-for": "web"}, None)
    assert list(template.versions) == [1]


def test_several_types_on_a_spot_template_are_refused_unsent(bench):
    following(bench, **SPOT)
    model = UpdateModel(("m5.large", "m6i.large"))
    assert "Name one type" in bench.asg.preflight(bench.group(), model, 1)[0]
    with pytest.raises(Refused, match="Name one type"):
        bench.perform(model)
    assert bench.writes == []


def test_a_group_with_a_warm_pool_gets_no_policy(bench):
    web, _ = following(bench)
    web.extras["WarmPoolConfiguration"] = {"MinSize": 1}
    assert "warm pool" in effects(bench, M6I)[0]
    change(bench, M6I)
    assert (web.sku, web.distribution) == (("m6i.large",), None)


@pytest.mark.parametrize("sku", ["t3.xlarge", ["t3.xlarge"]], ids=["plain", "mixed"])
def test_the_old_types_settings_are_dropped_and_come_back_with_it(bench, sku):
    web, template = following(bench, sku, **BURSTABLE)
    if isinstance(sku, list):
        del template.data("1")["InstanceType"]
    said = effects(bench, BIG)
    assert "will be copied" in said[0] and "CreditSpecification" in said[1] and "CoreCount" in said[2]
    for model in (BIG, SUBNETS):
        change(bench, model)
        assert web.template.data("1").keys() == template.data("1").keys() - BURSTABLE.keys()
    assert launched(web)[0] == "m6i.4xlarge"
    change(bench, UpdateModel(("t3.xlarge",)))
    assert (web.template, web.version, web.copies()) == (template, "$Latest", [])
    assert (web.distribution is None) == isinstance(sku, str)


def test_settings_that_suit_the_new_type_need_no_copy(bench):
    web, template = following(bench, "t3.xlarge", **BURSTABLE)
    change(bench, UpdateModel(("t3a.xlarge",)))
    assert (web.template, launched(web)[0]) == (template, "t3a.xlarge")


def test_a_setting_that_the_old_type_did_not_use_either_is_no_reason_to_copy(bench):
    web, template = following(bench, CreditSpecification={"CpuCredits": "standard"})
    change(bench, M6I)
    assert web.template is template


def test_one_thread_a_core_is_kept_with_the_new_types_cores(bench):
    web, _ = following(bench, "c5.xlarge", CpuOptions={"CoreCount": "2", "ThreadsPerCore": "1"})
    assert "CoreCount from 2 to 8" in effects(bench, BIG)[1]
    unequal = UpdateModel(("m6i.2xlarge", "m6i.4xlarge"))
    assert "same number of cores" in bench.asg.preflight(bench.group(), unequal, 1)[0]
    change(bench, BIG)
    assert web.template.data("1")["CpuOptions"] == {"CoreCount": "8", "ThreadsPerCore": "1"}


def test_a_deliberate_limit_on_cores_is_kept_or_refused(bench):
    web, template = following(bench, "r5.2xlarge", CpuOptions={"CoreCount": "2", "ThreadsPerCore": "2"})
    assert "m6i.4xlarge will use 2 of its 8" in " ".join(effects(bench, BIG))
    assert "CoreCount: 2" in bench.asg.preflight(bench.group(), M6I, 1)[0]
    change(bench, BIG)
    assert web.template is template


@pytest.mark.parametrize(
    "data",
    [
        {"EnclaveOptions": {"Enabled": "true"}},
        {
            "CapacityReservationSpecification": {
                "CapacityReservationTarget": {"CapacityReservationId": "cr-1"}
            }
        },
    ],
)
def test_what_a_workload_may_rely_on_is_refused_rather_than_dropped(bench, data):
    following(bench, "m5.xlarge", **data)
    (problem,) = bench.asg.preflight(bench.group(), M6I, 1)
    assert next(iter(data)) in problem


def test_what_goes_out_of_date_is_named_without_quoting_user_data(bench):
    script = base64.b64encode(b"join --token planted --max-pods=29").decode()
    tags = [{"ResourceType": "instance", "Tag": [{"Key": "size", "Value": "m5d.large"}]}]
    web, _ = following(bench, "m5d.large", UserData=script, TagSpecification=tags)
    web.extras["CapacityReservationSpecification"] = {
        "CapacityReservationTarget": {"CapacityReservationIds": ["cr-1"]}
    }
    said = " ".join(effects(bench, M6I))
    assert all(words in said for words in ("pod limit", "tag size", "instance storage", "cr-1"))
    assert "planted" not in said and effects(bench, SUBNETS) == []


TAGS = {
    f"{NODE_TEMPLATE}label/node.kubernetes.io/instance-type": ("m5.large", "m6i.4xlarge"),
    f"{NODE_TEMPLATE}label/kubernetes.io/arch": ("amd64", "amd64"),
    f"{NODE_TEMPLATE}resources/cpu": ("2", "16"),
    f"{NODE_TEMPLATE}resources/memory": ("8192Mi", "65536Mi"),
    f"{NODE_TEMPLATE}resources/pods": ("29", "29"),
    "size": ("m5.large", "m6i.4xlarge"),
    "team": ("a", "a"),
}
BEFORE, AFTER = ({key: values[side] for key, values in TAGS.items()} for side in (0, 1))


@pytest.mark.parametrize("fault", [Fault.LOST_REPLY, Fault.RESET])
@pytest.mark.parametrize("nth", [1, 2])
def test_tags_that_describe_the_type_are_corrected_wherever_the_change_is_interrupted(bench, fault, nth):
    web = bench.aws.add_asg("web", tags=BEFORE)
    web.propagated.add("size")
    said = " ".join(effects(bench, BIG))
    assert "resources/cpu will go from 2 to 16" in said and "resources/pods (29) may no longer" in said
    assert "team" not in said and "arch" not in said
    bench.inject(fault, write=True, nth=nth)
    with pytest.raises(TemporaryError):
        bench.perform(BIG)
    if web.sku != BIG.sku:
        bench.perform(BIG)
    assert (web.tags, web.propagated) == (AFTER, {"size"})
    bench.perform(M5)
    assert web.tags == BEFORE


def test_tags_are_put_back_if_the_change_is_denied(bench):
    web = bench.aws.add_asg("web", tags=BEFORE)
    bench.aws.denied.add("autoscaling:UpdateAutoScalingGroup")
    with pytest.raises(AccessDenied):
        bench.perform(BIG)
    assert web.tags == BEFORE


def test_a_zone_tag_follows_the_subnets(bench):
    key = f"{NODE_TEMPLATE}label/topology.kubernetes.io/zone"
    web = bench.aws.add_asg("web", subnets=["subnet-0a1"], tags={key: "eu-west-1a"})
    assert "may no longer" in effects(bench, UpdateModel(subnets=("subnet-0a1", "subnet-0b2")))[0]
    change(bench, SUBNETS)
    assert web.tags == {key: "eu-west-1c"}


@pytest.mark.parametrize("sku", ["m5.large", ["m5.large", "c5.large"]], ids=["plain", "mixed"])
@pytest.mark.parametrize("model", [SUBNETS, BIG])
def test_a_group_on_a_copy_reports_a_newer_origin_and_returns_at_its_next_change(bench, sku, model):
    web, template = following(bench, sku)
    leave_on_copy(web, "m6i.large")
    before = web.sku
    assert bench.group().outdated is None
    template.add_version(ImageId=PATCHED_IMAGE)
    assert "version 1 of launch template web, whose $Latest is now version 2" in bench.group().outdated
    assert "version 2" in effects(bench, model)[1] and bench.writes == []
    change(bench, model)
    assert (web.template, web.version, web.copies()) == (template, "$Latest", [])
    assert (web.sku, launched(web)[1], bench.group().outdated) == (model.sku or before, PATCHED_IMAGE, None)


def test_a_copy_that_is_still_needed_is_made_afresh_from_the_origin(bench):
    web, template = following(bench, **SPOT)
    change(bench, M6I)
    template.add_version(ImageId=PATCHED_IMAGE)
    change(bench, SUBNETS)
    assert (launched(web), web.copies()) == (("m6i.large", PATCHED_IMAGE), [web.template])
    assert bench.group().outdated is None


def test_preflight_judges_the_origins_image(bench):
    web, template = following(bench)
    leave_on_copy(web, "m6i.large")
    template.add_version(ImageId=ARM_IMAGE)
    assert "the image is arm64" in bench.asg.preflight(bench.group(), SUBNETS, 1)[0]


def test_a_copy_whose_origin_is_gone_keeps_working(bench):
    web, _ = following(bench)
    copy = leave_on_copy(web, "m6i.large")
    del bench.region.templates["web"]
    bench.aws.add_template("web").add_version()
    assert bench.group().outdated is None
    change(bench, BIG)
    assert (web.template, launched(web)[0]) == (copy, "m6i.4xlarge")


def test_origins_are_read_in_one_request_whose_failure_is_no_error(bench):
    for number in range(30):
        web = bench.aws.add_asg(f"g{number}", count=0, version=("$Latest", "$Default", "1")[number % 3])
        template = web.template
        leave_on_copy(web, "m6i.large")
        template.add_version()
    assert sum(bool(group.outdated) for group in bench.asg.discover(HERE)) == 10
    assert [call.operation for call in bench.network.calls].count("DescribeLaunchTemplates") == 1
    bench.aws.denied.add("ec2:DescribeLaunchTemplates")
    assert {(group.sku, group.outdated) for group in bench.asg.discover(HERE)} == {(("m6i.large",), None)}


def creation(sku):
    blueprint = {"launchTemplate": "base", "version": "$Latest"}
    return Create(HERE, "web", {}, 1, UpdateModel((sku,), ("subnet-0a1",)), blueprint=blueprint)


def test_a_created_group_follows_its_template(bench):
    base = bench.aws.add_template("base")
    bench.create(creation("m6i.large"))
    web = bench.fleet.group("web")
    assert (web.template, web.version, web.sku) == (base, "$Latest", ("m6i.large",))
    change(bench, M5)
    assert web.distribution is None


@pytest.mark.parametrize("creating", [False, True])
def test_a_copy_that_aws_does_not_know_yet_is_waited_for(bench, creating):
    base = bench.aws.add_template("base")
    base.data("1").update(SPOT)
    if not creating:
        bench.aws.add_asg("web", template=base)
    bench.aws.quirks.template_lag = 10

    def attempt():
        bench.create(creation("m6i.large")) if creating else bench.perform(M6I)

    for _ in range(2):
        with pytest.raises(Conflict):
            attempt()
        bench.clock.advance(5)
    attempt()
    assert (bench.group().sku, len(bench.region.templates)) == (("m6i.large",), 2)
    assert "DeleteLaunchTemplate" not in bench.writes


@pytest.mark.parametrize("data", [{}, SPOT], ids=["overrides", "copy"])
def test_a_group_still_matches_its_blueprint_after_a_change_of_type(bench, data):
    _, template = following(bench, **data)
    change(bench, M6I)

    def unlike(name, version=None):
        pool = a_pool(blueprint={"launchTemplate": name, "version": version})
        return bench.asg.unlike_blueprint(bench.group(), pool)

    assert unlike("web") is unlike(template.id, "$Latest") is None
    assert unlike("other") == unlike("web", "1") == "is built from launch template web, version $Latest"
