"""The action's inputs become a command line and credentials."""

import itertools
import os
import threading
from pathlib import Path

import boto3
import pytest

from bot.actions.identity import AWS_AUDIENCE, AZURE_AUDIENCE, signed_in
from bot.actions.inputs import command_line, take_inputs
from bot.core.errors import PoolwardenError
from bot.sandbox.http import Network, Operation, Response

RUNNER = {"GITHUB_SERVER_URL": "https://github.invalid", "GITHUB_REPOSITORY": "example/fleet"}
ROLE = "arn:aws:iam::123456789012:role/poolwarden"
BOTH = {"aws-role": ROLE, "azure-client-id": "client", "azure-tenant-id": "tenant"}
SESSION = """<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>for-{}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""


class Issuer:
    """GitHub's token endpoint, and the call to STS that takes its tokens."""

    name = "oidc"

    def __init__(self):
        self.serials, self.renewed = itertools.count(1), threading.Event()

    def describe(self, request):
        return Operation(request.method, False)

    def handle(self, request):
        if request.method == "POST":
            return Response(200, SESSION.format(request.form["WebIdentityToken"]).encode())
        assert (request.headers["authorization"], request.query["job"]) == ("Bearer request-token", "1")
        if (serial := next(self.serials)) > 5:
            self.renewed.set()
        return Response.json({"value": f"{request.query['audience']}/{serial}"})

    def error(self, request, status):
        return Response(status)


@pytest.fixture
def runner(tmp_path, monkeypatch):
    with Network() as network:
        network.issuer = Issuer()
        url = network.serve(network.issuer)
        variables = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/token?job=1",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
            "AWS_ENDPOINT_URL": url,
            "RUNNER_TEMP": str(tmp_path),
        }
        monkeypatch.setattr(os, "environ", {**os.environ, **variables})
        yield network


def test_no_input_can_pass_for_a_flag_and_none_stays_in_the_environment():
    environ = RUNNER | {"INPUT_COMMAND": "reconcile", "INPUT_POOL": "a, --revert=b", "INPUT_DRY_RUN": "True"}
    environ |= {"INPUT_WAIT": "30m", "INPUT_COMMENT": "", "INPUT_KUBECONFIG": "secret"}
    assert command_line(take_inputs(environ), environ) == [
        *("reconcile", "--github", "--pool=a", "--pool=--revert=b", "--wait=30m", "--dry-run"),
        *("--", "https://github.invalid/example/fleet"),
    ]
    assert environ == RUNNER


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"command": "reconcile", "dry-run": "yes"}, "true or false"),
        ({"command": "reconcile", "pool": ","}, "Name a pool"),
        ({"command": "plan", "revert": "web"}, "plan doesn't take the input revert"),
        ({}, "validate, plan, reconcile"),
    ],
)
def test_a_doubtful_input_is_refused(inputs, words):
    with pytest.raises(PoolwardenError, match=words):
        command_line(inputs, RUNNER)


def test_the_aws_sdk_takes_the_role_in_place_of_any_keys(runner):
    with signed_in({"aws-role": ROLE}, os.environ):
        assert boto3.Session().get_credentials().access_key == f"for-{AWS_AUDIENCE}/1"


def test_assertions_are_renewed_through_failures_and_nothing_is_left_on_disk(runner, tmp_path):
    rule = runner.faults.inject(500, nth=3, times=4)
    with signed_in(BOTH | {"kubeconfig": "kind: Config"}, os.environ, renew_every=0.01):
        assert runner.issuer.renewed.wait(60)
        for variable, audience in (("AWS_WEB_IDENTITY", AWS_AUDIENCE), ("AZURE_FEDERATED", AZURE_AUDIENCE)):
            issued_for, _, serial = Path(os.environ[f"{variable}_TOKEN_FILE"]).read_text().rpartition("/")
            assert issued_for == audience and int(serial) > 2
        kubeconfig = Path(os.environ["KUBECONFIG"])
        assert (kubeconfig.read_text(), kubeconfig.parent.stat().st_mode & 0o77) == ("kind: Config\n", 0)
    assert (rule.struck, list(tmp_path.iterdir())) == (4, [])


@pytest.mark.parametrize("name", ["NOTIFY_URLS", "PROMETHEUS_URL", "PROMETHEUS_TOKEN"])
def test_addresses_and_tokens_reach_the_environment_and_not_the_command_line(name):
    environ = RUNNER | {"INPUT_COMMAND": "reconcile", f"INPUT_{name}": "json://hunter2"}
    inputs = take_inputs(environ)
    with signed_in(inputs, environ):
        assert environ == RUNNER | {f"POOLWARDEN_{name}": "json://hunter2"}
    assert "hunter2" not in str(command_line(inputs, environ))


def test_a_signing_key_is_a_private_file_while_the_step_runs(tmp_path):
    environ = {"RUNNER_TEMP": str(tmp_path), "INPUT_SIGNING_KEY": "BEGIN\r\nhunter2\r\nEND\r\n"}
    with pytest.raises(KeyboardInterrupt), signed_in(take_inputs(environ), environ):
        key = Path(environ["POOLWARDEN_SIGNING_KEY_FILE"])
        assert (key.read_bytes(), key.stat().st_mode & 0o777) == (b"BEGIN\nhunter2\nEND\n", 0o600)
        raise KeyboardInterrupt
    assert "hunter2" not in str(environ) and list(tmp_path.iterdir()) == []


def test_without_inputs_the_credentials_of_earlier_steps_stand(runner):
    before = dict(os.environ)
    with signed_in({"azure-tenant-id": "tenant"}, os.environ):
        assert (os.environ, runner.calls) == (before, [])


def test_a_sign_in_that_fails_names_the_cause(runner):
    def refusal(inputs):
        with pytest.raises(PoolwardenError) as caught, signed_in(inputs, os.environ):
            pass
        return str(caught.value)

    assert "needs azure-tenant-id" in refusal({"azure-client-id": "client"})
    runner.faults.inject(403, times=None)
    assert "status 403" in refusal(BOTH)
    del os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"]
    assert "id-token: write" in refusal(BOTH)


def test_each_line_of_select_counts():
    line = command_line({"command": "plan", "select": "env=prod, tier=1\n\nteam=shop"}, RUNNER)
    assert line == ["plan", "--github", "--select=env=prod, tier=1", "--select=team=shop", "--", "."]
