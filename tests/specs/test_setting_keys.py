"""A typo in `settings` is an error, and a key that the service has added since is not."""

import botocore.session
import pytest

from bot.clouds.azure.agent_pool_keys import key_objections, sdk_keys
from bot.clouds.azure.agent_pool_model import NOT_SETTINGS
from bot.core.model.setting_keys import AKS_KEYS, EKS_KEYS
from bot.specs.cloud_settings import RESERVED
from tests.support.spec_files import AKS, EKS, load, load_pools, pool


def with_settings(at, *lines):
    """`lines` begin at line 5."""
    return pool(*(f"  {line}" for line in lines), "  }}", at=at.replace("}", ", settings: {"))


@pytest.mark.parametrize(
    ("at", "written", "place", "meant"),
    [
        (AKS, "nodeLables: {a: b}", "aks.settings.nodeLables", "nodeLabels"),
        (AKS, "MaxPods: 30", "aks.settings.MaxPods", "maxPods"),
        (AKS, "os_disk_size_gb: 30", "aks.settings.os_disk_size_gb", "osDiskSizeGB"),
        (AKS, "labels: {a: b}", "aks.settings.labels", "nodeLabels"),
        (AKS, "kubeletConfig: {podMaxPid: 9}", "aks.settings.kubeletConfig.podMaxPid", "podMaxPids"),
        (AKS, "linuxOSConfig: {sysctls: {vmSwapiness: 1}}", "sysctls.vmSwapiness", "vmSwappiness"),
        (EKS, "lables: {a: b}", "eks.settings.lables", "labels"),
        (EKS, "nodeLabels: {a: b}", "eks.settings.nodeLabels", "labels"),
        (EKS, "taints: [{key: a}, {efect: NO_SCHEDULE}]", "eks.settings.taints[1].efect", "effect"),
    ],
)
def test_a_typo_gives_its_line_and_the_key_that_was_meant(at, written, place, meant):
    catalog = load({"pools/web.yaml": with_settings(at, "# tuned", written)})
    (problem,) = catalog.problems
    assert (problem.file, problem.line, catalog.pools) == ("pools/web.yaml", 6, ())
    assert problem.message.endswith(f"{place}: unknown key; did you mean {meant!r}?")


@pytest.mark.parametrize(
    ("at", "written"),
    [
        (AKS, "nodeInitializationTaints: [a]"),
        (AKS, "upgradeSettingsBlueGreen: {drainBatchSize: 1}"),
        (AKS, "enableCustomCATrust: true"),
        (AKS, "upgradeSettings: {maxBlockedNodes: 1}"),
        (AKS, "nodeLabels: {nodeLables: a}"),
        (AKS, "nodeLables: null"),
        (EKS, "updateConfig: {maxSurge: 1}"),
    ],
)
def test_a_newer_key_a_label_and_a_null_still_open(at, written):
    assert list(load_pools(with_settings(at, written))[0].settings) == [written.partition(":")[0]]


def test_aks_is_not_sent_a_key_that_neither_its_sdk_nor_the_pool_has():
    (objection,) = key_objections({"kubeletConfig": {"podMaxPids": 9, "maxPodPids": 9}}, {})
    assert "no setting kubeletConfig.maxPodPids. Use podMaxPids" in objection
    assert list(key_objections({"brandNew": 2, "other": None}, {"brandNew": 1})) == []


def settable(keys):
    return {key: each for key, each in keys.items() if key.casefold() not in RESERVED}


def test_the_aks_keys_are_the_sdks():
    assert {key: each for key, each in settable(sdk_keys()).items() if key not in NOT_SETTINGS} == AKS_KEYS


def test_the_eks_keys_are_the_sdks():
    def keys_of(shape):
        if shape.type_name == "structure":
            return {key: keys_of(member) for key, member in shape.members.items()}
        return keys_of(shape.member) if shape.type_name == "list" else None

    eks = botocore.session.get_session().get_service_model("eks")
    keys = keys_of(eks.operation_model("CreateNodegroup").input_shape)
    assert settable(keys) == {**EKS_KEYS, "clientRequestToken": None}
