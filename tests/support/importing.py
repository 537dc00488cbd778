"""A working tree to import into."""

import json

import pytest

from bot.sandbox.azure.arm import SUBSCRIPTION
from bot.specs.loader import YamlSpecs
from bot.specs.worktree import WorkTree

AWS = ("import", "aws", "--region", "eu-west-1")
AZURE = ("import", "azure", "--subscription", SUBSCRIPTION)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    folder = tmp_path / "tree"
    (folder / "pools").mkdir(parents=True)
    (folder / "poolwarden.yaml").write_text("owner: acme\n")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def imported(run, tree):
    """Runs an import, shows that plan finds all in sync, and gives the pools by their cloud names."""

    def imported(*arguments):
        done = run(*arguments)
        assert (done.code, done.err) == (0, "")
        planned = run("plan", "--format", "json", "--detailed-exitcode")
        assert planned.code == 0, planned.out
        pools = YamlSpecs().load(WorkTree(tree)).pools
        assert len(json.loads(planned.out)["pools"]) == len(pools)
        return {pool.cloud_name: pool for pool in pools}

    return imported


def write_spec(tree, name, rest):
    (tree / f"pools/{name}.yaml").write_text(f"apiVersion: poolwarden/v1\nkind: Pool\nname: {name}\n{rest}\n")
