"""What pools inherit, and what a broken Defaults file does to them."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from bot.core.errors import EditError
from bot.core.ports.specs import editor_for
from bot.report.explanation import explanation_lines
from bot.specs import folders
from bot.specs.json_schema import json_schema
from bot.specs.loader import YamlSpecs
from tests.support.spec_files import AKS, AWS, AZURE, EKS, MemoryTree, defaults, load, load_pools, pool

ACCOUNT = "account: 012345678901, roleArn: 'arn:aws:iam::012345678901:role/bot'"
PAGE = (Path(__file__).parents[2] / "docs/defaults.md").read_text()
TOP, WEB = "pools/common.yaml", "pools/prod/web.yaml"


def files(above, own):
    return {TOP: defaults(above), WEB: pool(own, at="")}


def only_pool(tree):
    catalog = load(tree)
    assert catalog.problems == ()
    (found,) = catalog.pools
    return replace(found, source=None)


def settings_of(block, text):
    return f"{block[:-1]}, settings: {text}}}"


@pytest.mark.parametrize(
    ("above", "own", "means"),
    [
        (f"{AWS}\nsku: [a.x, b.x]", "sku: c.x", f"{AWS}\nsku: c.x"),
        (f"{AWS}\ncount: {{min: 1, max: 5}}", "count: {max: 9}", f"{AWS}\ncount: {{min: 1, max: 9}}"),
        (f"{AWS}\ncount: {{min: 1, max: 5}}", "count: 7", f"{AWS}\ncount: 7"),
        (f"{AWS}\ncount: 3", "count: {min: 4, max: 5}", f"{AWS}\ncount: {{min: 4, max: 5}}"),
        (f"{AWS}\nlabels: {{Env: a, t: 1}}", "labels: {env: B}", f"{AWS}\nlabels: {{env: b, t: '1'}}"),
        (AWS, AZURE, AZURE),
        (f"{AWS}\n{AZURE}", "azure:", AZURE),
        (f"{AWS}\n{AZURE}", "aks: {cluster: prod}", AKS),
        (f"aws: {{{ACCOUNT}, launchTemplate: a}}", EKS, f"{EKS[:-1]}, {ACCOUNT}}}"),
        (f"{EKS}\naws: {{region: us-east-1}}", "eks: {}", EKS),
        (f"{AWS}\nrollout: {{drain: no}}", "rollout:\nlabels:", f"{AWS}\nrollout: {{drain: no}}"),
        (f"{AWS}\nrollout: {{gates: [prometheus: up]}}", "rollout: {gates: []}", AWS),
        (
            "aws: {region: eu-west-1, launchTemplate: {name: a, version: 7}}",
            "aws: {launchTemplate: {id: lt-1}}",
            "aws: {region: eu-west-1, launchTemplate: lt-1}",
        ),
        (
            "aws: {region: eu-west-1, launchTemplate: {version: 7}}",
            "aws: {launchTemplate: {name: a}}",
            "aws: {region: eu-west-1, launchTemplate: {name: a, version: 7}}",
        ),
        (
            f"{AWS}\nimage: ami-1\nimageUpdates: {{owner: self, name: a*, minAge: 1d}}",
            "imageUpdates: {ssm: /b}",
            f"{AWS}\nimage: ami-1\nimageUpdates: {{ssm: /b, minAge: 1d}}",
        ),
        (
            f"{AWS}\nimageUpdates: {{owner: self}}",
            "image: ami-1\nimageUpdates: {name: a*}",
            f"{AWS}\nimage: ami-1\nimageUpdates: {{owner: self, name: a*}}",
        ),
        (f"{AWS}\nimageUpdates: {{ssm: /a}}", "", AWS),
        (f"{AWS}\nimageUpdates: {{minAge: 1d}}", "image: ami-1", f"{AWS}\nimage: ami-1"),
        (
            settings_of(AKS, "{maxPods: 9, nodeLabels: {a: 1}}"),
            "aks: {settings: {maxPods: null, nodeLabels: {b: 2}}}",
            settings_of(AKS, "{maxPods: null, nodeLabels: {a: 1, b: 2}}"),
        ),
        (
            settings_of(AKS, "{nodeLabels: {a.io/b: 1, c: 2}}") + "\ncount: 3\nlabels: {Env: a}",
            "ignoreDefaults: [count, labels.Env, aks.settings.nodeLabels.a.io/b]",
            settings_of(AKS, "{nodeLabels: {c: 2}}"),
        ),
    ],
)
def test_a_pool_under_defaults_is_the_pool_written_out(above, own, means):
    assert only_pool(files(above, own)) == replace(load_pools(pool(at=means))[0], source=None)


def test_the_nearest_wins_and_the_settings_are_the_weakest():
    catalog = load(
        {
            "poolwarden.yaml": "defaults: {policy: observe, cluster: {context: c}, rollout: {drain: no}}",
            TOP: defaults(AWS, "count: 1", "sku: a.x", "policy: enforce"),
            "pools/prod/all.yaml": pool(name="a", at="")
            + "---\n"
            + defaults("count: 2", "ignoreDefaults: [sku, cluster]"),
            "pools/prod/eu/b.yaml": pool("count: 3", name="b", at=""),
            "pools/prod-2/c.yaml": pool(name="c", at=""),
        }
    )
    assert [(p.count, p.sku, p.policy, p.context, p.rollout.drain) for p in catalog.pools] == [
        (2, None, "enforce", None, False),
        (3, None, "enforce", None, False),
        (1, ("a.x",), "enforce", "c", False),
    ]


def test_the_settings_defaults_can_be_ignored_with_no_defaults_file():
    tree = {"poolwarden.yaml": "defaults: {cluster: {context: c}}", WEB: pool("ignoreDefaults: cluster")}
    assert only_pool(tree).context is None


@pytest.mark.parametrize(
    ("above", "own", "said"),
    [
        ("sku: m6i.large", AZURE, f"inherited from {TOP}:3: sku: "),
        ("policy: nope", AWS, f"inherited from {TOP}:3: pool 'web': there is no policy"),
        ("azure: {template: t.json}", AZURE, f"inherited from {TOP}:3: azure.template: "),
        ("aws: {account: 012345678901}", "", f"inherited from {TOP}:3: aws: the key 'region' is missing"),
        ("rollout:\n  gates:\n  - cloudWatchAlarm: a", AKS, f"inherited from {TOP}:5: rollout.gates[0]: aks"),
        ("count: {min: 5, max: 9}", f"{AWS}\ncount: {{max: 2}}", f"(it is merged with {TOP}:3)"),
        (f"{AWS}\n{AZURE}", "", "gives aws and azure; choose one, as in 'aws: {}'"),
        ("sku: a.x", f"{AWS}\nsku: null", "'ignoreDefaults: [sku]'"),
        ("sku: a.x", f"{AWS}\nignoreDefaults: [skus]", "did you mean 'sku'?"),
        ("sku: a.x", "", "no location"),
    ],
)
def test_a_value_that_does_not_suit_a_pool_stops_that_pool(above, own, said):
    (problem,) = load(files(above, own)).problems
    assert (problem.pool, problem.file) == ("web", WEB)
    assert said in problem.message


def beside(name, text):
    tree = {f"pools/prod/{name}": text, WEB: pool(), "pools/prod/eu/b.yaml": pool(name="b")}
    return load(tree | {"pools/prod/eu/d.yaml": defaults(), "pools/dev.yaml": pool(name="dev")})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("x.yaml", defaults(line))
            for line in (
                "skus: a",
                "count: {min: 3, max: 1}",
                "name: a",
                "cloudName: a",
                "retire: true",
                "aws: {createAs: a}",
                "rollout: {temporaryName: a}",
                "aks: {settings: {maxPod: 3}}",
                "imageUpdates: {ssm: /a, latest: true}",
                "ignoreDefaults: [sku]",
                "labels: {a: [b]}",
                "count: [",
                "\tcount: 3",
                "---\ncount: 3",
                "---\n" + defaults(),
            )
        ),
        *(
            ("x.yaml", defaults().replace("Defaults", kind))
            for kind in ("Default", "Defualts", "PoolDefaults", "Common")
        ),
        ("x.yaml", defaults().replace("kind", "Kind")),
        ("x.yaml", defaults().replace("kind: ", "kind:")),
        ("x.yaml", defaults("a: [").encode("utf-16-le")),
        ("x.yaml", "labels: {env: prod}"),
        ("x.yaml", "labels: {env: prod"),
        ("x.yaml", pool(name="x") + defaults()),
        ("x.yaml", pool("sku: [", name="x") + "---\n" + defaults()),
        ("defaults.yaml", "kind: Pool\ncount: 3"),
        ("_defaults.yml", "}"),
        ("defaults.yaml", "version https://git-lfs.github.com/spec/v1\n"),
    ],
)
def test_broken_defaults_stop_the_pools_below_and_no_other(name, text):
    catalog = beside(name, text)
    assert [each.name for each in catalog.pools] == ["dev"]
    assert catalog.problems[0].file == f"pools/prod/{name}"
    waiting = [each.message for each in catalog.problems if each.pool in ("web", "b")]
    assert [f"waits on the Defaults in pools/prod/{name}" in each for each in waiting] == [True, True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.yaml", pool("sku: [", name="x")),
        ("x.yaml", pool("labels:", "  kind: default", "sku: [  # kind: Defaults", name="x")),
        ("x.yaml", pool("---", "count: 3", name="x")),
        ("x.yaml", pool(name="x").replace("Pool", "Pol")),
        ("x.yaml", pool(name="x").replace("kind: Pool", "")),
        ("x.yaml", pool().replace("name: web", "")),
        ("default.yaml", "}"),
        ("defaults.yaml", pool("sku: [", name="x")),
        ("kustomization.yaml", "apiVersion: v1\nkind: Kustomization\nlabels: []"),
    ],
)
def test_any_other_broken_file_stops_no_neighbour(name, text):
    catalog = beside(name, text)
    assert {each.name for each in catalog.pools} >= {"b", "dev", "web"}
    assert {each.file for each in catalog.problems} == {f"pools/prod/{name}"}


def test_a_load_checks_only_the_pools_whose_file_or_defaults_changed(monkeypatch):
    tree, specs = MemoryTree({WEB: pool(), "pools/dev.yaml": pool(name="dev")}), YamlSpecs()
    specs.load(tree)
    checked, draft_of = [], folders.draft_of
    monkeypatch.setattr(
        folders, "draft_of", lambda path, *rest: checked.append(path) or draft_of(path, *rest)
    )
    for text, count in ((defaults("count: 1"), 1), (defaults("count: 2"), 2), ("", None)):
        tree.files["pools/prod/d.yaml"] = text.encode()
        checked[:] = tree.reads[:] = []
        assert [[each.count for each in specs.load(tree).pools] for _ in range(2)] == [[None, count]] * 2
        assert (checked, tree.reads) == ([WEB], ["pools/prod/d.yaml"])


@pytest.mark.parametrize(
    ("above", "own", "edits", "becomes"),
    [
        (AWS, "count: 1", {"cloudName": "w"}, "cloudName: w\ncount: 1"),
        (f"{AWS}\nsku: a.x", "", {"sku": ["b.x"]}, "sku: b.x"),
        (f"{AWS}\nimage: ami-1\nimageUpdates: {{ssm: /a}}", "", {"image": "ami-2"}, "image: ami-2"),
        (f"{AWS}\ncount: {{min: 1, max: 5}}", "", {"max": 9}, "count: {max: 9}"),
        (f"{AWS}\ncount: {{min: 1, max: 5, desired: 2}}", "", {"count": 3}, "count: {desired: 3}"),
        (f"{AWS}\ncount: {{min: 1}}", "count: {max: 5}", {"min": 2}, "count: {max: 5, min: 2}"),
        (f"{AWS}\ncount: 2", "", {"count": 0}, "count: 0"),
        (settings_of(AKS, "{maxPods: 9}"), "", {"settings.maxPods": 30}, "aks: {settings: {maxPods: 30}}"),
        (
            settings_of(AKS, "{maxPods: 9}"),
            "aks:",
            {"settings.maxPods": None},
            "aks: {settings: {maxPods: null}}",
        ),
        (
            settings_of(AKS, "{nodeLabels: {a: x, b: x}}"),
            "aks: {settings: {nodeLabels: {c: x}}}",
            {"settings.nodeLabels": {"a": "x", "d": "z"}},
            "aks: {settings: {nodeLabels: {d: z, b: null}}}",
        ),
    ],
)
def test_an_edit_is_the_smallest_local_override(above, own, edits, becomes):
    def text(body):
        return defaults(above) + "---\n" + re.sub("\n+", "\n", pool(body, at=""))

    tree = MemoryTree({WEB: text(own)})
    assert editor_for(YamlSpecs(), tree).edit(WEB, tree.files[WEB], {"web": edits}).decode() == text(becomes)


def test_an_edit_is_judged_by_the_defaults_of_its_own_tree():
    specs, content, edit = YamlSpecs(), pool().encode(), {"web": {"max": 3}}
    low, high = (MemoryTree({TOP: defaults(f"count: {{min: {n}, max: 9}}"), WEB: content}) for n in (1, 5))
    assert b"count: {max: 3}" in editor_for(specs, low).edit(WEB, content, edit)
    with pytest.raises(EditError, match=r"min \(5\) is above max \(3\)"):
        editor_for(specs, high).edit(WEB, content, edit)


def test_the_manuals_examples_load_satisfy_the_schema_and_are_explained_as_shown():
    examples = {re.match(r"# (\S+)", text)[1]: text for text in re.findall(r"```yaml\n(.*?)```", PAGE, re.S)}
    assert [(each.count, each.max) for each in load(examples).pools] == [(None, None), (None, 40)]
    validator = Draft7Validator(json_schema())
    for text in examples.values():
        validator.validate(YAML(typ="safe", pure=True).load(text))
    lines = [line.text for line in explanation_lines(YamlSpecs().explain(MemoryTree(examples), "shop"))]
    shown = re.search(r"explain shop\n(.*?)\n  \.\.\.", PAGE, re.S)[1].splitlines()
    assert shown == lines[: len(shown)]
