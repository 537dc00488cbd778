"""Labels, gates and stages in the files, and which pools a change to them touches."""

import pytest

from bot.core.errors import PoolwardenError
from bot.core.model.gates import Gate, GateKind
from bot.core.model.labels import parse_selector
from bot.core.model.stages import Stage
from bot.core.model.state import State
from bot.engine.changes import changed_pools, restaged_pools
from bot.engine.notices.merges import touched_pools
from bot.engine.wiring import Options, with_globs_expanded
from tests.support.spec_files import AZURE, defaults, load, pool

ARN = "arn:aws:cloudwatch:eu-west-1:012345678901:alarm:shop: 5xx"
DEV = "- {name: dev, select: {env: dev}, soak: 1h}\n"
PROD = "- {name: prod, select: {env: prod}, approval: true}\n"
ROOT = {
    "poolwarden.yaml": f"stages:\n{DEV}{PROD}",
    "pools/dev/d.yaml": defaults("labels: {env: dev}", "sku: a.x"),
    "pools/dev/a.yaml": pool("labels: {tier: 1, canary: True}", name="a"),
    "pools/dev/b.yaml": pool("sku: b.x", name="b"),
    "pools/c.yaml": pool("labels: {env: prod, tier: 1}", name="c"),
    "pools/e.yaml": pool(name="e"),
}


def test_each_pool_gets_its_stage():
    catalog = load(ROOT)
    assert catalog.settings.stages == (
        Stage("dev", {"env": "dev"}, 3600),
        Stage("prod", {"env": "prod"}, 0, True),
    )
    assert [each.stage for each in catalog.pools] == ["dev", "dev", "prod", None]
    assert catalog.pools[0].labels == {"env": "dev", "tier": "1", "canary": "true"}
    assert (catalog.problems, catalog.warnings, catalog.broken_stages) == ((), (), {})


def test_gates_come_from_the_pool_or_the_settings():
    own = pool(
        "rollout:",
        "  gates:",
        f"  - cloudWatchAlarm: '{ARN}'",
        "  - prometheus: |",
        "      up # a",
        "      == 0",
        at=AZURE,
    )
    catalog = load(
        {
            "poolwarden.yaml": "defaults:\n  rollout:\n    gates: [cloudWatchAlarm: x]",
            "pools/web.yaml": own,
            "pools/a.yaml": pool("rollout: {maxSurge: 2}", name="a"),
            "pools/b.yaml": pool(name="b", at=AZURE),
        }
    )
    assert [each.rollout.gates for each in catalog.pools] == [
        (Gate(GateKind.ALARM, "x"),),
        (Gate(GateKind.ALARM, ARN), Gate(GateKind.PROMETHEUS, "up # a\n== 0")),
    ]
    (problem,) = catalog.problems
    assert problem.pool == "b"
    assert "poolwarden.yaml:3" in problem.message
    assert "write the alarm's ARN" in problem.message


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("labels: [env=prod]", "must be a mapping"),
        ("labels: {env=prod}", "is not 'key: value'"),
        ("labels: {env: }", "labels.env: the value is empty"),
        ("labels: {env: a, Env: b}", "are one label"),
        ("labels: {" + ", ".join(f"k{n}: v" for n in range(51)) + "}", "more than 50 labels"),
        ("rollout: {gates: }", "write [] for no gates"),
        ("rollout: {gates: [shop-5xx]}", "rollout.gates[0]: this must be a mapping"),
        ("rollout: {gates: {prometheus: up}}", "must be a list"),
        ("rollout: {gates: [{prometheus: up, cloudWatchAlarm: a}]}", "either cloudWatchAlarm or prometheus"),
        ("rollout: {gates: [cloudWatchAlarm: 'arn:aws:sns:a']}", "not an alarm's ARN"),
        (f"rollout: {{gates: [cloudWatchAlarm: {'a' * 256}]}}", "at most 255"),
        (f"rollout: {{gates: [prometheus: {'a' * 4001}]}}", "over 4,000"),
        (f"rollout: {{gates: [{'prometheus: up, ' * 21}]}}", "more than 20 gates"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_labels_and_gates(line, said):
    (problem,) = load({"pools/web.yaml": pool(line)}).problems
    assert problem.line == 5
    assert said in problem.message


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        ("{name: DEV, select: {a: b}}", "also the name of the stage on line 2"),
        ("{name: x, select: {}}", "names no label"),
        ("{name: x}", "'select' is missing"),
        ("{name: x, select: {a: b}, soak: 31d}", "at most 30d"),
    ],
)
def test_a_bad_stage_breaks_the_settings(stage, said):
    catalog = load(ROOT | {"poolwarden.yaml": f"stages:\n{DEV}- {stage}"})
    assert (catalog.pools, catalog.problems[0].line) == ((), 3)
    assert said in catalog.problems[0].message


def test_a_pool_in_two_stages_is_in_error_and_holds_both():
    catalog = load(ROOT | {"poolwarden.yaml": f"stages:\n{DEV}{PROD}- {{name: x, select: {{canary: true}}}}"})
    assert [(each.pool, "stages dev, x" in each.message) for each in catalog.problems] == [("a", True)]
    assert (catalog.broken_stages, catalog.warnings) == ({"dev": ("a",), "x": ("a",)}, ())


def test_a_stage_with_no_pool_is_a_warning_unless_a_broken_file_may_hold_one():
    catalog = load(ROOT | {"pools/c.yaml": ""})
    assert (catalog.problems, len(catalog.pools)) == ((), 3)
    assert [(each.file, each.line) for each in catalog.warnings] == [("poolwarden.yaml", 3)]
    assert load(ROOT | {"pools/c.yaml": "}"}).warnings == ()


@pytest.mark.parametrize(
    ("path", "text", "dev", "prod"),
    [
        ("dev/b", pool("count: x", name="b"), ("b",), None),
        ("dev/b", pool("policy: nope", name="b"), ("b",), None),
        ("e", pool("skus: x", name="e"), None, None),
        ("e", pool("lables: {env: dev}", name="e"), ("e",), ("e",)),
        ("e", pool("labels:", "env: dev", name="e"), ("e",), ("e",)),
        ("e", pool("rollout:", "  labels: {env: dev}", name="e"), ("e",), ("e",)),
        ("e", pool("sku: [", name="e"), ("e",), ("e",)),
        ("e", "}", ("pools/e.yaml",), ("pools/e.yaml",)),
        ("dev/d", defaults("count: x"), ("a", "b", "pools/dev/d.yaml"), ("a", "b", "pools/dev/d.yaml")),
    ],
)
def test_a_broken_pool_counts_in_each_stage_that_it_may_be_in(path, text, dev, prod):
    broken = load(ROOT | {f"pools/{path}.yaml": text}).broken_stages
    assert (broken.get("dev"), broken.get("prod")) == (dev, prod)


@pytest.mark.parametrize(
    ("change", "edited", "restaged"),
    [
        ({"pools/dev/d.yaml": defaults("labels: {env: dev}", "sku: c.x")}, "a", ""),
        ({"pools/dev/d.yaml": defaults("labels: {env: prod}", "sku: a.x")}, "", "ab"),
        ({"pools/dev/d.yaml": defaults("# moved", "sku: a.x", "labels: {env: dev}")}, "", ""),
        ({"pools/e.yaml": pool("labels: {a: b}", name="e")}, "", "e"),
        ({"poolwarden.yaml": f"stages:\n{DEV.replace('1h', '2h')}{PROD}"}, "", "ab"),
        ({"poolwarden.yaml": f"stages:\n{PROD}{DEV}"}, "", "abc"),
    ],
)
def test_labels_and_stages_are_for_review_and_are_nothing_to_apply(change, edited, restaged):
    before, after = load(ROOT), load(ROOT | change)
    assert changed_pools(before, after).edited == touched_pools(before, after, State()).keys() == set(edited)
    assert restaged_pools(before, after).keys() == set(restaged)


def chosen(*terms, pools="", revert="", root=ROOT):
    options = Options(frozenset(pools), frozenset(revert), select=parse_selector(terms))
    return "".join(sorted(with_globs_expanded(options, lambda: load(root)).pools))


def test_select_narrows_a_pass():
    assert chosen("tier=1") == "ac"
    assert chosen("tier=1", " Env = DEV") == chosen("tier=1,env=dev") == chosen("tier=1", pools="ab") == "a"
    assert chosen("tier=1", pools="*z") == "acz"  # An unknown name is still reported.
    assert chosen("env=prod", revert="e") == "ce"
    assert chosen("env=prod", root=ROOT | {"pools/e.yaml": pool("sku: [", name="e")}) == "ce"


@pytest.mark.parametrize(
    ("term", "options", "said"),
    [
        ("env=prd", {}, "labels in use are env=dev, env=prod"),
        ("env=prod", {"pools": "a"}, "No pool that --pool names has env=prod"),
        ("env=dev", {"root": ROOT | {"pools/dev/d.yaml": defaults("}")}}, "labels of a, b can't be read"),
    ],
)
def test_a_selector_that_matches_nothing_is_an_error(term, options, said):
    with pytest.raises(PoolwardenError, match=said):
        chosen(term, **options)


@pytest.mark.parametrize("term", ["", ",", "env", "env=", "=a", "env!=a", "env=a*", "env=a,b", "env=a,env=b"])
def test_a_selector_is_never_read_as_less_than_was_typed(term):
    with pytest.raises(ValueError, match=r"KEY=VALUE|can't be both"):
        parse_selector([term])
