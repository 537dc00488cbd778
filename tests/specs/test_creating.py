"""createAs, and the variable that a template names."""

import json

import pytest

from bot.core.model.secrets import password_variable
from bot.engine.changes import changed_blueprints
from tests.support.spec_files import AKS, AWS, AZURE, EKS, load, pool

BUILT_FROM = {
    AWS: "launchTemplate: base",
    AZURE: "template: t.json",
    EKS: "settings: {}",
    AKS: "settings: {}",
}
REFERENCE = {"fromEnv": "POOLWARDEN_SECRET_WIN"}


def new(create_as, *lines, at=AZURE, keys=None, **options):
    return pool(*lines, at=f"{at[:-1]}, {keys or BUILT_FROM[at]}, createAs: '{create_as}'}}", **options)


def catalog(*pools, template=None):
    return load({"pools/a.yaml": "---\n".join(pools), "t.json": json.dumps(template or {"location": "x"})})


@pytest.mark.parametrize(
    ("at", "taken", "refused"),
    [
        (AWS, ["Web/GPU.1", "x" * 255], ["a:b", "a b", "é", "x" * 256]),
        (AZURE, ["Web_1.a", "1", "x" * 64], ["_a", "a.", "a-", "a/b", "é", "x" * 65]),
        (EKS, ["Web_1", "x" * 63], ["-a", "a.b", "x" * 64]),
        (AKS, ["gpu", "x" * 12], ["Gpu", "1a", "a-b", "x" * 13]),
    ],
    ids=["aws", "azure", "eks", "aks"],
)
def test_a_name_follows_its_services_rule(at, taken, refused):
    assert [catalog(new(name, at=at)).pools[0].create_as for name in taken] == taken
    for name in refused:
        (problem,) = catalog(new(name, at=at)).problems
        assert problem.line == 4 and "createAs" in problem.message and "won't take" in problem.message


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (new("windows", at=AKS, keys="settings: {osType: Windows}"), "up to 6"),
        (new("gpu", "rollout: {temporaryName: gpu}", at=AKS), "the group's own name"),
        (pool(at=AWS.replace("}", ", createAs: gpu}")), "add launchTemplate"),
    ],
)
def test_a_name_that_could_never_be_used_is_refused(spec, words):
    (problem,) = catalog(spec).problems
    assert words in problem.message


def test_only_the_key_that_changed_is_told_as_unused():
    before = catalog(new("old", "cloudName: gpu"))
    assert list(changed_blueprints(before, catalog(new("other", "cloudName: gpu")))["web"]) == ["createAs"]
    assert changed_blueprints(before, catalog(new("GPU", "cloudName: gpu"))) == {}


def with_system(tags=None, **system):
    return catalog(
        new("win"), template={"tags": tags, "properties": {"virtualMachineProfile": {"osProfile": system}}}
    )


def test_a_template_names_the_variable_and_loading_never_reads_it(monkeypatch):
    monkeypatch.setenv(REFERENCE["fromEnv"], "hunter2")
    loaded = with_system(adminPassword=REFERENCE)
    assert password_variable(loaded.pools[0].blueprint) == REFERENCE["fromEnv"]
    assert "hunter2" not in repr(loaded)


@pytest.mark.parametrize(
    "password",
    [
        *("hunter2", ["hunter2"], {"fromEnv": "hunter2"}, REFERENCE | {"default": "hunter2"}),
        *({"fromEnv": "GITHUB_TOKEN"}, {"fromEnv": "POOLWARDEN_SECRET_"}, "$POOLWARDEN_SECRET_WIN"),
    ],
)
def test_any_other_password_is_refused_with_the_way_to_write_it(password):
    loaded = with_system(adminPassword=password)
    assert '{"fromEnv": "POOLWARDEN_SECRET_' in loaded.problems[0].message
    assert loaded.pools == () and "hunter2" not in repr(loaded)


@pytest.mark.parametrize(
    "place", [{"customData": REFERENCE}, {"secrets": [REFERENCE]}, {"tags": {"adminPassword": REFERENCE}}]
)
def test_no_other_property_may_name_a_variable(place):
    (problem,) = with_system(**place).problems
    assert "only properties.virtualMachineProfile.osProfile.adminPassword" in problem.message
