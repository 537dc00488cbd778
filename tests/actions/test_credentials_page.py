"""The commands and kubeconfigs of docs/credentials.md, run with stand-ins for the clouds' own programs."""

import base64
import json
import os
import re
import shutil
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import boto3
import pytest

from bot.actions.identity import AWS_AUDIENCE, AZURE_AUDIENCE, signed_in
from bot.actions.workflows import starter_workflows
from bot.kube.connection import Connection
from tests.kube.test_credentials import cluster, nodes, prints  # noqa: F401

PROJECT = Path(__file__).parents[2]
PAGE = (PROJECT / "docs/credentials.md").read_text()
SCRIPT = "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL))
KUBECONFIGS = dict(zip(("aws", "kubelogin"), re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), strict=True))
PREFIX = "repo:example@1/infrastructure@2"
JOBS = {
    "pull request": f"{PREFIX}:pull_request",
    "queue": f"{PREFIX}:ref:refs/heads/gh-readonly-queue/main/pr-7-0a1b",
    "base": f"{PREFIX}:ref:refs/heads/main",
    "branch": f"{PREFIX}:ref:refs/heads/main-2",
}
RECORDER = f"""\
printf '%s\\0' "${{0##*/}}" "$@" '' >> calls
case "$*" in *customization/sub*) echo {PREFIX};; *) echo 123456789012;; esac"""


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o700)


@pytest.mark.parametrize("plugin", KUBECONFIGS)
def test_each_kubeconfig_signs_in_through_its_plugin(cluster, plugin, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    stand_in(tmp_path, plugin, prints(token="$1"))
    text = KUBECONFIGS[plugin].replace("SERVER", f"https://127.0.0.1:{cluster.server.server_port}")
    text = text.replace("AUTHORITY", base64.b64encode(cluster.authority.pem.encode()).decode())

    with signed_in({"kubeconfig": text}, os.environ):
        assert nodes(Connection("prod", 30)) == []

    assert cluster.callers == ["Bearer eks" if plugin == "aws" else "Bearer get-token"]


def test_it_sets_only_what_the_starters_read():
    starters = "".join(starter_workflows("", "main").values())
    made = re.findall(r"gh (variable|secret) set (\w+)", PAGE)
    names = {f"{'vars' if kind == 'variable' else 'secrets'}.{name} " for kind, name in made}
    assert len(names) > 8 and [name for name in names if name not in starters] == []


@pytest.fixture
def calls(tmp_path):
    """Gives the options of each command that starts with some words."""
    for name in ("aws", "az", "gh", "kubectl"):
        stand_in(tmp_path, name, RECORDER)
    shutil.copytree(PROJECT / "deploy", tmp_path / "deploy")
    for name in ("kubeconfig", "poolwarden.private-key.pem"):
        (tmp_path / name).touch()
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-euc", SCRIPT], cwd=tmp_path, env=environment, check=True, capture_output=True)
    made = [call.split("\0") for call in (tmp_path / "calls").read_text().split("\0\0")]
    return lambda *words: [
        dict(zip(call[len(words) :: 2], call[len(words) + 1 :: 2], strict=True))
        for call in made
        if tuple(call[: len(words)]) == words
    ]


def admitted(*patterns):
    return [job for job, subject in JOBS.items() if any(fnmatchcase(subject, each) for each in patterns)]


@pytest.mark.services
def test_shellcheck_finds_nothing(service_program):
    subprocess.run([service_program("shellcheck"), "--shell=bash", "-"], input=SCRIPT, text=True, check=True)


@pytest.mark.services
def test_moto_takes_the_roles_and_only_the_base_branch_may_write(calls, monkeypatch):
    from moto import mock_aws

    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        iam = boto3.client("iam", "us-east-1")
        (given,) = calls("aws", "iam", "create-open-id-connect-provider")
        provider = iam.create_open_id_connect_provider(
            Url=given["--url"], ClientIDList=[given["--client-id-list"]], ThumbprintList=["0" * 40]
        )["OpenIDConnectProviderArn"]
        trusted = {}
        for given in calls("aws", "iam", "create-role"):
            name, document = given["--role-name"], given["--assume-role-policy-document"]
            role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]
            (statement,) = role["AssumeRolePolicyDocument"]["Statement"]
            conditions, issuer = statement["Condition"], provider.partition("/")[2]
            assert statement["Principal"] == {"Federated": provider}
            assert conditions["StringEquals"] == {f"{issuer}:aud": AWS_AUDIENCE}
            trusted[name] = admitted(*conditions["StringLike"][f"{issuer}:sub"])
        sizes = dict.fromkeys(trusted, 0)
        for given in calls("aws", "iam", "put-role-policy"):
            name, text = given["--role-name"], (PROJECT / given["--policy-document"][7:]).read_text()
            iam.put_role_policy(RoleName=name, PolicyName=given["--policy-name"], PolicyDocument=text)
            sizes[name] += len("".join(text.split()))
    assert trusted == {"poolwarden-read": ["pull request", "queue"], "poolwarden-write": ["base"]}
    assert max(sizes.values()) <= 10_240  # IAM's limit on a role's inline policies


@pytest.mark.services
def test_azure_is_sent_the_same_trust_and_roles_that_exist(calls):
    made = calls("az", "identity", "federated-credential", "create")
    assert {each["--identity-name"]: admitted(each["--subject"]) for each in made} == {
        "poolwarden-read": ["pull request"],
        "poolwarden-write": ["base"],
    }
    (queue,) = (json.loads(each["--body"])["properties"] for each in calls("az", "rest"))
    assert admitted(re.search(r"matches '(.*?)'", queue["claimsMatchingExpression"]["value"])[1]) == ["queue"]
    assert {*queue["audiences"], *(each["--audiences"] for each in made)} == {AZURE_AUDIENCE}
    defined = [json.loads(each["--role-definition"]) for each in calls("az", "role", "definition", "create")]
    assigned = {each["--role"] for each in calls("az", "role", "assignment", "create")}
    assert {role["Name"] for role in defined} == assigned and "SUBSCRIPTION_ID" not in str(defined)
