"""`explain`, and what `validate` says of stages."""

import json

import pytest

from bot import api
from tests.support.spec_files import AKS, defaults, pool


@pytest.fixture
def root(tmp_path):
    files = {
        "poolwarden.yaml": "defaults: {rollout: {drainTimeout: 90m}}\n"
        "stages: [{name: p, select: {env: prod}}]",
        "pools/d.yaml": defaults(
            "labels: {Env: prod}", AKS, "rollout: {gates: [prometheus: 'a{b=~\"`|<i>\"}']}"
        ),
        "pools/web.yaml": pool("count: 3", at="aks: {settings: {maxPods: null, nodeLabels: {a.io/b: 1}}}"),
    }
    (tmp_path / "eu/pools").mkdir(parents=True)
    for path, text in files.items():
        (tmp_path / "eu" / path).write_text(text)
    return tmp_path / "eu"


def test_each_value_has_its_file_and_line(run, root):
    document = json.loads(run("explain", "web", root.parent, "--root", "eu", "--format", "json").out)
    values = {each["key"]: (each["value"], each["file"], each["line"]) for each in document["values"]}

    assert document["stage"] == {"name": "p", "file": "poolwarden.yaml", "line": 2}
    assert values["labels.env"] == ("prod", "pools/d.yaml", 3)
    assert values["aks.cluster"] == ("prod", "pools/d.yaml", 4)
    assert values["aks.settings.maxPods"] == (None, "pools/web.yaml", 4)
    assert values["aks.settings.nodeLabels.a.io/b"] == ("1", "pools/web.yaml", 4)
    assert values["rollout.drainTimeout"] == ("1h30m", "poolwarden.yaml", 1)
    assert values["rollout.maxSurge"] == ("100%", None, None)
    assert [each.key for each in api.explain("web", root).values] == list(values)


def test_a_query_stays_text_in_markdown(run, root):
    (row,) = [
        row for row in run("explain", "web", root, "--format", "markdown").out.split("\n") if "<i>" in row
    ]
    assert (row.count("|"), row.count("`")) == (4, 6)


def test_a_pool_in_error_gets_the_cause_and_an_unknown_one_a_guess(run, root):
    (root / "pools/d.yaml").write_text(defaults("skus: a"))

    broken, unknown = run("explain", "web", root), run("explain", "wbe", root)

    assert (broken.code, unknown.code) == (1, 1)
    assert broken.out.startswith("error: pools/d.yaml:3: unknown key 'skus'")
    assert "Did you mean 'web'?" in unknown.err


def test_validate_fails_on_a_stage_with_no_pool(run, root):
    (root / "pools/d.yaml").write_text(defaults(AKS))

    checked = run("validate", root)

    assert checked.code == 1
    assert "poolwarden.yaml:2: stage 'p' selects no pool, as none has env=prod" in checked.out
    assert "1 valid pool, 1 error." in checked.out


@pytest.mark.parametrize("select", ["", [], {}, {"env": ""}, {"env": 1}, 7, "env"])
def test_a_bad_selector_from_python_never_means_every_pool(root, select):
    with pytest.raises(api.PoolwardenError, match="select"):
        api.plan(root, select=select)
